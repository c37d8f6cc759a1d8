"""JupyterLab is stopped while a page is reading and saving."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import nbformat
import requests
from nbformat.v4 import new_code_cell, new_notebook


def repeat_until_refused(method, url, body, answered):
    with requests.Session() as session, contextlib.suppress(requests.RequestException):
        session.trust_env = False
        while session.request(method, url, json=body, timeout=120).ok:
            answered.set()


def test_a_server_that_is_busy_with_files_ends_and_leaves_them_whole(lab, tmp_path):
    notebook = new_notebook(cells=[new_code_cell(f"x = {number}") for number in range(2000)])
    (crowded := tmp_path / "work/crowded").mkdir(parents=True)
    for number in range(2000):
        (crowded / f"{number}.txt").touch()
    saved = {"type": "notebook", "content": notebook}
    with ThreadPoolExecutor() as page, lab() as (address, server):
        parts = urlsplit(address)
        for method, path, body in [("GET", "crowded", None), ("PUT", "mine.ipynb", saved)]:
            url = parts._replace(path=f"/api/contents/{path}").geturl()
            page.submit(repeat_until_refused, method, url, body, answered := threading.Event())
            assert answered.wait(120)
    assert server.returncode == 0
    assert nbformat.read(tmp_path / "work/mine.ipynb", 4) == notebook
    assert not list((tmp_path / "work").glob(".~*"))  # Jupyter's copy, during a save
