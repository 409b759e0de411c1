#!/usr/bin/env python3
"""Build and run the manual's snippets in an empty folder, as a user of halograph would.

A block marked `sh` is run, beside two small tables. One marked `cpp` is compiled and run: unless it
is a whole program it is the body of main, or of a rank's function if it uses `ctx`. They are built by
the `cmake` block of the chosen way. A page's `python` blocks run as one program, unless they import
PyTorch Geometric Temporal. Those and the blocks marked `console` are only parsed, and those marked `text`
are diagrams or output.
"""

import argparse
import ast
import math
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PRELUDE = "#include <cmath>\n#include <iostream>\n#include <halograph/halograph.hpp>\nusing namespace halograph;\n"


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    text: str


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text()
    found = re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return [Block(page, text.count("\n", 0, match.start(2)) + 1, match[1], match[2]) for match in found]


def program_of(block: Block) -> str:
    body = f'#line {block.line} "{block.page}"\n{block.text}'
    if "int main(" in body:
        return body
    if "(ctx" in body:
        body = f"launch({{}}, [](Context& ctx) {{\n{body}}});\n"
    return f"{PRELUDE}int main() {{\n{body}}}\n"


def build(blocks: list[Block], marker: str, folder: Path, *configurations: list[str]) -> dict[Block, str]:
    """Returns the name of each C++ block's program. The first is the project's own `main`."""
    sources = [block for block in blocks if block.language == "cpp"]
    names = {block: f"{block.page.stem}_{block.line}" for block in sources} | {sources[0]: "main"}
    (project,) = (b.text for page in PAGES for b in blocks_of(page) if b.language == "cmake" and marker in b.text)
    for block, name in names.items():
        (folder / f"{name}.cpp").write_text(program_of(block))
        if name != "main":
            project += f"add_executable({name} {name}.cpp)\ntarget_link_libraries({name} halograph::halograph)\n"
    (folder / "CMakeLists.txt").write_text(project)
    for options in configurations:
        subprocess.run(["cmake", "-S", folder, "-B", folder / "build", "-G", "Ninja", *options], check=True)
    subprocess.run(["cmake", "--build", folder / "build", "--parallel", str(os.cpu_count())], check=True)
    return names


def build_fetched(blocks: list[Block], url: str, commit: str, folder: Path) -> dict[Block, str]:
    """Once fetched, a commit that is this checkout is compiled here, where ccache knows its objects."""
    fetch = [f"-DHALOGRAPH_URL={url}", f"-DHALOGRAPH_COMMIT={commit}", "-DHALOGRAPH_CUDA=OFF", "-DHALOGRAPH_WERROR=ON"]
    questions = [["diff", "--name-only", commit], ["ls-files", "--others", "--exclude-standard"]]
    if any(subprocess.check_output(["git", *question], cwd=ROOT) for question in questions):
        return build(blocks, "FetchContent", folder, fetch)
    return build(blocks, "FetchContent", folder, fetch, [f"-DFETCHCONTENT_SOURCE_DIR_HALOGRAPH={ROOT}"])


def write_tables(folder: Path) -> None:
    """A wave that runs along four junctions."""
    rows = [",".join(f"{50 + 9 * math.sin((step - node) / 3):.2f}" for node in range(4)) for step in range(130)]
    (folder / "speeds.csv").write_text("\n".join(["a,b,c,d", *rows, ""]))
    (folder / "streets.csv").write_text("source,target\na,b\nb,c\nc,d\n")


def check(block: Block, program: Path | None, folder: Path) -> None:
    print(f"{block.page.name}:{block.line}", flush=True)
    if program:
        subprocess.run([program], cwd=folder, check=True)
    elif block.language in ("sh", "console"):
        flags = "-ec" if block.language == "sh" else "-nc"
        subprocess.run(["bash", flags, block.text], cwd=folder, check=True)
    elif block.language == "python":
        ast.parse(block.text)
    elif block.language not in ("cmake", "cpp", "text"):
        raise SystemExit(f"no check is known for a block marked '{block.language}'")


def run_python(blocks: list[Block], python: Path, folder: Path) -> None:
    """Each line keeps its number on the page."""
    program = ""
    for block in blocks:
        if block.language == "python" and not re.search(r"^(from|import) torch_geometric_temporal", block.text, re.M):
            program += "\n" * (block.line - 1 - program.count("\n")) + block.text
    if program:
        script = folder / f"page_{blocks[0].page.stem}.py"
        script.write_text(program)
        subprocess.run([python, script], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--prefix", type=Path, help="where halograph is installed")
    way.add_argument("--git", nargs=2, metavar=("URL", "COMMIT"), help="what to fetch, for a build without CUDA")
    parser.add_argument("--python", type=Path, help="an interpreter with the package. Alone, it leaves out the C++")
    parser.add_argument("--readme-only", action="store_true")
    arguments = parser.parse_args()
    pages = [blocks_of(page) for page in (PAGES[:1] if arguments.readme_only else PAGES)]
    blocks = [block for page in pages for block in page]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.prefix:
            names = build(blocks, "find_package", folder, [f"-DCMAKE_PREFIX_PATH={arguments.prefix}"])
            programs = arguments.prefix / "bin"
        elif arguments.git:
            url, commit = arguments.git
            names = build_fetched(blocks, url, commit, folder)
            programs = folder / "build/_deps/halograph-build"
        elif arguments.python:
            names, programs = {}, arguments.python.absolute().parent
        else:
            parser.error("give --prefix, --git or --python")
        os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"
        if shutil.which("halograph") != str(programs / "halograph"):
            raise SystemExit(f"there is no halograph in {programs}")
        write_tables(folder)
        for page in pages:
            for block in page:
                check(block, folder / "build" / names[block] if block in names else None, folder)
            if arguments.python:
                run_python(page, arguments.python.absolute(), folder)


if __name__ == "__main__":
    main()
