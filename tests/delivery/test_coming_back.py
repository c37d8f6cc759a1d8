"""JupyterLab tells the kernel which cell it runs, and where the notebook is."""

from playwright.sync_api import expect

ANSWERED = {"timeout": 120_000}


def test_a_new_kernel_says_what_to_run_and_a_broken_answer_is_wrong(page, lab):
    def run(cell, code=None):
        cell.locator(".cm-content").click()
        if code:
            page.keyboard.press("Control+a")
            page.keyboard.insert_text(code)
        page.keyboard.press("Control+Enter")

    with lab() as (address, _):
        page.goto(address)
        expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle", **ANSWERED)
        cells = page.locator(".jp-CodeCell")
        check = cells.filter(has_text='check("00.last_column"')
        run(check)
        expect(check).to_contain_text("check comes from the cell that starts", **ANSWERED)

        run(cells.first)
        answer = cells.filter(has_text="matrix[:, -1]")
        run(
            cells.filter(has_text="def last_column"),
            "def last_column(matrix): return matrix[:, -1]",
        )
        run(check)
        expect(check).to_contain_text("Exercise 00.last_column: right", **ANSWERED)
        run(answer, "using namespace std; // matrix[:, -1]")  # nothing in it names the function
        expect(answer).to_contain_text("This is C++", **ANSWERED)
        run(check)
        expect(check).to_contain_text("ended in an error", **ANSWERED)
