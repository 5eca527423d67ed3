"""The scores in the manual are those that the code gives."""

import re
from pathlib import Path

import pytest

from benchmarks.quality import measure
from benchmarks.suites import SUITES

MANUAL = Path(__file__).parents[1] / "docs" / "quality.md"
METHODS = ["CFPlus()", "SNN()"]


@pytest.mark.parametrize("suite", [*SUITES, "families"])
@pytest.mark.usefixtures("shared_data")
def test_the_manuals_table_of_scores_holds(suite):
    line = re.search(rf"^\| {suite} \|([^|]+)\|([^|]+)\|", MANUAL.read_text("utf-8"), re.MULTILINE)
    assert line, f"The manual has no row for {suite}."
    stated = [float(cell.strip(" *")) for cell in line.groups()]
    assert measure([suite])[METHODS].mean().tolist() == pytest.approx(stated, abs=0.03)
