"""--by: cluster each group of rows on its own, and number the clusters of all groups together."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from covey.cfplus.params import CFPlusParams
from covey.cli.job import Clustering, Groups, Job, held_labels
from covey.cli.methods import Fit, Params, fit_rows
from covey.core.arrays import Floats, Indices, Labels
from covey.core.errors import CoveyError
from covey.core.labels import NOISE, number_clusters, relabel
from covey.core.progress import track
from covey.core.table import ClusterTable
from covey.core.threads import parallel_stream
from covey.core.words import counted
from covey.files.groups import read_groups

_SMALL_GROUP = 20_000  # smaller groups run side by side, and larger ones use all threads each


def cluster_groups(job: Job) -> Clustering:
    rows, whole = job.rows(), job.scan.whole
    assert rows is not None
    assert whole is not None
    codes, names = read_groups(job.source, job.source.find(job.options.by))
    codes = codes[whole.fine]
    order = np.argsort(codes.astype(np.min_scalar_type(len(names))), kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)

    def fit(positions: Indices) -> tuple[Labels, ClusterTable, dict[str, object]] | None:
        weights = whole.weights[positions] if len(whole.weights) else whole.weights
        try:
            found = _fit_group(rows[positions], job.params, weights)
        except CoveyError as error:
            raise CoveyError(f"In the group {names[codes[positions[0]]]}: {error}") from error
        return found and (found.labels, found.table, found.model.chosen)

    small = max(map(len, members)) < _SMALL_GROUP
    fits = list(
        parallel_stream(fit, members, "groups")
        if small
        else map(fit, track(members, "groups", len(members)))
    )
    labels, tables, chosen, count = np.full(len(rows), NOISE, np.int32), [_no_clusters(rows)], [], 0
    for positions, found in zip(members, fits, strict=True):
        if found:
            own, table, values = found
            labels[positions] = np.where(own == NOISE, NOISE, own + count)
            tables.append(table._replace(representatives=positions[table.representatives]))
            chosen.append(values)
            count += len(table.sizes)
    table = _renumber(labels, ClusterTable(*map(np.concatenate, zip(*tables, strict=True))))
    empty = sum(not found or not len(found[1].sizes) for found in fits)
    notes = [f"No cluster was found in {counted(empty, 'group')}; those rows are noise."] * bool(
        empty
    )
    groups = Groups(len(members), names.take(pa.array(codes[table.representatives])), notes)
    return Clustering(held_labels(labels), count, _agreed(chosen), table=table, groups=groups)


def _fit_group(rows: Floats, params: Params, weights: Floats) -> Fit | None:
    """Return the fit of a group, or None if it is too small to hold any cluster."""
    if len(weights) and not weights.any():
        return None
    if isinstance(params, CFPlusParams) and params.n_clusters:
        params = replace(
            params, n_clusters=min(params.n_clusters, len(np.unique(rows[:100_000], axis=0)))
        )
    return fit_rows(rows, params, weights)


def _no_clusters(rows: Floats) -> ClusterTable:
    nothing = np.empty(0)
    return ClusterTable(nothing, rows[:0], nothing, nothing, np.empty(0, np.int64))


def _renumber(labels: Labels, table: ClusterTable) -> ClusterTable:
    """Number the clusters by falling size, in the labels and in the returned table."""
    numbers = number_clusters(table.sizes, table.centers)
    relabel(labels, numbers)
    return table.take(np.argsort(numbers))


def _agreed(chosen: list[dict[str, object]]) -> dict[str, object]:
    """Return each value on which all groups agree, and "auto" for the others."""
    return {
        name: value if all(other[name] == value for other in chosen) else "auto"
        for name, value in (chosen[0] if chosen else {}).items()
    }
