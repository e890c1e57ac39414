import os
import subprocess
import sys

KERNEL = """
from loop.equations.compiling import entry
from callee import step

@entry
def stepped(x):
    return step(x)

print(stepped(1.0))
"""
CALLEE = """
from loop.equations.compiling import kernel

@kernel
def step(x):
    return x + {}
"""


def run(folder, step, **environment):
    (folder / "callee.py").write_text(CALLEE.format(step))
    if not (script := folder / "caller.py").exists():
        script.write_text(KERNEL)
    done = subprocess.run(
        [sys.executable, "-B", script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return float(done.stdout), done.stderr


def test_a_kernel_is_compiled_once_and_again_when_its_callee_changes(tmp_path):
    notice = "Compiling numerical routines, which takes up to 20 s. Each is compiled only once.\n"
    assert [run(tmp_path, step) for step in (1, 1, 2)] == [(2, notice), (2, ""), (3, notice)]


def test_kernels_run_where_no_folder_can_hold_them(tmp_path):
    value, notice = run(tmp_path, 1, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator")
    assert value == 2
    assert "NUMBA_CACHE_DIR" in notice
