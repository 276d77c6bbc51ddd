"""Wheels, a package index on loopback and git repositories, so that a restore needs no network."""

import hashlib
import http.server
import io
import os
import subprocess
import threading
import zipfile
from pathlib import Path

import flit_core

from tests.support import CHECKOUT

EXAMPLE = CHECKOUT / "examples/pz-feather"


def wheel(name, version, files, requires=(), connectors=(), tag="py3-none-any"):
    """Its file's name and bytes, which are the same every time."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nProvides-Extra: fast"]
    own = {
        "METADATA": "\n".join([*metadata, *(f"Requires-Dist: {each}" for each in requires)]) + "\n",
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        "entry_points.txt": "\n".join(["[pz.connectors]", *connectors]),
        "RECORD": "",
    }
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path, text in {**files, **{f"{stem}.dist-info/{key}": text for key, text in own.items()}}.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return f"{stem}-{tag}.whl", content.getvalue()


class Index(http.server.ThreadingHTTPServer):
    """It has the build backend that the example uses. `asked` lists the paths requested; `hold` runs before each."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.asked, self.hold = {}, [], lambda path: None
        root = Path(flit_core.__file__).parents[1]
        backend = {str(file.relative_to(root)): file.read_bytes() for file in (root / "flit_core").rglob("*.py")}
        self.add("flit-core", flit_core.__version__, backend)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, *arguments, **options):
        name, self.files[name] = wheel(*arguments, **options)

    @property
    def environ(self):
        """Under which pip knows no other index. It ignores a variable that is empty."""
        return {
            **{name: "" for name in os.environ if name.startswith("PIP_")},
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"http://reader:hunter42@127.0.0.1:{self.server_port}/simple",
            "PIP_NO_CACHE_DIR": "1",
            "no_proxy": "127.0.0.1",
        }

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.hold(self.path)
        name, files = self.path.strip("/").rpartition("/")[2], self.server.files
        links = [
            f'<a href="/files/{file}#sha256={hashlib.sha256(content).hexdigest()}">{file}</a>'
            for file, content in files.items()
            if file.startswith(name.replace("-", "_") + "-")
        ]
        body = files.get(name) or "".join(links).encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "application/zip" if name in files else "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def git(repository, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false", *arguments]
    return subprocess.check_output(command, cwd=repository, text=True).strip()


def commit_all(repository):
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "change"]):
        git(repository, *arguments)
    return git(repository, "rev-parse", "HEAD")


def processes_in(project):
    """The command lines of the live processes that run the project's packages."""
    listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "args="], text=True)
    return [line for line in listing.splitlines() if f"{project.path}/.pz/packages" in line]
