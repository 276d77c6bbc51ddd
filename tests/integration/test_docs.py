"""The manual's examples work. Its YAML is checked in test_editors, and its Python in test_python_api."""

import re
import shlex
import subprocess

import pytest
from clize import Clize

from pz_shell.cli.verbs import VERBS
from tests.support import BASE, CHECKOUT, Project

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted(CHECKOUT.glob("docs/*.md"))]
SERVER = "{connector: postgres, host: 127.0.0.1, database: shop, user: etl}"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.S)


def commit(project):
    for command in ("init -q", "add -A", "-c user.name=t -c user.email=t@example.invalid commit -qm base"):
        subprocess.run(["git", *command.split()], cwd=project.path, check=True)


def test_the_readme_project_runs_and_its_diff_is_the_one_shown(tmp_path):
    files = {text.split()[1]: text.partition("\n")[2] for text in blocks("README.md", "(?:yaml|sql)")}
    project = Project(tmp_path, files | {"data/orders.csv": "id,status,amount\n1,paid,12.50\n2,open,3.20\n"})
    commit(project)
    project.pz("run")
    assert project.files() == ["paid_orders/paid_orders.parquet"] and project.written("paid_orders") == [1]
    name = "pipelines/paid_orders.sql"
    project.write({name: files[name].replace("amount", "amount::int as amount")})
    assert [project.pz("diff").stdout] == blocks("README.md", "text")


def test_every_command_names_a_verb_and_its_flags():
    pages = "\n".join(page.read_text() for page in PAGES)
    commands = {" ".join(found.split()) for found in re.findall(r"(?<=`)pz [a-z][^`]*(?=`)", pages)}
    commands |= {line for page in PAGES for text in blocks(page, "sh") for line in re.findall(r"\bpz [^&#\n]*", text)}
    assert len(commands) > 60
    for _, *words in map(str.split, commands):
        verbs = [name for name in VERBS if name == " ".join(words[:2])] or [
            n for n in VERBS if n.split()[0] == words[0]
        ]
        flags = {"--help"}.union(*(Clize(VERBS[verb]).signature.aliases for verb in verbs))
        assert verbs and {word for word in words if re.fullmatch("--[a-z-]+", word)} <= flags, words


def test_the_commands_and_sidecars_work_on_the_sample(sample):
    sample.write({"pipelines/configs/orders_enriched.yml": blocks("docs/unit-tests.md", "yaml")[0]})
    sample.pz("run", "--all")
    assert "ok orders_enriched: keeps" in sample.pz("test", "--unit").stdout
    lines = "".join(text for page in ("looking-at-data", "debugging") for text in blocks(f"docs/{page}.md", "sh"))
    commands = [shlex.split(line, comments=True)[1:] for line in lines.splitlines() if line.startswith("pz ")]
    assert len(commands) >= 4 and all(sample.pz(*command).stdout for command in commands)


@pytest.mark.parametrize("page", ["cdc", "incremental", "object-stores", "projects", "quarantine"])
def test_the_pipelines_compile(project, page):
    stores = blocks("docs/object-stores.md", "yaml")[0]
    files = blocks("docs/quarantine.md", "yaml")[0] + "lake: {connector: localfiles}\n"
    connections = {"object-stores": stores, "quarantine": files}.get(page, BASE["connections.yml"])
    project.write({"connections.yml": f"{connections}shop: {SERVER}\nmart: {SERVER}\n"})
    project.append("project.yml", "vars: {states: [paid]}\n")
    project.write({"pipelines/orders.sql": "select 'paid' as state"})
    if page == "quarantine":
        sidecar = blocks("docs/quarantine.md", "yaml")[1]
        project.write({"pipelines/stg_orders.sql": "from {{ source('raw', 'orders') }}", "pipelines/s.yml": sidecar})
    examples = blocks(f"docs/{page}.md", "sql")
    assert examples
    for sql in examples:
        start = "select * from {{ source('shop', 'orders') }}\n" * sql.startswith("where")
        project.write({"pipelines/example.sql": start + sql}).pz("validate")


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)(\S+?)\)", page.read_text())):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
            assert not anchor or anchor in (re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings), (
                page.name,
                anchor,
            )


def test_the_readme_lists_every_page():
    assert set(re.findall(r"docs/([\w-]+\.md)", PAGES[0].read_text())) == {page.name for page in PAGES[2:]}
