"""Credentials from Microsoft Entra ID."""

from collections.abc import Callable
from functools import partial

from azure import identity
from azure.core.credentials import TokenCredential

from pz_pure.options import Options

# The authority is the user's own setting, so the public cloud is not asked to vouch for it.
_LINKS: dict[str, Callable[[], TokenCredential]] = {
    "cli": identity.AzureCliCredential,
    "env": partial(identity.EnvironmentCredential, disable_instance_discovery=True),
    "managed_identity": identity.ManagedIdentityCredential,
    "workload_identity": identity.WorkloadIdentityCredential,
    "default": partial(identity.DefaultAzureCredential, disable_instance_discovery=True),
}


def token_credential(options: Options) -> TokenCredential:
    if options.text("auth") == "managed_identity":
        return identity.ManagedIdentityCredential(client_id=options.text("client_id"))
    if options.text("auth") == "service_principal":
        tenant, client, secret = (options.text(key) or "" for key in ("tenant_id", "client_id", "client_secret"))
        return identity.ClientSecretCredential(tenant, client, secret, disable_instance_discovery=True, retry_total=0)
    links = (options.text("chain") or "default").split(";")
    return identity.ChainedTokenCredential(*(_LINKS[link.strip()]() for link in links))
