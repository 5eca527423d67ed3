"""The table of clusters as the command shows it: with groups, and with real rows of the input."""

from typing import Any

import numpy as np
import pyarrow as pa

from covey.cli.pipeline import Clustering, Groups, Pipeline
from covey.core.table import ClusterTable
from covey.io.csv.lines import is_text
from covey.report.clusters import table_columns

_LARGEST = 5
_BRIEF_CLUSTERS = 200
_BRIEF_COLUMNS = 4


def largest_clusters(table: ClusterTable, groups: Groups | None) -> list[dict[str, Any]]:
    sizes = table_columns(table, [])["size"]
    return [
        {
            "cluster": label,
            **({"group": groups.of_clusters[label].as_py()} if groups else {}),
            "size": size,
            "center": table.centers[label].tolist(),
            "radius": float(table.radii[label]),
        }
        for label, size in enumerate(sizes[:_LARGEST].tolist())
    ]


def in_terms_of_input(job: Pipeline, table: ClusterTable) -> ClusterTable:
    """Undo any scaling, and count the representatives among all rows, not just the usable ones."""
    if job.features.scaling:
        table = job.features.scaling.undo_table(table)
    if job.scan.n_usable == job.scan.n_rows or not (job.options.clusters or job.options.report):
        return table
    wanted, positions = table.representatives, table.representatives.copy()
    first = first_usable = 0
    for block in job.blocks():
        here = (wanted >= first_usable) & (wanted < first_usable + len(block.rows))
        positions[here] = first + np.flatnonzero(block.fine)[wanted[here] - first_usable]
        first, first_usable = first + len(block.fine), first_usable + len(block.rows)
    return table._replace(representatives=positions)


def cluster_table(
    job: Pipeline,
    clustering: Clustering,
    table: ClusterTable,
    brief: bool = False,
    shared: bool = False,
) -> pa.Table:
    """Return a row for each cluster, or a `brief` table of a size that a person can read.

    One that is to be `shared` holds only the clustered columns and those that --show names.
    """
    values = job.features.values
    wide = brief and values.n_columns > _BRIEF_COLUMNS
    table = table.take(slice(_BRIEF_CLUSTERS if brief else None))
    clusters = pa.table(table_columns(table, [] if wide else values.titles))
    if clustering.groups:
        clusters = clusters.add_column(1, "group", clustering.groups.of_clusters[: len(clusters)])
    rows = _representatives(job, table)
    asked = [*values.names, *map(job.source.find, job.options.show or [])]
    for name in dict.fromkeys(asked) if shared else rows.column_names:
        if not (wide and name in values.names):
            clusters = clusters.append_column(f"representative_{name}", rows[name])
    return clusters


def _representatives(job: Pipeline, table: ClusterTable) -> pa.Table:
    """Return the rows, with their coordinates as numbers however the file spells them."""
    values, cells = job.features.values, job.source.take(table.representatives)
    numbers = dict(zip(values.titles, values.matrix(cells).T, strict=True))
    rows = job.source.decoded(cells)
    return pa.table(
        {
            name: numbers[name] if name in numbers and is_text(rows[name].type) else rows[name]
            for name in rows.column_names
        }
    )
