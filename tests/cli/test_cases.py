"""Inputs that break other clustering tools, through the command."""

import numpy as np
import pytest

from covey.cli.flags.values import flag
from tests.cases import every_case


@every_case
@pytest.mark.parametrize("way", ["memory", "batches", "engine"])
def test_the_right_result(covey, monkeypatch, way, case, method, params):
    np.save("in.npy", rows := case.rows())
    names = ",".join(f"column{number + 1}" for number in range(rows.shape[1]))
    flags = [f"{flag(name)}={value}" for name, value in params.items()]
    if way == "batches":
        monkeypatch.setattr("covey.cli.pipeline.most_rows_held", lambda *_: 0)
        monkeypatch.setattr("covey.io.reader.MOST_BATCH_ROWS", len(rows) // 7 + 1)
    if way == "engine":
        flags += ["--engine=local", "--partitions=7"]
    labels = covey.labels(
        "cluster", "in.npy", "--columns", names, "--method", method, *flags, "--save", "m.covey"
    )
    case.check(method, labels)
    assert covey.labels("predict", "m.covey", "in.npy") == labels
