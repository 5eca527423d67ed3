"""The last pass: label every row, write it, and gather what the summary and pictures need."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from covey.cli.features import Block, Features
from covey.cli.geometry import geometry_maker
from covey.cli.pipeline import Labeller, Scorer
from covey.cli.scan import Cursor
from covey.core.arrays import Floats, Labels
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
from covey.io.reader import Batch
from covey.io.source import Source
from covey.io.staging import Staging
from covey.io.writers import check_row_output, write_batches
from covey.jit.progress import track_rows
from covey.jit.threads import read_ahead
from covey.report.summary import RunSummary

Observer = Callable[[Block, Labels, int], object]
"""Sees a block, the labels of its usable rows, and the position of the first among usable rows."""


def check_labelled_output(options: Namespace, source: Source) -> None:
    """Refuse, before the work starts, to write rows that would lose a column."""
    if options.output is None:
        if options.scores:
            raise CoveyError("--scores adds a column to the rows, so it needs -o.")
        return
    check_row_output(options.output, source)
    for added in _added_fields(options):
        if added.name.casefold() in map(str.casefold, source.names):
            raise CoveyError(
                f'{source.name} already has a column "{added.name}". Name the new one '
                f"with --cluster-column, as in --cluster-column {options.cluster_column}2."
            )


def _added_fields(options: Namespace) -> list[pa.Field]:
    name = options.cluster_column
    return [pa.field(name, pa.int32()), *[pa.field(f"{name}_score", pa.float64())] * options.scores]


@dataclass
class Labelling:
    """One pass over the input, and its counts."""

    features: Features
    labeller: Labeller
    held: Block | None = None
    scorer: Scorer | None = None
    observers: list[Observer] = field(default_factory=list)
    n_rows: int = 0
    n_usable: int = 0
    n_noise: int = 0
    n_unwanted: int = 0
    first_skipped: int | None = None

    def run(self, staging: Staging, options: Namespace) -> None:
        source = self.features.source
        if options.output is None:
            for block in (
                Cursor(self.held).blocks() if self.held else self.features.blocks("Labelling")
            ):
                self._label(block)
            return
        schema = pa.schema([*source.schema, *_added_fields(options)], source.schema.metadata)
        total = len(self.held.fine) if self.held else source.n_rows
        batches = track_rows(
            read_ahead(self._batches(schema, options.scores)), "Writing", Batch.count_rows, total
        )
        if add_geometry := geometry_maker(options.output, self.features):
            schema = add_geometry(schema.empty_table()).schema
            batches = (Batch(add_geometry(batch.cells)) for batch in batches)
        write_batches(staging, options.output, schema, batches, source)

    def summary(self, method: str, parameters: dict[str, Any], n_clusters: int) -> RunSummary:
        return RunSummary(
            input=self.features.source.name,
            method=method,
            metric=self.features.metric,
            columns=self.features.values.names,
            parameters=parameters,
            rows=self.n_rows,
            skipped_rows=self.n_rows - self.n_usable,
            noise_rows=self.n_noise,
            clusters=n_clusters,
            in_metres=self.features.in_metres,
            notes=self._notes(),
        )

    def _notes(self) -> list[str]:
        notes = []
        if self.n_unwanted:
            notes.append(
                f"{self.n_unwanted:,} of the rows did not meet --where, and got no cluster."
            )
        if self.first_skipped is not None:
            notes.append(
                f"{self.n_rows - self.n_usable - self.n_unwanted:,} of the rows had no usable "
                f"coordinates, and got no cluster. In {self.features.describe(self.first_skipped)}."
            )
        return notes

    def _batches(self, schema: pa.Schema, scored: bool) -> Iterator[Batch]:
        cursor = self.held and Cursor(self.held)
        for cells, text in read_ahead(self.features.source.batches()):
            block = cursor.take(len(cells)) if cursor else self.features.block(cells)
            if len(block.fine) != len(cells):
                break
            scores = [_with_gaps(self._score(block), block, pa.float64())] if scored else []
            added = [_with_gaps(self._label(block), block, pa.int32()), *scores]
            yield Batch(pa.Table.from_arrays([*cells.columns, *added], schema=schema), text)
        else:
            if not self.held or self.n_rows == len(self.held.fine):
                return
        raise CoveyError(f"{self.features.source.name} changed while it was being read. Run again.")

    def _score(self, block: Block) -> Floats:
        assert self.scorer is not None
        rows = self.features.scaled(block.rows)
        return self.scorer(rows, self.n_usable) if len(rows) else np.empty(0)

    def _label(self, block: Block) -> Labels:
        labels = np.empty(0, np.int32)
        if len(block.rows):
            labels = self.labeller(self.features.scaled(block.rows), self.n_usable)
            for observe in self.observers:
                observe(block, labels, self.n_usable)
        skipped = block.wanted & ~block.fine if len(block.wanted) else ~block.fine
        if self.first_skipped is None and skipped.any():
            self.first_skipped = self.n_rows + int(skipped.argmax())
        self.n_unwanted += len(block.wanted) - int(np.count_nonzero(block.wanted))
        self.n_rows += len(block.fine)
        self.n_usable += len(block.rows)
        self.n_noise += int(np.count_nonzero(labels == NOISE))
        return labels


def _with_gaps(values: Labels | Floats, block: Block, kind: pa.DataType) -> pa.Array:
    """Return a value for every row of the block, and null for those that are not usable."""
    spread, validity = np.ascontiguousarray(values, str(kind)), None
    if len(values) < len(block.fine):
        spread = np.zeros(len(block.fine), spread.dtype)
        spread[block.fine] = values
        validity = pa.py_buffer(np.packbits(block.fine, bitorder="little"))
    return pa.Array.from_buffers(kind, len(spread), [validity, pa.py_buffer(spread)])
