"""Imports point down the list of layers only, and light entry points stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import covey

PACKAGE = Path(covey.__file__).parent
LAYERS = [
    {"__init__", "__main__", "spark", "dask"},
    {"cli"},
    {"api"},
    {"report"},
    {"io"},
    {"datasets", "scores"},
    {"cfplus"},
    {"snn"},
    {"hierarchy"},
    {"engines"},
    {"neighbors"},
    {"core"},
    {"jit"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imported_parts(path):
    """Yield the part of covey that each import in the file names."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                top, part, *_ = [*(prefix + alias.name).split("."), ""]
                if top == "covey" and part != "__version__":
                    yield part


def test_imports_point_down():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        wrong += [
            f"{path} imports {part}"
            for part in imported_parts(path)
            if part != own and DEPTH[part] <= DEPTH[own]
        ]
    assert not wrong


def test_the_naive_twins_import_nothing_from_covey():
    twins = list((Path(__file__).parent / "naive").glob("*.py"))
    assert twins
    assert not [path for path in twins if list(imported_parts(path))]


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("covey", "numpy"),
        ("covey.cli.parser", "numba"),
        ("covey.cli.commands.cluster, covey.cfplus.job.fit, covey.snn.job.fit", "sklearn"),
        ("covey.api.estimators.load, covey.cli.commands.cluster", "pyspark"),
        ("covey.api.estimators.load, covey.cli.commands.cluster", "dask"),
    ],
)
def test_imports_stay_light(module, unwanted):
    check = f"import sys, {module}; print({unwanted!r} in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "False"
