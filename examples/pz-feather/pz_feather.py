"""A connector for pz that keeps each entity in one Feather (Arrow IPC) file."""

from urllib.parse import quote

from pz_connectors.abi import ConnectorError, Plugin, Stream
from pz_connectors.durable import sync
from pz_pure.codes import Code
from pz_pure.options import Option
from pz_pure.spec import Capability, ConnectorSpec

SPEC = ConnectorSpec(
    "feather",
    frozenset({Capability.ARROW_READ, Capability.ARROW_WRITE, Capability.REPLACE}),
    connection=(Option("folder", "text", "where the files are", default="feather"),),
    write=(Option("compression", "text", "the codec", choices=("lz4", "zstd")),),
)


def contents(file):
    """The schema, the batches one at a time, and the tokens of the writes that they came from."""
    import pyarrow as pa

    reader = pa.ipc.open_file(pa.OSFile(str(file)))
    batches = (reader.get_batch(number) for number in range(reader.num_record_batches))
    return reader.schema, batches, (reader.schema.metadata or {}).get(b"pz_writes", b"").decode().split()


class Feather:
    def __init__(self, options, project):
        self.folder = project / options.text("folder")

    def file(self, entity):
        return self.folder / f"{quote(entity, safe='')}.feather"

    def probe(self, writes):
        if not self.folder.is_dir() and (self.folder.exists() or not writes):
            raise ConnectorError(Code.FILE_MISSING, f"{self.folder} is not a folder", "correct `folder`")

    def read(self, request, context):
        if not (file := self.file(request.entity)).exists():
            raise ConnectorError(Code.FILE_MISSING, f"there is no {file}", "check the entity's name")
        schema, batches, _ = contents(file)
        return Stream(schema, batches)

    def write(self, request, context):
        return FeatherWrite(self.file(request.entity), request, context)

    def settle(self, request):
        file = self.file(request.entity)
        return file.exists() and request.token in contents(file)[2]


class FeatherWrite:
    def __init__(self, file, request, context):
        self.file, self.request, self.context = file, request, context
        self.pending = file.with_name(f".{request.token}.pending")

    def prepare(self, data):
        import pyarrow as pa

        appends = self.request.write.strategy == "append" and self.file.exists()
        schema, old, tokens = contents(self.file) if appends else (data.schema, (), [])
        if {f.name: f.type for f in schema} != {f.name: f.type for f in data.schema}:
            raise ConnectorError(Code.SCHEMA_MISMATCH, f"{self.file} has other columns", "use `strategy: replace`")
        schema = schema.with_metadata({"pz_writes": " ".join([*tokens, self.request.token])})
        options = pa.ipc.IpcWriteOptions(compression=self.request.write.options.text("compression"))
        self.file.parent.mkdir(parents=True, exist_ok=True)
        rows = 0
        with pa.OSFile(str(self.pending), "w") as out, pa.ipc.new_file(out, schema, options=options) as writer:
            for batch in old:
                self.context.checkpoint()
                writer.write_batch(batch)
            for batch in data.batches:
                writer.write_batch(batch.select(schema.names))
                rows += batch.num_rows
        sync(self.pending)
        return rows

    def commit(self):
        self.pending.replace(self.file)
        sync(self.file.parent)

    def abort(self):
        self.pending.unlink(missing_ok=True)


PLUGIN = Plugin(SPEC, Feather)
