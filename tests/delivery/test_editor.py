"""C++ cells under the fingers, in JupyterLab with the extension that the package installed."""

import re

import nbformat
import pytest
from playwright.sync_api import expect

ANSWERED = {"timeout": 120_000}
CELLS = [
    "print(get_ipython().find_cell_magic('cpp').__name__, 'is loaded')",
    "%%cpp --in x\nint rows = 2;\nfor (auto size : x.sizes()) {\n  std::cout << size; // each\n}",
    "\n# a note\n%%cpp_module m\nint rows;",
    "%%cpp_header rows.h\nint rows;",
    "%%cppish\nrows = 2",
    "",
    "%%write out/app/main.cpp\nint rows;",
    "%%write out/app/CMakeLists.txt\nproject(app)",
]
INDENTED = """%%cpp
for (int i = 0; i < 2; ++i) {
  if (i) {
    f("{", '('); // {
  } else {
    while (g(1,
      2)) {
      if (i)
        break;
      h();
    }
  }
}
int columns;""".splitlines()


@pytest.fixture
def cells(page, lab, tmp_path):
    """The editors of a notebook that is open in JupyterLab."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    with lab() as (address, _):
        nbformat.write(notebook, tmp_path / "work/cells.ipynb")
        page.goto(re.sub(r"\w+\.ipynb", "cells.ipynb", address))
        expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle", **ANSWERED)
        yield page.locator(".jp-CodeCell .cm-content")


def expect_comment(cell, mark):
    """Ctrl+/ writes `mark` on the last line, and takes it away again."""
    cell.click()
    cell.press("Control+End")
    last = cell.locator(".cm-line").last
    text = last.text_content()
    cell.press("Control+/")
    expect(last).to_have_text(f"{mark} {text}")
    cell.press("Control+/")
    expect(last).to_have_text(text)


def colour(cell, word):
    return cell.get_by_text(word, exact=True).evaluate("span => getComputedStyle(span).color")


def test_cpp_cells_are_edited_as_cpp(page, cells):
    for index, mark in enumerate(["#", "//", "//", "//", "#"]):
        expect_comment(cells.nth(index), mark)
    for index, mark in [(6, "//"), (7, "#")]:
        expect_comment(cells.nth(index), mark)
    opened, typed = cells.nth(1), cells.nth(5)
    assert colour(opened, "// each") == colour(opened, "%%cpp --in x") != colour(opened, "for")

    typed.click()
    page.keyboard.type("\n".join(line.lstrip() for line in INDENTED), delay=10)
    assert typed.locator(".cm-line").all_text_contents() == INDENTED
    typed.press("Control+a")
    typed.press("Control+/")
    expect(typed).to_contain_text("// %%cpp")
    typed.press("Control+/")
    assert typed.locator(".cm-line").all_text_contents() == INDENTED

    typed.press("Control+Home")
    typed.press("Shift+End")
    typed.press("Delete")
    expect_comment(typed, "#")
    typed.press("Control+a")
    page.keyboard.insert_text("%%cpp\nint pasted;")
    expect_comment(typed, "//")

    page.keyboard.press("Escape")
    page.keyboard.type("cv", delay=100)  # copies the whole cell
    expect(cells).to_have_count(len(CELLS) + 1)
    expect_comment(cells.nth(6), "//")

    page.click(".lm-MenuBar >> text=Kernel")
    page.click(".lm-Menu >> text=Restart Kernel…")
    with page.expect_response("**/restart*"):
        page.click(".jp-Dialog .jp-mod-accept")
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle", **ANSWERED)
    cells.first.click()
    cells.first.press("Shift+Enter")
    expect(page.locator(".jp-InputPrompt").first).to_contain_text("[1]", **ANSWERED)
    expect(page.locator(".jp-OutputArea-output")).to_have_text("cpp is loaded")
    expect_comment(opened, "//")
    expect_comment(cells.first, "#")

    opened.click()
    opened.press("Control+End")
    page.keyboard.type("\nx.is_", delay=20)
    page.keyboard.press("Tab")
    page.click(".jp-Completer-item[data-value=is_contiguous]", **ANSWERED)
    expect(opened).to_contain_text("x.is_contiguous")
    page.keyboard.type("(")
    page.keyboard.press("Shift+Tab")
    expect(page.locator(".jp-Tooltip")).to_contain_text("bool is_contiguous(", **ANSWERED)
