"""What the specs of the object stores share. Nothing here does IO."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from pz_connectors.files import options as files
from pz_pure.codes import Code
from pz_pure.options import Option, Options, Schema
from pz_pure.problems import Problem
from pz_pure.spec import Capability, ConnectorSpec, Driver, Location, Side

_MEMORY = 256 * 2**20
"""For the parts and ranges that four nodes have under way."""


class Address(NamedTuple):
    """Where an entity's paths start."""

    scheme: str
    bucket: str
    prefix: str = ""

    def key(self, *paths: str) -> str:
        return "/".join(part for path in (self.prefix, *paths) for part in path.split("/") if part not in ("", "."))

    def url(self, key: str = "") -> str:
        return f"{self.scheme}://{self.bucket}/{key}"


class Kind(NamedTuple):
    """One kind of store. Each function also gets options whose variables are not yet filled in."""

    address: Callable[[Options, Options], Address]
    """From a connection's options and an entity's."""
    service: Callable[[Options], str]
    """Tells apart two services that may have a bucket of the same name."""
    connection_problems: Callable[[Options], Iterable[Problem]]
    entity_problems: Callable[[Side], Iterable[Problem]]


def for_read(entity: str, options: Options) -> Options:
    """Unlike a local file, an object is taken for Parquet."""
    named = files.named_format(options.text("path") or entity)
    return options if named else replace(options, values={"format": "parquet", **options.values})


def for_write(options: Options) -> Options:
    """Unlike a local file, an object gets no folder of its entity's name."""
    return replace(options, values={"path": ".", **options.values})


def _completed(side: Side) -> Side:
    options = for_read(side.entity, side.options) if side.direction == "read" else for_write(side.options)
    return side._replace(options=options, connection=Options())


def _review(kind: Kind, side: Side) -> Iterator[Problem]:
    yield from kind.connection_problems(side.connection)
    yield from kind.entity_problems(side)
    yield from files.review(_completed(side))
    path, at = side.options.text("path") or side.entity, side.options.at("path")
    if ".." in path.split("/"):
        yield Problem(Code.LEAVES_ROOT, "a path in an object store cannot hold `..`", at, "give it from the root down")
    if re.match(r"\w+://", path):
        yield Problem(Code.BAD_OPTION, "'path' is a URL", at, "give only what follows the bucket or container")


def _documented(schema: Schema, path: str) -> Iterator[Option]:
    for option in schema:
        yield option._replace(doc=path if option.name == "path" else option.doc.replace("else csv", "else parquet"))


def spec_of(name: str, kind: Kind, connection: Schema, place: Schema, driver: Driver) -> ConnectorSpec:
    """`place` has the options that choose an entity's bucket."""

    def locate(side: Side) -> Location:
        address, within = kind.address(side.connection, side.options), files.locate(_completed(side))
        whole = posixpath.join(kind.service(side.connection), address.bucket, address.key(within.path))
        return within._replace(path=f"{name}://{whole}")

    return ConnectorSpec(
        name=name,
        capabilities=files.CAPABILITIES | {Capability.GATED_OPERATIONS},
        connection=connection,
        read=(*place, *_documented(files.READ, "an object or a glob; unset, `<entity>.<format>`")),
        write=(*place, *_documented(files.WRITE, "a folder, or an object if it has a known extension; unset, the top")),
        refused=files.REFUSED,
        review=lambda side: _review(kind, side),
        review_sync=files.review_sync,
        added_columns=files.added_columns,
        locate=locate,
        driver=driver,
        memory=lambda _: _MEMORY,
    )
