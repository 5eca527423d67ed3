"""Hotspots against the fullest discs, and their speed: `python -m benchmarks.hotspots`.

It reads the files in ../shared/data/geo, and takes about a minute.
"""

import subprocess
import sys

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import covey
from benchmarks.suites import SHARED
from benchmarks.timing import print_header, print_row, run_parts, seconds
from covey.core.metrics import embed, to_chord

INCIDENTS = {"crime": "avon_somerset_crime_2025.parquet", "911": "montgomery_911.parquet"}
UBER = SHARED / "geo" / "uber_nyc_2014_04_to_06.parquet"


def read_places(path, share=1):
    return pd.read_parquet(path, columns=["lat", "lon"]).to_numpy()[:: round(1 / share)]


def greedy_cover(places, metres, count):
    """Return the rows that each of `count` fullest discs takes, with a centre at any row."""
    distinct, weights = np.unique(places, axis=0, return_counts=True)
    tree = KDTree(embed(distinct, "geo"))
    near = tree.sparse_distance_matrix(tree, to_chord(metres, "geo"), output_type="coo_matrix")
    near.data[:] = 1
    near, taken = near.tocsr(), []
    for _ in range(count):
        held = near @ weights
        taken.append(int(held.max()))
        weights[near[held.argmax()].indices] = 0
    return np.array(taken)


def coverage(share):
    print("The rows in the top N hotspots, and their share of those in N greedy discs.\n")
    counts = (1, 5, 20, 100)
    print_header("file", "max_radius", *(f"N = {count}" for count in counts), "largest radius")
    for name, file in INCIDENTS.items():
        places = read_places(SHARED / "geo" / file, share)
        for metres in (100, 200, 300, 500):
            greedy, cells, widest = greedy_cover(places, metres, max(counts)), [], 0
            for count in counts:
                table = (
                    covey.CFPlus(max_radius=f"{metres}m", n_clusters=count).fit(places).clusters_
                )
                held, widest = table["size"].sum(), max(widest, table["radius"].max())
                cells.append(f"{held:,} ({held / greedy[:count].sum():.1%})")
            print_row(name, f"{metres} m", *cells, f"{widest:.1f} m")


def speed(share):
    places = read_places(UBER, share)
    print(f"Seconds for {len(places):,} Uber pickups.\n")
    print_header("max_radius", "fit, top 20", "fit, all", "command, top 20")
    for radius in ("100m", "200m", "500m"):
        fits = (covey.CFPlus(max_radius=radius, n_clusters=count).fit for count in (20, None))
        times = [seconds(lambda fit=fit: fit(places)) for fit in fits]
        line = [sys.executable, "-m", "covey", "cluster", UBER, "-q", "--n-clusters", "20"]
        line += ["--max-radius", radius]
        whole = (
            f"{seconds(lambda line=line: subprocess.check_call(line)):.2f}" if share == 1 else ""
        )
        print_row(radius, *(f"{each:.2f}" for each in times), whole)


if __name__ == "__main__":
    run_parts(__doc__, {"coverage": coverage, "speed": speed}, 0.02)
