"""The six public suites, read in place from ../shared/data, with their peers' scores.

In each suite every third set by name, from the second on, is held out: no rule is tuned on it.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
SUITES = ("shapes", "background", "objects", "cells", "tables", "text")


class PublicSet(NamedTuple):
    name: str
    rows: np.ndarray
    truth: np.ndarray
    metric: str
    held_out: bool


def peer_scores() -> pd.DataFrame:
    """Return a row for each suite and set, and a column for each peer."""
    return pd.read_csv(SHARED / "peers.csv").pivot(
        index=["suite", "set"], columns="method", values="ari"
    )


def public_sets(suite: str) -> Iterator[PublicSet]:
    """Yield the sets of a suite, or nothing if they are not beside the project."""
    names = sorted(peer_scores().loc[suite].index) if SHARED.exists() else []
    for place, name in enumerate(names):
        frame = pd.read_parquet(SHARED / suite / f"{name}.parquet")
        truth = frame.pop("label").to_numpy(np.int32)
        rows = np.ascontiguousarray(frame.to_numpy(float))
        yield PublicSet(
            name, rows, truth, "cosine" if suite == "text" else "euclidean", place % 3 == 1
        )
