"""The speed and quality benchmarks still run."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("cfplus headline automatic too_small scale", "| fit | the paper's grid"),
        ("snn predict awkward", "| 90% in one pile"),
        ("constants DOUBT", "| `DOUBT`"),
        ("files models", "| load SNN"),
        ("hotspots", "| 911 | 500 m"),
        ("quality families --no-held-out", "tuning"),
    ],
)
def test_quick_mode(arguments, expected):
    name, *parts = arguments.split()
    line = [sys.executable, "-m", f"benchmarks.{name}", "--quick", *parts]
    assert expected in subprocess.check_output(line, cwd=Path(__file__).parents[2], text=True)
