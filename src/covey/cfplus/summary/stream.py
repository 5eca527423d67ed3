"""A stream of batches: all that CFPlus remembers, and all it needs to go on.

Rows wait until they fill a chunk, so that how they were batched changes nothing. Every operation
returns a new stream, so one that fails loses nothing.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, cast

import numpy as np

from covey.cfplus.params import CFPlusParams
from covey.cfplus.resolution import choose_threshold
from covey.cfplus.summary.sample import Sample, empty_sample, sample_from
from covey.cfplus.summary.summariser import Summariser, chunk_rows
from covey.cfplus.summary.summary import Summary, WeightTotals
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Rows
from covey.core.errors import CoveyError
from covey.core.metrics import check_rows, dimensions, from_chord, to_chord
from covey.core.model import State
from covey.core.table import NO_WEIGHTS

Batch = tuple[Rows, Floats]

# An automatic stream is summarised about this many times more finely than its first chunk asks for,
# in microclusters, as later rows may ask for a smaller threshold.
_FINER = 32
_JOINED = 512  # waiting batches


@dataclass(frozen=True)
class Stream:
    params: CFPlusParams
    n_columns: int
    summary: Summary | None = None
    sample: Sample | None = None  # of the summarised rows, if the threshold is automatic
    waiting: tuple[Batch, ...] = ()
    n_waiting: int = 0  # rows

    @classmethod
    def settled(
        cls, head: Rows, sample: Sample | None, params: CFPlusParams, weights: Floats = NO_WEIGHTS
    ) -> "Stream":
        """Return an empty stream with the threshold and grid for all its rows, known in advance.

        `head` is the first of them. An automatic threshold is chosen from their `sample`.
        """
        threshold = (
            choose_threshold(sample.entries, sample.seen, params) if sample else params.threshold
        )
        return cls(
            params, head.shape[1], Summary.start(head, float(threshold), params, weights), sample
        )

    @property
    def dimensions(self) -> int:
        return dimensions(self.n_columns, self.params.metric)

    @property
    def unit(self) -> float:
        """The weight that counts as one row."""
        weight_totals = self.summary.weight_totals if self.summary else WeightTotals()
        for rows, weights in self.waiting:
            weight_totals = weight_totals.plus(WeightTotals.of(len(rows), weights))
        return weight_totals.unit

    def under(self, params: CFPlusParams) -> "Stream":
        """Return the stream with other parameters, which must leave the summary true."""
        if params == self.params:
            return self
        for name in ("metric", "threshold"):
            before, now = getattr(self.params, name), getattr(params, name)
            if before != now:
                raise CoveyError(
                    f"Rows summarised with {name}={before!r} cannot go on with {name}={now!r}. "
                    "Use one value for all of them, or fit again."
                )
        summary = self.summary and replace(
            self.summary, summariser=replace(self.summary.summariser, params=params)
        )
        return replace(self, params=params, summary=summary)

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

    def merged(self, other: "Stream") -> "Stream":
        """Return the stream of both streams' rows."""
        other = other.under(self.params)
        if self.n_columns != other.n_columns:
            raise CoveyError(
                f"Models of {self.n_columns} and {other.n_columns} columns cannot be merged."
            )
        stream = self._with_summary(other.summary, other.sample) if other.summary else self
        return stream.plus(*other.waiting_rows()) if other.waiting else stream

    def to_state(self) -> State:
        state = State({"params": asdict(self.params), "n_columns": self.n_columns}, {})
        if self.summary:
            summariser, parts = self.summary.summariser, self.summary.parts
            state.values.update(
                summary_threshold=summariser.distance, tally=list(self.summary.weight_totals)
            )
            state.arrays.update(Entries.join(parts).to_arrays("summary"), anchor=summariser.anchor)
            state.arrays["part_ends"] = np.cumsum([part.size for part in parts])
        if self.sample:
            state.values["seen"] = self.sample.seen
            state.arrays.update(self.sample.to_arrays())
        if self.waiting:
            state.arrays["waiting_rows"], state.arrays["waiting_weights"] = self.waiting_rows()
        return state

    @classmethod
    def from_state(cls, state: State) -> "Stream":
        values, arrays = state
        stream = cls(CFPlusParams(**values["params"]), int(values["n_columns"]))
        if "summary_threshold" in values:
            stream = replace(stream, summary=_summary_from(state, stream))
        if "seen" in values:
            sample = sample_from(
                arrays, int(values["seen"]), stream.n_columns, stream.params.metric
            )
            stream = replace(stream, sample=sample)
        if "waiting_rows" in arrays:
            rows = arrays["waiting_rows"].reshape(-1, stream.n_columns)
            weights = np.array(arrays["waiting_weights"], float)
            stream = stream.plus(rows, weights.reshape(len(rows) if weights.size else 0))
        return stream

    def _hold(self, rows: Rows, weights: Floats) -> "Stream":
        if not len(rows):
            return self
        waiting = (*self.waiting, (rows.copy(), weights.copy()))
        # Joining the latest batches keeps them few, and copies each row only a few times.
        if len(waiting) > _JOINED and len(waiting[-_JOINED][0]) < _JOINED * len(rows) // 2:
            waiting = (*waiting[:-_JOINED], _joined(waiting[-_JOINED:]))
        return self._holding(waiting, self.n_waiting + len(rows))

    def _holding(self, waiting: tuple[Batch, ...], n_waiting: int) -> "Stream":
        return Stream(self.params, self.n_columns, self.summary, self.sample, waiting, n_waiting)

    def _summarise(self, rows: Rows, weights: Floats) -> "Stream":
        if not len(rows):
            return self
        params = self.params
        ours = self.summary or Summary.start(
            rows, self._first_threshold(rows, weights), params, weights
        )
        return replace(
            self,
            summary=ours.growing(lambda summary: summary.plus(rows, weights)),
            sample=self._sampled(rows, weights) if params.threshold == "auto" else None,
        )

    def _sampled(self, rows: Rows, weights: Floats) -> Sample:
        return (self.sample or empty_sample(self.n_columns, self.params.metric)).plus(rows, weights)

    def _with_summary(self, theirs: Summary, sample: Sample | None) -> "Stream":
        ours = self.summary or Summary(theirs.summariser)
        ours = ours.at(max(ours.summariser.distance, theirs.summariser.distance))
        part = Entries.join(theirs.parts)
        return replace(
            self,
            summary=ours.growing(lambda summary: summary.with_part(part, theirs.weight_totals)),
            sample=self.sample.joined(cast(Any, sample)) if self.sample and sample else sample,
        )

    def _first_threshold(self, rows: Rows, weights: Floats) -> float:
        if self.params.threshold != "auto":
            return float(self.params.threshold)
        chunk = slice(chunk_rows(self.dimensions))
        sample, metric = self._sampled(rows[chunk], weights[chunk]), self.params.metric
        chosen = to_chord(choose_threshold(sample.entries, sample.seen, self.params), metric)
        return float(from_chord(chosen / _FINER ** (1 / self.dimensions), metric))


def _joined(batches: tuple[Batch, ...]) -> Batch:
    rows = np.concatenate([rows for rows, _ in batches])
    if not any(len(weights) for _, weights in batches):
        return rows, NO_WEIGHTS
    parts = [weights if len(weights) else np.ones(len(held)) for held, weights in batches]
    return rows, np.concatenate(parts)


def _summary_from(state: State, stream: Stream) -> Summary:
    values, arrays = state
    entries = Entries.from_arrays(arrays, "summary", stream.dimensions)
    parts = np.split(np.arange(entries.size), arrays["part_ends"][:-1])
    anchor = np.array(arrays["anchor"], float).reshape(stream.dimensions)
    rows, weight, whole = values["tally"]
    if not (
        values["summary_threshold"] > 0 and rows > 0 and weight > 0 and np.isfinite(anchor).all()
    ):
        raise CoveyError("The summary is not consistent.")
    return Summary(
        Summariser(float(values["summary_threshold"]), anchor, stream.params),
        tuple(entries.take(part) for part in parts),
        WeightTotals(int(rows), float(weight), bool(whole)),
    )
