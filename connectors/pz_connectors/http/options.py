"""The connector's option schemas."""

from collections.abc import Mapping

from pz_pure.options import Blocks, Option, Refused, Schema, Variants, unsupported

PAYLOAD, PAGE, FETCHED_AT, ITEM = "payload", "pz_page", "pz_fetched_at", "pz_item"
MOST_AT_ONCE = 16
SECRET_IN_AUTH = "(?i)(key|token|password|secret|assertion)$"
SECRET_HEADER = "(?i)auth|key|token|secret|pass|cookie|session|signature|credential"

CONNECTION = (
    Option("base_url", "text", "an http or https URL, to which each entity's path is added", required=True),
    Option("auth", "map", "how to sign in", secret=True, secret_keys=SECRET_IN_AUTH),
    Option(
        "headers",
        "map",
        "sent with every request to the origin; a value is masked if its name suggests a credential",
        secret=True,
        secret_keys=SECRET_HEADER,
    ),
    Option("check_path", "text", "what `pz validate --connect` requests"),
    Option("timeout_seconds", "integer", "for a request and its whole answer", 30, minimum=1, maximum=3600),
    Option("max_response_mb", "integer", "the largest answer, once unpacked", 256, minimum=1, maximum=2047),
    Option("allow_hosts", "names", "other hosts that links and redirects may lead to; they get no credentials"),
    Option("retry_after", "map", "another header that says how long to wait after a 429 or 503"),
    Option(
        "proxy", "any", "`none`, or a proxy; unset, the one in the environment", secret=True, secret_keys="^password$"
    ),
    Option("tls", "map", "more trust, and a client certificate", secret=True, secret_keys="^password$"),
)
REFUSED_IN_CONNECTION: Refused = {"max_download_mb": unsupported("file downloads over HTTP")}
AUTH: Mapping[str, Schema] = {
    "api_key": (
        Option("key", "text", "the key", required=True),
        Option("header", "text", "the header that carries it"),
        Option("param", "text", "or the query parameter that does"),
    ),
    "bearer": (Option("token", "text", "sent as `Authorization: Bearer`", required=True),),
    "basic": (
        Option("user", "text", "the user's name", required=True),
        Option("password", "text", "the password", required=True),
    ),
    "oauth2_client_credentials": (
        Option("token_url", "text", "where tokens come from; https, unless it is on this machine", required=True),
        Option("client_id", "text", "the client's id", required=True),
        Option("client_secret", "text", "the client's secret", required=True),
        Option("scope", "text", "the scopes, with blanks between them"),
        Option("client_auth", "text", "where the id and the secret go", "body", choices=("body", "basic")),
        Option("params", "map", "more form fields, such as an audience"),
    ),
}
OTHER_AUTH = ("oauth2_refresh_token", "azure_ad", "session")
RETRY_AFTER = (
    Option("header", "text", "the header's name", required=True),
    Option("kind", "text", "a wait in seconds or ms, or a Unix time", "seconds", choices=("seconds", "ms", "epoch")),
)
PROXY = (
    Option("url", "text", "the proxy's http:// URL", required=True),
    Option("user", "text", "the proxy's user"),
    Option("password", "text", "the proxy's password"),
    Option("bypass", "names", "hosts, or `*.suffix`, to reach directly; this machine always is"),
)
TLS = (
    Option("ca_file", "text", "PEM certificates to trust besides the system's"),
    Option("client_certificate", "map", "shown to the origin and the token URL"),
)
CERTIFICATE = (
    Option("path", "text", "a PEM certificate", required=True),
    Option("key_path", "text", "its PEM key, if that is in another file"),
    Option("password", "text", "the key's password"),
)

