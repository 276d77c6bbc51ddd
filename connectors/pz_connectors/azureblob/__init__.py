"""The `azureblob` connector's spec. Its client is imported only when a connection is opened."""

import re
from collections.abc import Iterator
from pathlib import Path

from pz_connectors.abi import Connector, Plugin
from pz_connectors.objects.options import Address, Kind, spec_of
from pz_pure.codes import Code
from pz_pure.options import REFERENCE, Option, Options
from pz_pure.problems import Problem
from pz_pure.spec import Driver, Side

_AUTHS = {
    "connection_string": (("connection_string",), ()),
    "account_key": (("account_name", "account_key"), ("endpoint",)),
    "service_principal": (("account_name", "tenant_id", "client_id", "client_secret"), ("endpoint",)),
    "credential_chain": (("account_name",), ("endpoint", "chain")),
    "managed_identity": (("account_name",), ("endpoint", "client_id")),
}
"""The keys that each needs, and those that it also takes."""
_LINK = r"\s*(cli|env|managed_identity|workload_identity|default)\s*"
_FORMS = {
    "account_name": (r"[A-Za-z0-9]+", "give the storage account's name alone"),
    "endpoint": (r"https?://[^\s?#@]+", "write it like https://name.blob.core.windows.net"),
    "chain": (f"{_LINK}(;{_LINK})*", "join some of cli, env, managed_identity, workload_identity and default with ;"),
}
_CONNECTION = (
    Option("auth", "text", "how to sign in", required=True, choices=tuple(_AUTHS)),
    Option("connection_string", "text", "with an account key or a shared access signature", secret=True),
    Option("account_name", "text", "the storage account"),
    Option("account_key", "text", "one of its keys", secret=True),
    Option("tenant_id", "text", "the service principal's tenant"),
    Option("client_id", "text", "the service principal, or a user-assigned identity"),
    Option("client_secret", "text", "the service principal's secret", secret=True),
    Option("chain", "text", "the credentials to try, such as `cli;env`; unset, Azure's default chain"),
    Option("endpoint", "text", "unset, `https://<account_name>.blob.core.windows.net`"),
)
_PLACE = (
    Option("container", "text", "where paths start", required=True),
    Option(
        "scheme", "text", "how messages spell the URL; all use the Blob API", "az", choices=("az", "azure", "abfss")
    ),
)


def parts_of(connection_string: str) -> dict[str, str]:
    pairs = (part.partition("=") for part in connection_string.split(";"))
    return {name.strip().lower(): value.strip() for name, _, value in pairs}


def endpoint_of(options: Options) -> str:
    """Without the signature that a connection string's endpoint may end in."""
    parts = parts_of(options.text("connection_string") or "")
    account = options.text("account_name") or parts.get("accountname")
    usual = f"https://{account}.blob.{parts.get('endpointsuffix', 'core.windows.net')}"
    return (options.text("endpoint") or parts.get("blobendpoint") or usual).partition("?")[0].rstrip("/")


def _service(options: Options) -> str:
    text = options.text("connection_string") or ""
    return " ".join([endpoint_of(options), *(variable[0] for variable in REFERENCE.finditer(text))])


def _connection_problems(options: Options) -> Iterator[Problem]:
    if (auth := options.text("auth") or "") not in _AUTHS:
        return
    needs, takes = _AUTHS[auth]
    for key in (key for key in needs if not options.text(key)):
        yield Problem(Code.BAD_OPTION, f"auth {auth} needs '{key}'", options.at("auth"), f"add `{key}:`")
    for key in sorted(options.values.keys() - {"auth", *needs, *takes}):
        yield Problem(Code.BAD_OPTION, f"'{key}' does not go with auth {auth}", options.at(key), "remove it")
    for key, (form, hint) in _FORMS.items():
        if (text := options.text(key)) and not (REFERENCE.search(text) or re.fullmatch(form, text)):
            yield Problem(Code.BAD_OPTION, f"'{key}' is not valid", options.at(key), hint)
    if auth not in ("connection_string", "account_key") and endpoint_of(options).startswith("http:"):
        yield Problem(
            Code.BAD_OPTION, f"auth {auth} would send its token in clear", options.at("endpoint"), "use https"
        )


def _entity_problems(side: Side) -> Iterator[Problem]:
    if not re.fullmatch(r"\$?[a-z0-9-]{1,63}", side.options.text("container") or ""):
        hint = "use small letters, digits and hyphens, and put folders in `path`"
        yield Problem(Code.BAD_OPTION, "'container' is not a container's name", side.options.at("container"), hint)


def _address(connection: Options, entity: Options) -> Address:
    return Address(entity.text("scheme") or "az", entity.text("container") or "")


_KIND = Kind(_address, _service, _connection_problems, _entity_problems)


def _connect(options: Options, project: Path) -> Connector:
    from pz_connectors.azureblob.client import AzureClient
    from pz_connectors.objects.connector import ObjectStore

    return ObjectStore(_KIND, options, AzureClient)


_DRIVER = Driver(("azure", "azure.storage", "azure.storage.blob", "azure.identity"), "pz[azure]")
PLUGIN = Plugin(spec_of("azureblob", _KIND, _CONNECTION, _PLACE, _DRIVER), _connect)
