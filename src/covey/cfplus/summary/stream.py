"""A stream of batches: all that CFPlus remembers, and all it needs to go on.

Rows wait until they fill a chunk, so that how they were batched changes nothing. Every operation
returns a new stream, so one that fails loses nothing.
"""

from dataclasses import asdict, dataclass, replace

import numpy as np

from covey.cfplus.constants import HALVINGS
from covey.cfplus.params import CFPlusParams
from covey.cfplus.resolution import choose_threshold
from covey.cfplus.summary.sample import Sample
from covey.cfplus.summary.summariser import Summariser, chunk_rows
from covey.cfplus.summary.summary import Summary, WeightTotals
from covey.cfplus.tree.entries import Entries
from covey.cfplus.wide.summary import WideSummary, may_be_wide, wide_summary
from covey.core.arrays import Floats, Rows
from covey.core.errors import CoveyError
from covey.core.metrics import check_rows, dimensions
from covey.core.model import State
from covey.core.table import NO_WEIGHTS
from covey.neighbors.tree import Stored

Batch = tuple[Rows, Floats]

_SAMPLED_VALUES = 1 << 21
_JOINED = 512  # waiting batches


@dataclass(frozen=True)
class Stream:
    params: CFPlusParams
    n_columns: int
    summary: Summary | None = None
    sample: Sample | None = None  # for an automatic threshold; it is never saved
    waiting: tuple[Batch, ...] = ()
    n_waiting: int = 0  # rows
    wide: WideSummary | None = None  # in place of `summary`, if the rows fill many dimensions

    @property
    def dimensions(self) -> int:
        return dimensions(self.n_columns, self.params.metric)

    @property
    def unit(self) -> float:
        """The weight that counts as one row."""
        summary = self.summary or self.wide
        weight_totals = summary.weight_totals if summary else WeightTotals()
        for rows, weights in self.waiting:
            weight_totals = weight_totals.plus(WeightTotals.of(len(rows), weights))
        return weight_totals.unit

    def under(self, params: CFPlusParams) -> "Stream":
        """Return the stream with other parameters, which must leave the summary true."""
        if params == self.params:
            return self
        self.check_same(params, "metric", "threshold", "max_radius", "window")
        if self.wide and not may_be_wide(params, self.n_columns):
            self.check_same(params, "valley", "min_samples")
        summary = self.summary and replace(
            self.summary, summariser=replace(self.summary.summariser, params=params)
        )
        return replace(self, params=params, summary=summary)

    def check_same(self, params: CFPlusParams, *names: str) -> None:
        for name in names:
            before, now = getattr(self.params, name), getattr(params, name)
            if before != now:
                raise CoveyError(
                    f"Rows summarised with {name}={before!r} cannot go on with {name}={now!r}. "
                    "Use one value for all of them, or fit again."
                )

    def plus(self, rows: Rows, weights: Floats = NO_WEIGHTS) -> "Stream":
        check_rows(rows, self.params.metric)
        chunk = chunk_rows(self.dimensions)
        missing = -self.n_waiting % chunk
        stream = self._hold(rows[:missing], weights[:missing])
        if len(rows) < missing:
            return stream
        rest = len(rows) - (len(rows) - missing) % chunk
        stream = stream.flushed()._summarise(rows[missing:rest], weights[missing:rest])
        return stream._hold(rows[rest:], weights[rest:])

    def waiting_rows(self) -> Batch:
        """Return the rows that wait, of which there must be some, and their weights."""
        return _joined(self.waiting)

    def flushed(self) -> "Stream":
        """Return the stream with the waiting rows summarised."""
        return self._holding((), 0)._summarise(*self.waiting_rows()) if self.waiting else self

    def whole_summary(self) -> Summary:
        """Return the summary of all the rows.

        An automatic threshold rises to suit the rows since the last fit or load, if they are most.
        """
        whole = self.flushed()
        summary, sample = whole.summary, whole.sample
        assert summary is not None
        if not (sample and 2 * sample.n_rows >= summary.weight_totals.rows):
            return summary
        if not len(points := sample.points):
            return summary
        return replace(summary, summariser=summary.summariser.at_least(self._threshold(points)))

    def mergeable(self, other: "Stream") -> "Stream":
        """Return another stream under this one's parameters, if its rows can join these."""
        other = other.under(self.params)
        if self.n_columns != other.n_columns:
            raise CoveyError(
                f"Models of {self.n_columns} and {other.n_columns} columns cannot be merged."
            )
        return other

    def merged(self, other: "Stream") -> "Stream":
        """Return the stream of both streams' rows."""
        stream, other = self, self.mergeable(other)
        if self.wide or other.wide:
            stream = replace(
                self, summary=None, sample=None, wide=self._widened().joined(other._widened())
            )
        elif other.summary:
            summary = (self.summary or Summary(other.summary.summariser)).joined(other.summary)
            ours, theirs = self.sample, other.sample
            sample = ours.merged(theirs) if ours and theirs else ours or theirs
            stream = replace(self, summary=summary, sample=sample)
        return stream.plus(*other.waiting_rows()) if other.waiting else stream

    def to_state(self) -> State:
        """Return summaries only: no sample, no waiting row, and no cells as fine as the rows."""
        state = State({"params": asdict(self.params), "n_columns": self.n_columns}, {})
        if self.summary or self.waiting:
            summary = self.whole_summary().growing(Summary.compacted)
            summariser, totals = summary.summariser, list(summary.weight_totals)
            state.values.update(
                summary_threshold=summariser.distance, halvings=summariser.halvings, tally=totals
            )
            state.arrays.update(summary.to_keep().to_arrays("summary"), anchor=summariser.anchor)
        return state

    @classmethod
    def from_state(cls, state: State) -> "Stream":
        values, arrays = state
        stream = cls(CFPlusParams(**values["params"]), int(values["n_columns"]))
        if "summary_threshold" in values:
            stream = replace(stream, summary=_summary_from(state, stream))
        if "waiting_rows" in arrays:  # in format 1
            rows = arrays["waiting_rows"].reshape(-1, stream.n_columns)
            weights = np.array(arrays["waiting_weights"], float)
            stream = stream.plus(rows, weights.reshape(len(rows) if weights.size else 0))
        return stream

    def _widened(self) -> WideSummary:
        """Return the summarised rows in the wide form, where a microcluster counts as one point."""
        wide = self.wide or WideSummary.empty(self.params.metric)
        if self.summary is None:
            return wide
        means, weights, _ = Entries.join(self.summary.parts)
        return replace(wide.plus(means, weights), weight_totals=self.summary.weight_totals)

    def _hold(self, rows: Rows, weights: Floats) -> "Stream":
        if not len(rows):
            return self
        waiting = (*self.waiting, (rows.copy(), weights.copy()))
        # Joining the latest batches keeps them few, and copies each row only a few times.
        if len(waiting) > _JOINED and len(waiting[-_JOINED][0]) < _JOINED * len(rows) // 2:
            waiting = (*waiting[:-_JOINED], _joined(waiting[-_JOINED:]))
        return self._holding(waiting, self.n_waiting + len(rows))

    def _holding(self, waiting: tuple[Batch, ...], n_waiting: int) -> "Stream":
        return Stream(
            self.params, self.n_columns, self.summary, self.sample, waiting, n_waiting, self.wide
        )

    def _summarise(self, rows: Rows, weights: Floats) -> "Stream":
        if not len(rows):
            return self
        params, summary, sample = self.params, self.summary, None
        first = slice(chunk_rows(self.dimensions))
        if self.wide or (summary is None and self._suits_wide(rows[first], weights[first])):
            return replace(self, wide=self._widened().plus(rows, weights))
        if params.threshold == "auto":
            empty = Sample(params.metric, size=_SAMPLED_VALUES // self.dimensions)
            sample = (self.sample or empty).plus(rows, weights)
        if summary is None:
            threshold = params.threshold
            if threshold == "auto":
                threshold = self._threshold(empty.plus(rows[first], weights[first]).points)
            summary = Summary.start(rows, threshold, params, weights)
        summary = summary.growing(lambda summary: summary.plus(rows, weights))
        return replace(self, summary=summary, sample=sample)

    def _suits_wide(self, rows: Rows, weights: Floats) -> bool:
        params = self.params
        return may_be_wide(params, self.n_columns) and bool(wide_summary([rows], params, weights))

    def _threshold(self, points: Stored) -> float:
        return choose_threshold(lambda size: points[:size], self.params)


def _joined(batches: tuple[Batch, ...]) -> Batch:
    rows = np.concatenate([rows for rows, _ in batches])
    if not any(len(weights) for _, weights in batches):
        return rows, NO_WEIGHTS
    parts = [weights if len(weights) else np.ones(len(held)) for held, weights in batches]
    return rows, np.concatenate(parts)


def _summary_from(state: State, stream: Stream) -> Summary:
    values, arrays = state
    entries = Entries.from_arrays(arrays, "summary", stream.dimensions)
    anchor = np.array(arrays["anchor"], float).reshape(stream.dimensions)
    (rows, weight, *_), halvings = values["tally"], int(values.get("halvings", HALVINGS))
    # Format 1 could summarise more finely than it clustered, or too coarsely for valleys. Then it
    # also has a sample, which stands for all the rows.
    if len(arrays.get("sample_weights", ())):
        means, weights, spreads = Entries.from_arrays(arrays, "sample", stream.dimensions)
        entries = Entries(means, weights * (weight / weights.sum()), spreads)
    distance = float(max(values["summary_threshold"], values["threshold"]))
    counts = distance > 0 and rows > 0 and weight > 0 and 0 <= halvings < 64
    if not (counts and np.isfinite(anchor).all()):
        raise CoveyError("The summary is not consistent.")
    summariser = Summariser(distance, anchor, stream.params, halvings)
    return Summary(summariser, (entries,), WeightTotals(int(rows), float(weight)))
