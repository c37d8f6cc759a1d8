import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tensortrail import folders

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def site(tmp_path_factory, no_network, serving, free_port):
    folder, port = tmp_path_factory.mktemp("site"), free_port()
    command = [*no_network, sys.executable, ROOT / "docs/website/build.py", folder / "html"]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    server = [sys.executable, "-m", "http.server", "-b", "127.0.0.1", str(port)]
    with serving(server, url := f"http://127.0.0.1:{port}/", folder / "log", cwd=folder / "html"):
        yield url


def test_a_reader_finds_a_lesson_and_unfolds_its_help(site, page):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.route(lambda url: not url.startswith(site), lambda route: route.abort())
    page.goto(site)
    menu = page.locator(".bd-docs-nav")
    assert menu.locator("a[href^='notebooks/']").count() == len(folders.lessons())
    menu.get_by_text("Reshaping").click()

    expect(page.locator(".cell_input .highlight-cpp .k", has_text="auto").first).to_be_visible()
    page.wait_for_load_state()
    figures = page.locator(".cell_output img").evaluate_all(
        "images => images.map(image => [image.naturalWidth, image.alt])"
    )
    assert len(figures) >= 3 and all(width > 100 and " " in alt for width, alt in figures)

    expect(page.locator("article")).not_to_contain_text("BEGIN SOLUTION")
    for title, inside in [("Hint 1", "p"), ("Solution", "pre")]:
        fold = page.locator("details.fold", has=page.locator("summary", has_text=title)).first
        expect(fold.locator(inside).first).to_be_hidden()
        fold.locator("summary").click()
        expect(fold.locator(inside).first).to_be_visible()
    assert [url for url in fetched if not url.startswith((site, "data:"))] == []


@pytest.mark.parametrize(("words", "title"), [("from_blob", "Data in and out"), ("USM", "SYCL 01")])
def test_search(site, page, words, title):
    page.goto(f"{site}search.html?q={words}")
    expect(page.locator("#search-results a", has_text=title).first).to_be_visible(timeout=30_000)
