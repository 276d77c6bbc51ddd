"""What a change may do to data that has already been delivered. No state is read."""

from pz_pure.codes import Code
from pz_pure.review.diff.changes import NodeChange, Version, column_changes
from pz_pure.review.diff.hazard import Hazard, place
from pz_pure.review.diff.old_rows import old_rows
from pz_pure.review.diff.refresh import Refresh
from pz_pure.review.diff.renames import renames
from pz_pure.review.diff.sink_hazards import column_hazards, sink_hazards
from pz_pure.review.diff.source_hazards import source_hazards
from pz_pure.review.diff.state_home import state_left_behind
from pz_pure.review.diff.weakening import weakened


def hazards(base: Version, head: Version, nodes: tuple[NodeChange, ...]) -> tuple[Hazard, ...]:
    old, new, changes = base.outline, head.outline, {node.name: node for node in nodes}
    former, refresh = renames(old, new), Refresh(new)
    found = [*old_rows(old, new, changes, former, refresh)]
    if base.state and head.state:
        found += state_left_behind(old, new, base.state, head.state)
    for name, what in weakened(old, new):
        remedy = "restore it, or make sure that the rows it stopped may be written"
        found.append(Hazard(Code.CHECK_WEAKENED, name, f"the check {what}", remedy))
    for name, error in head.errors.items():
        if former.get(name, name) not in base.errors:
            remedy = "mend it, or the pipeline above"
            found.append(Hazard(Code.BAD_SQL, name, f"its SQL does not bind: {error}", remedy))
    for name, entry in new.items():
        was = old.get(former.get(name, name))
        if entry.kind == "sink_write":
            found += sink_hazards(was, entry, refresh)
            if was and name in changes:
                columns = column_changes(base.columns.get(was.name), head.columns.get(name))
                found += column_hazards(entry, columns, name in head.tables and place(was) == place(entry))
        elif was and was.get("sync"):
            found += source_hazards(was, entry, refresh)
    for name in old.keys() - new.keys() - set(former.values()):
        found += source_hazards(old[name], None, refresh)
    return tuple(sorted(set(found)))
