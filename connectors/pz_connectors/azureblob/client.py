"""Azure Blob Storage's requests, through Azure's SDK. An upload is a blob's uncommitted blocks."""

import io
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from azure.core import MatchConditions, exceptions
from azure.storage.blob import BlobBlock, BlobClient, BlobPrefix, BlobServiceClient

from pz_connectors.abi import ConnectorError
from pz_connectors.azureblob import endpoint_of, parts_of
from pz_connectors.objects import client as shared
from pz_connectors.objects.client import Cause, Entry, Page, Upload, not_a_store, refusal, unless, unreachable
from pz_connectors.objects.options import Address
from pz_pure.codes import Code
from pz_pure.masking import Masker
from pz_pure.options import Options

_CAUSES: dict[str, Cause] = {
    **dict.fromkeys(("AuthenticationFailed", "InvalidAuthenticationInfo", "AccountIsDisabled"), "login"),
    "ContainerNotFound": "bucket",
}
_BROKEN = (exceptions.ServiceRequestError, exceptions.ServiceResponseError, exceptions.IncompleteReadError)
_NO_SUCH_BLOCK = "InvalidBlockList"

for _library in ("azure", "msal"):  # Their warnings would reach the console unmasked.
    logging.getLogger(_library).addHandler(logging.NullHandler())


def _entry(blob: Any, key: str) -> Entry:
    """With a hierarchical namespace, a folder is a blob too."""
    if isinstance(blob, BlobPrefix):
        return Entry(key, 0, "")
    folder = any(name.lower() == "hdi_isfolder" and value == "true" for name, value in (blob.metadata or {}).items())
    return Entry(key + "/" * folder, blob.size, blob.etag.strip('"'))


