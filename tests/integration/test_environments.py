"""`.env` and `--env`."""

import json

import pytest

from pz_shell.cli.verbs import VERBS
from tests.support import wait_for

SQL = "INSERT INTO {{ sink('lake', 'o', strategy: 'replace') }} select {{ env('WORD') | literal }} as id"


@pytest.fixture
def speaking(project):
    return project.write({"pipelines/t.sql": SQL})


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("WORD=plain", "plain"),
        ("\ufeff# note\r\n\r\nexport WORD = 'a #b$c' # why\r\nPASSED_ON\r\n", "a #b$c"),
        ('OTHER=1\nWORD="${OTHER}\nü"\n', "${OTHER}\nü"),
        ("WORD=p#ss=1  \n", "p#ss=1"),
        (r"WORD=\\host\new", r"\\host\new"),
        (r"WORD='\\\\host\new\''", r"\\host\new'"),
    ],
)
def test_the_file_as_people_save_it(speaking, text, word):
    speaking.write({".env": text}).pz("run")
    assert speaking.written("o") == [word]
    assert not any(word in (speaking / ".pz/target" / name).read_text() for name in speaking.files(".pz/target"))


def test_the_real_environment_wins_and_a_named_file_stands_alone(speaking):
    speaking.write({".env": "WORD=default", ".env.test": "WORD=test", ".env.bare": ""})
    for flags, env, word in ([], {"WORD": "real"}, "real"), (["--env", "test"], {}, "test"):
        speaking.pz("run", *flags, env=env)
        assert speaking.written("o") == [word]
    assert "PZ0103" in speaking.pz("run", "--env", "bare", code=2).stderr


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("A=1\n\n\nWORD: hunter2\n", "(.env:4)"),
        ("WORD:hunter2\n", "(.env:1)"),
        ("WORD='hunter2\n", "(.env:1)"),
        ("WORD=hunter2".encode("utf-16"), "not UTF-8"),
        ("WORD=hunter2".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_bad_line_is_named_but_not_shown(speaking, text, said):
    error = speaking.write({".env": text}).pz("run", code=2).stderr
    assert said in error and "hunter2" not in error


def test_a_virtual_environment_of_that_name_is_passed_over(speaking):
    speaking.write({".env/pyvenv.cfg": ""}).pz("run", env={"WORD": "real"})
    assert speaking.written("o") == ["real"]


@pytest.mark.parametrize(("name", "said"), [("tset", "did you mean"), ("../x", "cannot name"), ("", "cannot name")])
def test_a_wrong_name_starts_nothing(speaking, name, said):
    error = speaking.write({".env.test": "", ".env": "WORD=x"}).pz("run", "--env", name, code=2).stderr
    assert "PZ0790" in error and said in error and not (speaking / ".pz").exists()


def test_a_secret_from_the_file_is_masked(project):
    project.append("connections.yml", "toy: {connector: toy, password: '${SECRET}'}\n")
    project.write({".env": "SECRET=hunter2!", "pipelines/t.sql": "from {{ source('toy', 'e', fault: 'leak') }}"})
    shown = project.pz("run", code=1).stdout
    assert "refused: ***" in shown and "hunter2" not in shown


def test_an_environment_has_its_own_locks_and_runs(project):
    endless = "INSERT INTO {{ sink('lake', 'o') }} select sum(hash(i))::varchar as id from range({{ env('N') }}) t(i)"
    project.write({"pipelines/t.sql": endless, ".env": "N=1000000000000", ".env.test": "N=1"})
    busy = project.start("run")
    try:
        wait_for(project.results)
        assert "(.pz/envs/test/runs/" in project.pz("run", "--env", "test").stdout
        assert "1 rows" in project.pz("preview", "t", "--run", "latest", "--env", "test").stdout
    finally:
        busy.kill()
        busy.communicate()
    assert "nothing to retry" in project.pz("retry", "--env", "test").stdout
    assert json.loads(project.pz("runs", "--json").stdout)["runId"] == project.results()["runId"]


def test_every_verb_with_a_project_takes_an_environment():
    flags = {name: verb.__kwdefaults__ or {} for name, verb in VERBS.items()}
    assert [name for name, own in flags.items() if ("project" in own) != ("env" in own)] == []


def test_a_suggested_command_stays_in_the_environment(project):
    sql = "from {{ source('raw', 'e', columns: {id: 'int'}, on_error: 'quarantine', max_rejects: 0) }}"
    project.write({".env.test": "", "data/e.csv": "id\n1\nx\n", "pipelines/t.sql": sql})
    assert "`pz runs --env test`" in project.pz("retry", "--env", "test", code=2).stderr
    assert "then run `pz retry --env test`" in project.pz("run", "--env", "test", code=1).stdout
    assert "then run `pz retry`" in project.pz("run", code=1).stdout
