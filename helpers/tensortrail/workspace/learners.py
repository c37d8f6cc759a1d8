"""Which learners the folders on a command line stand for, and what each is called."""

import contextlib
import grp
import os
import pwd
from collections.abc import Sequence
from pathlib import Path

from ..errors import UsageError
from ..system import folders
from .updates import ON_A_HUB

GROUP_VARIABLE, USUAL_GROUP = "TENSORTRAIL_GROUP", "tensortrail"

_USUAL_NAMES = (ON_A_HUB, "work")


def enrolled(group_name: str) -> list[pwd.struct_passwd]:
    """The accounts in a Unix group. Members are looked up by name: a directory may not list all."""
    try:
        group = grp.getgrnam(group_name)
    except KeyError:
        advice = "Make it, and add each learner's account to it."
        raise UsageError(f"There is no group {group_name}. {advice}") from None
    accounts = {each.pw_name: each for each in pwd.getpwall() if each.pw_gid == group.gr_gid}
    for name in group.gr_mem:
        with contextlib.suppress(KeyError):  # a deleted account
            accounts[name] = pwd.getpwnam(name)
    return [accounts[name] for name in sorted(accounts)]


def of_group(group_name: str) -> dict[str, Path]:
    return {each.pw_name: Path(each.pw_dir, ON_A_HUB) for each in enrolled(group_name)}


def in_folders(given: Sequence[Path]) -> dict[str, Path]:
    """Each folder or notebook is one learner's."""
    for path in given:
        if not os.path.lexists(path):
            raise UsageError(f"There is no folder {path}, or you may not open it.")
        if not folders.is_workspace(path) and len(list(path.rglob(folders.MANIFEST))) > 1:
            raise UsageError(f"{path} holds several workspaces. Name each, as in {path / '*'}")
    distinct = list({os.path.abspath(path): path for path in given}.values())
    return dict(zip(_names(distinct), distinct, strict=True))


def _names(workspaces: Sequence[Path]) -> list[str]:
    """The part of each path that tells it from the others: `ana` of /home/ana/tensortrail."""
    paths = [Path(os.path.abspath(path)).parts for path in workspaces]
    usual = _USUAL_NAMES if len(paths) > 1 else (ON_A_HUB,)
    shorter = [parts[:-1] if parts[-1] in usual and len(parts) > 2 else parts for parts in paths]
    if len(set(shorter)) == len(paths):
        paths = shorter
    for end, rest in [(0, slice(1, None)), (-1, slice(None, -1))]:
        while all(len(parts) > 1 for parts in paths) and len({parts[end] for parts in paths}) == 1:
            paths = [parts[rest] for parts in paths]
    return ["/".join(parts) for parts in paths]
