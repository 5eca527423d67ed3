"""The table of clusters as the command shows it: with groups, and with real rows of the input."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from covey.cli.pipeline import Clustering, Groups, Pipeline
from covey.cli.summarize import summarize
from covey.cli.timed import as_times
from covey.core.arrays import Floats, Indices
from covey.core.errors import CoveyError
from covey.core.table import ClusterTable
from covey.io.csv.lines import as_text, is_text
from covey.io.csv.numbers import is_missing, is_number
from covey.io.geometry import geometry_names, with_wkt
from covey.io.values import Values
from covey.report.clusters import Columns, area_columns, page_columns, table_columns

_LARGEST = 5


def largest_clusters(table: ClusterTable, groups: Groups | None) -> list[dict[str, Any]]:
    sizes = table_columns(table.take(slice(_LARGEST)), [])["size"]
    return [
        {
            "cluster": label,
            **({"group": groups.of_clusters[label].as_py()} if groups else {}),
            "size": size,
            "center": table.centers[label].tolist(),
            "radius": float(table.radii[label]),
        }
        for label, size in enumerate(sizes.tolist())
    ]


class ClusterLines:
    """A line for each cluster, for a file or for the page.

    The page and a map file are made to be passed on. So of the input's cells they hold only those
    of the clustered columns, and of the columns that flags name.
    """

    def __init__(
        self, job: Pipeline, clustering: Clustering, table: ClusterTable, areas: Floats | None
    ) -> None:
        self._job, self._table = job, _among_all_rows(job, table)
        self._shown = list(dict.fromkeys(map(job.source.find, job.options.show or [])))
        self._digests = summarize(job, clustering)
        columns = table_columns(self._table, job.features.values.titles)
        if (times := as_times(job.features, table.centers[:, -1])) is not None:
            columns[f"center_{job.features.values.names[-1]}"] = times
        self._columns = (
            {"cluster": columns["cluster"]}
            | ({"group": clustering.groups.of_clusters} if clustering.groups else {})
            | columns
            | ({} if areas is None else area_columns(table, areas))
        )

    def for_file(self, is_map: bool) -> pa.Table:
        clustered, source = self._job.features.values.names, self._job.source
        names = self._shown if is_map or self._shown else source.names
        cells = self._cells(list(dict.fromkeys([*names, *clustered])))
        placing = [*clustered, *geometry_names(source.schema)]
        worded = [name for name in names if name not in placing and _is_words(cells[name])]
        firsts = cells.take(self._edges[:-1])
        return _joined(
            self._columns,
            *(digest.columns(name) for name, digest in self._digests.items()),
            {f"representative_{name}": firsts[name] for name in cells.column_names},
            self._listed(cells, self._shown or worded),
        )

    def for_page(self, most: int) -> pa.Table:
        asked = self._listed(self._cells(self._shown), self._shown) if self._shown else {}
        for name, digest in self._digests.items():
            asked |= digest.brief(name)
        return _joined(page_columns(self._columns, asked))[:most]

    @cached_property
    def _edges(self) -> Indices:
        """Where the representative rows of each cluster start, among those of all."""
        return np.append(0, np.cumsum((self._table.nearest >= 0).sum(axis=1)))

    def _cells(self, names: list[str]) -> pa.Table:
        """Return the representative rows, with coordinates as numbers however they are spelled."""
        source, values, nearest = self._job.source, self._job.features.places, self._table.nearest
        cells, numbers = source.take(nearest[nearest >= 0], names), {}
        if set(values.names) <= set(names) and type(values) is Values:  # not moved to degrees
            numbers = dict(zip(values.titles, values.matrix(cells).T, strict=True))
        rows = with_wkt(source.decoded(cells))
        return pa.table(
            {
                name: numbers[name] if name in numbers and is_text(rows[name].type) else rows[name]
                for name in names
            }
        )

    def _listed(self, cells: pa.Table, names: list[str]) -> Columns:
        return {
            f"representatives_{name}": pa.ListArray.from_arrays(
                self._edges.astype(np.int32), as_text(cells[name].combine_chunks())
            )
            for name in names
        }


def _is_words(cells: pa.ChunkedArray) -> bool:
    """Whether cells are text to read, which a text file's numbers are not."""
    texts = cells.drop_null()[:100].to_pylist() if is_text(cells.type) else []
    return not all(is_number(text) or is_missing(text) for text in texts)


def _joined(*parts: Columns) -> pa.Table:
    names = [name for part in parts for name in part]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise CoveyError(
            f'The table of clusters would have two columns "{twice[0]}". Rename the column '
            "that --summarize names."
        )
    table = pa.table([cells for part in parts for cells in part.values()], names)
    lists = table["representatives"].cast(pa.list_(pa.int64()))  # no cluster leaves no type
    return table.set_column(names.index("representatives"), "representatives", lists)


def _among_all_rows(job: Pipeline, table: ClusterTable) -> ClusterTable:
    """Count the representatives among all rows, and not just among the usable ones."""
    if job.scan.n_usable == job.scan.n_rows:
        return table
    wanted, positions = table.nearest, table.nearest.copy()
    first = first_usable = 0
    for block in job.blocks():
        here = (wanted >= first_usable) & (wanted < first_usable + len(block.rows))
        positions[here] = first + np.flatnonzero(block.fine)[wanted[here] - first_usable]
        first, first_usable = first + len(block.fine), first_usable + len(block.rows)
    return table.with_nearest(positions)
