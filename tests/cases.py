"""Inputs that break other clustering tools, with their right results, for every interface."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import covey
from covey.scores import adjusted_rand_index

SNN = {"n_neighbors": 20, "min_shared": 5, "min_density": 5}


class Case(NamedTuple):
    """A method whose parameters are None is not tried."""

    make: Callable  # of a random generator; returns groups of rows, one for each true cluster
    cfplus: dict | None
    snn: dict | None
    least_score: float = 1.0

    def rows(self):
        return np.concatenate(self.make(np.random.default_rng(0)))

    def check(self, method, labels):
        sizes = [len(group) for group in self.make(np.random.default_rng(0))]
        truth = np.repeat(np.arange(len(sizes)), sizes)
        assert adjusted_rand_index(truth, labels, noise="singletons") >= self.least_score
        if method == "snn":
            np.testing.assert_array_equal(labels, covey.SNN(**self.snn).fit_predict(self.rows()))


def at(threshold, **params):
    return {"threshold": threshold, "min_cluster_size": 1, **params}


def blobs(random, shift=0.0, dtype=float):
    return [(random.uniform(-1, 1, (300, 2)) + 20 * i + shift).astype(dtype) for i in range(3)]


def rounded_gaussians(random):
    return [np.round(3 * random.normal((x, 0), 1, (100_000, 2))) / 3 for x in (0, 6)]


def letter_u(random):
    along = np.arange(-10, 10, 0.1)
    ends = np.full(len(along), 10.0)
    return [np.r_[np.c_[along, ends], np.c_[along, -ends], np.c_[-ends, along]]]


def across_the_antimeridian(random):
    north, east = random.uniform(-1e-4, 1e-4, (2, 200))
    return [np.c_[north, (east + 360) % 360 - 180]]


def around_the_pole(random):
    return [np.c_[90 - 2e-4 * random.random(200) ** 0.5, random.uniform(-180, 180, 200)]]


GEO = at(50.0, metric="geo"), {**SNN, "metric": "geo"}
CASES = {
    "a heavy microcluster": Case(lambda _: [np.zeros((1000, 1)), [[30.0]]], at(1.0), None),
    "a shift of 1e8": Case(lambda random: blobs(random, 1e8), at(2.0), SNN, 0.99),
    "float32 near 4e5": Case(lambda random: blobs(random, 4e5, "f4"), {}, {}, 0.99),
    "epoch seconds": Case(lambda random: blobs(random, 1.7e9), {}, {}, 0.99),
    "piles in tiny nodes": Case(
        lambda random: [np.tile(row, (200, 1)) for row in random.random((3, 50))],
        at(1e-5, branching_factor=5, leaf_size=5),
        SNN,
    ),
    "a deep tree": Case(
        lambda _: np.arange(5000.0)[:, None, None], at(0.1, branching_factor=3, leaf_size=3), None
    ),
    "narrow types": Case(lambda _: [np.ones((300, 8), "u1")], at(1.0), SNN),
    "a tight crowd": Case(lambda random: [random.random((200_000, 2)) / 1000], at(1.0), None),
    "a pile": Case(lambda random: [np.zeros((50_000, 2)), blobs(random, 9)[0]], {}, {}, 0.99),
    "rounded data": Case(rounded_gaussians, {}, {}, 0.98),
    "ties": Case(
        lambda random: [random.permutation(np.indices((6, 6)).reshape(2, -1).T)],
        None,
        {"n_neighbors": 3, "min_shared": 0, "min_density": 2},
        least_score=-1,  # only the order is at stake
    ),
    "one row": Case(lambda _: [[[1.5, 2.0]]], at("auto"), {}),
    "k rows": Case(lambda _: [np.c_[np.arange(20), np.ones(20)]], at(2.0), SNN),
    "k + 1 rows": Case(lambda _: [np.c_[np.arange(21), np.ones(21)]], at(2.0), SNN),
    "one wild row": Case(lambda random: [*blobs(random), [[1e30, 1e30]]], {}, {}, 0.99),
    "the antimeridian": Case(across_the_antimeridian, *GEO, 1.0),
    "a pole": Case(around_the_pole, *GEO, 1.0),
    "56 m apart": Case(lambda _: [[[60.0, 10.0], [60, 10.001]]], at(57.0, metric="geo"), None),
    "a U": Case(letter_u, at(1.0, valley=0), SNN),
    "ten copies and an outlier": Case(lambda _: [np.zeros((10, 2)), [[50, 50]]], at(1.0), None),
    "skew in many columns": Case(
        lambda random: [np.zeros((1800, 64)), random.normal(9, 1, (200, 64))], {}, {}, 0.99
    ),
}

every_case = pytest.mark.parametrize(
    ("case", "method", "params"),
    [
        pytest.param(case, method, params, id=f"{name}, {method}")
        for name, case in CASES.items()
        for method, params in (("cfplus", case.cfplus), ("snn", case.snn))
        if params is not None
    ],
)
