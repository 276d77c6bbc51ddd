"""The tools that serve the manual. They need no project."""

from typing import Annotated

from pz_pure.mcp.manual import Hit, Page, find, search
from pz_shell.api.manual import pages
from pz_shell.mcp.replies import present, reply
from pz_shell.mcp.tools import Call, Json


def _named(page: Page) -> Json:
    return {"slug": page.slug, "title": page.title, "url": f"docs/{page.slug}.md"}


def _listed(page: Page) -> Json:
    return _named(page) | present(description=page.description)


def pz_docs_list(_: Call) -> Json:
    """The pages of pz's manual."""
    return reply(pages(), lambda found: {"docs": [*map(_listed, found.values())]})


def pz_docs_search(
    _: Call, query: Annotated[str, "Words, an option's name or an error code"], limit: Annotated[int, "1 to 50"] = 10
) -> Json:
    """Search pz's manual. Look an option up before you use it."""

    def hit(each: Hit) -> Json:
        return _named(each.page) | {"score": each.score, "excerpts": each.excerpts}

    hits = pages().bind(lambda found: search(found, query, limit))
    return reply(hits, lambda best: {"query": query, "hits": [*map(hit, best)]})


def pz_docs_get(_: Call, slug: Annotated[str, "As pz_docs_list or pz_docs_search gives it"]) -> Json:
    """One page of pz's manual, as Markdown."""
    page = pages().bind(lambda found: find(found, slug))
    return reply(page, lambda found: {"doc": _listed(found) | {"markdown": found.markdown}})
