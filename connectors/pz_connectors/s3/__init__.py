"""The `s3` connector's spec. Its client is imported only when a connection is opened."""

import re
from collections.abc import Iterator
from pathlib import Path

from pz_connectors.abi import Connector, Plugin
from pz_connectors.objects.options import Address, Kind, spec_of
from pz_pure.codes import Code
from pz_pure.options import REFERENCE, Option, Options
from pz_pure.problems import Problem
from pz_pure.spec import Driver, Side

_BUCKET = re.compile(r"[\w.-]{1,255}", re.ASCII)
_ENDPOINT = re.compile(r"(https?://)?([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?(/[^?#\s]*)?")
_CONNECTION = (
    Option("root", "text", "`bucket` or `bucket/prefix`, where paths start"),
    Option("access_key", "text", "unset, the AWS default chain finds credentials", secret=True),
    Option("secret_key", "text", "goes with `access_key`", secret=True),
    Option("session_token", "text", "goes with temporary keys", secret=True),
    Option("profile", "text", "the AWS profile for the default chain"),
    Option("region", "text", "unset, that of the environment or the profile, else us-east-1"),
    Option("endpoint", "text", "`host:port` or the URL of a compatible store; unset, AWS"),
    Option("url_style", "text", "whether the bucket goes in the host's name", "vhost", choices=("vhost", "path")),
    Option("use_ssl", "boolean", "whether to use https, where `endpoint` does not say", True),
)


def _root(connection: Options) -> tuple[str, str]:
    bucket, _, prefix = (connection.text("root") or "").removeprefix("s3://").strip("/").partition("/")
    return bucket, prefix


def _address(connection: Options, entity: Options) -> Address:
    bucket, prefix = _root(connection)
    if (own := entity.text("bucket") or bucket) != bucket:
        # A variable may yet turn out to name the same bucket.
        prefix = f"{bucket}/{prefix}" if REFERENCE.search(bucket) else ""
    return Address("s3", own, prefix)


def _connection_problems(options: Options) -> Iterator[Problem]:
    given = options.values.keys()
    for key, needs in (("access_key", "secret_key"), ("secret_key", "access_key"), ("session_token", "access_key")):
        if key in given and not options.text(needs):
            hint = "give both keys, or neither to use the AWS default chain"
            yield Problem(Code.BAD_OPTION, f"'{key}' needs '{needs}'", options.at(key), hint)
    for key in (option.name for option in _CONNECTION if option.secret):
        if re.search(r"[\r\n]", options.text(key) or ""):
            yield Problem(Code.BAD_OPTION, f"'{key}' holds a line break", options.at(key), "remove it from the value")
    if {"profile", "access_key"} <= given:
        yield Problem(Code.BAD_OPTION, "'profile' does not go with keys", options.at("profile"), "remove one of them")
    bucket, prefix = _root(options)
    if (
        "root" in given
        and not REFERENCE.search(bucket)
        and (not _BUCKET.fullmatch(bucket) or ".." in prefix.split("/"))
    ):
        yield Problem(Code.BAD_OPTION, "'root' is not valid", options.at("root"), "write `bucket` or `bucket/prefix`")
    endpoint = options.text("endpoint")
    if endpoint is not None and not (REFERENCE.search(endpoint) or _ENDPOINT.fullmatch(endpoint)):
        yield Problem(Code.BAD_OPTION, "'endpoint' is not valid", options.at("endpoint"), "write `host` or `host:port`")


def _entity_problems(side: Side) -> Iterator[Problem]:
    bucket, at = side.options.text("bucket"), side.options.at("bucket")
    if bucket is None and "root" not in side.connection.values:
        hint = "set `bucket`, or `root` on the connection"
        yield Problem(Code.BAD_OPTION, f"{side.entity} is in no bucket", at, hint)
    elif bucket is not None and not _BUCKET.fullmatch(bucket):
        yield Problem(Code.BAD_OPTION, "'bucket' is not a bucket's name", at, "put folders in `path`")


_KIND = Kind(_address, lambda options: options.text("endpoint") or "aws", _connection_problems, _entity_problems)


def _connect(options: Options, project: Path) -> Connector:
    from pz_connectors.objects.connector import ObjectStore
    from pz_connectors.s3.client import S3Client

    return ObjectStore(_KIND, options, S3Client)


_PLACE = (Option("bucket", "text", "unset, that of `root`; another bucket does not get the prefix of `root`"),)
PLUGIN = Plugin(spec_of("s3", _KIND, _CONNECTION, _PLACE, Driver(("botocore",), "pz[s3]")), _connect)
