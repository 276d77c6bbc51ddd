"""Durations and sizes as project files spell them."""

import re

_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


def duration_ms(text: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,9})(ms|s|m|h|d)", text)
    return int(match[1]) * _MILLISECONDS[match[2]] if match else None


def size_bytes(text: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,9})?) ?(?:b?|([kmgt])(?:(i)b|b?))", text.lower())
    if not match:
        return None
    power = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def percentage(text: str) -> int | None:
    match = re.fullmatch(r"([1-9][0-9]?|100) ?%", text)
    return int(match[1]) if match else None
