"""The rows of the table of remedies whose cells need Intel's compiler."""

import pytest
from remedy_cells import TABLE, assert_remedied, complaint, rows_with


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in rows_with("cell") if "sycl" in TABLE[x]["lesson"]])
def test_a_rows_cell_gets_its_remedy_and_the_remedy_works(shell, capsys, name):
    assert_remedied(name, complaint(shell, capsys, name, "cell"))
    assert complaint(shell, capsys, name, "corrected") == ""
