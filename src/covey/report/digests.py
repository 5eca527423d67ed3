"""What one more column says about each cluster, gathered from rows that come in batches."""

from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from covey.core.arrays import Floats, Labels
from covey.report.clusters import Columns

_COMMONEST = 3
_ZEROS = r" 00:00:00\.000$|\.000"


class Digest(Protocol):
    def columns(self, name: str) -> Columns:
        """Return the columns for a file."""

    def brief(self, name: str) -> Columns:
        """Return the same for a person."""


class Sums:
    """The sum and the mean of the finite values."""

    def __init__(self, n_clusters: int) -> None:
        self._sums, self._counts = np.zeros(n_clusters), np.zeros(n_clusters)

    def add(self, values: Floats, labels: Labels) -> None:
        kept = (labels >= 0) & np.isfinite(values)
        np.add.at(self._sums, labels[kept], values[kept])
        np.add.at(self._counts, labels[kept], 1.0)

    def columns(self, name: str) -> Columns:
        empty = self._counts == 0
        return {
            f"{name}_sum": pa.array(self._sums, mask=empty),
            f"{name}_mean": pa.array(self._sums / (self._counts + empty), mask=empty),
        }

    brief = columns


class Period:
    """The first and the last time, from seconds since 1970."""

    def __init__(self, n_clusters: int, zone: str | None) -> None:
        self._first, self._last = np.full(n_clusters, np.inf), np.full(n_clusters, -np.inf)
        self._kind = pa.timestamp("ms", zone)

    def add(self, seconds: Floats, labels: Labels) -> None:
        kept = (labels >= 0) & np.isfinite(seconds)
        np.minimum.at(self._first, labels[kept], seconds[kept])
        np.maximum.at(self._last, labels[kept], seconds[kept])

    def columns(self, name: str) -> Columns:
        empty = np.isinf(self._first)
        ends = np.rint(1000 * np.where(empty, 0, [self._first, self._last])).astype(np.int64)
        first, last = (pa.array(end, self._kind, mask=empty) for end in ends)
        return {f"{name}_first": first, f"{name}_last": last}

    def brief(self, name: str) -> Columns:
        return {
            title: pc.replace_substring_regex(times.cast(pa.string()), _ZEROS, "")
            for title, times in self.columns(name).items()
        }


class Commonest:
    """The commonest values, with their shares of the cluster's rows. Ties go by the alphabet.

    Memory follows the distinct pairs of a cluster and a value.
    """

    def __init__(self, n_clusters: int) -> None:
        self._rows = np.zeros(n_clusters)
        self._parts = [_counted(pa.array([], pa.string()), np.empty(0, np.int32), np.empty(0))]

    def add(self, texts: pa.Array, labels: Labels) -> None:
        """Take in a batch, in which an empty cell is null."""
        np.add.at(self._rows, labels[labels >= 0], 1.0)
        kept = (labels >= 0) & np.asarray(texts.is_valid())
        self._parts.append(_counted(texts.filter(kept), labels[kept], np.ones(kept.sum())))
        if sum(map(len, self._parts)) > 4 * len(self._parts[0]):
            self._parts = [self._total()]

    def columns(self, name: str) -> Columns:
        order = [("label", "ascending"), ("count", "descending"), ("text", "ascending")]
        total, columns = self._total().sort_by(order), {}
        edges = np.searchsorted(total["label"].to_numpy(), np.arange(len(self._rows) + 1))
        for rank in range(_COMMONEST):
            places = edges[:-1] + rank
            found = total.take(pa.array(places, mask=places >= edges[1:]))
            shares = found["count"].to_numpy() / np.maximum(self._rows, 1)
            columns[f"{name}_{rank + 1}"] = found["text"].cast(pa.string())
            columns[f"{name}_{rank + 1}_share"] = pa.array(shares, from_pandas=True)
        return columns

    def brief(self, name: str) -> Columns:
        lines = zip(*(cells.to_pylist() for cells in self.columns(name).values()), strict=True)
        pairs = (zip(line[::2], line[1::2], strict=True) for line in lines)
        listed = [[f"{text} ({share:.0%})" for text, share in each if share] for each in pairs]
        return {f"commonest {name}": listed}

    def _total(self) -> pa.Table:
        parts = pa.concat_tables(self._parts)
        return _counted(parts["text"], parts["label"], parts["count"])


def _counted(texts: pa.Array, labels: Labels, counts: Floats) -> pa.Table:
    table = pa.table({"label": labels, "text": texts.cast(pa.large_string()), "count": counts})
    summed = table.group_by(["label", "text"]).aggregate([("count", "sum")])
    return summed.select(["label", "text", "count_sum"]).rename_columns(table.column_names)
