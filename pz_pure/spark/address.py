"""Where Spark is: `engine.spark` with its variables filled in."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.document import Scalar
from pz_pure.masking import Masker
from pz_pure.options import REFERENCE
from pz_pure.problems import Problem, Problems
from pz_pure.project.model import Spark
from pz_pure.project.variables import missing, references

_PUBLIC = ("use_ssl", "user_id", "user_agent", "grpc_max_message_size")


class Address(NamedTuple):
    remote: str | None
    master: str
    staging: str
    mask: Masker

    @property
    def is_local(self) -> bool:
        return self.remote is None and re.fullmatch(r"local(-cluster)?(\[.*\])?", self.master) is not None

    @property
    def shown(self) -> str:
        return self.mask(self.remote.partition(";")[0] if self.remote else self.master)


def _secrets(url: str) -> list[str]:
    """A parameter that Spark does not know becomes a header, so any of them may be a credential."""
    values = [value for key, value in re.findall(r";([^;=]*)=([^;]*)", url) if key not in _PUBLIC]
    return [*values, *map(unquote, values), *re.findall(r"://[^:/]*:(.*)@", url.partition(";")[0])]


def address_of(spark: Spark, environ: Mapping[str, str]) -> Result[Address, Problems]:
    texts = [Scalar(spark.at, text or "", text) for text in (spark.remote, spark.master, spark.staging)]
    if unset := tuple(problem for text in texts for problem in missing(text, environ)):
        return Failure(unset)
    remote, master, staging = (
        REFERENCE.sub(lambda match: match[0][1:] if match[1] else environ[match[2]], each.text) for each in texts
    )
    variables = {name: environ[name] for text in texts for name, _ in references(text)}
    address = Address(remote or None, master or "local[*]", staging or ".pz/spark", Masker(_secrets(remote), variables))
    faults = [
        (remote and master, "has both `remote` and `master`", "remove one"),
        (
            spark.remote and not re.fullmatch(r"sc://[^/;@\s]+/?(/(;[^;=\s]+=[^;=\s]*)+)?", remote),
            "has a `remote` that is not a Spark Connect URL",
            "write it like sc://host:15002/;token=${SPARK_TOKEN}, with any = or ; in a value percent-encoded",
        ),
        (not staging and not address.is_local, "needs `staging`", "name a folder that pz and all executors share"),
        ("://" in staging, "has a URL for `staging`", "mount that storage at one path everywhere, and give the path"),
    ]
    found = tuple(Problem(Code.BAD_SPARK, f"engine.spark {what}", spark.at, hint) for bad, what, hint in faults if bad)
    return Failure(found) if found else Success(address)
