"""A lesson is corrected while it is open in JupyterLab, and nothing is lost on either side."""

import itertools
import random
import re
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from tensortrail.course import edition, lessons
from tensortrail.notebook import editor
from tensortrail.workspace import updates

ANSWERED = {"timeout": 120_000}
NAME = "99_lesson.ipynb"
FIGURE = """from tensortrail import Diagram
d = Diagram("A box", "It is alone.")
d.box("box", 0, 0)
d.show()"""


def exercise(name, given="x"):
    answer = f"def {name}({given}):\n    # BEGIN SOLUTION\n    return 1\n    # END SOLUTION"
    check = new_code_cell(f'check("99.{name}", {name})')
    return [new_code_cell(answer, metadata={"tags": ["exercise"]}), check]


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Hand out a lesson of our own making, as `tensortrail start` would."""
    lesson = lessons.Lesson(tmp_path / NAME)
    monkeypatch.setattr(edition, "files", lambda: [(NAME, edition.for_learner(lesson))])

    def run(sentence, given="x"):
        cells = [new_markdown_cell(sentence), new_code_cell(FIGURE), new_code_cell("a = 1")]
        cells += [*exercise("f", given), *exercise("g", given), new_code_cell("z = 1")]
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        nbformat.write(new_notebook(cells=cells, metadata=kernel), lesson.path)
        assert not updates.hand_out(tmp_path / "work").failures

    return run


def open_lesson(page, address):
    page.goto(re.sub(r"\w+\.ipynb", NAME, address))
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle", **ANSWERED)


def type_over(page, old, new):
    page.locator(".cm-content", has_text=old).click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text(new)


def save(page, changed=False):
    with page.expect_response(lambda reply: reply.request.method == "PUT" and NAME in reply.url):
        page.keyboard.press("Control+s")
    if changed:
        expect(page.locator(".jp-Dialog")).to_contain_text("those changes and yours")
        page.click(".jp-Dialog .jp-mod-accept")
    expect(page.locator(".jp-Dialog")).to_have_count(0)
    expect(page.locator(".lm-TabBar-tab.jp-mod-dirty")).to_have_count(0, **ANSWERED)


def run_the_figure(page):
    """JupyterLab drops a run while a kernel starts, and may show "Idle" before that."""
    cell = page.locator(".jp-CodeCell", has_text="d.show()")
    cell.locator(".cm-content").click()
    while "[ ]" in cell.locator(".jp-InputPrompt").inner_text():
        page.keyboard.press("Control+Enter")
        page.wait_for_timeout(1000)
    expect(cell.locator(".jp-InputPrompt")).to_have_text(re.compile(r"\d"), **ANSWERED)


def test_typing_corrections_another_tabs_work_and_figures_all_stay(page, lab, publish, tmp_path):
    def saved():
        cells = nbformat.read(tmp_path / "work" / NAME, 4).cells
        return ["NOTE" if x.source.startswith("> **") else x.source.split("\n")[0] for x in cells]

    figure = page.locator(".jp-RenderedSVG img[alt='A box\\a It is alone.']")
    with lab() as (address, _):
        publish("A sentence with a mistake.")
        open_lesson(page, address)
        run_the_figure(page)
        type_over(page, "def f(x)", "def f(x): return 'saved'")
        save(page)

        publish("A sentence.")
        open_lesson(page, address)
        expect(page.locator(".jp-MarkdownCell")).to_contain_text("A sentence.")
        expect(figure).to_be_visible()

        open_lesson(other := page.context.new_page(), address)
        type_over(other, "a = 1", "a = 'in the other tab'")
        type_over(other, "z = 1", "z = 'in the other tab'")
        save(other)
        other.close()
        type_over(page, "def f(x)", "def f(x): return 'not yet saved'")
        type_over(page, "def g(x)", "def g(x): return 'not yet saved'")
        type_over(page, "z = 1", "z = 'in this tab'")
        page.keyboard.press("Escape")
        page.keyboard.press("b")
        page.keyboard.press("Enter")
        expect(page.locator(".jp-mod-editMode .jp-mod-active")).not_to_contain_text("z =")
        page.keyboard.insert_text("added = 1")
        publish("A better sentence.", given="x, y")
        save(page, changed=True)
        expected = [
            *("A better sentence.", "from tensortrail import Diagram", "a = 'in the other tab'"),
            *("def f(x, y):", "NOTE", "def f(x): return 'not yet saved'", 'check("99.f", f)'),
            *("def g(x, y):", "NOTE", "def g(x): return 'not yet saved'", 'check("99.g", g)'),
            *("z = 'in the other tab'", "NOTE", "z = 'in this tab'", "added = 1"),
        ]
        assert saved() == expected
        expect(page.locator(".jp-MarkdownCell").first).to_contain_text("A better sentence.")

        type_over(page, "added = 1", "added = 2")
        save(page)
        publish("The last sentence.", given="x, y")
        assert saved() == ["The last sentence.", *expected[1:-1], "added = 2"]
        open_lesson(page, address)
        expect(figure).to_be_visible()


COMBINE_EACH = """async ([script, cases]) => {
  const { combine } = await import(`data:text/javascript,${encodeURIComponent(script)}`);
  const sources = (cells) => new Map(cells.map(({ id, source }) => [id, source]));
  return cases.map(([saved, tab, file]) => combine(sources(saved), tab, file));
}"""


def edited(rng, cells, fresh):
    cells = [dict(cell) for cell in cells]
    for _ in range(rng.randint(0, 6)):
        cell, action = rng.choice(cells), rng.choice("+~~->=")
        if action == "+":
            cells.insert(cells.index(cell), cell | {"id": next(fresh), "source": next(fresh)})
        elif action == "~":
            cell["source"] = next(fresh)
        elif action == "=":  # as an update renames what it keeps
            cell["id"] = next(fresh)
        elif len(cells) > 1:
            cells.remove(cell)
            if action == ">":
                cells.insert(rng.randrange(len(cells)), cell)
    return cells


def test_random_edits_in_a_tab_and_in_the_file_are_all_kept(page):
    rng, fresh = random.Random(0), (f"w{number}" for number in itertools.count())
    ids = ["a", "tt-00000000-f-0", "b", "tt-00000000-g-0", "c"]
    saved = [{"id": id, "source": id, "cell_type": "code", "metadata": {}} for id in ids]
    for answer in saved[1::2]:
        answer["metadata"] = {"tensortrail": answer["id"]}
    cases = [(saved, edited(rng, saved, fresh), edited(rng, saved, fresh)) for _ in range(500)]
    script = Path(editor.__file__).with_name("extension").joinpath("open_lessons.js").read_text()
    results = page.evaluate(COMBINE_EACH, [script, cases])
    for (_, tab, file), result in zip(cases, results, strict=True):
        sources = [cell["source"] for cell in result]
        typed = {cell["source"] for cell in [*tab, *file]} - set(ids)
        assert all(sources.count(source) == 1 for source in typed)
        named = [cell["id"] for cell in result if "id" in cell]
        assert len(set(named)) == len(named)
        in_file = [cell["id"] for cell in file]
        assert [id for id in named if id in in_file] == in_file
