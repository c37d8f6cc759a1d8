"""The tensortrail command."""

import argparse
import dataclasses
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from . import assets, doctor, folders
from .course import tracks
from .cpp import build
from .errors import SetupError, TensorTrailError, UsageError


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return int(options.command(options) or 0)
    except TensorTrailError as error:
        print(f"tensortrail: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("tensortrail", allow_abbrev=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(function: object, name: str) -> argparse.ArgumentParser:
        summary = function.__doc__
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        sub.set_defaults(command=function)
        return sub

    start = command(_start, "start")
    start.add_argument("folder", nargs="?", type=Path, default=Path("work"), metavar="DIR")
    start.add_argument("--no-lab", action="store_true", help="only write the lessons")
    command(_doctor, "doctor").add_argument("--json", action="store_true")
    track = command(_track, "track")
    track.add_argument("name", metavar="NAME")
    track.add_argument("--prefix", type=Path, default=Path(sys.prefix), help="where Jupyter is")
    refresh = command(_refresh, "refresh")
    refresh.add_argument("lessons", nargs="*", type=Path, metavar="NOTEBOOK")
    refresh.add_argument("--timings", action="store_true", help="store new timings too")
    return parser


def _start(options: argparse.Namespace) -> None:
    """Write the learner edition, never over your changes, and open JupyterLab."""
    from .course import workspace

    folder = options.folder.expanduser().resolve()
    if folder.is_relative_to(folders.notebooks()):
        raise UsageError(f"{folder} holds the solved course. Choose another folder.")
    changes = workspace.hand_out(folder)
    print(f"{folder}: wrote {len(changes.written)} files, kept {len(changes.kept)} of yours.")
    if options.no_lab:
        return
    for prepare in (build.prepare, _fetch_weights):
        try:
            prepare()
        except SetupError as error:  # the other lessons still work
            print(f"tensortrail: {error}", file=sys.stderr)
    first = folders.lessons()[0].name
    lab = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{first}"]
    if os.geteuid() == 0:  # as in most containers
        lab.append("--allow-root")
    os.chdir(folder)
    sys.stdout.flush()
    os.execv(sys.executable, [*lab, f"--ServerApp.root_dir={folder}"])


def _fetch_weights() -> None:
    if not assets.stored_weights():
        print("Downloading ResNet-50's weights, once only (100 MB)", file=sys.stderr)
        assets.weights_file()


def _doctor(options: argparse.Namespace) -> int:
    """Examine this machine. Exits 1 on a fault that stops the core lessons."""
    findings = doctor.examine()
    healthy = all(finding.status != doctor.FAULT for finding in findings)
    if options.json:
        report = {"ok": healthy, "findings": [dataclasses.asdict(each) for each in findings]}
        print(json.dumps(report, indent=2))
    else:
        for finding in findings:
            print(f"{finding.status:5}  {finding.topic:8}  {finding.detail}")
            if finding.remedy:
                print(f"{'':17}{finding.remedy}")
    return 0 if healthy else 1


def _track(options: argparse.Namespace) -> None:
    """Check that this Python has what a track needs, and add it to Jupyter as its kernel."""
    tracks.add_kernel(options.name, options.prefix.expanduser())


def _refresh(options: argparse.Namespace) -> None:
    """For authors: re-execute solved lessons, and store their outputs."""
    from .course.refresh import refresh

    if missing := [lesson for lesson in options.lessons if not lesson.is_file()]:
        raise UsageError(f"There is no notebook {missing[0]}.")
    build.prepare()
    for lesson in options.lessons or tracks.lessons_here():
        print(f"{lesson.name}: {'updated' if refresh(lesson, options.timings) else 'unchanged'}")
