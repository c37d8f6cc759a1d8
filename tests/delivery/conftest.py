"""Tests of how the course reaches people: a browser, a hub, a wheel. `./lab test --extras`."""

import contextlib
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import sync_playwright

from tensortrail.cpp import child

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def page():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert program, "These tests need Chromium (Debian: apt install chromium)."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        opened = browser.new_page(viewport={"width": 1300, "height": 1000})
        opened.set_default_timeout(120_000)
        yield opened
        browser.close()


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def serving():
    """Run a server for the length of a `with` block, which starts once `url` answers."""

    @contextlib.contextmanager
    def serve(command, url, log, **options):
        with (
            open(log, "w") as file,
            child.supervised(command, stdout=file, stderr=subprocess.STDOUT, **options) as process,
        ):
            deadline = time.monotonic() + 300
            while not answers(url):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.3)
            try:
                yield process
            finally:
                process.terminate()  # so that it stops its own kernels and servers
                process.wait(60)

    return serve


def answers(url):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).close()
    except (urllib.error.URLError, OSError):
        return False
    return True


@pytest.fixture(scope="session")
def no_network():
    """The start of a command line that runs the rest in a network namespace with only loopback."""
    prefix = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"']
    prefix.append("offline")
    tried = subprocess.run([*prefix, "ip", "-brief", "link"], capture_output=True, text=True)
    if tried.returncode:
        pytest.skip(f"cannot make a network namespace: {tried.stderr.strip()}")
    assert [line.split()[0] for line in tried.stdout.splitlines() if "DOWN" not in line] == ["lo"]
    return prefix
