"""A third party's connector: Arrow IPC files in a folder, with no native tier. It misbehaves on request."""

import base64
import time
from urllib.parse import quote

from pz_connectors.abi import ConnectorError, Plugin, Stream
from pz_pure.codes import Code
from pz_pure.options import Option
from pz_pure.run.policy import Transient
from pz_pure.spec import Capability, ConnectorSpec

FAULT = Option("fault", "text", "how to misbehave")


class Toy:
    def __init__(self, options, project):
        self.folder = project / options.text("folder")
        self.password = options.text("password") or ""

    def probe(self, writes):
        if self.password:
            self.leak()

    def leak(self):
        basic = base64.b64encode(f"user:{self.password}".encode()).decode()
        raise OSError(f"refused: {self.password} toy://u:{quote(self.password, safe='')}@h {self.password!r} {basic}")

    def cue(self, point):
        """Obeys the first line of the file `cues` if it names this point: `request fail`, `commit fail 60000`, ..."""
        script = self.folder / "cues"
        cues = script.read_text().splitlines() if script.exists() else []
        if cues and cues[0].split()[0] == point:
            script.write_text("\n".join(cues[1:]))
            _, action, *wait = cues[0].split()
            if action != "pass":
                transient = Transient(*map(int, wait)) if action == "fail" else None
                raise ConnectorError(Code.NODE_FAILED, f"the {point} broke", transient=transient)

    def pages(self, context, sent):
        import pyarrow as pa

        for page in range(len(sent), 3):
            context.request(lambda: self.cue("request"))
            self.cue("stream")
            sent.append(page)
            yield pa.record_batch({"id": [page]})

    def settle(self, request):
        return None

    def read(self, request, context):
        import pyarrow as pa

        self.cue("open")
        self.password = request.read.options.text("passphrase") or self.password
        if (fault := request.read.options.text("fault")) in ("paged", "resumable"):
            sent = []
            resume = (lambda: self.pages(context, sent)) if fault == "resumable" else None
            return Stream(pa.schema([("id", pa.int64())]), self.pages(context, sent), resume=resume)
        if fault:
            return Stream(pa.schema([("id", pa.int64())]), self.misbehave(fault))
        files = sorted((self.folder / request.entity).glob("*.arrow"))
        if not files:
            raise ConnectorError(Code.FILE_MISSING, f"there is no {request.entity}")
        tables = [pa.ipc.open_stream(file.read_bytes()).read_all() for file in files]
        table = pa.concat_tables(each.select(tables[0].schema.names) for each in tables)
        return Stream(table.schema, iter(table.to_batches()))

    def misbehave(self, fault):
        import pyarrow as pa

        yield pa.record_batch({"id": [1, 2]})
        if fault == "wrong_type":
            yield pa.record_batch({"id": [1.5]})
        elif fault == "stop_iteration":
            next(iter(()))
        elif fault == "leak":
            self.leak()
        elif fault == "hang":
            time.sleep(60)
        elif fault == "slow":
            time.sleep(0.3)

    def write(self, request, context):
        return ToyWrite(self.folder / request.entity, request, self.cue)


class ToyWrite:
    def __init__(self, folder, request, cue):
        self.folder, self.request, self.cue = folder, request, cue
        self.pending = folder / f"{request.token}.pending"
        self.fault = request.write.options.text("fault")

    def prepare(self, data):
        import pyarrow as pa

        self.cue("prepare")
        self.folder.mkdir(parents=True, exist_ok=True)
        rows = 0
        with pa.ipc.new_stream(str(self.pending), data.schema) as out:
            for batch in data.batches:
                out.write_batch(batch)
                rows += batch.num_rows
                if self.fault == "stop_early":
                    break
                if self.fault == "slow":
                    time.sleep(0.2)
        if self.fault == "publish_early":
            self.commit()
        return rows

    def commit(self):
        write = self.request.write
        if self.pending.exists():
            earlier = sorted(self.folder.glob("*.arrow"))
            if write.strategy == "merge":
                self.merge([*earlier, self.pending], write.keys, write.order_by)
            for old in earlier if write.strategy != "append" else ():
                old.unlink()
            self.pending.rename(self.pending.with_suffix(".arrow"))
        self.cue("commit")

    def merge(self, files, keys, order_by):
        import pyarrow as pa

        tables = [pa.ipc.open_stream(file.read_bytes()).read_all() for file in files]
        arrived = [row for table in tables for row in table.to_pylist()]
        arrived.sort(key=lambda row: [(row[name] is not None, row[name]) for name in order_by])
        rows = {tuple(row[key] for key in keys): row for row in arrived}
        with pa.ipc.new_stream(str(self.pending), tables[-1].schema) as out:
            out.write_table(pa.Table.from_pylist(list(rows.values()), tables[-1].schema))

    def abort(self):
        self.pending.unlink(missing_ok=True)


PLUGIN = Plugin(
    ConnectorSpec(
        "toy",
        frozenset(
            {
                Capability.ARROW_READ,
                Capability.ARROW_WRITE,
                Capability.REPLACE,
                Capability.MERGE,
                Capability.GATED_OPERATIONS,
            }
        ),
        connection=(
            Option("folder", "text", "where the files are", "toy"),
            Option("password", "text", "any value makes the probe fail", secret=True),
            Option("port", "integer", "unused", minimum=1),
        ),
        read=(FAULT, Option("passphrase", "text", "unlocks it", secret=True)),
        write=(FAULT,),
    ),
    Toy,
)
