"""In an object store, a write's files wait as uploads that are not completed, which no reader or listing sees.

Completing one is atomic, so only a write of several saves its list, as a hidden object beside them.
"""

import json
import posixpath
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from pz_connectors.abi import ConnectorError, WriteRequest
from pz_connectors.files.commit import Move, stage_prefix, target_for
from pz_connectors.files.workers import Workers
from pz_connectors.files.writing import Fill, fixed_folder, own_paths
from pz_connectors.objects.bucket import Bucket
from pz_connectors.objects.client import Unpaced, Upload, paged, unless
from pz_connectors.objects.piping import in_parts
from pz_pure.codes import Code

_PARTS_AT_ONCE = 6


class _Outgoing:
    """One file. Whichever of its parts is sent first begins its upload."""

    def __init__(self, bucket: Bucket, final: str, token: str) -> None:
        self._bucket, self._token, self._lock = bucket, token, threading.Lock()
        self.final = final
        self.upload: Upload | None = None
        self.parts: list[Future[str]] = []

    def _send(self, number: int, data: bytes) -> str:
        bucket = self._bucket
        with self._lock:
            self.upload = self.upload or bucket.ask(bucket.client.begin, bucket.at.key(self.final), self._token)
        part = bucket.ask(bucket.client.send, self.upload, number, data)
        bucket.pace.transferred(len(data))
        return part

    def add(self, workers: Workers, data: bytes) -> None:
        self.parts.append(workers.submit(partial(self._send, len(self.parts) + 1, data)))


class ObjectStage:
    def __init__(
        self,
        bucket: Bucket,
        request: WriteRequest,
        offer: Callable[[str], None] = lambda _: None,
        abandoned: bool = False,
    ) -> None:
        """`offer` takes the receipt: the first file and its upload, which show later how far the commit got.

        A write is `abandoned` if no session is left that could commit it.
        """
        self._abandoned = abandoned
        self._root, self._request, self._offer, self._target = bucket, request, offer, target_for(request)
        self._at = bucket.at._replace(prefix=bucket.at.key(fixed_folder(self._target)))
        self._bucket, self._client = bucket._replace(at=self._at), bucket.client
        self._top = posixpath.join(self._at.key(), "")
        self._list = self._at.key(stage_prefix(request) + request.token)
        self._listed = False
        self._workers = Workers(bucket.pace.checkpoint, _PARTS_AT_ONCE)
        self._files: list[_Outgoing] = []

    def leftovers(self) -> Iterator["ObjectStage"]:
        prefix = self._at.key(stage_prefix(self._request))
        # Only a replace cannot do without leave to list, and it must find that out before it publishes.
        excused = [Code.PERMISSION_DENIED] * (self._request.write.strategy == "append")
        for entry in unless(lambda: list(self._bucket.listing(prefix, False)), *excused) or ():
            yield ObjectStage(self._root, self._request._replace(token=entry.key.removeprefix(prefix)))

    def open(self) -> None:
        """Cancels the uploads that dead runs left, if the store lets them be found."""
        partition_by = self._request.write.partition_by
        prefix, own = self._top + ("" if partition_by else self._target.stem), own_paths(self._target, partition_by)
        try:
            uploads = paged(self._bucket.pace, partial(self._client.uploads, self._at, prefix), self._at.url(prefix))
            dead = [upload for upload in uploads if own.fullmatch(upload.key.removeprefix(self._top))]
            self._bucket.each(partial(self._cancel, self._bucket), dead)
        except ConnectorError as error:
            if error.transient:
                raise

    def add(self, final: str, fill: Fill, even_empty: bool) -> int:
        self._files.append(file := _Outgoing(self._bucket, final, self._request.token))
        rows, rest = in_parts(fill, partial(file.add, self._workers), self._at.url(self._at.key(final)))
        if not (rows or even_empty or file.parts):
            self._files.pop()
        elif rest or not file.parts:
            file.add(self._workers, rest)
        return rows

    def moves(self) -> list[Move]:
        self._workers.drain()
        self._workers.close()
        uploads = [(file, file.upload.id) for file in self._files if file.upload]
        if uploads:
            self._offer(json.dumps([uploads[0][0].final, uploads[0][1]]))
        return [Move(json.dumps([id_, [part.result() for part in file.parts]]), file.final) for file, id_ in uploads]

    def save(self, text: str, files: int) -> None:
        if files > 1:
            self._bucket.ask(self._client.put, self._list, text.encode())
            self._listed = True

    def load(self) -> str | None:
        entry = self._bucket.head(self._list)
        self._listed = entry is not None
        if entry is None:
            return None
        data = self._bucket.get(entry, 0, entry.size) if entry.size else b""
        try:
            for staged, final in json.loads(text := data.decode())[1]:
                self._upload(Move(staged, final))
        except (ValueError, LookupError, TypeError, AttributeError):
            message = f"{self._at.url(self._list)} is damaged, so the write that it lists cannot be finished"
            raise ConnectorError(Code.BAD_STATE, message, "look at the target, then delete that object") from None
        return text

    def _upload(self, move: Move) -> tuple[Upload, list[str]]:
        id_, parts = json.loads(move.staged)
        return Upload(self._at.key(move.final), id_), parts

    def publish(self, moves: Sequence[Move]) -> bool:
        def complete(move: Move) -> bool:
            upload, parts = self._upload(move)
            return self._bucket.ask(self._client.complete, upload, parts, self._request.token)

        return all(self._bucket.each(complete, moves))

    def files(self, folders: Iterable[str], start: str) -> list[str]:
        listings = self._bucket.each(lambda each: list(self._bucket.listing(self._at.key(each, start), False)), folders)
        return [entry.key.removeprefix(self._top) for entries in listings for entry in entries]

    def remove(self, paths: Sequence[str]) -> None:
        self._bucket.each(self._bucket.delete, map(self._at.key, paths))

    def close(self, folders: Iterable[str]) -> None:
        if self._listed:
            self._bucket.delete(self._list)

    def _cancel(self, bucket: Bucket, upload: Upload) -> None:
        unless(lambda: bucket.ask(self._client.cancel, upload), Code.FILE_MISSING)

    def discard(self) -> None:
        """What cannot be cancelled now is left to the next write."""
        bucket = self._bucket._replace(pace=Unpaced())
        unsettled = [file for file in self._files if not all(part.done() for part in file.parts)]
        self._workers.close()
        with suppress(ConnectorError):
            bucket.each(partial(self._cancel, bucket), [file.upload for file in self._files if file.upload])
            # A part that was on its way may have outlived that, or only now have begun its upload.
            self._workers.close(patient=True)
            bucket.each(partial(self._cancel, bucket), [file.upload for file in unsettled if file.upload])
        self.close(())

    def outcome(self, name: str) -> bool | None:
        final, id_ = json.loads(self._request.receipt) if self._request.receipt else (name, None)
        if self._bucket.head(key := self._at.key(final)):
            return True
        waits = id_ and self._bucket.ask(self._client.is_open, Upload(key, id_))
        if id_ and waits and self._abandoned:
            # The store may still be working on the commit, which would land beside the retry's rows.
            self._cancel(self._bucket, Upload(key, id_))
        return True if self._bucket.head(key) else False if waits else None
