"""Save small models, and what they predict, for later versions to load.

    python tests/io/make_fixtures.py FOLDER

It uses only names that 0.1.0 has, so that each format's files come from the release that wrote it.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import covey

COLUMNS = ["lat", "lon"]


def main(folder):
    random = np.random.default_rng(0)
    truth = random.permutation(np.repeat(range(4), [90, 70, 50, 50]))
    centers = np.array([[0, 0], [0, 12], [12, 0], [12, 12]])
    # The towns are fitted. The rows around them show where each cluster ends.
    places = np.r_[random.normal(centers[truth]), random.uniform(-8, 20, (240, 2))]
    table = pd.DataFrame((places / 1000 + [20, 30]).round(7), columns=COLUMNS)
    towns, table["truth"] = table[: len(truth)].copy(), np.r_[truth, np.full(240, -1)]
    models = {
        "cfplus_automatic": covey.CFPlus().fit(towns),
        "cfplus_geo": covey.CFPlus(150, metric="geo").fit(towns),
        "cfplus_stream": covey.CFPlus().partial_fit(towns[:100]).partial_fit(towns[100:]),
        "cfplus_weighted": covey.CFPlus(0.002, assign_all=True).fit(
            towns, sample_weight=truth + 0.5
        ),
        "snn_automatic": covey.SNN().fit(towns),
        "snn_geo": covey.SNN(20, 5, 5, metric="geo", assign_all=True).fit(towns),
    }
    folder.mkdir(exist_ok=True)
    for name, model in models.items():
        model.save(folder / f"{name}.covey")
        table[name] = model.predict(table[COLUMNS])
    table.to_csv(folder / "predictions.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
