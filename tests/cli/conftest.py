import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from covey.cli.main import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


class Command:
    """Runs covey in this process, in an empty folder."""

    def __init__(self, capture):
        self._capture = capture

    def __call__(self, *arguments):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *self._capture.readouterr())

    def summary(self, *arguments):
        outcome = self(*arguments, "--json")
        assert outcome.code == 0, outcome.err
        return json.loads(outcome.out)

    def labels(self, *arguments):
        """Return the written labels, with -2 for an empty one."""
        self.summary(*arguments, "-o", "labels.parquet")
        return pd.read_parquet("labels.parquet")["cluster"].fillna(-2).astype(int).tolist()

    def refusal(self, *arguments):
        outcome = self(*arguments)
        assert outcome.code == 2, outcome
        return outcome.err


@pytest.fixture
def covey(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capfd)


@pytest.fixture
def places(tmp_path):
    """Three towns of 60, 40 and 20 rows, in that order, saved as places.csv."""
    centers = np.repeat([[48.85, 2.35], [40.7, -74.0], [-33.9, 151.2]], [60, 40, 20], axis=0)
    lat, lon = (centers + np.random.default_rng(0).uniform(-0.002, 0.002, (120, 2))).round(5).T
    names = ["Zoë", "São João, Sé", 'the "Mill"', "Müller's Straße"] * 30
    frame = pd.DataFrame(
        {"code": [f"{i:05}" for i in range(120)], "name": names, "lat": lat, "lon": lon}
    )
    frame.to_csv(tmp_path / "places.csv", index=False)
    return frame


@pytest.fixture
def towns():
    return [0] * 60 + [1] * 40 + [2] * 20


@pytest.fixture
def blobs(tmp_path):
    """The same three sizes in plain coordinates, saved as blobs.parquet."""
    centers = np.repeat([[0.0, 0], [20, 0], [0, 20]], [60, 40, 20], axis=0)
    frame = pd.DataFrame(
        centers + np.random.default_rng(0).uniform(-1, 1, (120, 2)), columns=["x", "y"]
    )
    frame.to_parquet(tmp_path / "blobs.parquet")
    return frame


@pytest.fixture
def tiny_batches(monkeypatch):
    """Make small files take the paths of huge ones."""
    monkeypatch.setattr("covey.io.csv.reader.BLOCK_BYTES", 512)
    monkeypatch.setattr("covey.io.reader.MOST_BATCH_ROWS", 17)
    monkeypatch.setattr("covey.cli.memory.STREAMING_BYTES", 64)
