"""--summarize: read more columns beside the labels, and digest each for every cluster."""

from calendar import month_name
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from covey.cli.keys import read_key
from covey.cli.pipeline import Clustering, Pipeline
from covey.cli.scan import Cursor
from covey.core.arrays import Labels
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
from covey.io.csv.lines import as_text
from covey.io.geometry import with_wkt
from covey.io.groups import Key, coded_texts
from covey.io.kinds import holds_numbers
from covey.io.reader import Batch
from covey.io.source import Source
from covey.io.times import Times, holds_dates
from covey.io.values import Values
from covey.jit.progress import track_rows
from covey.jit.threads import read_ahead
from covey.report.digests import Commonest, Digest, Period, Sums

Feed = Callable[[pa.Table, Labels], None]


def summarize(job: Pipeline, clustering: Clustering) -> dict[str, Digest]:
    """Return a digest of each column that the flag names, and of dates in --time or --weight."""
    flags = (job.options.time, job.options.weight)
    times = [name for name in flags if name and holds_dates(job.source, job.source.find(name))]
    asked = [*times, *(job.options.summarize or [])]
    keys = [read_key(job.source, text, "--summarize") for text in asked]
    names = list(dict.fromkeys(key.name for key in keys))
    started = {
        "_".join(filter(None, key)): _digest(job.source, key, clustering.n_clusters) for key in keys
    }
    for cells, labels in _labelled_cells(job, clustering, names) if names else ():
        for _, feed in started.values():
            feed(cells, labels)
    return {name: digest for name, (digest, _) in started.items()}


def _digest(source: Source, key: Key, n_clusters: int) -> tuple[Digest, Feed]:
    (name, part), kind = key, source.schema.field(key.name).type
    if part:
        parts, clock = Commonest(n_clusters), key.times(source)
        return parts, lambda cells, labels: parts.add(_worded(clock, cells[name], part), labels)
    if holds_dates(source, name):
        period, times = Period(n_clusters, getattr(kind, "tz", None)), Times(source, name)
        return period, lambda cells, labels: period.add(times.seconds(cells[name]), labels)
    is_amount = holds_numbers(source, name) and not any(map(_is_code, source.texts(name)))
    if is_amount or pa.types.is_duration(kind):
        sums, values = Sums(n_clusters), Values(source, [name])
        return sums, lambda cells, labels: sums.add(values.matrix(cells)[:, 0], labels)
    counts = Commonest(n_clusters)
    return counts, lambda cells, labels: counts.add(_tidy(source, cells.select([name])), labels)


def _worded(times: Times, cells: pa.ChunkedArray, part: str) -> pa.Array:
    values = times.part(cells, part)
    return pa.array(list(month_name)).take(values) if part == "month" else as_text(values)


def _is_code(text: str) -> bool:
    return text.isdecimal() and text.startswith("0") and len(text) > 1


def _tidy(source: Source, cells: pa.Table) -> pa.Array:
    """Return a column as the text that --by would group it by, with null for an empty cell."""
    indices, texts = coded_texts(source, with_wkt(cells).column(0).combine_chunks())
    return pa.array([text or None for text in texts], pa.large_string()).take(indices)


def _labelled_cells(
    job: Pipeline, clustering: Clustering, names: list[str]
) -> Iterator[tuple[pa.Table, Labels]]:
    """Yield all the rows with their labels. One that has none counts as noise."""
    cursor, first = job.scan.whole and Cursor(job.scan.whole), 0
    needed = names if cursor else list(dict.fromkeys([*names, *job.features.names]))
    batches = read_ahead(job.source.batches(needed))
    for cells, _ in track_rows(batches, "Summarizing", Batch.count_rows, job.source.n_rows):
        block = cursor.take(len(cells)) if cursor else job.features.block(cells)
        if len(block.fine) != len(cells):
            raise CoveyError(f"{job.source.name} changed while it was being read. Run again.")
        labels = np.full(len(cells), NOISE, np.int32)
        if len(block.rows):
            labels[block.fine] = clustering.label(job.features.scaled(block.rows), first)
        first += len(block.rows)
        yield cells, labels
