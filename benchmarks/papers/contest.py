"""CF+ERC against its baselines: every method on the same splits, from rows to a label for each."""

import math
from functools import partial

import numpy as np

from benchmarks.papers import baselines
from benchmarks.papers.baselines import Problem
from benchmarks.papers.command import best_of
from benchmarks.papers.engines import map_splits
from covey.cfplus import fit
from covey.cfplus.job import fit as job
from covey.cfplus.params import CFPlusParams
from covey.engines.plan import Plan
from covey.scores import adjusted_rand_index, inverse_purity, purity

PAPER_PLAN = Plan(partitions=4, regions=4, sample_size=200)
METRICS = ("seconds", "purity", "inverse purity")
_MOST_RUNGS = 40


def paper_rule(threshold):
    """Return the parameters that leave only the paper's rule: no valley test, and no noise."""
    return CFPlusParams(threshold, valley=0, min_cluster_size=1, assign_all=True)


def cfplus_erc(splits, problem, plan=None):
    return _fit_job(splits, paper_rule(problem.threshold), plan or Plan())


def cfplus_defaults(splits, _):
    return _fit_job(splits, CFPlusParams(), Plan())


METHODS = {
    "CF+ERC": cfplus_erc,
    "CFPlus()": cfplus_defaults,
    "PKMeans": baselines.pkmeans,
    "mrk-means": baselines.mrk_means,
    "BIRCH-PKM": baselines.birch_pkm,
    "BIRCH-MRK": baselines.birch_mrk,
    "BIRCH-MR_KM++": baselines.birch_mr_kmeans,
    "control": baselines.birch_mr_kmeans_on_cells,
}
FOUR_REDUCERS = {"CF+ERC, 4 reducers": partial(cfplus_erc, plan=PAPER_PLAN)}


def label_rows(method, splits, problem):
    return np.concatenate(map_splits(splits, method(splits, problem)))


def compete(methods, splits, truth, threshold, seed=0, repeat_within=0.3):
    """Yield each method's time and scores. A row called noise counts as a cluster of its own."""
    problem = Problem(len(truth), np.count_nonzero(np.bincount(truth)), threshold, seed)
    for name, method in methods.items():
        labels, seconds = best_of(2, label_rows, method, splits, problem, within=repeat_within)
        scores = (score(truth, labels, noise="singletons") for score in (purity, inverse_purity))
        yield {"method": name, **dict(zip(METRICS, (seconds, *scores), strict=True))}


def tune_threshold(rows, truth, step, most_share):
    """Return the threshold at which the paper's rule best fits the truth, as the paper does.

    The ladder falls from the width of a class until it has passed a good peak, or the microclusters
    number over `most_share` of the rows. Of two equal rungs the finer is taken, as the other may
    only just keep clusters apart.
    """
    sizes = np.bincount(truth)
    centers = np.column_stack([np.bincount(truth, column) for column in rows.T])
    offsets = rows - centers[truth] / sizes[truth, None]
    top = 2 ** math.ceil(math.log2(2 * np.linalg.norm(offsets) / math.sqrt(len(rows))))
    best_score, best = -math.inf, top
    for threshold in top / step ** np.arange(_MOST_RUNGS):
        model, labels, *_ = fit.cluster(rows, paper_rule(threshold))
        score = adjusted_rand_index(truth, labels)
        past_peak = best_score > 0.5 and score <= best_score
        best_score, best = (score, threshold) if score >= best_score else (best_score, best)
        if past_peak or model.entries.size > most_share * len(rows):
            break
    return float(best)


def _fit_job(splits, params, plan):
    return job.for_sharing(job.cluster(splits, params, plan).model).predict
