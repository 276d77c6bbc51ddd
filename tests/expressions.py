"""A table of edge values, and seeded expressions over it, in DuckDB's SQL."""

import random
import re

from pz_pure.sqltext import literal

ROWS = 40
_TEXTS = (
    "; ;a;abc;Hello World;  pad\t;a,b,,c;a.b|c;ß İ \u0391Σ ǆ ﬁ ᾳ;héllo;😀x😀;e\u0301;100%;a_b;a\\b;o'neil;line\n"
    ";\u00a0x\u3000;null;${a} @0 `b`;aaa;K\u212a;,;l"
)
_NUMERALS = (
    "0;1; 12 ;+7;2.5;-2.5;3.49;.5;5.;1_000;1.5E+3;007;128;1,5;;x;1d;1 2;2147483648;9223372036854775808;0.005;99.995"
    ";nan;-inf;true;T;no; t;on;\t3\n"
)
_DATES = (
    "2020-01-05;2020-1-5;2020/02/29;2021-02-29; 2020-01-05;2020-01;2020;20200105;05/01/2020;;2020-01-05 10:20:30"
    ";2020-01-05T10:20;2020-01-05 23:59:59.9999999;2020-01-05 23:00:00-02;10:20:30;2020-01-05T10:20:30Z"
    ";2020-01-05 10:20:30+05:30;2020-01-05 25:00:00;2020-13-01;5 Jan 2020;today"
)
_DOUBLES = (
    "0;-0.0;1;-1;0.5;1.5;2.5;-2.5;0.1;1.005;0.285;0.045;-0.2;1e-5;0.00012;123456789.125;55049.3125;1e15;1e16;2e23"
    ";2147483647.5;9223372036854775808;3e38;nan;inf;-inf;127.5;0.49999999999999994"
)
_MOMENTS = (
    "1970-01-01;1969-12-31 23:59:59.9995;2020-02-29 12:00:00;2021-01-31 23:59:59.999999;2021-01-03 00:00:01"
    ";2020-10-25 02:30:00;2020-03-29 02:30:00;2024-12-30 08:15:30.5;1950-06-15 13:01:02.003;2030-03-31 06:00:00"
)
_DOCUMENTS = (
    '{"a": 1};{"a": "x\\ny é"};{"a": null};{"a": "null"};{"a": 1.50};{"a": 12345678.5};{"a": 0.00001};{"a": "1E5"};{"b": 2}'
    ';{"a": {"z": true, "b": [1.0, "q"]}};{"a": [7, {"b": -0}]};[1, 2];"a";x;{"a": 12345678901234567890123};{"A": 1};{"a": ""}'
)
_SMALL = "0;1;-1;2;3;-2;5;-7;12"
COLUMNS = {
    "i1": ("TINYINT", f"{_SMALL};127;-128"),
    "n": ("INTEGER", _SMALL),
    "i": ("INTEGER", f"{_SMALL};2147483647;-2147483648;1000;45"),
    "b": ("BIGINT", f"{_SMALL};9223372036854775807;-9223372036854775808;9007199254740993;86400"),
    "h": ("HUGEINT", f"{_SMALL};9223372036854775809;-150"),
    "u": ("UTINYINT", "0;1;2;200;255"),
    "ub": ("UBIGINT", "0;1;7;18446744073709551615"),
    "d": ("DECIMAL(4,2)", f"{_SMALL};99.99;-99.99;2.5;-2.5;0.05;1.45"),
    "m": ("DECIMAL(12,2)", f"{_SMALL};9999999999.99;0.5;-0.01;1234.56"),
    "w": ("DECIMAL(38,9)", f"{_SMALL};0.000000001;123456789012345678.123456789;2.5;-0.1"),
    "f": ("FLOAT", _DOUBLES),
    "x": ("DOUBLE", f"{_DOUBLES};1e308;5e-324"),
    "y": ("DOUBLE", _DOUBLES),
    "s": ("VARCHAR", _TEXTS),
    "t": ("VARCHAR", _TEXTS),
    "numeral": ("VARCHAR", _NUMERALS),
    "dated": ("VARCHAR", _DATES),
    "dt": ("DATE", _MOMENTS),
    "ts": ("TIMESTAMP", _MOMENTS),
    "tz": ("TIMESTAMPTZ", _MOMENTS),
    "ok": ("BOOLEAN", "true;false"),
    "tags": ("VARCHAR[]", "[];[a];[a, NULL];[NULL];['a,b', '', ' c', abc];[b, a]"),
    "point": ("STRUCT(a INTEGER, b VARCHAR)", "{a: 1, b: x};{a: NULL, b: 'it is'};{a: 1, b: NULL};{a: 0, b: ''}"),
    "doc": ("VARCHAR", _DOCUMENTS),
    "raw": ("BLOB", ";abc;\\x00\\xFF\\x27a"),
}


