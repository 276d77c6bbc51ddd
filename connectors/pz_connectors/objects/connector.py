"""The connector of any object store."""

import posixpath
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from pz_connectors.abi import ConnectorError, Context, ReadRequest, Scan, Stream, WriteRequest, WriteSession
from pz_connectors.files.commit import FileWrite, settle, stage_prefix, target_for
from pz_connectors.files.finding import read_under
from pz_connectors.files.tables import DataFile, Remote
from pz_connectors.files.writing import fixed_folder
from pz_connectors.objects.bucket import Bucket
from pz_connectors.objects.client import Client, Entry, Pace, Unpaced
from pz_connectors.objects.keys import listing_for, matching_keys
from pz_connectors.objects.options import Kind, for_read, for_write
from pz_connectors.objects.stage import ObjectStage
from pz_pure.codes import Code
from pz_pure.options import Options

_NEARBY = 500


class _ObjectRoot(NamedTuple):
    bucket: Bucket
    scratch: Callable[[], Path]

    @property
    def _top(self) -> str:
        return posixpath.join(self.bucket.at.key(), "")

    def name(self, path: str) -> str:
        return self.bucket.at.url(self.bucket.at.key(path))

    def exists(self) -> bool:
        """A prefix is there as long as its bucket is. Asking shows that, since a missing object does not."""
        self.names("")
        return True

    def _found(self, entry: Entry) -> DataFile:
        name, remote = self.bucket.at.url(entry.key), Remote(entry.size, partial(self.bucket.get, entry))
        return DataFile(name, entry.key.removeprefix(self._top), self.scratch(), entry.etag, remote=remote)

    def file(self, path: str) -> DataFile | None:
        entry = self._head(path)
        return entry and self._found(entry)

    def _head(self, path: str) -> Entry | None:
        entry = self.bucket.head(key) if (key := self.bucket.at.key(path)) else None
        return None if entry and entry.key.endswith("/") else entry

    def _candidates(self, pattern: str) -> list[Entry]:
        if listing := listing_for(pattern):
            return list(self.bucket.listing(self._top + listing[0], listing[1]))
        return [entry] if (entry := self._head(pattern)) else []

    def matching(self, patterns: Sequence[str]) -> list[DataFile]:
        patterns = [self.bucket.at._replace(prefix="").key(pattern) for pattern in patterns]
        listed = {e.key.removeprefix(self._top): e for own in self.bucket.each(self._candidates, patterns) for e in own}
        return [self._found(listed[key]) for key in matching_keys(listed, patterns, self.bucket.pace.checkpoint)]

    def names(self, folder: str) -> list[str] | None:
        prefix = posixpath.join(self.bucket.at.key(folder), "")
        entries = islice(self.bucket.listing(prefix, False), _NEARBY)
        return [entry.key.removeprefix(prefix).rstrip("/") for entry in entries] or None


class ObjectStore:
    def __init__(self, kind: Kind, options: Options, client: Callable[[Options], Client]) -> None:
        for problem in kind.connection_problems(options):
            raise ConnectorError(problem.code, f"{problem.message} ({problem.at})", problem.hint)
        self._address, self._client = partial(kind.address, options), client(options)
        self._writes: WeakValueDictionary[str, FileWrite] = WeakValueDictionary()

    def _bucket(self, options: Options, pace: Pace) -> Bucket:
        if not (at := self._address(options)).bucket:
            raise ConnectorError(Code.BAD_OPTION, "no bucket is named", "check the connection's variables")
        return Bucket(self._client, at, pace)

    def probe(self, writes: bool) -> None:
        if (at := self._address(Options())).bucket:
            next(Bucket(self._client, at, Unpaced()).listing(posixpath.join(at.key(), ""), False), None)
        else:
            Unpaced().request(self._client.probe)

    def probe_target(self, request: WriteRequest) -> None:
        request = _completed(request)
        bucket = self._bucket(request.write.options, Unpaced())
        next(bucket.listing(bucket.at.key(fixed_folder(target_for(request)), stage_prefix(request)), False), None)

    def read(self, request: ReadRequest, context: Context) -> Scan | Stream:
        options = for_read(request.entity, request.read.options)
        root = _ObjectRoot(self._bucket(options, context), context.scratch)
        return read_under(root, request._replace(read=request.read._replace(options=options)), context)

    def write(self, request: WriteRequest, context: Context) -> WriteSession:
        request = _completed(request)
        stage = ObjectStage(self._bucket(request.write.options, context), request, context.offer_token)
        self._writes[request.token] = session = FileWrite(stage, request, context)
        return session

    def settle(self, request: WriteRequest) -> bool | None:
        request = _completed(request)
        bucket = self._bucket(request.write.options, Unpaced())
        return settle(ObjectStage(bucket, request, abandoned=request.token not in self._writes), request)


def _completed(request: WriteRequest) -> WriteRequest:
    return request._replace(write=request.write._replace(options=for_write(request.write.options)))
