"""The neighbour graph: a value to compute once, cut, cluster and export."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from covey.core.arrays import Floats, Indices, Labels, Points, Rows
from covey.core.errors import CoveyError
from covey.core.metrics import from_chord, map_blocks
from covey.core.params import Metric, check_choice, check_whole
from covey.neighbors.choice import own_lists
from covey.neighbors.distinct import Distinct, distinct_points
from covey.neighbors.limits import check_lists
from covey.neighbors.lists import rank_lists, squares_to
from covey.neighbors.search import search_own
from covey.neighbors.shared import count_overlaps, count_shared
from covey.neighbors.tree import Tree, take_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


@dataclass(frozen=True, eq=False, repr=False)
class NeighborGraph:
    """The nearest other points of each distinct point. `covey.neighbor_graph` makes one.

    The fields describe distinct points, in the tree's order. `indices`, `distances` and `to_sparse`
    describe the rows that the graph was made from.
    """

    tree: Tree
    copies: Indices  # how many rows each point stands for
    point_of_row: Labels
    metric: Metric
    neighbors: Labels  # (points, n_neighbors), nearest first
    squared_radius: Floats  # the squared chord to the last neighbour
    approximate: bool = False

    @classmethod
    def search(cls, distinct: Distinct, k: int, metric: Metric, approximate: bool = False) -> Self:
        """Find the k nearest neighbours."""
        found = own_lists(distinct.tree, k, approximate)
        return cls(*distinct, metric, found.indices, found.squared_radius, approximate)

    @classmethod
    def from_table(cls, rows: Rows, table: ArrayLike, k: int | None, metric: Metric) -> Self:
        """Take each row's k nearest among its entries in a table of row numbers.

        Points that the table leaves with fewer than k are searched exactly.
        """
        table = _checked_table(table, len(rows))
        distinct = distinct_points(rows, metric)
        tree = distinct.tree
        k = min(_others_in(table) if k is None else k, len(tree.points) - 1)
        check_lists(len(tree.points), k)
        point_or_none = np.append(distinct.point_of_row, np.int32(-1))  # where -1 points
        found, short = rank_lists(tree.points, point_or_none[take_rows(table, tree.order)], k)
        found.put(short, search_own(tree, k, positions=np.flatnonzero(short)))
        return cls(*distinct, metric, found.indices, found.squared_radius)

    @property
    def n_neighbors(self) -> int:
        """The length of each list: as many as were asked for, or else all the other points."""
        return int(self.neighbors.shape[1])

    @property
    def indices(self) -> Indices:
        """(rows, n_neighbors): each row's neighbours, nearest first, as the first row at each."""
        return self.tree.order.take(take_rows(self.neighbors, self.point_of_row))

    @property
    def distances(self) -> Floats:
        """(rows, n_neighbors): the distance to each neighbour, in the metric's units."""
        chords = np.sqrt(squares_to(self.tree.points, self.neighbors))
        return take_rows(from_chord(chords, self.metric), self.point_of_row)

    def cut(self, n_neighbors: int) -> Self:
        """Return the graph of fewer neighbours, without searching again."""
        check_whole("n_neighbors", n_neighbors, 1)
        if min(n_neighbors, len(self.neighbors) - 1) == self.n_neighbors:
            return self
        if n_neighbors > self.n_neighbors:
            raise CoveyError(
                f"The graph holds {self.n_neighbors} neighbours of each point, fewer than the "
                f"{n_neighbors} asked for. Build it with a larger n_neighbors."
            )
        neighbors = self.neighbors[:, :n_neighbors].copy()
        squared_radius = squares_to(self.tree.points, neighbors[:, -1:])[:, 0]
        return replace(self, neighbors=neighbors, squared_radius=squared_radius)

    def to_sparse(
        self,
        weights: Literal["count", "jaccard"] = "count",
        min_shared: int = 1,
        links: Literal["mutual", "union"] = "mutual",
    ) -> "csr_matrix":
        """Return the symmetric (rows, rows) matrix of links between neighbours.

        A link weighs the number of neighbours that its ends share, or that number over the size of
        the union of their lists. Links that share fewer than `min_shared` are left out. A repeated
        row is linked only to the first row that equals it, with the greatest weight.

        "mutual" links points that list each other. "union" links those of which either lists the
        other, and counts each point in its own list, so that no point is left alone.
        """
        from scipy.sparse import csr_matrix

        check_choice("weights", weights, ("count", "jaccard"))
        check_whole("min_shared", min_shared, 1)
        check_choice("links", links, ("mutual", "union"))
        shared = (count_shared if links == "mutual" else count_overlaps)(self.neighbors)
        kept, rows = shared >= min_shared, self.tree.order
        k = max(self.n_neighbors + (links == "union"), 1)
        firsts = rows[self.point_of_row]
        repeats = np.flatnonzero(firsts != np.arange(len(firsts)))
        starts = np.concatenate([np.repeat(rows, kept.sum(axis=1)), repeats, firsts[repeats]])
        ends = np.concatenate([rows[self.neighbors[kept]], firsts[repeats], repeats])
        counts = np.concatenate([shared[kept], np.full(2 * len(repeats), float(k))])
        values = counts if weights == "count" else counts / (2 * k - counts)
        listed = csr_matrix((values, (starts, ends)), shape=(len(firsts), len(firsts)))
        return listed.maximum(listed.T)

    def check_made_from(self, rows: Rows, metric: Metric) -> None:
        """Refuse rows or a metric other than the graph's."""
        if metric != self.metric:
            raise CoveyError(f"The graph has metric={self.metric!r}, but {metric!r} was asked for.")

        def matches(points: Points, span: slice) -> bool:
            kept = self.tree.points.take(self.point_of_row[span], axis=0)
            return np.array_equal(points.astype(kept.dtype) if self.approximate else points, kept)

        if len(rows) != len(self.point_of_row) or not all(list(map_blocks(matches, rows, metric))):
            raise CoveyError(
                "The graph was made from other rows. Pass the same rows, in the same order."
            )

    def __repr__(self) -> str:
        return (
            f"NeighborGraph(rows={len(self.point_of_row)}, points={len(self.neighbors)}, "
            f"n_neighbors={self.n_neighbors}, metric={self.metric!r})"
        )


def _checked_table(entries: ArrayLike, n_rows: int) -> NDArray[Any]:
    table = np.asarray(entries)
    if table.dtype.kind not in "iu" or table.ndim != 2 or len(table) != n_rows or not table.size:
        raise CoveyError(
            f"indices must be whole numbers with one line for each of the {n_rows:,} rows, "
            f"not {table.dtype} of shape {table.shape}. Did you pass the distances?"
        )
    for extreme in table.min(), table.max():
        if not -1 <= extreme < n_rows:
            raise CoveyError(
                f"indices holds {extreme}, but rows count from 0 to {n_rows - 1:,}, "
                "and only -1 marks a missing neighbour."
            )
    return np.ascontiguousarray(table)


def _others_in(table: NDArray[Any]) -> int:
    """Return how many neighbours a table offers: its width, less one if rows list themselves."""
    lists_itself = bool((table == np.arange(len(table))[:, None]).any())
    return max(int(table.shape[1]) - lists_itself, 1)
