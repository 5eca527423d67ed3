"""Score the defaults of both methods beside other libraries, and draw the picture grid.

    python -m benchmarks.quality [--quick] [--each] [--no-peers] [--cost] [--picture FILE]

The score is the adjusted Rand index over rows whose true label is not noise, with each row called
noise as a cluster of its own. Peers that need the number of clusters are told the true one.
"""

import argparse
import warnings
from functools import partial
from itertools import islice, product

import numpy as np
import pandas as pd
from sklearn.cluster import Birch, KMeans

import covey
from benchmarks.families import HELD_OUT, SHARED, TUNING, draw, generated, shared
from benchmarks.timing import print_header, print_row, seconds
from covey.datasets import Pattern
from covey.scores import adjusted_rand_index

PICTURED = (
    *("spirals", "smile", "unequal_widths", "many_gaussians", "diamonds"),
    *("shapes_in_noise", "uneven_rings", "sprayed_shapes", "converging_paths", "necked_lattice"),
)


def hdbscan(rows, size):
    # scikit-learn's takes minutes on the 100,000-row sets. It counts a row among its own samples.
    if len(rows) > 20_000:
        from fast_hdbscan import HDBSCAN

        return HDBSCAN(min_cluster_size=size, min_samples=4).fit_predict(rows)
    from sklearn.cluster import HDBSCAN

    return HDBSCAN(min_cluster_size=size, min_samples=5, copy=True).fit_predict(rows)


def birch(rows, count):
    """Birch's threshold is a distance, so it is set from the spread: a quarter of a cluster's."""
    spread = np.sqrt(rows.var(axis=0).sum())
    return Birch(threshold=spread / np.sqrt(count) / 4, n_clusters=count).fit_predict(rows)


def betula(rows, count):
    import betula_cluster

    return betula_cluster.fit_predict(rows, n_clusters=count)


METHODS = {
    "CFPlus()": lambda rows, _: covey.CFPlus().fit_predict(rows),
    "SNN()": lambda rows, _: covey.SNN().fit_predict(rows),
    "HDBSCAN, defaults": lambda rows, _: hdbscan(rows, 5),
    "HDBSCAN, size √n": lambda rows, _: hdbscan(rows, int(np.sqrt(len(rows)))),
    "k-means, told K": lambda rows, count: KMeans(count, random_state=0).fit_predict(rows),
    "Birch, told K": birch,
    "betula-cluster, told K": betula,
}


def run(method, rows, truth):
    """Return a method's labels and their score."""
    with warnings.catch_warnings(action="ignore"):
        labels = np.asarray(METHODS[method](rows, len(np.unique(truth[truth >= 0]))))
    return labels, adjusted_rand_index(truth, labels, noise="singletons")


def measure(methods, quick):
    """Return the score of every method on every set."""
    suites = {
        "public shapes": shared("shapes"),
        "tuning families": generated(TUNING, 1 if quick else 3),
        "held-out families": generated(HELD_OUT, 1 if quick else 3),
        "public tables": shared("tables"),
    }
    return pd.DataFrame(
        {"suite": suite, "set": name} | {method: run(method, *data)[1] for method in methods}
        for suite, sets in suites.items()
        for name, data in islice(sets, 2 if quick else None)
    )


def measure_cost(n_rows):
    """Print the time of an automatic fit, and of one that is given the values which it chose."""
    inputs = {
        f"{layout} of {shape}s": (Pattern(layout, n_rows=n_rows, shape=shape).generate().rows, {})
        for layout, shape in [("grid", "disc"), ("grid", "gaussian"), ("sine", "disc")]
    }
    inputs["one Gaussian"] = np.random.default_rng(0).normal(size=(n_rows, 2)), {}
    for path in (SHARED / "geo").glob("uber*"):
        rows = pd.read_parquet(path, columns=["lat", "lon"]).to_numpy()[: 2 * n_rows]
        inputs["Uber pickups"] = np.ascontiguousarray(rows), {"metric": "geo"}
    print_header("method", "input", "rows", "automatic, s", "values given, s", "ratio")
    for kind, (name, (rows, metric)) in product((covey.CFPlus, covey.SNN), inputs.items()):
        chosen = kind(**metric).fit(rows).model_.chosen
        # Given its three values alone, SNN also saves the guard.
        given = {name: value for name, value in chosen.items() if name != "valley"}
        fits = [partial(kind(**metric, **values).fit, rows) for values in ({}, given)]
        automatic, fixed = np.min([[seconds(fit, 2) for fit in fits] for _ in range(4)], axis=0)
        times = f"{automatic:.3f}", f"{fixed:.3f}", f"{automatic / fixed:.1f}"
        print_row(kind.__name__, name, f"{len(rows):,}", *times)


def draw_grid(path):
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    methods = list(METHODS)[:3]
    figure = Figure(figsize=(4.2 * len(methods), 1.05 * len(PICTURED)), layout="constrained")
    panels = figure.subplots(len(PICTURED) // 2, 2 * len(methods))
    for name, strip in zip(PICTURED, np.vstack(np.hsplit(panels, 2)), strict=True):
        rows, truth = draw(name)
        strip[0].set_ylabel(name.replace("_", " "))
        for method, axes in zip(methods, strip, strict=True):
            labels, score = run(method, rows, truth)
            colors = colormaps["tab10"].colors
            colors = np.array([*colors[:7], *colors[8:]])[labels % 9]  # grey is for noise
            colors[labels < 0] = 0.75
            axes.scatter(*rows.T, s=3, c=colors, linewidths=0)
            axes.set(xticks=[], yticks=[])
            axes.set_aspect("equal", "datalim")
            axes.set_title(f"{method}  {score:z.2f}", fontsize=9)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="two sets of each suite")
    parser.add_argument("--each", action="store_true", help="also list every set")
    parser.add_argument("--no-peers", action="store_true", help="score only covey")
    parser.add_argument("--picture", metavar="FILE", help="only draw the picture grid")
    parser.add_argument("--cost", action="store_true", help="only time automatic fits of 1M rows")
    options = parser.parse_args()
    if options.cost:
        measure_cost(20_000 if options.quick else 1_000_000)
        return
    if options.picture:
        draw_grid(options.picture)
        return
    scores = measure(list(METHODS)[: 2 if options.no_peers else None], options.quick)
    if options.each:
        print(scores.groupby(["suite", "set"], sort=False).mean().round(2).to_string(), "\n")
    means = scores.drop(columns="set").groupby("suite", sort=False).mean()
    print(means.T.to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
