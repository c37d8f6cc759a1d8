"""Tests of how the course reaches people: a browser, a hub, a wheel. `./lab test --extras`."""

import contextlib
import os
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import sync_playwright
from rehearsal import free_port, serving

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def page():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    assert program, "These tests need Chromium (Debian: apt install chromium)."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        context = browser.new_context(viewport={"width": 1300, "height": 1000})
        context.set_default_timeout(120_000)
        yield context.new_page()
        browser.close()


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """JupyterLab with a new learner's settings, on tmp_path/work, for a `with` block.

    It gives the address that was printed, and the server's process.
    """
    for name in ("CONFIG", "DATA", "RUNTIME"):
        monkeypatch.setenv(f"JUPYTER_{name}_DIR", str(tmp_path / name.lower()))

    @contextlib.contextmanager
    def start(command=(sys.executable, "-m", "tensortrail", "start")):
        base, log = f"http://127.0.0.1:{(port := free_port())}", tmp_path / "log"
        env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
        env |= {"JUPYTER_PORT": str(port), "BROWSER": "true", "JUPYTER_CONFIG_PATH": ""}
        env |= {"TENSORTRAIL_WORK": str(tmp_path / "work")}
        with serving(command, f"{base}/api", log, env=env, cwd=tmp_path) as process:
            yield re.search(rf"{base}/\S*token=\w+", log.read_text())[0], process

    return start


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
