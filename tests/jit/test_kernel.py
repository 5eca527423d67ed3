"""The cache of compiled kernels, tried on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import covey

JOIN = "from covey.core.unionfind import *; print(components(3, [1], [{}]))"


def run(folder, code, **environment):
    settings = {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "cache")}
    settings = os.environ | {"NUMBA_BOUNDSCHECK": "0"} | settings | environment
    return subprocess.run(
        [sys.executable, "-c", code], env=settings, capture_output=True, text=True
    )


def copy_package(folder):
    source = Path(covey.__file__).parent
    return shutil.copytree(source, folder / "covey", ignore=shutil.ignore_patterns("__pycache__"))


def test_editing_a_callee_in_another_file_recompiles(tmp_path):
    core = copy_package(tmp_path) / "core"
    header = "from covey.jit.decorators import inline, kernel\n"
    (core / "caller.py").write_text(
        header + "from covey.core.deep.callee import inner\n@kernel\ndef outer(): return inner()"
    )
    (core / "deep").mkdir()
    for value in (1, 22):
        (core / "deep" / "callee.py").write_text(header + f"@inline\ndef inner(): return {value}")
        found = run(tmp_path, "from covey.core.caller import outer; print(outer())")
        assert found.stdout.strip() == str(value)


def test_bounds_checks_work_on_a_warm_cache(tmp_path):
    copy_package(tmp_path)
    assert run(tmp_path, JOIN.format(2)).stdout.strip() == "[0 1 1]"
    assert "IndexError" in run(tmp_path, JOIN.format(3), NUMBA_BOUNDSCHECK="1").stderr