class AzureClient:
    def __init__(self, options: Options) -> None:
        self._endpoint, text = endpoint_of(options), options.text("connection_string")
        parts = parts_of(text or "")
        signature = parts.get("sharedaccesssignature") or parts.get("blobendpoint", "").partition("?")[2]
        secrets = [parts.get("accountkey"), signature, os.environ.get("AZURE_CLIENT_SECRET")]
        self._mask = Masker(filter(None, secrets), {})
        self._signed = bool(signature)
        settings: dict[str, Any] = {
            "retry_total": 0,
            "permit_redirects": False,
            "connection_timeout": shared.CONNECT_SECONDS,
            "read_timeout": shared.READ_SECONDS,
        }
        with self._asking("the connection"):
            if text:
                self._service = BlobServiceClient.from_connection_string(text, **settings)
            elif key := options.text("account_key"):
                named = {"account_name": options.text("account_name") or "", "account_key": key}
                self._service = BlobServiceClient(self._endpoint, named, **settings)
            else:
                from pz_connectors.azureblob.credentials import token_credential

                self._service = BlobServiceClient(self._endpoint, token_credential(options), **settings)

    def _masked(self, error: Exception) -> str:
        text = re.split(r"\s+(?:RequestId:|ErrorCode:|Content:)", str(error))[0]
        return re.sub(r"sig=[^&\s]+", "sig=***", " ".join(self._mask(text).split()))[:500]

    @contextmanager
    def _asking(self, url: str) -> Iterator[None]:
        try:
            yield
        except _BROKEN as error:
            raise unreachable(url, self._masked(error)) from None
        except (exceptions.AzureError, ValueError) as error:
            raise self._failure(url, error) from None
        except AttributeError as error:  # The SDK does not check that an answer has what it should.
            if error.obj is not None:
                raise
            raise not_a_store(url) from None

    def _failure(self, url: str, error: Exception) -> ConnectorError:
        reply, words = getattr(error, "response", None), self._masked(error)
        code = reply.headers.get("x-ms-error-code", "") if reply is not None else ""
        if not code and isinstance(error, exceptions.ClientAuthenticationError | ValueError):
            return ConnectorError(Code.NO_CONNECTION, f"{url}: {words}", "check the connection's credentials")
        if reply is None or reply.status_code < 300:
            return unreachable(url, words)
        said = f"{code}: {words}" if code else words
        return refusal(url, reply.status_code, said, _CAUSES.get(code), reply.headers.get("Retry-After"))

    @contextmanager
    def _blob(self, at: Address, key: str) -> Iterator[BlobClient]:
        with self._asking(at.url(key)):
            yield self._service.get_blob_client(at.bucket, key)

    def probe(self) -> None:
        try:
            with self._asking(self._endpoint):
                self._service.get_service_properties()
        except ConnectorError as error:
            # A role or a signature may reach only some containers, and those are tried next.
            limited = self._signed or "AuthorizationPermissionMismatch" in str(error)
            if not (limited and re.search("answered 40[03]", str(error))):
                raise

    def objects(self, at: Address, prefix: str, deep: bool, page: str | None) -> Page[Entry]:
        with self._asking(at.url(prefix)):
            container = self._service.get_container_client(at.bucket)
            pages: Any = (container.list_blobs if deep else container.walk_blobs)(prefix or None, ["metadata"])
            pages = pages.by_page(page)
            return Page([_entry(blob, blob.name) for blob in next(pages)], pages.continuation_token)

    def head(self, at: Address, key: str) -> Entry:
        with self._blob(at, key) as blob:
            return _entry(blob.get_blob_properties(), key)

    def get(self, at: Address, entry: Entry, start: int, end: int) -> bytes:
        with self._blob(at, entry.key) as blob:
            same: dict[str, Any] = {"etag": f'"{entry.etag}"', "match_condition": MatchConditions.IfNotModified}
            return bytes(blob.download_blob(start, end - start, decompress=False, **same).readall())

    def put(self, at: Address, key: str, data: bytes) -> None:
        with self._blob(at, key) as blob:
            blob.upload_blob(data, overwrite=True)

    def delete(self, at: Address, key: str) -> None:
        with self._blob(at, key) as blob:
            blob.delete_blob(delete_snapshots="include")

    def begin(self, at: Address, key: str, token: str) -> Upload:
        return Upload(key, token)

    def send(self, at: Address, upload: Upload, number: int, data: bytes) -> str:
        """A blob's blocks must have ids of one length. This is the length that Azure's own tools use."""
        name = f"{upload.id}{number:016}" if data else ""  # A block cannot be empty, but a blob can have none.
        if name:
            with self._blob(at, upload.key) as blob:
                blob.stage_block(name, io.BytesIO(data), len(data))  # As a stream, no timeout spans the whole part.
        return name

    def complete(self, at: Address, upload: Upload, parts: Sequence[str], token: str) -> bool:
        with self._blob(at, upload.key) as blob:
            try:
                blob.commit_block_list([BlobBlock(part) for part in parts if part])
            except exceptions.HttpResponseError as error:
                if getattr(error, "error_code", None) != _NO_SUCH_BLOCK:
                    raise
                return False
        return True

    def _blocks(self, at: Address, key: str) -> tuple[list[BlobBlock], list[BlobBlock]]:
        with self._blob(at, key) as blob:
            return blob.get_block_list("uncommitted")

    def is_open(self, at: Address, upload: Upload) -> bool:
        _, blocks = unless(lambda: self._blocks(at, upload.key), Code.FILE_MISSING) or ([], [])
        return any(block.id.startswith(upload.id) for block in blocks)

    def cancel(self, at: Address, upload: Upload) -> None:
        """Blocks go only with their blob. Those beside a blob that exists go with its next commit, or in a week."""
        if not unless(lambda: self.head(at, upload.key), Code.FILE_MISSING):
            with self._blob(at, upload.key) as blob:
                blob.delete_blob()

    def uploads(self, at: Address, prefix: str, page: str | None) -> Page[Upload]:
        """Azure drops them by itself, and finding them would take a listing of every blob."""
        return Page([], None)
