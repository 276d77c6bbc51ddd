"""What `--env NAME` keeps apart. The default environment is the empty name."""

import re
from collections.abc import Mapping
from hashlib import sha256
from typing import TypeVar

from pz_pure.codes import Code
from pz_pure.problems import Problem

T = TypeVar("T")
HOMES = ".pz/envs"
_READ_BY_LIBRARIES = re.compile(r"(AWS|AZURE|OTEL)_\w+|PG[A-Z_]+|(?i:(https?|all|no)_proxy)|SSL_CERT_\w+|\w+_CA_BUNDLE")
_COMMAND = re.compile(r"`(pz (?:run|runs|retry|test|clean|rejects|preview|staging|state|schema|cdc|validate)\b[^`]*)`")


def name_problem(env: str) -> Problem | None:
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}", env):
        return None
    return Problem(
        Code.BAD_ENVIRONMENT, f"{env!r} cannot name an environment", None, "use up to 32 of a-z, 0-9, _ and -"
    )


def variables_file(env: str) -> str:
    return f".env.{env}" if env else ".env"


def home_folder(env: str) -> str:
    return f"{HOMES}/{env}" if env else ".pz"


def stored_name(name: str, env: str) -> str:
    """A project's name or a state key, in a store that environments share."""
    return f"{env}:{name}" if env else name


def own_entries(entries: Mapping[str, T], env: str) -> dict[str, T]:
    """From stored names to state keys. A key starts with a connection's name, which has no colon."""
    prefix = stored_name("", env)
    keys = {key: key.removeprefix(prefix) for key in entries if key.startswith(prefix)}
    return {own: entries[key] for key, own in keys.items() if ":" not in own.partition(".")[0]}


def suffix(env: str) -> str:
    """For a name on a server, where case and punctuation are lost."""
    return f"{env}_{sha256(env.encode()).hexdigest()[:6]}"


def for_libraries(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that drivers look up for themselves."""
    return {name: value for name, value in environ.items() if _READ_BY_LIBRARIES.fullmatch(name)}


def advice_for(text: str, env: str) -> str:
    """Typed without `--env`, a command that a message suggests would act on the default environment."""
    if not env:
        return text
    return _COMMAND.sub(
        lambda said: said[0] if re.search("--env|--help", said[1]) else f"`{said[1]} --env {env}`", text
    )
