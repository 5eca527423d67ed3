"""How well clusters match known classes.

Every score takes the true class of each row (numbers or text), then its cluster. Memory grows with
the rows, never with classes times clusters.
"""

from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from covey.core.arrays import Indices, Mask
from covey.core.errors import CoveyError
from covey.core.params import check_choice

Noise = Literal["group", "alone", "singletons"]


class _Overlaps(NamedTuple):
    """The cells of the table of classes against clusters that hold any row."""

    classes: Indices
    clusters: Indices
    rows: Indices


def purity(truth: ArrayLike, labels: ArrayLike, *, noise: Noise = "group") -> float:
    """Return the share of rows that are in the commonest class of their cluster.

    It falls when clusters are joined. `noise` is as in `adjusted_rand_index`.
    """
    overlaps = _overlaps(truth, labels, noise)
    return _share_in_largest(overlaps.clusters, overlaps.rows)


def inverse_purity(truth: ArrayLike, labels: ArrayLike, *, noise: Noise = "group") -> float:
    """Return the share of rows that are in the commonest cluster of their class.

    It falls when clusters are split. `noise` is as in `adjusted_rand_index`.
    """
    overlaps = _overlaps(truth, labels, noise)
    return _share_in_largest(overlaps.classes, overlaps.rows)


def adjusted_rand_index(truth: ArrayLike, labels: ArrayLike, *, noise: Noise = "group") -> float:
    """Return the agreement on pairs of rows: 1 for the same partition, near 0 for chance.

    With `noise="group"`, -1 is a label like any other, as in scikit-learn. With "alone", each noise
    row, true or found, is a cluster of its own, and rows whose true class is -2 are left out. With
    "singletons", only found noise stands alone, and rows whose true class is -1 are left out.
    """
    overlaps = _overlaps(truth, labels, noise)
    both = _pairs(overlaps.rows)
    in_class = _pairs(np.bincount(overlaps.classes, overlaps.rows))
    in_cluster = _pairs(np.bincount(overlaps.clusters, overlaps.rows))
    if both == in_class == in_cluster:
        return 1.0
    by_chance = in_class * in_cluster / _pairs(overlaps.rows.sum())
    return (both - by_chance) / ((in_class + in_cluster) / 2 - by_chance)


def _overlaps(truth: ArrayLike, labels: ArrayLike, noise: Noise) -> _Overlaps:
    check_choice("noise", noise, get_args(Noise))
    (classes, true_noise), (clusters, called_noise) = (
        _codes(truth, "truth"),
        _codes(labels, "labels"),
    )
    if len(classes) != len(clusters):
        raise CoveyError(f"truth has {len(classes)} rows, but labels has {len(clusters)}.")
    if noise != "group":
        for codes, is_noise in (classes, true_noise), (clusters, called_noise):
            codes[is_noise] = codes.max(initial=0) + 1 + np.arange(is_noise.sum())
        scored = ~(_codes(truth, "truth", -2)[1] if noise == "alone" else true_noise)
        classes, clusters = classes[scored], clusters[scored]
    if not len(classes):
        raise CoveyError("There are no rows to score.")
    width = clusters.max() + 1
    cells, rows = np.unique(classes * width + clusters, return_counts=True)
    return _Overlaps(cells // width, cells % width, rows)


def _codes(values: ArrayLike, name: str, marked: int = -1) -> tuple[Indices, Mask]:
    """Return a small whole number for each value, and which values are `marked`."""
    array = np.asarray(values)
    if array.ndim != 1:
        raise CoveyError(f"{name} must hold one value for each row, not shape {array.shape}.")
    if array.dtype.kind == "i" and array.size and -2 <= array.min() <= array.max() < array.size:
        return array.astype(np.int64) + 2, array == marked
    import pandas as pd  # slow to import, and labels from covey never get this far

    codes, distinct = pd.factorize(array)
    if (codes < 0).any():
        raise CoveyError(f"Row {np.argmin(codes)} of {name} is empty. Drop such rows.")
    return codes.astype(np.int64), pd.Index(distinct).isin([marked, str(marked)])[codes]


def _share_in_largest(groups: Indices, rows: Indices) -> float:
    largest = np.zeros(groups.max() + 1, np.int64)
    np.maximum.at(largest, groups, rows)
    return float(largest.sum() / rows.sum())


def _pairs(sizes: ArrayLike) -> int:
    # Python's integers, because the products of these counts overflow 64 bits.
    distinct, repeats = np.unique(np.asarray(sizes, np.int64), return_counts=True)
    return sum(
        times * size * (size - 1) // 2
        for size, times in zip(distinct.tolist(), repeats.tolist(), strict=True)
    )
