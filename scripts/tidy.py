"""Runs clang-tidy on C++ sources, with the flags that they have in build/.

Usage: python3 scripts/tidy.py CLANG_TIDY SOURCE...
Most of its time goes into headers, so the sources of a target are read together, as in a unity build.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def compile_commands() -> list[dict[str, str]]:
    """Those of build/, with one for each source that it compiles together with others."""
    entries = []
    for entry in json.loads(Path("build/compile_commands.json").read_text()):
        file = entry["file"]
        sources = re.findall(r'#include "(.*)"', Path(file).read_text()) if "/Unity/" in file else [file]
        entries += [entry | {"file": name, "command": entry["command"].replace(file, name)} for name in sources]
    return entries


def groups_of(sources: list[Path], entries: list[dict[str, str]]) -> list[list[Path]]:
    """Those of one target that have the same flags. The largest group comes first."""
    # What follows an object's folder is all that differs within such a group.
    commands = {Path(entry["file"]): entry["command"].rpartition(".dir/")[0] for entry in entries}
    groups = defaultdict(list)
    for source in sources:
        # The ready models' files use the same names.
        alone = source not in commands or source.match("models/ready/*")
        groups[str(source) if alone else commands[source]].append(source)
    return sorted(groups.values(), key=len, reverse=True)


def jobs_for(group: list[Path], header: Path) -> list[list[str]]:
    """The last source is the main file, and `header` is written to include the others."""
    *others, last = group
    header.write_text("".join(f'#include "{other}"  // NOLINT(bugprone-suspicious-include)\n' for other in others))
    # That check reads only the main file.
    using = re.compile(r"^\s*using (?!namespace|enum)[\w:]+;", re.MULTILINE)
    again = [[str(other), "--checks=-*,misc-unused-using-decls"] for other in others if using.search(other.read_text())]
    return [[str(last), f"--extra-arg=--include={header}"], *again]


def passes(job: list[str]) -> bool:
    # The build's flags may have some that only GCC uses.
    command = [sys.argv[1], "--quiet", "--extra-arg=-Qunused-arguments", *job]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    print(re.sub(r"(?m)^.* generated\.\n", "", done.stdout + done.stderr), end="", flush=True)
    return done.returncode == 0


def main() -> None:
    entries = compile_commands()
    groups = groups_of([Path(name).resolve() for name in sys.argv[2:]], entries)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(entries))
        jobs = [job for index, group in enumerate(groups) for job in jobs_for(group, Path(folder, f"{index}.hpp"))]
        sys.exit(0 if all(list(pool.map(passes, [["-p", folder, *job] for job in jobs]))) else 1)


if __name__ == "__main__":
    main()
