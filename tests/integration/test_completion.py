"""Completion, with Tab pressed in the real shells."""

import os
import pty
import select
import subprocess
import sys
from pathlib import Path

import pytest

from pz_shell.cli import manual
from pz_shell.cli.completion import answer
from pz_shell.cli.verbs import VERBS
from tests.servers import _program
from tests.support import PZ

SHELLS = {
    "bash": (
        ["--norc", "--noprofile"],
        'eval "$(pz completion bash)"',
        r"""bind -x '"\C-t": echo "<$READLINE_LINE>"; READLINE_LINE='""",
    ),
    "zsh": (
        ["-f"],
        'eval "$(pz completion zsh)"',
        """t() { echo "<$BUFFER>"; BUFFER= }; zle -N t; bindkey -e; bindkey '^T' t""",
    ),
    "fish": (
        ["--no-config"],
        "pz completion fish | source",
        r"""bind \ct 'echo "<"(commandline)">"; commandline ""'""",
    ),
}
TYPED = {
    "pz vali": "pz validate",
    "pz state rol": "pz state rollback",
    "pz run --until": "pz run --until-caught-up",
    "pz run --log-format j": "pz run --log-format json",
    "pz run --otel-protocol=h": "pz run --otel-protocol=http/protobuf",
    "pz init x -t sa": "pz init x -t sample",
    "pz run --project 'my demo' stg": "pz run --project 'my demo' stg_orders",
    "pz run --project fol": "pz run --project folder",
    "pz run --project=fol": "pz run --project=folder",
    "pz docs --output pag": "pz docs --output page.html",
    "pz run --vars pag": "pz run --vars pag",
}


def offered(line):
    return [each.partition("\t")[0] for each in answer(line).split("\n")[1:]]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(tmp_path, shell):
    program, (arguments, load, bind) = _program(shell, f"apt-get install {shell}"), SHELLS[shell]
    for name in ("my demo/pipelines/a/stg_orders.sql", "folder/x", "fold.txt", "page.html"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / ".local/share/fish/generated_completions").mkdir(parents=True)  # Or fish starts to generate them.
    environ = {"PATH": f"{Path(PZ).parent}:{os.defpath}", "HOME": str(tmp_path), "TERM": "dumb", "PS1": "$ "}
    ours, theirs = pty.openpty()
    # A process of its own takes the terminal, since fish needs it to be the controlling one.
    login = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", login, program, *arguments, "-i"]
    process = subprocess.Popen(command, cwd=tmp_path, env=environ, stdin=theirs)

    def between(keys, start, end):
        os.write(ours, keys.encode())
        seen = ""
        while end not in seen.partition(start)[2]:
            assert select.select([ours], [], [], 30)[0], seen
            seen += os.read(ours, 4096).decode(errors="replace")
        return seen.partition(start)[2].partition(end)[0]

    try:
        between(f"{load}; {bind}; echo re''ady''!\n", "ready", "!")
        assert {typed: between(f"{typed}\t\x14", "<pz", ">").rstrip(" /") for typed in TYPED} == {
            typed: line.removeprefix("pz") for typed, line in TYPED.items()
        }
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def test_every_verb_and_flag_is_offered():
    for verb in VERBS:
        *family, last = verb.split()
        assert last in offered(" ".join(["pz", *family, ""]))
        flags = [word for spelled, _ in manual.flags_of(verb) for word in spelled.split() if word.startswith("--")]
        assert offered(f"pz {verb} --") == [*flags, "--help"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("pz run ", ["a", "b"]),
        ("A=1 /bin/pz run a --all ", ["a", "b"]),
        ("pz ls --select 'b", ["b"]),
        ("pz run --project=absent ", []),
        ("pz preview a --js", ["--json"]),
        ("pz diff --format ", ["text", "markdown", "json"]),
        ("pz completion ", ["bash", "zsh", "fish"]),
        ("pz help cdc ", ["status", "drop"]),
        ("pz retry --env ", ["test"]),
        ("pz nonsense ", []),
        ("pz run --nonsense=", []),
    ],
)
def test_what_is_offered(project, monkeypatch, line, words):
    names = ("a.sql", "deep/b.sql", "a.yml", ".old/c.sql", "$(touch x).sql")
    project.write({".env": "", ".env.test": "", ".env.test~": ""})
    monkeypatch.chdir(project.write({f"pipelines/{name}": "" for name in names}).path)
    assert offered(line) == words


def test_an_unknown_shell_is_refused(project):
    assert "PZ0535" in project.pz("completion", "pwsh", code=2).stderr
