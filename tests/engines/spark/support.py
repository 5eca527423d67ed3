"""Small frames, and their predictions."""

import pytest

from tests.awkward import awkward

MARKS = [
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
    pytest.mark.xdist_group("spark"),
]
mostly_on_connect = pytest.mark.parametrize(
    "spark", [pytest.param("classic", marks=pytest.mark.slow), "connect"], indirect=True
)
XY = ["x", "y"]
ROWS, NEW_ROWS = awkward("rounded", 2000, 2), awkward("blobs", 2300, 2)[2000:] * 1.05


def frame_of(spark, rows):
    table = [(number, *map(float, row)) for number, row in enumerate(rows)]
    return spark.createDataFrame(table, "id long, x double, y double")


def predictions(frame, column="prediction"):
    return [label for _, label in sorted(frame.select("id", column).collect())]
