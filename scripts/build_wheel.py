#!/usr/bin/env python3
"""Build a wheel for this Python that needs nothing from the system, and print its path.

It runs on Debian or Ubuntu, after scripts/install-packages and `pip install --group wheel`. Options for
CMake go in the variable CMAKE_ARGS. The wheel runs on any Linux with this system's glibc or a later one.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The packages whose headers are compiled into the module.
COMPILED_IN = "libcli11-dev libdlpack-dev libeigen3-dev libfast-float-dev libnanoflann-dev nlohmann-json3-dev".split()


def run(module: str, *arguments: str | Path) -> None:
    # auditwheel runs the patchelf of this environment.
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    command = [sys.executable, "-m", module, *arguments]
    subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | {"PATH": path})


def only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def add_data(tree: Path) -> None:
    """What the bundled libraries read, where datasets/store/bundled.cpp looks for it."""
    data = tree / "halograph/halograph-data"
    unwanted = shutil.ignore_patterns("posix", "right", "localtime", "leapseconds", "*.*")
    shutil.copytree("/usr/share/zoneinfo", data / "zoneinfo", ignore=unwanted)
    shutil.copy("/usr/share/misc/magic.mgc", data)


def add_licences(tree: Path) -> None:
    """Those of the Debian packages that the wheel has parts of."""
    # auditwheel has put a hash into each name.
    files = ["*/" + re.sub(r"-[0-9a-f]{8}(?=\.)", "", file.name) for file in (tree / "halograph.libs").iterdir()]
    owners = subprocess.run(["dpkg-query", "--search", *files], check=True, stdout=subprocess.PIPE, text=True)
    folder = only(tree, "*.dist-info") / "licenses/bundled"
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    for package in {line.split(":")[0] for line in owners.stdout.splitlines()} | {*COMPILED_IN, "tzdata"}:
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / package)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build-wheel", help="the folder to compile in")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="the folder for the wheel")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        setting = f"--config-settings=build-dir={arguments.build.resolve()}"
        run("pip", "wheel", "--no-deps", "--no-build-isolation", setting, "--wheel-dir", work / "plain", ROOT)
        run("auditwheel", "repair", "-z", "0", "--wheel-dir", work / "bundled", only(work, "plain/*.whl"))
        wheel = only(work, "bundled/*.whl")
        run("wheel", "unpack", "--dest", work / "tree", wheel)
        tree = only(work, "tree/*")
        add_data(tree)
        add_licences(tree)
        arguments.output.mkdir(parents=True, exist_ok=True)
        run("wheel", "pack", "--dest-dir", arguments.output, tree)
    print(arguments.output / wheel.name)


if __name__ == "__main__":
    main()
