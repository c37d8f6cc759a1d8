"""A real hub on loopback, with made-up accounts, for the tests and for benchmarks/hub.py.

It runs in a mount namespace with its own /etc/passwd, so the machine gains no accounts.
"""

import contextlib
import functools
import json
import os
import re
import secrets
import shlex
import socket
import ssl
import stat
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests  # type: ignore[import-untyped, unused-ignore]
import websocket

from tensortrail.system import child, folders

ROOT = Path(__file__).resolve().parents[1]
PASSWORD = secrets.token_hex(8)
FIRST_ID = 61001
PATIENCE, TIME_TO_STOP = 900, 180  # seconds


@dataclass(frozen=True)
class Hub:
    url: str
    homes: Path
    process: "subprocess.Popen[Any]"

    def command(self, *arguments: str) -> str:
        """What `classroom/hub` prints, from another folder, where the made-up accounts exist."""
        enter = ["nsenter", "--mount", f"--target={self.process.pid}"]
        script = str(ROOT / "classroom/hub")
        return subprocess.check_output([*enter, script, *arguments], text=True)

    def enrol(self, names: Sequence[str]) -> None:
        """Make these the group's only members."""
        groups = self.homes / "group"
        groups.write_text(re.sub(r"(?<=:61000:).*", ",".join(names), groups.read_text()))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def _accounts(folder: Path, enrolled: Sequence[str], outsiders: Sequence[str]) -> Iterator[str]:
    """Shell commands that add the accounts, for this namespace only."""
    crypted = subprocess.check_output(["openssl", "passwd", "-6", PASSWORD], text=True).strip()
    added = {"passwd": "", "shadow": "", "group": f"tensortrail:x:61000:{','.join(enrolled)}\n"}
    for number, name in enumerate([*enrolled, *outsiders], FIRST_ID):
        (folder / name).mkdir()
        os.chown(folder / name, number, number)
        added["passwd"] += f"{name}:x:{number}:{number}::{folder / name}:/bin/bash\n"
        added["shadow"] += f"{name}:{crypted}:20000:0:99999:7:::\n"
        added["group"] += f"{name}:x:{number}:\n"
    for name, lines in added.items():
        present = Path("/etc", name).read_text() if name != "shadow" else ""
        (folder / name).write_text(present + lines)
        yield f"mount --bind {folder / name} /etc/{name}"


def _publish(folder: Path, paths: Sequence[Path]) -> Iterator[str]:
    """Shell commands that make `paths` reachable where a private folder above hides them."""
    hidden: dict[Path, list[Path]] = {}
    for path in paths:
        if closed := [top for top in path.parents if not top.stat().st_mode & stat.S_IXOTH]:
            hidden.setdefault(closed[-1], []).append(path)
    for number, (top, inside) in enumerate(hidden.items()):
        stand_in = folder / f"public{number}"
        for path in inside:
            (place := stand_in / path.relative_to(top)).mkdir(parents=True, exist_ok=True)
            yield shlex.join(["mount", "--bind", str(path), str(place)])
        yield shlex.join(["mount", "--rbind", str(stand_in), str(top)])


@contextlib.contextmanager
def hub(enrolled: Sequence[str], outsiders: Sequence[str] = (), threads: int = 2) -> Iterator[Hub]:
    """`classroom/hub serve`, sharing this user's cache."""
    cache, url = folders.cache(), f"http://127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory(prefix="hub-", dir="/tmp") as temporary:
        (folder := Path(temporary)).chmod(0o755)
        public = [ROOT, Path(sys.prefix), cache / "builds", cache / "weights"]
        steps = [*_accounts(folder, enrolled, outsiders), *_publish(folder, public), 'exec "$@"']
        command = ["unshare", "--mount", "sh", "-c", " && ".join(steps), "hub"]
        command += [str(ROOT / "classroom/hub"), "serve", f"--JupyterHub.bind_url={url}"]
        command += [f"--JupyterHub.hub_port={free_port()}"]
        command += [f"--ConfigurableHTTPProxy.api_url=http://127.0.0.1:{free_port()}"]
        env = os.environ | {
            "TENSORTRAIL_SHARED_CACHE": str(cache),
            "TENSORTRAIL_THREADS": str(threads),
            "TENSORTRAIL_HUB_STATE": str(folder / "state"),
        }
        with serving(command, f"{url}/hub/api", folder / "log", env=env) as process:
            yield Hub(url, folder, process)


