"""`covey generate`."""

from argparse import Namespace
from dataclasses import fields

import numpy as np
import pyarrow as pa

from covey.cli.console import Facts, show
from covey.datasets import Labelled, Pattern
from covey.io.reader import Batch
from covey.io.staging import Staging
from covey.io.writers import write_batches
from covey.jit.progress import track_rows
from covey.jit.threads import read_ahead


def run(options: Namespace) -> None:
    given = {field.name: getattr(options, field.name) for field in fields(Pattern)}
    pattern = Pattern(**{name: value for name, value in given.items() if value is not None})
    n_rows, count = int(pattern.clusters().sizes.sum()), pattern.n_columns
    names = [*"xyz"[:count]] if count <= 3 else [f"x{number + 1}" for number in range(count)]
    schema = pa.schema([*((name, pa.float64()) for name in names), ("label", pa.int32())])

    def batch(part: Labelled) -> Batch:
        return Batch(pa.table([*np.ascontiguousarray(part.rows.T), part.labels], schema=schema))

    with Staging([options.output]) as staging:
        batches = read_ahead(map(batch, pattern.batches()))
        write_batches(
            staging,
            options.output,
            schema,
            track_rows(batches, "Writing", Batch.count_rows, n_rows),
        )
    facts = {
        "rows": n_rows,
        "clusters": pattern.n_clusters,
        "output": options.output,
    }
    show(Facts(facts), options, [options.output])
