"""An update follows its sources, and never costs the environment that worked."""

import shutil

import pytest

LOCKED = "create conda environment.lock.yml"


def change_the_lock(clone):
    clone.append("environment.lock.yml", "  - tqdm=4.0=0\n")


@pytest.fixture
def keepsake(clone):
    """A file in an installed environment, which is there only while that one is."""
    (file := clone.prefix() / "keepsake").touch()
    clone.calls(), clone.calls("pip")
    return file


def test_set_up_happens_once_and_resumes(clone):
    assert clone.lab("run", "true", CONDA_STATUS="1").returncode == 1
    assert clone.prefix() == clone.prefix()
    assert clone.calls() == [LOCKED, LOCKED]


def test_an_edited_source_outranks_its_lock_unless_only_comments_changed(clone, keepsake):
    clone.append("environment.yml", "\n# a note\n")
    assert clone.prefix() and not clone.calls()
    clone.append("environment.yml", "  - tqdm\n")
    assert "no lock that fits" in clone.lab("run", "true").stderr
    assert clone.calls()[-1] == "create conda environment.yml" and not keepsake.exists()


def test_a_change_to_the_package_alone_keeps_the_environment(clone, keepsake):
    clone.append("pyproject.toml", "\n")
    assert clone.prefix() and keepsake.exists() and not clone.calls()
    assert "--editable" in clone.calls("pip")[0]


@pytest.mark.parametrize("route", [[], ["--pip"]])
def test_a_change_to_the_editors_extension_is_installed_once(clone, route):
    (keepsake := clone.prefix(*route) / "keepsake").touch()
    clone.calls("pip")
    clone.append("helpers/tensortrail/editor/extension/cpp_cells.js", "\n")
    assert clone.prefix(*route) and "--editable" in clone.calls("pip")[0] and keepsake.exists()
    assert clone.prefix(*route) and not clone.calls("pip")


@pytest.mark.parametrize("failure", ["CONDA_STATUS", "PIP_STATUS"])
def test_a_failed_update_leaves_the_old_one_in_use_and_says_so(clone, keepsake, failure):
    change_the_lock(clone)
    for _ in range(2):
        result = clone.lab("run", "ls", keepsake, **{failure: "1"})
        assert result.returncode == 0 and "going on with that one" in result.stderr
    assert clone.lab("test", **{failure: "1"}).returncode == 1
    assert clone.prefix() and not keepsake.exists()
    assert [folder.name for folder in keepsake.parents[1].glob("*/") if folder.is_dir()] == [
        "conda"
    ]


@pytest.mark.parametrize("folder", ["conda.trial", "conda"])
def test_a_killed_update_leaves_the_old_one(clone, keepsake, folder):
    change_the_lock(clone)
    assert clone.lab("run", "true", KILLED_IN=folder).returncode == -9
    assert clone.lab("run", "ls", keepsake, CONDA_STATUS="1").returncode == 0


@pytest.mark.parametrize("route", ["--pip", "--xpu", "--system", "--newest"])
def test_a_failed_update_keeps_a_venv_too(clone, route):
    (keepsake := clone.prefix(route, TORCH="2.9.0") / "keepsake").touch()
    clone.append("pyproject.toml", "\n")
    result = clone.lab(route, "run", "ls", keepsake, TORCH="2.9.0", PIP_STATUS="1")
    assert result.returncode == 0 and "unharmed" in result.stderr


def test_an_update_keeps_the_tracks_kernels_and_the_extras(clone):
    kernel = clone.prefix("--extras") / "share/jupyter/kernels/tensortrail-one"
    kernel.mkdir(parents=True)
    clone.calls()
    change_the_lock(clone)
    assert clone.prefix() and kernel.exists()
    assert clone.calls()[-2] == LOCKED


def test_the_extras_have_a_lock_of_their_own(clone):
    assert clone.prefix("--extras") == clone.prefix("--extras")
    assert clone.calls() == [LOCKED, "update conda extras.lock.yml"]


@pytest.mark.parametrize("names", [("a", "b"), ("a", "b b"), ("a a", "b"), ("a a", "b b")])
def test_a_moved_clone_keeps_its_environment_even_offline(clone, names):
    clone.root = clone.root.rename(clone.home / names[0])
    (before := clone.prefix()).joinpath("keepsake").touch()
    clone.root = clone.root.rename(clone.home / names[1])
    after = clone.prefix(CONDA_STATUS="1")
    assert (after / "keepsake").exists() and " " not in str(after)
    assert clone.calls("moves") == [f"{before.parent} -> {after.parent}"]


def test_a_copy_of_the_clone_does_not_take_the_originals_environment(clone, keepsake):
    clone.root = shutil.copytree(clone.root, clone.home / "a copy")
    assert clone.prefix() != keepsake.parent and keepsake.exists()
