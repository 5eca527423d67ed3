"""What the command adds to the table of clusters."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def calls(places):
    frame = places.assign(
        kind=["theft", " theft", "Zoë", "fire", None, "theft"] * 20,
        cost=[1.5, 2, None, 4] * 30,
    )
    frame.loc[:4, "lat"] = np.nan
    frame.to_csv("calls.csv", index=False, sep=";", decimal=",")
    frame.to_parquet("calls.parquet")
    return frame


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", ["calls.csv", "calls.parquet"])
def test_summaries_agree_with_pandas(covey, calls, name, streamed, request):
    if streamed:
        request.getfixturevalue("tiny_batches")
    flags = ["--summarize", "KIND", "--summarize", "cost", "--summarize", "code"]
    labels = covey.labels("cluster", name, "--threshold", "1km", *flags, "--clusters", "c.parquet")
    table = pd.read_parquet("c.parquet")
    for label, line in table.iterrows():
        own = calls[np.equal(labels, label)]
        assert (line.cost_sum, line.cost_mean) == pytest.approx((own.cost.sum(), own.cost.mean()))
        shares = own.kind.str.strip().value_counts() / len(own)
        assert {line[f"kind_{i}"]: line[f"kind_{i}_share"] for i in (1, 2, 3)} == dict(shares)
        assert line.kind_1 == "theft"
        assert line.code_1 == own.code.min()
    assert len(table) == 3


def test_a_cluster_with_no_value_has_empty_summaries(covey, places):
    places.assign(kind=["a"] * 60 + [None] * 60, n=[1] * 60 + [None] * 60).to_parquet("in.parquet")
    flags = ["--threshold", "1km", "--summarize", "kind", "--summarize", "n", "--report", "r.html"]
    covey.summary("cluster", "in.parquet", *flags, "--clusters", "c.csv")
    filled = pd.read_csv("c.csv")[["kind_1", "kind_1_share", "kind_2", "n_sum", "n_mean"]].notna()
    assert filled.to_numpy().tolist() == [[1, 1, 0, 1, 1], [0] * 5, [0] * 5]


@pytest.mark.parametrize("flag", ["--summarize", "--show"])
def test_a_wrong_column_is_named(covey, places, flag):
    assert '"name"?' in covey.refusal("cluster", "places.csv", flag, "nmae", "--clusters", "c.csv")


def test_area_and_density_are_in_the_units_of_the_rows(covey):
    rows = np.random.default_rng(0).uniform(0, [3, 2000], (4000, 2))
    pd.DataFrame(rows, columns=["x", "y"]).to_parquet("in.parquet")
    covey.summary("cluster", "in.parquet", "--scale", "--threshold", 1, "--clusters", "c.csv")
    (line,) = pd.read_csv("c.csv").itertuples()
    assert (line.area, line.density) == pytest.approx((6000, 4000 / 6000), rel=0.05)
