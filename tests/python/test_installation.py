"""What the wheel must do on a system that is unlike the one that built it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import halograph
import pytest

PACKAGE = Path(halograph.__file__).parent
needs_wheel = pytest.mark.skipif(not (PACKAGE / "halograph-data").is_dir(), reason="needs the wheel")


def command(folder: Path, line: str, **variables: str) -> subprocess.CompletedProcess[str]:
    program = Path(sys.executable).with_name("halograph")
    words = [program, *line.split()]
    return subprocess.run(words, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


def libraries_after(code: str, **variables: str) -> set[Path]:
    """The shared libraries of a new interpreter that has run `code`."""
    words = [sys.executable, "-c", f"{code}\nprint(open('/proc/self/maps').read())"]
    maps = subprocess.check_output(words, env=os.environ | variables, text=True)
    return {Path(name) for name in re.findall(r"/\S*/lib[^/\s]*\.so\S*$", maps, re.MULTILINE)}


def test_importing_loads_no_cuda_and_no_mpi() -> None:
    names = " ".join(path.name for path in libraries_after("import halograph"))
    assert "libhdf5" in names
    assert not re.search("libcu(da|blas|sparse)|libnccl|libmpi", names)


def test_nvidias_wheels_come_before_the_system(tmp_path: Path) -> None:
    doctor = "from halograph import _core; _core.run_command_line([b'halograph', b'doctor'])"
    found = [path for path in libraries_after(doctor) if path.name.startswith("libnccl")]
    if not found:
        pytest.skip("needs NCCL")
    # A file that cannot be loaded shows where it looked: it does not go on to another copy.
    (tmp_path / "nvidia/nccl/lib").mkdir(parents=True)
    (tmp_path / "nvidia/nccl/lib/libnccl.so.2").touch()
    after = libraries_after(f"import sys; sys.path.insert(0, {str(tmp_path)!r}); {doctor}")
    assert not [path for path in after if path.name.startswith("libnccl")]


@needs_wheel
def test_the_system_gives_only_what_every_linux_has() -> None:
    added = libraries_after("import halograph") - libraries_after("import importlib, typing")
    outside = {path.name.split(".")[0] for path in added if path.parent.name != "halograph.libs"}
    assert outside <= {"libdl", "libgcc_s", "libm", "libpthread", "libresolv", "librt", "libstdc++", "libz"}


@needs_wheel
def test_time_zones_need_none_on_the_system(tmp_path: Path) -> None:
    (tmp_path / "s.csv").write_text("time,a,b\n" + "".join(f"2024-07-01 0{hour}:00,{hour},2\n" for hour in range(6)))
    (tmp_path / "e.csv").write_text("source,target\na,b\n")
    prepare = "prepare --signals s.csv --edges e.csv --time-zone US/Pacific -o data.h5"
    assert command(tmp_path, prepare, TZDIR=str(tmp_path)).returncode == 0
    assert "-07:00" in command(tmp_path, "inspect data.h5", TZDIR=str(tmp_path)).stdout


@needs_wheel
def test_formats_are_named_without_the_systems_database(tmp_path: Path) -> None:
    (tmp_path / "s.csv").write_text("<!DOCTYPE html>\n<html><body>Sign in</body></html>\n")
    refusal = command(tmp_path, "prepare --signals s.csv --correlation 1 -o data.h5", MAGIC=str(tmp_path / "none"))
    assert refusal.returncode == 1
    assert "web page" in refusal.stderr
