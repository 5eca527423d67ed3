"""Which task has each cell of the approximate search."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from covey.core.arrays import Floats, Indices, Labels, Points
from covey.core.model import State
from covey.engines.job import by_address
from covey.neighbors import cells as index
from covey.neighbors.candidates import Found
from covey.neighbors.tree import FEW_COLUMNS, Stored


class Routes(NamedTuple):
    """Stands in for the k-d `Cells` of a job. A query goes to one task, and no farther."""

    centers: index.Cells | None
    tasks: Indices
    size: int
    k: int
    rounds: bool  # whether long unit vectors are kept as float32
    gap: float = 1.0  # of the model

    @classmethod
    def of_sample(cls, sample: Stored, count: int, size: int, k: int, rounds: bool) -> "Routes":
        """Choose the cells, and give each task a run of near ones, so that few points repeat."""
        if count == 1:
            return cls(None, np.zeros(1, np.int64), 1, k, rounds)
        centers = index.choose_centers(sample[: index.SAMPLED * count], count)
        places = np.argsort(np.argsort(centers.homes, kind="stable"))
        return cls(centers, places * size // len(places), size, k, rounds)

    def cells_of(self, points: Stored) -> Labels:
        """Return the cells that each point is a member of, nearest first."""
        if self.centers is None:
            return np.zeros((len(points), 1), np.int32)
        return index.memberships(self.centers, points)

    def indexed(self, members: Stored, own: Labels) -> index.Cells:
        """Index a task's points, which are in order of hash."""
        return index.fill_cells(members, own, self.centers, np.arange(min(self.k + 1, len(own))))

    def sort(self, points: Points, rows: Indices) -> Iterator[tuple[int, Indices]]:
        """Yield each task with those of the rows that it answers for."""
        for task, some in by_address(self.tasks[self.cells_of(self._kept(points[rows]))[:, 0]]):
            yield task, rows[some]

    def nearest(self, members: Stored, points: Points) -> Found:
        return index.search_cells(
            self.indexed(members, self.cells_of(members)), self._kept(points), 1
        )

    def _kept(self, points: Points) -> Stored:
        is_rounded = self.rounds and points.shape[1] > FEW_COLUMNS
        return points.astype(np.float32) if is_rounded else points

    def to_state(self) -> State:
        centers: Floats = self.centers.points if self.centers else np.empty((0, 0))
        return State({"routes": list(self[2:])}, {"centers": centers, "tasks": self.tasks})

    @classmethod
    def from_state(cls, state: State) -> "Routes":
        centers: Any = np.array(state.arrays["centers"], np.float64)
        indexed = index.index_centers(centers) if len(centers) else None
        return cls(indexed, np.array(state.arrays["tasks"]), *state.values["routes"])
