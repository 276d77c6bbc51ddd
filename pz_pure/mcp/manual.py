"""The manual's pages, and a search of them by words."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from math import log
from typing import NamedTuple

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.problems import Problem, Problems, suggest

MOST_HITS = 50
_EXCERPTS, _EXCERPT_LENGTH = 3, 200
_CODE = re.compile(r"(?ms)^```.*?^```|`[^`\n]+`")


class Page(NamedTuple):
    slug: str
    title: str
    description: str
    markdown: str


class Hit(NamedTuple):
    page: Page
    score: float
    excerpts: tuple[str, ...]


def _prose(markdown: str) -> str:
    return re.sub(r"(?ms)^```.*?^```|<!--.*?-->", "", markdown)


def page_of(slug: str, markdown: str) -> Page:
    """Its description is its first sentence, if it opens with one."""
    opening = re.search(r"(?m)^# (.+)\n+((?:[\w`\[].*\n?)*)", re.sub(r"(?s)<!--.*?-->", "", markdown))
    first = re.match(r".*?\.(?= |$)", " ".join(opening[2].split())) if opening else None
    description = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", first[0]) if first else ""
    return Page(slug, opening[1].strip() if opening else slug, description, markdown)


def find(pages: Mapping[str, Page], slug: str) -> Result[Page, Problems]:
    """A link from one page to another will do as a slug."""
    name = slug.partition("#")[0].strip("/").removeprefix("docs/").removesuffix(".md")
    if name in pages:
        return Success(pages[name])
    hint = suggest(name, pages, "pz_docs_list lists the pages")
    return Failure((Problem(Code.BAD_DOCS_REQUEST, f"there is no page {slug!r}", None, hint),))


def _words(text: str) -> list[str]:
    return [re.sub(r"(?<=\w{2}[^s])s$", "", word) for word in re.findall(r"\w+", text.lower())]


def _weights(page: Page, wanted: Iterable[str]) -> dict[str, float]:
    """Repeats add at most as much again, so that they never outweigh a better place."""
    headings = " ".join(re.findall(r"(?m)^##+ (.*)", _prose(page.markdown)))
    places = (f"{page.slug} {page.title}", page.description, headings, " ".join(_CODE.findall(page.markdown)))
    counts = [Counter(_words(text)) for text in (*places, page.markdown)]
    return {
        word: sum(w * (2 - 1 / count[word]) for w, count in zip((16, 8, 4, 2, 1), counts, strict=True) if count[word])
        for word in wanted
    }


def _excerpts(page: Page, wanted: set[str]) -> tuple[str, ...]:
    lines = dict.fromkeys(" ".join(line.split()) for line in page.markdown.splitlines())
    matches = {line: len(wanted.intersection(_words(line))) for line in lines}

    def cut(line: str) -> str:
        first = next(found.start() for found in re.finditer(r"\w+", line) if wanted.intersection(_words(found[0])))
        return line[max(0, min(first - _EXCERPT_LENGTH // 4, len(line) - _EXCERPT_LENGTH)) :][:_EXCERPT_LENGTH]

    return tuple(cut(line) for line in sorted(lines, key=lambda each: -matches[each])[:_EXCERPTS] if matches[line])


def search(pages: Mapping[str, Page], query: str, limit: int) -> Result[list[Hit], Problems]:
    """A word counts for more the fewer pages have it."""
    if not (wanted := sorted(set(_words(query)))):
        return Failure((Problem(Code.BAD_DOCS_REQUEST, "the query has no words", None, "give a word or a code"),))
    weights = {slug: _weights(page, wanted) for slug, page in pages.items()}
    having = Counter(word for own in weights.values() for word in wanted if own[word])
    scores = {
        slug: round(sum(own[word] * log(1 + len(pages) / having[word]) for word in wanted if own[word]), 2)
        for slug, own in weights.items()
    }
    best = sorted(filter(scores.get, scores), key=lambda slug: (-scores[slug], slug))[: max(1, min(limit, MOST_HITS))]
    return Success([Hit(pages[slug], scores[slug], _excerpts(pages[slug], set(wanted))) for slug in best])
