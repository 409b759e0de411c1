"""Small seeded data, and the command line to compare with."""

import functools
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

IDS = [11, 7, 30, 4]
SMALL: dict[str, Any] = dict(
    model="gconv-gru", hidden=8, window=6, horizon=3, epochs=2, devices="cpu", threads=1, progress=False
)
SMALL_FLAGS = [f"--{name}={value}" for name, value in SMALL.items() if name != "progress"]
CPU: dict[str, Any] = dict(devices="cpu", threads=1)


def speeds(steps: int = 120, freq: str = "h", zone: Any = None, start: str = "2024-03-28") -> pd.DataFrame:
    """A wave that runs along four junctions, with two gaps. In Europe the clocks change on 31 March."""
    noise = np.random.default_rng(0).normal(size=(steps, len(IDS)))
    values = (50 + 9 * np.sin((np.arange(steps)[:, None] - np.arange(len(IDS))) / 3) + noise).round(2)
    values[[5, 9], [1, 2]] = np.nan
    return pd.DataFrame(values, pd.date_range(start, periods=steps, freq=freq, tz=zone, name="when"), IDS)


def long(wide: pd.DataFrame) -> pd.DataFrame:
    return wide.reset_index().melt("when", var_name="station", value_name="speed").astype({"station": int})


def streets() -> pd.DataFrame:
    return pd.DataFrame({"source": IDS[:-1], "target": IDS[1:], "weight": [1.0, 0.5, 2.0]})


def command(*words: object) -> str:
    done = subprocess.run([sys.executable, "-m", "halograph", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def program(source: str, **options: Any) -> "subprocess.Popen[str]":
    """A Python process that can import this file."""
    start = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\nfrom samples import *\nimport halograph\n"
    pipes: dict[str, Any] = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    return subprocess.Popen([sys.executable, "-c", start + source], **pipes, **options)


def contents(path: Path) -> dict[str, Any]:
    """All that a dataset's file holds, except for the sentences that name its sources."""
    found: dict[str, Any] = {}

    def add(name: str, item: Any) -> None:
        found.update({f"{name}@{key}": value for key, value in item.attrs.items()})
        if isinstance(item, h5py.Dataset):
            found[name] = (item.dtype.str, item[()])

    with h5py.File(path) as file:
        add("", file)
        file.visititems(add)
    return {name: value for name, value in found.items() if "schema/lines" not in name and "notes" not in name}


def assert_equal_frames(found: pd.DataFrame, expected: pd.DataFrame, **options: Any) -> None:
    """pandas alone takes NaN for equal to NaN."""
    assert len(found) > 0 and found.notna().all(axis=None)
    pd.testing.assert_frame_equal(found, expected, **options)


@functools.cache
def has_gpu() -> bool:
    """Whether this build of halograph can use one."""
    said = subprocess.run([sys.executable, "-m", "halograph", "doctor"], capture_output=True, text=True).stdout
    (count,) = re.findall(r"^GPUs +(\d+)$", said, re.MULTILINE)
    return int(count) > 0
