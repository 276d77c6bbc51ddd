"""The connector that pz calls."""

from pathlib import Path
from urllib.parse import parse_qsl, quote

from pz_connectors.abi import Context, ReadRequest, Scan, Stream, WriteRequest, WriteSession
from pz_connectors.http.bindings import Request
from pz_connectors.http.client import Caller, Client, Refused
from pz_connectors.http.review import IN_CLEAR
from pz_connectors.http.server import server_of
from pz_connectors.http.statuses import Situation
from pz_connectors.http.urls import joined
from pz_pure.codes import Code
from pz_pure.hidden import Hidden, hidden_in
from pz_pure.options import Options


class Http:
    def __init__(self, options: Options, project: Path) -> None:
        self._client = Client(server_of(options, []), project)
        hidden = isinstance(options.values.get("base_url"), Hidden)
        for name, value in parse_qsl(self._client.server.base_url.partition("?")[2]) if hidden else ():
            self._client.keep_out_of_links(f"base_url.{quote(name)}", value)
        # A URL that is written out gets this warning as the project loads.
        self._warns = self._client.server.in_clear and hidden

    def _warn(self, context: Context) -> None:
        if self._warns:
            context.note(f"{Code.RISKY_OPTION}: 'base_url' {IN_CLEAR}", "warning")

    def probe(self, writes: bool) -> None:
        """Without a `check_path`, any answer will do that is not about the login or the server's health."""
        server = self._client.server
        try:
            self._client.send(Request("GET", joined(server.base_url, server.check_path or "")), Situation(), Caller())
        except Refused as error:
            if server.check_path or error.status in (None, 401, 407) or error.transient:
                raise

    def read(self, request: ReadRequest, context: Context) -> Scan | Stream:
        from pz_connectors.http.reading import Read

        self._warn(context)
        for value in hidden_in(request.read.options.values.get("query")):
            self._client.keep_out_of_links(quote(value.shown), str.__str__(str(value)))
        scan = Read(self._client, request, context).scan()
        if request.native:
            return scan
        from pz_connectors.files.reading import in_tier

        return in_tier(scan, request, context)

    def write(self, request: WriteRequest, context: Context) -> WriteSession:
        from pz_connectors.http.writing import Delivery

        self._warn(context)
        return Delivery(self._client, request, context)

    def settle(self, request: WriteRequest) -> bool | None:
        return None
