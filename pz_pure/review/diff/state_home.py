"""Where a version keeps its state. State does not move with it, so each incremental source starts again."""

from collections.abc import Iterator, Mapping

from pz_pure.artifacts.outline import Outline, Settings
from pz_pure.codes import Code
from pz_pure.problems import listed
from pz_pure.project import settings
from pz_pure.project.state import InDatabase, OverHttp, read_state
from pz_pure.project.yaml_text import parse_yaml
from pz_pure.review.diff.changes import differences
from pz_pure.review.diff.hazard import Hazard


def state_home(project_yml: str, environ: Mapping[str, str]) -> Settings | None:
    if (doc := parse_yaml(settings.FILE, project_yml).value_or(None)) is None:
        return None
    top = settings.top_options(doc, [])
    match read_state(top.section("state"), environ, None, []):
        case InDatabase(connector, connection, schema):
            own = {"state.connection": connection, "state.schema": schema, "name": top.text("name")}
            return {"state.backend": connector, **own}
        case OverHttp(url):
            return {"state.backend": "http", "state.url": url.rstrip("/")}
    return {"state.backend": "local"}


def state_left_behind(old: Outline, new: Outline, before: Settings, after: Settings) -> Iterator[Hazard]:
    """The values are not shown, since they may come from the environment."""
    keys = [each.name for each in differences(before, after)]
    what = listed(f"`{key}`" for key in (["state.backend"] if "state.backend" in keys else keys))
    for name, entry in new.items() if keys else ():
        if entry.get("sync") and name in old and old[name].get("sync"):
            key = entry.get("entity")
            cause = f"project.yml changes {what}, which leaves the state of {key} behind, so it is read again"
            other = "copy the watermark with `pz state set`" if entry.get("sync.cursor") else "expect repeats"
            yield Hazard(Code.ENTITY_RENAMED, name, cause, f"change it back, or {other}")
