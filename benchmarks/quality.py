"""Score the defaults of both methods beside their peers, and draw the picture grid.

    python -m benchmarks.quality [SUITE ...] [--quick] [--each] [--no-held-out] [--told]
    python -m benchmarks.quality --steady | --cost | --picture FILE

The score is the adjusted Rand index in which every noise row, true or found, is a cluster of its
own. The peers' scores on the public suites are read from peers.csv.
"""

import argparse
import warnings
from functools import partial
from itertools import islice, product

import numpy as np
import pandas as pd

import covey
from benchmarks.families import HELD_OUT, TUNING, draw, generated
from benchmarks.suites import SHARED, SUITES, PublicSet, peer_scores, public_sets
from benchmarks.timing import print_header, print_row, seconds
from covey.datasets import Pattern
from covey.scores import adjusted_rand_index

PICTURED = (
    *("spirals", "smile", "unequal_widths", "many_gaussians", "sloping_background"),
    *("shapes_in_noise", "uneven_rings", "coast_background", "converging_paths", "necked_lattice"),
)
MAPS = {
    "uber_nyc_2014_04_to_06": 70,
    "avon_somerset_crime_2025": 150,
    "montgomery_911": 400,
    "geonames_cities500": 20_000,
}


def hdbscan(**_):
    from sklearn.cluster import HDBSCAN

    return HDBSCAN(copy=True)


METHODS = {"CFPlus()": covey.CFPlus, "SNN()": covey.SNN, "HDBSCAN": hdbscan}


def run(method, rows, truth, **params):
    """Return a method's labels and their score."""
    with warnings.catch_warnings(action="ignore"):
        labels = METHODS[method](**params).fit_predict(rows)
    return labels, adjusted_rand_index(truth, labels, noise="alone")


def sets_of(suite):
    if suite != "families":
        return public_sets(suite)
    return (
        PublicSet(name, *data, "euclidean", name in HELD_OUT)
        for name, data in generated(TUNING | HELD_OUT, seeds=3)
    )


def measure(suites, quick=False, held_out=True, told=False):
    """Return the score of both methods on every set, beside those of the peers."""
    lines = []
    for suite in suites:
        methods = list(METHODS)[: 3 if suite == "families" and held_out else 2]
        for name, rows, truth, metric, is_held_out in islice(sets_of(suite), 2 if quick else None):
            if held_out or not is_held_out:
                count = len(np.unique(truth[truth >= 0])) if told else None
                params = {"metric": metric, "n_clusters": count}
                scores = {method: run(method, rows, truth, **params)[1] for method in methods}
                part = "held out" if is_held_out else "tuning"
                lines.append({"suite": suite, "set": name, "part": part, **scores})
    found = pd.DataFrame(lines).set_index(["suite", "set"])
    return (
        found.fillna(peer_scores()).join(peer_scores().drop(columns=found.columns, errors="ignore"))
        if SHARED.exists()
        else found
    )


def read_map(name):
    frame = pd.read_parquet(SHARED / "geo" / f"{name}.parquet")
    return np.column_stack(
        [frame.filter(regex=f"(?i)^{axis}").iloc[:, 0] for axis in ("lat", "lon")]
    )


def measure_steadiness(trials):
    """Print how well the labels of a map agree with those of 95% of its rows."""
    for name, threshold in MAPS.items():
        rows = read_map(name)
        for model in covey.CFPlus(threshold), covey.CFPlus(), covey.SNN():
            labels = model.set_params(metric="geo").fit_predict(rows)
            found = f"{model.n_clusters_:,} clusters, {np.mean(labels < 0):.0%} noise"
            found += f", largest {np.mean(labels == 0):.0%}"
            subsets = np.random.default_rng(0).random((trials, len(rows))) > 0.05
            scores = [
                adjusted_rand_index(labels[kept], model.fit_predict(rows[kept]), noise="alone")
                for kept in subsets
            ]
            print(f"{name} {model}: {np.mean(scores):.2f} (least {min(scores):.2f}); {found}")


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
        fits = [partial(kind(**metric, **values).fit, rows) for values in ({}, chosen)]
        automatic, fixed = np.min([[seconds(fit, 2) for fit in fits] for _ in range(4)], axis=0)
        times = f"{automatic:.3f}", f"{fixed:.3f}", f"{automatic / fixed:.1f}"
        print_row(kind.__name__, name, f"{len(rows):,}", *times)


def draw_grid(path):
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    methods = list(METHODS)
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
    parser.add_argument("suites", nargs="*", default=[*SUITES, "families"], metavar="SUITE")
    parser.add_argument("--no-held-out", action="store_true", help="for use while tuning")
    parser.add_argument("--told", action="store_true", help="give the true n_clusters")
    parser.add_argument("--steady", action="store_true", help="only drop rows from the maps")
    parser.add_argument("--picture", metavar="FILE", help="only draw the picture grid")
    parser.add_argument("--cost", action="store_true", help="only time automatic fits of 1M rows")
    options = parser.parse_args()
    if options.cost:
        measure_cost(20_000 if options.quick else 1_000_000)
        return
    if options.picture:
        draw_grid(options.picture)
        return
    if options.steady:
        measure_steadiness(1 if options.quick else 5)
        return
    scores = measure(options.suites, options.quick, not options.no_held_out, options.told)
    for suite, sets in scores.groupby("suite", sort=False):
        sets = sets.dropna(axis=1).droplevel("suite")
        means = sets.groupby("part").mean()
        means.loc["all"] = sets.drop(columns="part").mean()
        shown = [sets.drop(columns="part").groupby("set").mean()] * options.each
        print(f"\n{suite}\n{pd.concat([*shown, means]).to_string(float_format='{:.3f}'.format)}")


if __name__ == "__main__":
    main()
