"""The cache of compiled kernels, tried on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import FunctionType

import numba
import pytest

import covey
from covey.jit.decorators import kernel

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


def _add(a, b):
    return a + b


def _nonsense():
    return object()


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    """Return a function that makes a kernel as a new process would, with one cache for them all."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def make(function=_add):
        return kernel(FunctionType(function.__code__, {"__name__": "covey.core.trial"}))

    return make


def _zero_the_middle(data):
    third = len(data) // 3
    return data[:third] + bytes(third) + data[2 * third :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-20], _zero_the_middle])
def test_a_damaged_cache_file_is_compiled_again_once(new_kernel, tmp_path, suffix, damage):
    new_kernel()(1, 2)
    (path,) = tmp_path.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    for hits in (0, 1):
        add = new_kernel()
        assert add(1, 2) == 3
        assert add.stats.cache_hits.total() == hits


def test_code_saved_under_the_name_of_other_code_is_not_run(new_kernel, tmp_path):
    new_kernel()(1, 2)
    new_kernel()(0.5, 0.25)
    shutil.copy(*sorted(tmp_path.rglob("*.nbc")))
    add = new_kernel()
    assert add(0.5, 0.25) == 0.75
    assert not add.stats.cache_hits


def test_a_cache_that_cannot_be_written_is_done_without(new_kernel, tmp_path):
    add = new_kernel()
    (folder,) = tmp_path.iterdir()
    folder.rmdir()
    folder.touch()
    assert add(1, 2) == 3


def test_a_compile_error_is_not_hidden(new_kernel):
    with pytest.raises(numba.TypingError, match="object"):
        new_kernel(_nonsense)()
