import pytest

from tensortrail.cpp.building import toolchain


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """The arguments of each compiler call for a cell. `unique` makes a cell that is not cached."""

    class Calls(list):
        unique = f"// {tmp_path}\n"

    calls, real = Calls(), toolchain.Toolchain.call

    def call(tools, arguments, *more):
        if any(word.endswith("source.cpp") for word in arguments):
            calls.append(" ".join(arguments))
        return real(tools, arguments, *more)

    monkeypatch.setattr(toolchain.Toolchain, "call", call)
    return calls
