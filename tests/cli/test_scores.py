"""--scores."""

import numpy as np
import pandas as pd
import pytest

import covey as library


def scores_of(covey, *arguments):
    covey.summary(*arguments, "--scores", "-o", "o.csv")
    return pd.read_csv("o.csv").cluster_score


@pytest.mark.parametrize(
    ("method", "streamed"), [("cfplus", False), ("cfplus", True), ("snn", False)]
)
def test_scores_are_the_models(covey, blobs, method, streamed, request):
    request.getfixturevalue("tiny_batches") if streamed else None
    blobs.assign(x=blobs.x.mask(blobs.index == 0)).to_csv("in.csv", index=False)
    scores = scores_of(covey, "cluster", "in.csv", "--method", method, "--save", "m")
    assert np.isnan(scores[0])
    assert np.allclose(scores[1:], library.load("m").model_.score_samples(blobs.to_numpy()[1:]))
    assert scores_of(covey, "predict", "m", "in.csv").equals(scores)


def test_each_group_is_scored_by_its_own_model(covey, blobs):
    blobs.assign(site=[*"ab"] * 60).to_parquet("in.parquet")
    blobs[1::2].to_parquet("b.parquet")
    together = scores_of(covey, "cluster", "in.parquet", "--by", "site")
    assert together[1::2].tolist() == scores_of(covey, "cluster", "b.parquet").tolist()


def test_mistakes(covey, blobs):
    blobs.assign(cluster_score=0.5).to_parquet("in.parquet")
    flags = ("--scores", "-o", "o.csv")
    assert '"cluster_score"' in covey.refusal("cluster", "in.parquet", *flags)
    assert "--scores" in covey.refusal("cluster", "blobs.parquet", *flags, "--engine", "local")
    assert "needs -o" in covey.refusal("cluster", "blobs.parquet", "--scores")