@contextlib.contextmanager
def serving(
    command: Sequence[str], url: str, log: Path, **options: Any
) -> Iterator["subprocess.Popen[Any]"]:
    """Run a server for the length of a `with` block, which starts once `url` answers."""
    with (
        open(log, "w") as file,
        child.supervised(command, stdout=file, stderr=subprocess.STDOUT, **options) as process,
    ):
        deadline = time.monotonic() + PATIENCE
        while not _answers(url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(log.read_text())
            time.sleep(0.3)
        try:
            yield process
        finally:
            process.terminate()  # so that it stops its own kernels and servers
            process.wait(TIME_TO_STOP)


def _session(certificate: Path | None = None) -> Any:
    session = requests.Session()
    session.trust_env, session.verify = False, str(certificate) if certificate else True
    return session


def _answers(url: str) -> bool:
    try:
        return bool(_session().get(url, timeout=5).ok)
    except requests.RequestException:
        return False


def log_in(
    url: str, name: str, certificate: Path | None = None, password: str = PASSWORD
) -> tuple[Any, Any]:
    """A browser's session, and the hub's reply to its password."""
    (session := _session(certificate)).get(f"{url}/hub/login")
    form = {"username": name, "password": password, "_xsrf": session.cookies["_xsrf"]}
    return session, session.post(f"{url}/hub/login", data=form)


class Learner:
    """Logs in with a password, and uses kernels and terminals, as the browser would."""

    def __init__(self, url: str, name: str, certificate: Path | None = None) -> None:
        self.session, _ = log_in(url, name, certificate)
        self.url, self.name, self.certificate = url, name, certificate
        self.server, deadline = f"{url}/user/{name}", time.monotonic() + PATIENCE
        while "/hub/" in (page := self.session.get(f"{self.server}/")).url:
            if time.monotonic() > deadline:
                raise RuntimeError(page.text)
            time.sleep(1)
        self.first_page: str = page.url.partition("?")[0]
        token = re.findall(r'"token": "(\w+)"', page.text)[0]
        self.session.headers["Authorization"] = f"token {token}"

    def _connect(self, path: str) -> Any:
        trusted = ssl.create_default_context(cafile=self.certificate)
        return websocket.create_connection(
            f"{self.server.replace('http', 'ws', 1)}/{path}",
            header={"Authorization": self.session.headers["Authorization"]},
            sslopt={"context": trusted},
            timeout=PATIENCE,
        )

    @functools.cached_property
    def _kernel(self) -> Any:
        started = self.session.post(f"{self.server}/api/kernels", json={"path": "any.ipynb"})
        return self._connect(f"api/kernels/{started.json()['id']}/channels")

    def run(self, code: str) -> str:
        header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "version": "5.3"}
        message = {"header": {**header, "session": ""}, "parent_header": {}, "metadata": {}}
        request = {"code": code, "silent": False}
        self._kernel.send(json.dumps({**message, "channel": "shell", "content": request}))
        text: str = ""
        while True:
            reply = json.loads(self._kernel.recv())
            if reply["parent_header"].get("msg_id") == header["msg_id"]:
                content = reply["content"]
                if reply["msg_type"] == "error":
                    raise RuntimeError("\n".join(content["traceback"]))
                text += content.get("text") or content.get("data", {}).get("text/plain", "")
                if content.get("execution_state") == "idle":
                    return text

    def code_of(self, lesson: str) -> list[str]:
        cells = self.session.get(f"{self.server}/api/contents/{lesson}").json()["content"]["cells"]
        return [cell["source"] for cell in cells if cell["cell_type"] == "code"]

    def run_lesson(self, lesson: str) -> str:
        return "".join(map(self.run, self.code_of(lesson)))

    def type_in_a_terminal(self, line: str) -> str:
        name = self.session.post(f"{self.server}/api/terminals").json()["name"]
        terminal = self._connect(f"terminals/websocket/{name}")
        text: str = ""
        terminal.send(json.dumps(["stdin", f"{line}; exit\r"]))
        while (message := json.loads(terminal.recv()))[0] != "disconnect":
            text += message[1] if message[0] == "stdout" else ""
        return text

    def stop_the_server(self) -> None:
        """As File > Hub Control Panel > Stop My Server does."""
        del self.session.headers["Authorization"]
        token = re.findall(r'xsrf_token: "(.*?)"', self.session.get(f"{self.url}/hub/home").text)[0]
        address = f"{self.url}/hub/api/users/{self.name}"
        self.session.delete(f"{address}/server", params={"_xsrf": token}).raise_for_status()
        while self.session.get(address, params={"_xsrf": token}).json()["pending"]:
            time.sleep(1)
