"""`pz lineage`, the warning that it feeds, and the content of the graph page, byte for byte."""

import pytest

from pz_pure.artifacts.target import pretty
from pz_pure.review.page.content import content
from tests.golden.test_golden import EXPECTED, expect
from tests.lineage import files, manifest

ODD = 'a"b; --> <i>`x`</i> #1 [y]'
QUOTED = ODD.replace('"', '""')
PROJECT = files(
    ["paid"],
    paid="select * exclude (note) from @invoices where state = 'paid'",
    totals=f'>>merge\nselect o.customer as id, sum(o.amount * p.rate) as "{QUOTED}"\nfrom @orders o\njoin @@paid p using (id)\ngroup by 1',
    settled=">>append\nselect o.id, paid, region, #3 as third\nfrom @orders o\njoin @payments using (id), @regions, @zones",
)
CALLS = {
    "whole.txt": [],
    "whole.json": ["--format", "json"],
    "whole.mmd": ["--format", "mermaid"],
    "node.txt": ["paid"],
    "down.txt": ["db.orders", "--column", "ID"],
    "up.mmd": ["db.totals_out", "--column", ODD, "--format", "mermaid"],
    "down.mmd": ["--column", "amount", "--format", "mermaid"],
}


@pytest.mark.parametrize("name", CALLS)
def test_lineage(project, name):
    expect(EXPECTED / "lineage" / name, project.write(PROJECT).pz("lineage", *CALLS[name]).stdout)


def test_the_warnings(project):
    sound = {name: text.replace(", #3 as third", "") for name, text in PROJECT.items()}
    expect(EXPECTED / "lineage/warnings.txt", project.write(sound).pz("validate").stderr)


def test_the_pages_content():
    expect(EXPECTED / "lineage/page.json", pretty(content(manifest(PROJECT), None)))
