import pytest


@pytest.fixture(autouse=True)
def _no_signatures_of_the_user(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path_factory.mktemp("jupyter")))
