"""Where telemetry goes: `PZ_OTEL_*`, for which the flags stand, and else the standard `OTEL_*` variables."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote

from pz_pure.codes import Code
from pz_pure.problems import Problem, Refusal

OWN, OTLP = "PZ_OTEL_", "OTEL_EXPORTER_OTLP_"
_URL = re.compile(r"(?:(https?)://)?(\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::([0-9]{1,5}))?(/[!-~]*)?", re.ASCII)
_HEADER = re.compile(r"([\w.-]+)[ \t]*=[ \t]*([ -~]*)", re.ASCII)
_TIMEOUT_SECONDS = 2.5


class Target(NamedTuple):
    """Where one signal goes. The last three are the paths of PEM files."""

    url: str
    over_http: bool
    headers: Mapping[str, str]
    compression: str
    timeout_seconds: float
    certificate: str | None
    client_key: str | None
    client_certificate: str | None


class Settings(NamedTuple):
    traces: Target | None
    metrics: Target | None
    headers_file: str | None
    resource: Mapping[str, str]
    sample_ratio: float
    follows_parent: bool
    delta: bool
    exponential: bool
    span_delay_ms: float | None
    metric_interval_ms: float | None


def is_own(environ: Mapping[str, str]) -> bool:
    """Whether pz itself was given an endpoint. The standard variables may be meant for other programs."""
    return any(environ.get(f"{OWN}{name}ENDPOINT") for name in ("", "TRACES_", "METRICS_"))


def unusable(environ: Mapping[str, str], cause: str, hint: str) -> Problem:
    """It stops the run only if pz itself was asked for telemetry."""
    if is_own(environ):
        return Problem(Code.BAD_TELEMETRY, cause, None, hint)
    return Problem(Code.TELEMETRY_LOST, f"telemetry is off: {cause}", None, f"{hint}, or set OTEL_SDK_DISABLED=true")


def read_settings(environ: Mapping[str, str]) -> Settings | Problem | None:
    """None if telemetry is off. No value goes in a message, since a URL or a header may hold a secret."""
    given = {name: value.strip() for name, value in environ.items() if "OTEL_" in name and value.strip()}
    if given.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return None
    try:
        traces, metrics = _target(given, "TRACES"), _target(given, "METRICS")
    except Refusal as refusal:
        problem = refusal.problem
        return problem if problem.code is Code.BAD_TELEMETRY else unusable(given, problem.message, problem.hint)
    if not (traces or metrics):
        return None
    named = {"service.name": name} if (name := given.get("OTEL_SERVICE_NAME")) else {}
    sampler = given.get("OTEL_TRACES_SAMPLER", "parentbased_always_on").lower()
    ratio = _number(given.get("OTEL_TRACES_SAMPLER_ARG")) if sampler.endswith("traceidratio") else None
    over_http = bool(metrics and metrics.over_http)
    temporality = given.get(f"{OTLP}METRICS_TEMPORALITY_PREFERENCE", "delta" if over_http else "").lower()
    histogram = given.get(f"{OTLP}METRICS_DEFAULT_HISTOGRAM_AGGREGATION", "base2" if over_http else "")
    return Settings(
        traces,
        metrics,
        given.get(f"{OWN}HEADERS_FILE"),
        {"service.name": "pz", **_pairs(given.get("OTEL_RESOURCE_ATTRIBUTES", "")), **named},
        0 if sampler.endswith("always_off") else 1 if ratio is None else min(ratio, 1),
        sampler not in ("always_on", "always_off", "traceidratio"),
        temporality in ("delta", "lowmemory"),
        histogram.startswith("base2"),
        _number(given.get("OTEL_BSP_SCHEDULE_DELAY")) or None,
        _number(given.get("OTEL_METRIC_EXPORT_INTERVAL")) or None,
    )


def file_headers(text: str) -> dict[str, str] | None:
    """None unless each line is blank, a comment or `Name=value`."""
    lines = [line.strip() for line in text.removeprefix("\ufeff").split("\n")]
    found = [_HEADER.fullmatch(line) for line in lines if line and not line.startswith("#")]
    return {match[1].lower(): match[2] for match in found if match} if all(found) else None


def _pairs(text: str) -> dict[str, str]:
    split = (item.partition("=") for item in text.split(","))
    return {key.strip(): unquote(value.strip()) for key, equals, value in split if equals and key.strip()}


def _number(text: str | None) -> float | None:
    return float(text) if text and re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?|\.[0-9]+", text) else None


def _target(given: Mapping[str, str], signal: str) -> Target | None:
    def name_of(key: str, prefix: str = OTLP) -> str:
        return own if (own := f"{prefix}{signal}_{key}") in given else prefix + key

    def standard(key: str) -> str | None:
        return given.get(name_of(key))

    def wrong(name: str, fault: str, hint: str) -> Refusal:
        flag = f"--otel-{name.removeprefix(OWN).lower().replace('_', '-')} or " if name.startswith(OWN) else ""
        return Refusal(Code.BAD_TELEMETRY if flag else Code.TELEMETRY_LOST, f"{flag}{name} {fault}", None, hint)

    prefix = OWN if is_own(given) else OTLP
    endpoint = name_of("ENDPOINT", prefix)
    exporters = given.get(f"OTEL_{signal}_EXPORTER", "otlp").lower()
    if endpoint not in given or "otlp" not in exporters:
        return None
    protocol = f"{OWN}PROTOCOL" if f"{OWN}PROTOCOL" in given else name_of("PROTOCOL", prefix)
    if given.get(protocol, "grpc") not in ("grpc", "http/protobuf"):
        raise wrong(protocol, "names a protocol that pz does not speak", "use grpc or http/protobuf")
    url = given[endpoint]
    if not (parts := _URL.fullmatch(url)) or int(parts[3] or 0) > 65535:
        raise wrong(endpoint, "is not a URL", "write it like http://localhost:4317, and put credentials in a header")
    has_path = parts[4] not in (None, "/")
    over_http = given[protocol] != "grpc" if protocol in given else has_path or parts[3] == "4318"
    if over_http and not parts[1]:
        raise wrong(endpoint, "has no scheme", "start it with http:// or https://")
    if has_path and not over_http:
        raise wrong(endpoint, "has a path, which gRPC does not take", "remove it, or use the protocol http/protobuf")
    if not parts[1]:
        url = f"{'http' if (standard('INSECURE') or '').lower() == 'true' else 'https'}://{url}"
    if over_http and signal not in endpoint:
        base, mark, query = url.partition("?")
        url = f"{base.rstrip('/')}/v1/{signal.lower()}{mark}{query}"
    headers = {name.lower(): value for name, value in _pairs(standard("HEADERS") or "").items()}
    if not all(_HEADER.fullmatch(f"{name}={value}") for name, value in headers.items()):
        raise wrong(name_of("HEADERS"), "has a character that a header cannot carry", "write name=value,name=value")
    compression = (standard("COMPRESSION") or ("gzip" if over_http else "none")).lower()
    return Target(
        url,
        over_http,
        headers,
        compression if compression in ("gzip", "deflate") else "none",
        _number(standard("TIMEOUT")) or _TIMEOUT_SECONDS,
        *map(standard, ("CERTIFICATE", "CLIENT_KEY", "CLIENT_CERTIFICATE")),
    )
