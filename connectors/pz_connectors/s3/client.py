"""S3's requests, through botocore."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError

from pz_connectors.abi import ConnectorError
from pz_connectors.objects import client as shared
from pz_connectors.objects.client import Cause, Entry, Page, Upload, not_a_store, refusal, unless, unreachable
from pz_connectors.objects.options import Address
from pz_pure.codes import Code
from pz_pure.masking import Masker
from pz_pure.options import Options

_TOKEN = "pz-write"
_CAUSES: dict[str, Cause] = {
    **dict.fromkeys(("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"), "login"),
    **dict.fromkeys(("SlowDown", "RequestTimeout", "InternalError", "OperationAborted", "IncompleteBody"), "busy"),
    "NoSuchBucket": "bucket",
}
_BROKEN = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError, ResponseParserError)
_LOGIN_HINT = "set `access_key` and `secret_key`, or give the AWS default chain credentials; check `profile`"


class S3Client:
    def __init__(self, options: Options) -> None:
        endpoint, key, secure = options.text("endpoint"), options.text("access_key"), options.flag("use_ssl")
        self._service = endpoint or "S3"
        self._credentials: Any = None
        config = Config(
            retries={"total_max_attempts": 1},
            connect_timeout=shared.CONNECT_SECONDS,
            read_timeout=shared.READ_SECONDS,
            max_pool_connections=shared.CONNECTIONS,
            signature_version="s3v4",
            s3={
                "addressing_style": "path" if options.text("url_style") == "path" else "virtual" if endpoint else "auto"
            },
            # Many compatible stores refuse the newer checksums. The signature covers each part's bytes.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
            # The connection's own keys go nowhere but to its own endpoint.
            ignore_configured_endpoint_urls=bool(key),
            defaults_mode="legacy",
        )
        with self._asking(self._service):
            session = botocore.session.Session(profile=options.text("profile"))
            if key:
                session.set_credentials(key, options.text("secret_key") or "", options.text("session_token"))
            self._credentials = session.get_credentials()
            region = options.text("region") or os.environ.get("AWS_REGION") or session.get_config_variable("region")
            url = endpoint if not endpoint or "://" in endpoint else f"http{'s' * secure}://{endpoint}"
            self._s3: Any = session.create_client(
                "s3", region or "us-east-1", use_ssl=secure, endpoint_url=url, config=config
            )

    def _masked(self, text: object) -> str:
        """pz does not know what the default chain found."""
        secrets = []
        with suppress(Exception):
            secrets = [value for value in self._credentials.get_frozen_credentials()[:3] if value]
        return Masker(secrets, {})(str(text)).partition("\n")[0][:500]

    @contextmanager
    def _asking(self, url: str) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            said, meta = error.response.get("Error", {}), error.response.get("ResponseMetadata", {})
            code, text = said.get("Code") or "", said.get("Message") or ""
            # Only the default chain talks to other services.
            cause = "login" if error.operation_name.startswith(("Assume", "GetRole")) else _CAUSES.get(code)
            words = self._masked(text if code.isdigit() or not code else f"{code}: {text}")
            wait = meta.get("HTTPHeaders", {}).get("retry-after")
            raise refusal(url, meta.get("HTTPStatusCode", 0), words, cause, wait) from None
        except _BROKEN as error:
            raise unreachable(url, self._masked(error)) from None
        except (exceptions.ParamValidationError, ValueError) as error:
            message = f"{url}: {self._masked(' '.join(str(error).split()))}"
            raise ConnectorError(Code.BAD_OPTION, message, "check the connection's options") from None
        except exceptions.BotoCoreError as error:
            raise ConnectorError(Code.NO_CONNECTION, f"{url}: {self._masked(error)}", _LOGIN_HINT) from None

    def _call(self, method: str, at: Address, key: str, *needed: str, **parameters: object) -> Any:
        with self._asking(at.url(key)):
            reply = getattr(self._s3, method)(Bucket=at.bucket, Key=key, **parameters)
        if not reply.keys() >= set(needed):
            raise not_a_store(at.url(key))
        return reply

    def probe(self) -> None:
        def buckets() -> None:
            with self._asking(self._service):
                self._s3.list_buckets()

        unless(buckets, Code.PERMISSION_DENIED)  # Only known credentials are told that.

    def objects(self, at: Address, prefix: str, deep: bool, page: str | None) -> Page[Entry]:
        more = ({} if deep else {"Delimiter": "/"}) | ({"ContinuationToken": page} if page else {})
        with self._asking(at.url(prefix)):
            reply = self._s3.list_objects_v2(Bucket=at.bucket, Prefix=prefix, **more)
        following = reply.get("NextContinuationToken")
        if "IsTruncated" not in reply or (reply["IsTruncated"] and not following):
            raise not_a_store(at.url(prefix))
        entries = [Entry(each["Key"], each["Size"], each["ETag"]) for each in reply.get("Contents", ())]
        entries += [Entry(each["Prefix"], 0, "") for each in reply.get("CommonPrefixes", ())]
        return Page(entries, following if reply["IsTruncated"] else None)

    def head(self, at: Address, key: str) -> Entry:
        reply = self._call("head_object", at, key, "ContentLength", "ETag")
        return Entry(key, reply["ContentLength"], reply["ETag"])

    def get(self, at: Address, entry: Entry, start: int, end: int) -> bytes:
        reply = self._call("get_object", at, entry.key, Range=f"bytes={start}-{end - 1}", IfMatch=entry.etag)
        with self._asking(at.url(entry.key)), reply["Body"]:
            if reply.get("ETag", entry.etag).strip('"') != entry.etag.strip('"'):  # Not every store heeds If-Match.
                raise refusal(at.url(entry.key), 412, "", None, None)
            return bytes(reply["Body"].read(end - start + 1))

    def put(self, at: Address, key: str, data: bytes) -> None:
        self._call("put_object", at, key, Body=data)

    def delete(self, at: Address, key: str) -> None:
        self._call("delete_object", at, key)

    def begin(self, at: Address, key: str, token: str) -> Upload:
        reply = self._call("create_multipart_upload", at, key, "UploadId", Metadata={_TOKEN: token})
        return Upload(key, reply["UploadId"])

    def send(self, at: Address, upload: Upload, number: int, data: bytes) -> str:
        reply = self._call("upload_part", at, upload.key, "ETag", UploadId=upload.id, PartNumber=number, Body=data)
        return str(reply["ETag"])

    def complete(self, at: Address, upload: Upload, parts: Sequence[str], token: str) -> bool:
        listed = {"Parts": [{"PartNumber": number, "ETag": etag} for number, etag in enumerate(parts, 1)]}

        def completed() -> Any:
            return self._call("complete_multipart_upload", at, upload.key, UploadId=upload.id, MultipartUpload=listed)

        # The status is sent before the work is done, so only the body shows that it was.
        if "ETag" in (reply := unless(completed, Code.FILE_MISSING) or {}):
            return True
        # An upload that is gone was either completed or cancelled.
        found = unless(lambda: self._call("head_object", at, upload.key), Code.FILE_MISSING) or {}
        done = token in (value for name, value in found.get("Metadata", {}).items() if name.lower() == _TOKEN)
        if reply and not done:
            raise unreachable(at.url(upload.key), "the answer to the commit was cut short")
        return done

    def is_open(self, at: Address, upload: Upload) -> bool:
        return bool(unless(lambda: self._call("list_parts", at, upload.key, UploadId=upload.id), Code.FILE_MISSING))

    def cancel(self, at: Address, upload: Upload) -> None:
        self._call("abort_multipart_upload", at, upload.key, UploadId=upload.id)

    def uploads(self, at: Address, prefix: str, page: str | None) -> Page[Upload]:
        with self._asking(at.url(prefix)):
            reply = self._s3.list_multipart_uploads(Bucket=at.bucket, Prefix=prefix, **json.loads(page or "{}"))
        markers = {name: reply.get(f"Next{name}", "") for name in ("KeyMarker", "UploadIdMarker")}
        found = [Upload(each["Key"], each["UploadId"]) for each in reply.get("Uploads", ())]
        return Page(found, json.dumps(markers) if reply.get("IsTruncated") else None)
