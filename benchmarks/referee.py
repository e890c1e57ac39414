"""The outside checks in ../shared/referee, which the benchmarks call and do not copy."""

import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).resolve().parent
SHARED = HERE.parents[1] / "shared"
FOLDER = SHARED / "referee"


def module(name):
    if not FOLDER.is_dir():
        raise SystemExit("This benchmark needs the outside checks in ../shared/referee.")
    sys.path.insert(0, str(FOLDER))
    return import_module(name)


def problems(name):
    """A set of the referee's, or one of ours from this folder."""
    ours = HERE / f"{name}.toml"
    return module("truth").load(ours if ours.exists() else FOLDER / f"{name}.toml")
