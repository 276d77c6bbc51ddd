"""What is refused before a run, and the template."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from pz_connectors import http, localfiles
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.project import compile_project
from pz_pure.project.load import load
from tests.support import BASE, Project

SYNC = "columns: {t: timestamp}, sync: {mode: incremental, cursor: t}"
BOUND = f'{SYNC}, query: {{a: "{{{{ watermark }}}}"}}'
EACH = "for_each: {path: /l, fields: {id: /id}"


def problems(connection="", read=None, write=None, sql=""):
    side = (
        f"write: {{{write}}}"
        if write
        else f"read: {{{read if read and 'path:' in read[:5] else f'path: /e, {read or str()}'}}}"
    )
    base = "" if "base_url" in connection else "base_url: https://api.invalid"
    text = f"api:\n  connector: http\n  {base}\n  {connection}\n  entities:\n    e:\n      {side}\n"
    sql = "INSERT INTO {{ sink('api', 'e') }} select 1" if write else sql or "from {{ source('api', 'e') }}"
    files = {**BASE, "connections.yml": BASE["connections.yml"] + text, "pipelines/t.sql": sql}
    result = load(files, {"http": http.PLUGIN.spec, "localfiles": localfiles.PLUGIN.spec}, {}, {})
    result = result.bind(lambda project: compile_project(project, {}, RunConstants()))
    found = result.unwrap().warnings if result.value_or(None) else result.failure()
    return [
        (problem.code, problem.at.line, f"{problem.message}; {problem.hint}")
        for problem in found
        if problem.code != "PZ0223"
    ]


@pytest.mark.parametrize(
    ("connection", "code", "words"),
    [
        ("base_url: api.invalid", "PZ0301", "http or https URL"),
        ("base_url: https://me:pw@api.invalid", "PZ0301", "own keys"),
        ("auth: {type: session, login: {}}", "PZ0700", "session"),
        ("auth: {type: azure_ad}", "PZ0700", "azure_ad"),
        ("auth: {type: oauth2_refresh_token}", "PZ0700", "oauth2_refresh_token"),
        ("auth: {type: baerer, token: x}", "PZ0301", "did you mean bearer"),
        ("auth: {type: bearer}", "PZ0301", "needs 'token'"),
        ("auth: {type: api_key, key: x}", "PZ0301", "one of 'header' and 'param'"),
        (
            "auth: {type: oauth2_client_credentials, token_url: 'http://a.invalid', client_id: a, client_secret: b}",
            "PZ0301",
            "unencrypted",
        ),
        ('headers: {X-A: "a\\r\\nb"}', "PZ0301", "cannot carry"),
        ("headers: {Host: a}", "PZ0301", "cannot set"),
        ("allow_hosts: [https://a.invalid]", "PZ0301", "bare host"),
        ("max_download_mb: 1", "PZ0700", "max_download_mb"),
        ("tls: {client_certificate: {path: a.p12}}", "PZ0700", "PKCS#12"),
        ("proxy: off", "PZ0301", "`none` or a map"),
        ("base_url: http://api.invalid\n  auth: {type: bearer, token: '${T}'}", "PZ0364", "unencrypted"),
    ],
)
def test_a_bad_connection(connection, code, words):
    ((found, line, text),) = problems(connection)
    assert (found, line) == (code, 10) and words in text


@pytest.mark.parametrize(
    ("read", "code", "words"),
    [
        ("file: {format: csv}", "PZ0700", "'file'"),
        ("export: {}", "PZ0700", "'export'"),
        ("path: e", "PZ0301", "start with /"),
        ("path: /a/../../b", "PZ0365", "leaves"),
        ("items: data", "PZ0301", "JSON pointer"),
        ("body: {a: 1}", "PZ0301", "method: post"),
        ('query: {a: "{{ watermrk }}"}', "PZ0301", "did you mean watermark"),
        ('query: {a: "{{ watermark }}"}', "PZ0301", "add `sync`"),
        (f'{SYNC}, query: {{a: "{{{{ window_upper }}}}"}}', "PZ0301", "add a window"),
        ("pagination: {strategy: pages}", "PZ0301", "did you mean page"),
        ("pagination: {strategy: offset, concurrency: 2}", "PZ0301", "unknown key 'concurrency'"),
        ("pagination: {strategy: page, size: 5}", "PZ0301", "needs 'size_param'"),
        ("pagination: {strategy: cursor, param: a}", "PZ0301", "'pointer' and 'header'"),
        ("pagination: {strategy: page, location: body}", "PZ0301", "POST"),
        ("cursor: t", "PZ0301", "cursor_type"),
        ("columns: {a: {type: int, pointer: a}}", "PZ0301", "JSON pointer"),
        (f"{SYNC}, cursor_order: desc, max_pages: 2", "PZ0229", "descending"),
        (f"{SYNC}, stop_at_watermark: true", "PZ0301", "cursor_order: desc"),
        (f"{SYNC}, delta_pointer: /d", "PZ0315", "delta_pointer"),
        (f"{SYNC}, on_status: [{{status: 404, action: skip}}]", "PZ0540", "could skip"),
        ("on_status: [{status: 4xx, action: skip}]", "PZ0301", "too broad"),
        ("on_status: [{status: 200, action: permanent}]", "PZ0301", "400 to 599"),
        (f"{BOUND}, watermark_format: yyyy-dd", "PZ0301", "without a gap"),
        (f"{BOUND}, watermark_format: date", "PZ0364", "whole days"),
        (f"{BOUND}, watermark_format: 'yyyyMMddHH', watermark_time_zone: Mars", "PZ0301", "time zone"),
        (f"{SYNC}, {EACH}, max_items: 1}}", "PZ0301", "behind the watermark"),
        (f"{EACH}}}, method: post, body: '{{{{ item.id }}}}'", "PZ0301", "write it as a map"),
        ("for_each: {values: [{a: 1}, {b: 1}]}", "PZ0301", "same keys"),
        ("sync: {mode: files}", "PZ0334", "no sync mode files"),
    ],
)
def test_a_bad_read(read, code, words):
    ((found, line, text),) = problems(read=read)
    assert (found, line) == (code, 13) and words in text


@pytest.mark.parametrize(
    ("write", "code"),
    [
        ("path: /o, strategy: replace", "PZ0324"),
        ("path: '/o/{key}'", "PZ0301"),
        ("path: /o, strategy: merge, keys: a", "PZ0301"),
        ("path: '/o/{key}', strategy: merge, keys: [a, b]", "PZ0301"),
        ("path: '/o/{key}', strategy: merge, keys: a, rows_per_request: 2", "PZ0301"),
    ],
)
def test_a_bad_write(write, code):
    assert [found for found, _, _ in problems(write=write)] == [code]


def test_a_feed_pairs_as_other_incremental_reads_do():
    sql = "INSERT INTO {{ sink('lake', 'o', strategy: 'replace') }} from {{ source('api', 'e') }}"
    assert [code for code, _, _ in problems(read="delta_pointer: /d", sql=sql)] == ["PZ0335"]


def test_a_variable_is_checked_once_it_is_known(project):
    project.append("connections.yml", "api: {connector: http, base_url: '${URL}'}\n")
    project.write({"pipelines/t.sql": "from {{ source('api', 'e', path: '/e', query: {d: '{{ run_date }}'}) }}"})
    assert "must be an http or https URL" in project.pz("run", code=2, env={"URL": "nonsense"}).stderr


def test_the_template_runs_offline(tmp_path):
    command = Project(tmp_path, {}).pz("init", "demo", "-t", "http").stdout.partition("next: ")[2]
    environ = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for _ in range(2):
        subprocess.run(command, shell=True, cwd=tmp_path, env=environ, check=True, capture_output=True)
        assert Project(tmp_path / "demo", {}).written("ticket_changes") == [1, 2, 3, 4, 5]
