"""The inputs of the SNN experiments, with the parameters of the paper's table 1."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import covey
from benchmarks.papers.command import read_shared
from covey.core.metrics import embed


@dataclass(frozen=True)
class Scale:
    most_rows: int | None = None  # of any file
    taxi_rows: int = 100_000  # where brute force takes part; the paper also used a subset
    growth: tuple = (12_500, 25_000, 50_000, 100_000, 200_000)
    cores: tuple = (1, 2)
    shares: tuple = (0.25, 0.5, 1.0)
    spark_files: tuple = ("crime", "911", "taxi")
    shapes: tuple = ("complex9", "chameleon_t4_8k", "chameleon_t7_10k", "chameleon_t8_8k")


FULL = Scale()
QUICK = Scale(
    most_rows=3_100,
    taxi_rows=2_000,
    growth=(1_000, 2_000),
    cores=(2,),
    shares=(1.0,),
    spark_files=("crime",),
    shapes=("complex9",),
)


class Source(NamedTuple):
    path: str
    parameters: tuple  # K, Eps and MinPs
    credit: str


SOURCES = {
    "crime": Source(
        "geo/avon_somerset_crime_2025",
        (40, 20, 22),
        "Avon and Somerset Constabulary, via data.police.uk\nOpen Government Licence v3.0",
    ),
    "complex9": Source("shapes/complex9", (30, 13, 18), "University of Houston ML/KDD group"),
    "taxi": Source(
        "geo/uber_nyc_2014_04_to_06",
        (28, 13, 13),
        "NYC Taxi and Limousine Commission, obtained by FiveThirtyEight",
    ),
    # The paper gives no parameters for its 911 calls, so these are the crime file's.
    "911": Source("geo/montgomery_911", (40, 20, 22), "Montgomery County, Pennsylvania"),
}


class Case(NamedTuple):
    rows: np.ndarray
    metric: str
    parameters: tuple
    truth: np.ndarray | None

    @property
    def points(self):
        """The rows in a space where distance is Euclidean, for other libraries."""
        return embed(self.rows, self.metric)

    @property
    def sizes(self):
        return {"rows": len(self.rows), "distinct": len(np.unique(self.rows, axis=0))}

    def first(self, count):
        return self._replace(rows=self.rows[:count], truth=None)

    def fit_snn(self):
        return covey.SNN(*self.parameters, metric=self.metric).fit_predict(self.rows)


def load(name, most_rows):
    """Return a file of `SOURCES`, or any of the public shapes with Complex9's parameters."""
    source = SOURCES.get(name, SOURCES["complex9"]._replace(path=f"shapes/{name}"))
    frame = read_shared(source.path)[:most_rows]
    if "label" in frame:
        truth, metric = frame.pop("label").to_numpy(), "euclidean"
    else:
        truth, metric, frame = None, "geo", frame[["lat", "lon"]]
    return Case(np.ascontiguousarray(frame.to_numpy(float)), metric, source.parameters, truth)


def describe(labels):
    return {"clusters": len(np.unique(labels[labels >= 0])), "noise": np.mean(labels < 0)}