_PATH = Option("path", "text", "starts with /, and may hold bindings", required=True)
REQUEST = (
    Option("query", "map", "query parameters; a list repeats its parameter"),
    Option("method", "text", "the request's method", "get", choices=("get", "post"), loose=True),
    Option("body", "any", "of a POST"),
    Option("body_format", "text", "how a map is sent; unset, json", choices=("json", "form")),
    Option("content_type", "text", "of a body that is text; unset, application/json"),
    Option("items", "text", "a pointer to the records; unset, the whole answer"),
    Option("error_pointer", "text", "a pointer to where a successful answer reports errors"),
    Option("pagination", "map", "how to get the next page"),
    Option("max_pages", "integer", "stop after this many pages", minimum=1),
    Option("on_status", "list", "rules for error statuses; the first that matches decides"),
)
READ = (
    _PATH,
    *REQUEST,
    Option("cursor", "text", "without `columns`: the name of a typed column to add"),
    Option("cursor_type", "text", "its type", choices=("int", "bigint", "decimal", "date", "timestamp")),
    Option("cursor_pointer", "text", "where its value is in a record; unset, the key of that name"),
    Option("cursor_order", "text", "the order in which the API returns the cursor", choices=("asc", "desc")),
    Option("stop_at_watermark", "boolean", "end a descending crawl once it is below the watermark"),
    Option("epoch_unit", "text", "lets numbers fill timestamp columns", choices=("s", "ms")),
    Option("watermark_format", "text", "iso8601, epoch_s, epoch_ms, date, or a pattern such as yyyy-MM-dd HH:mm"),
    Option("watermark_time_zone", "text", "of `date` and patterns; unset, UTC"),
    Option(
        "watermark_inclusive", "boolean", "the API returns rows equal to `{{ watermark }}`, so pz need not step below"
    ),
    Option("run_date", "map", "how `{{ run_date }}` is written"),
    Option("delta_pointer", "text", "a pointer to the link that the next run starts from"),
    Option("for_each", "map", "a list of items, for each of which the read's own request is sent"),
)
RUN_DATE = (
    Option("offset_days", "integer", "days to add to the run's start", 0, minimum=-36500, maximum=36500),
    Option("timezone", "text", "where the day is counted", "UTC"),
    Option("format", "text", "a pattern of y, M and d", "yyyy-MM-dd"),
)
FOR_EACH = (
    _PATH._replace(doc="the list's path; it also takes a read's keys from `query` to `on_status`", required=False),
    Option("fields", "map", "each field's name, and its pointer in a list item"),
    Option("values", "list", "in place of a request, the items themselves, as maps with the same keys"),
    Option("on_missing", "text", "what a 404 or 410 for an item does", "error", choices=("error", "skip")),
    Option("max_items", "integer", "stop after this many items", minimum=1),
    Option("dedupe", "boolean", "pass over an item whose fields equal an earlier one's"),
    Option("concurrency", "integer", "items at once", 1, minimum=1, maximum=MOST_AT_ONCE),
)
RULE = (
    Option("status", "names", "400 to 599, 4xx or 5xx, or a list of them", required=True, minimum=1),
    Option("body_contains", "text", "text that the answer must hold, in any case"),
    Option("action", "text", "retry, fail, or land no rows", required=True, choices=("transient", "permanent", "skip")),
    Option(
        "retry_after", "duration", "the wait before a retry, if the server names none; at most 600s", maximum=600_000
    ),
)

_SIZE = Option("size", "integer", "records to ask for in each page", minimum=1)
_SHORT = Option("stop_on_short_page", "boolean", "also end on a page with fewer than `size` records")
_PLACE = Option(
    "location", "text", "where parameters go; in a body they are pointers", "query", choices=("query", "body")
)
PAGINATION: Mapping[str, Schema] = {
    "page": (
        Option("param", "text", "carries the page's number", "page"),
        Option("start", "integer", "the first page's number", 1, minimum=0),
        Option("size_param", "text", "carries `size`"),
        _SIZE,
        _SHORT,
        _PLACE,
        Option("concurrency", "integer", "pages at once; rows keep their order", 1, minimum=1, maximum=MOST_AT_ONCE),
    ),
    "offset": (
        Option("param", "text", "carries the number of records to pass over", "offset"),
        Option("start", "integer", "the first offset", 0, minimum=0),
        Option("size_param", "text", "carries `size`", "limit"),
        _SIZE,
        _SHORT,
        _PLACE,
    ),
    "link_header": (),
    "next_url": (Option("pointer", "text", "to the next page's URL", required=True),),
    "cursor": (
        Option("param", "text", "carries the token", required=True),
        Option("pointer", "text", "to the token in an answer"),
        Option("header", "text", "or the answer's header that has it"),
        _PLACE._replace(choices=("query", "body", "header")),
    ),
}

KEY = "{key}"
WRITE = (
    Option("path", "text", f"starts with /; in a merge, it holds {KEY}", required=True),
    Option(
        "method", "text", "unset, post for an append and put for a merge", choices=("post", "put", "patch"), loose=True
    ),
    Option("body_format", "text", "of an append; unset, json_array", choices=("json_array", "ndjson")),
    Option("rows_per_request", "integer", "of an append; unset, 500", minimum=1),
    Option("idempotency_key_header", "text", "carries each request's key", "Idempotency-Key"),
)
REFUSED: Refused = {"file": unsupported("file downloads over HTTP"), "export": unsupported("export jobs")}
BLOCKS: Blocks = {
    "auth": Variants("type", AUTH),
    "retry_after": RETRY_AFTER,
    "proxy": PROXY,
    "tls": TLS,
    "client_certificate": CERTIFICATE,
    "pagination": Variants("strategy", PAGINATION),
    "on_status": RULE,
    "run_date": RUN_DATE,
    "for_each": (*FOR_EACH, *REQUEST),
}
