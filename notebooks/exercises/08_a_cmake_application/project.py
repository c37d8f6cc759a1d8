"""Build a learner's CMake project, and ask what it made."""

import hashlib
import json
import re
from pathlib import Path

from tensortrail import run
from tensortrail.exercises import Mistake

from ..kit import cmake

KINDS = {
    "EXECUTABLE": "a program",
    "STATIC_LIBRARY": "a static library",
    "SHARED_LIBRARY": "a shared library",
}


def attempt(failure, *command, **options):
    ran = run(*command, check=False, **options)
    if ran.fault:
        raise Mistake(f"{failure}\n{ran.fault}")
    return ran


def dynamic_entries(binary, kind):
    listing = run("readelf", "--dynamic", binary, env={"LC_ALL": "C"}).out
    return re.findall(rf"\({kind}\).*?\[(.*)\]", listing)


class Project:
    """A learner's CMake project, built in a folder that is kept from one check to the next."""

    def __init__(self, source, build=None):
        self.source = source
        self.build = Path(build or Path("out/checks", source.name)).absolute()
        self.api = self.build / ".cmake/api/v1"
        self.record = self.build / "CMakeFiles/sources.json"

    def configure(self, *settings):
        """Of the last check, only the object files and Ninja's notes on them are left."""
        for file in list(self.build.rglob("*")):
            kept = "CMakeFiles" in file.relative_to(self.build).parts or file.match(".ninja_*")
            if not kept and not file.is_dir():
                file.unlink()
        (self.api / "query").mkdir(parents=True, exist_ok=True)
        (self.api / "query/codemodel-v2").touch()
        env = {"CMAKE_BUILD_TYPE": ""}
        if fault := cmake.configure(self.source, self.build, *settings, env=env, check=False).fault:
            raise Mistake(f"CMake could not configure it.\n{fault}")

    def make(self):
        """Ninja goes by files' times, so it would miss an older file that was put back."""
        files = [x for x in self.source.rglob("*") if x.is_file() and not x.match(".*")]
        now = {str(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
        try:
            before, built = json.loads(self.record.read_text()), self.record.stat().st_mtime_ns
            changed = [file for file in files if before.get(str(file)) != now[str(file)]]
            trusted = all(file.stat().st_mtime_ns > built for file in changed)
        except (OSError, ValueError):
            trusted = False
        if not trusted:
            (self.build / ".ninja_log").unlink(missing_ok=True)
        self.record.unlink(missing_ok=True)
        ran = run("cmake", "--build", self.build, "--parallel", 2, check=False)
        self.record.write_text(json.dumps(now))
        if re.search(r"undefined (symbol|reference)", ran.fault):
            raise Mistake(
                "It compiled, but the linker did not find a function. "
                f"Is that function written, and is its library linked?\n{ran.fault}"
            )
        if ran.fault:
            raise Mistake(f"It did not build.\n{ran.fault}")

    def model(self):
        """CMake's own description of the project, from its file API."""
        (file,) = self.api.glob("reply/codemodel-v2-*.json")
        return json.loads(file.read_text())["configurations"][0]

    def target(self, name, kind="EXECUTABLE"):
        files = {each["name"]: each["jsonFile"] for each in self.model()["targets"]}
        if not files:
            raise Mistake("CMakeLists.txt makes no target yet. Has its cell run since your edit?")
        if name not in files:
            raise Mistake(f"There is no target called {name}. It should be {KINDS[kind]}.")
        target = json.loads((self.api / "reply" / files[name]).read_text())
        if target["type"] != kind:
            actual = KINDS.get(target["type"], "another kind of target")
            raise Mistake(f"The target {name} is {actual}; it should be {KINDS[kind]}.")
        return target

    def product(self, name, kind="EXECUTABLE"):
        return self.build / self.target(name, kind)["artifacts"][0]["path"]

    def links(self, name, library):
        pieces = self.target(name)["link"].get("commandFragments", [])
        return any(library in piece["fragment"] for piece in pieces)

    def require_torch(self, name, kind, advice):
        """Conda's compiler may find torch's headers unasked, so a build alone would not tell."""
        groups = self.target(name, kind).get("compileGroups", [])
        folders = [each["path"] for group in groups for each in group.get("includes", [])]
        if not any("torch" in folder for folder in folders):
            raise Mistake(f"The target {name} is not given torch's include folders. {advice}")
        flags = [x["fragment"] for g in groups for x in g.get("compileCommandFragments", [])]
        if not re.search(r"-std=\w+\+\+2", " ".join(flags)):
            raise Mistake(f"The target {name} is not compiled as C++20. Set that above the target.")