def edge_table(seed=0):
    """Every value is in it, beside others at random."""
    dice, columns = random.Random(seed), [[str(row) for row in range(ROWS)]]
    for kind, values in COLUMNS.values():
        cells = [f"{literal(value)}::{kind}" for value in values.split(";")] + [f"NULL::{kind}"]
        columns.append(dice.sample((cells * ROWS)[:ROWS], ROWS))
    rows = ", ".join(f"({', '.join(row)})" for row in zip(*columns, strict=True))
    return f"FROM (VALUES {rows}) AS edge(id, {', '.join(COLUMNS)})"


def _split(text):
    return [each.strip() for each in re.split(r";\s|\n", text) if each.strip()]


LEAVES = {
    "int": "i1; n; i; b; h; u; ub; n; i; 0; 1; 2; -1; 100; 3000000000",
    "small": "n; n; 0; 1; 2; 3; -1; -2; 9",
    "exact": "d; m; w; d; m; 0.5; 1.25; -0.001; 100.00; .5",
    "float": "x; y; f; x; 1e0; 0.1e0",
    "number": "<int>; <int>; <exact>; <exact>; <float>",
    "text": "s; t; s; t; 'a'; ''; ','; 'l'; 'É%'; 'a\\b'",
    "date": "dt; dt; date '2020-01-31'",
    "moment": "dt; ts; tz; ts; tz; timestamp '2020-02-29 12:00:00'; timestamptz '2021-01-01 01:00:00+02'",
    "bool": "ok; true; n > 0; s < t; NULL::boolean",
    "list": "tags; [s, t]",
    "interval": "interval 1 month; interval 36 hour; interval '2 days 3 minutes'; interval (n) day; interval (n) year; interval '-1 week'; n * interval 90 second; to_months(n)",
    "unit": "'year'; 'quarter'; 'month'; 'week'; 'day'; 'hour'; 'minute'; 'second'; 'millisecond'; 'days'",
    "part": "year; quarter; month; week; day; hour; minute; second; millisecond; microsecond; dow; isodow; doy; isoyear; decade; yearweek",
    "places": "0; 1; 2; -1; 5",
    "op": "+; -; *; //; %",
    "is": "=; <>; <; <=; >; >=; is distinct from; is not distinct from",
    "cast": "cast; try_cast",
    "whole": "tinyint; integer; bigint; utinyint; ubigint",
    "decimal": "decimal(4,2); decimal(10,0); decimal; decimal(38,9); decimal(2,2)",
    "zone": "'Europe/Paris'; 'America/New_York'; 'UTC'; 'Asia/Kolkata'",
    "pattern": r"'a'; '^a'; 'e$'; '(\w+) (\w+)'; '(l+)|(,)'; '\s+'; '.'; '[^a-c]'; '\b\w'; '(?i)[h-k]'; '[[:upper:]]\W?'; '(a)(b)?'; '\.|\|'; '^.{2,3}?'; '[\d%\\]'; '\p{L}+'",
    "like": r"'a%'; '%l%'; '_'; '%\%'; 'a\b'; 'a_b'; 'h_LLO%'; '%i%'; t",
    "format": "'%Y-%m-%d'; '%d/%m/%Y'; '%Y%m%d'; '%Y-%m-%d %H:%M:%S'; '%d %b %Y'; '%Y-%m-%dT%H:%M'; '%Y-%m'; '%H:%M:%S'; '%y-%-m-%-d'; '%Y-%m-%d %H:%M:%S.%f'",
}
FORMS = {
    "int": """
        <int> <op> <int>; <int> <op> <small> <op> <small>; -<int>; abs(<int>); sign(<number>); <cast>(<number> as <whole>)
        <cast>(numeral as <whole>); <bool>::int; length(<text>); strlen(<text>); strpos(<text>, <text>); ascii(<text>); unicode(<text>)
        position(<text> in <text>); extract(<part> from <moment>); date_diff(<unit>, <moment>, <moment>); <date> - <date>; i & n; b | i
        epoch_ms(<moment>); epoch_us(<moment>); coalesce(<int>, <int>); greatest(<int>, <int>, <int>); nullif(<int>, <number>); len(<list>)
        round(i, <places>); case <small> when 1 then <int> when <small> then <int> end; date_part('day', ts - <moment>); point.a; hour(tz - ts)
        date_sub('hour', <date>, ts); <exact>::hugeint; range(<small>, <small>, 2)[-1]; len(generate_series(<small>, <small>, -1))
    """,
    "exact": """
        <exact> + <exact>; <exact> - <int>; <exact> * <exact>; <int> * <exact>; d % <exact>; m % <small>; -<exact>; abs(<exact>)
        round(<exact>); round(<exact>, <places>); floor(<exact>); ceil(<exact>); trunc(<exact>); <cast>(<number> as <decimal>)
        <cast>(numeral as <decimal>); coalesce(<exact>, <int>); least(<exact>, <exact>); if(<bool>, <exact>, <int>)
    """,
    "float": """
        <number> / <number>; <float> <op> <number>; <exact> // <number>; <number> - <float>; round(<float>); round(<float>, <places>)
        floor(<float>); ceil(<float>); trunc(<float>); floor(<int>); abs(<float>); sqrt(<number>); <number>::double; <cast>(<float> as float)
        <cast>(numeral as double); <cast>(numeral as float); epoch(<moment>); epoch(ts - <moment>); greatest(<float>, <number>); coalesce(<float>, <number>)
    """,
    "text": r"""
        <number>::varchar; <float>::varchar; <moment>::varchar; <bool>::varchar; <list>::varchar; point::varchar; raw::varchar; upper(<text>); lower(<text>)
        substr(<text>, <small>); substr(<text>, <small>, <small>); substring(<text> from 2 for 2); left(<text>, <small>); right(<text>, <small>)
        trim(<text>); ltrim(<text>, <text>); trim(trailing <text> from <text>); lpad(<text>, <small>, <text>); rpad(<text>, 7, 'é-'); repeat(<text>, <small>)
        replace(<text>, <text>, <text>); translate(<text>, <text>, 'xé'); <text> || <text>; <text> || <number>; concat(<text>, <int>, <date>)
        concat_ws(<text>, <text>, <exact>); split_part(<text>, <text>, <small>); split_part(<text>, ',', 2); md5(<text>); sha256(<text>); s[<small>]
        regexp_extract(<text>, <pattern>); regexp_extract(<text>, '(\w)(l)?', 2); regexp_replace(<text>, <pattern>, '<\0$1>')
        regexp_replace(<text>, <pattern>, '\\', 'g'); regexp_replace(<text>, '(\w)(.*)', '\21\1'); regexp_replace(<text>, 'l*', '-')
        strftime(<moment>, <format>); strftime(<moment>, '%a %A %B %j %I%p %g %u %w %V %G %%'); dayname(<moment>); monthname(<moment>)
        doc ->> 'a'; doc -> 'a' ->> 1; json_extract_string(doc, '$.a.b'); doc::json ->> '$.a[1].b'; s[<small>:<small>]; t[2:]
        nullif(<text>, ''); coalesce(<text>, <text>); least(<text>, <text>); <list>[<small>]; array_to_string(<list>, '-'); point.b; typeof(<number>)
    """,
    "date": "<date> + <small>; <date> - <small>; <moment>::date; <cast>(dated as date); last_day(<moment>); make_date(2020, <small>, 30)",
    "moment": """
        <moment> + <interval>; <moment> - <interval>; date_trunc(<unit>, <moment>); <moment>::timestamp; <moment>::timestamptz
        <cast>(dated as timestamp); <cast>(dated as timestamptz); strptime(dated, <format>); try_strptime(dated, <format>); epoch_ms(i)
        to_timestamp(<small>); to_timestamp(m / 7); <moment> at time zone <zone>; coalesce(<moment>, <moment>); greatest(<moment>, <moment>)
        time_bucket(interval 15 minute, <moment>); time_bucket(interval 7 day, <moment>)
    """,
    "bool": """
        <number> <is> <number>; <text> <is> <text>; <moment> <is> <moment>; <moment> <is> '2020-02-29 12:00:00'; <number> <is> '2.5'; numeral = <small>
        <number> between <number> and <number>; <number> in (<number>, <int>, NULL); <text> not in (<text>, 'abc'); <number> is null; not <bool>
        ok and n > 0 or s = t; <bool> is not true; <bool> <is> <bool>; <number>::boolean; <cast>(numeral as boolean); isnan(<float>); isfinite(<float>)
        <text> like <like>; <text> not ilike <like>; <text> like '%!%' escape '!'; contains(<text>, <text>); starts_with(<text>, <text>); ends_with(<text>, <text>)
        regexp_matches(<text>, <pattern>); regexp_matches(<text>, <pattern>, 'is'); regexp_full_match(<text>, <pattern>); <text> ~ <pattern>
        list_contains(<list>, <text>); ts - <moment> > <interval>
    """,
    "list": "string_split(<text>, <text>); regexp_split_to_array(<text>, <pattern>); regexp_extract_all(<text>, <pattern>); [<text>, <text>]; <list>[<small>:<small>]",
}
_SLOT = re.compile(rf"<({'|'.join(LEAVES)})>")


def _filled(form, dice, depth):
    def part(slot):
        kind = slot[1]
        if kind in FORMS and depth and dice.random() < 0.6:
            return f"({_filled(dice.choice(_split(FORMS[kind])), dice, depth - 1)})"
        leaf = _filled(dice.choice(_split(LEAVES[kind])), dice, depth)
        return f"({leaf})" if kind in FORMS and re.search("[- ]", leaf) else leaf

    return _SLOT.sub(part, form)


def expressions(seed, depth, kinds=tuple(FORMS)):
    """One of each form."""
    dice = random.Random(seed)
    return [_filled(form, dice, depth) for kind in kinds for form in _split(FORMS[kind])]
