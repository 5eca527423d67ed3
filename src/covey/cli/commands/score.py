"""`covey score`."""

from argparse import Namespace

import numpy as np

from covey.cli.console import Facts, show
from covey.cli.pipeline import open_inputs
from covey.core.arrays import Indices, Mask
from covey.core.errors import CoveyError
from covey.core.labels import NOISE
from covey.io.csv.numbers import parse_number
from covey.io.groups import Key, read_groups
from covey.io.source import Source
from covey.scores import adjusted_rand_index, inverse_purity, purity


def run(options: Namespace) -> None:
    with open_inputs(options) as source:
        truth, has_truth = _classes(source, options.truth)
        labels, has_label = _classes(source, options.cluster_column)
    both = has_truth & has_label
    if not both.any():
        raise CoveyError(f"No row of {source.name} has both a true class and a cluster.")
    truth, labels = truth[both], labels[both]
    scores = {
        score.__name__: score(truth, labels, noise=options.noise)
        for score in (purity, inverse_purity, adjusted_rand_index)
    }
    show(Facts({"rows": len(both), "skipped_rows": len(both) - len(truth), **scores}), options, [])


def _classes(source: Source, name: str) -> tuple[Indices, Mask]:
    """Return a number for each row's class, with -1 kept for noise, and which rows have one."""
    codes, names = read_groups(source, [Key(source.find(name))])
    texts = names.to_pylist()
    noise = np.array([parse_number(text, ".") == NOISE for text in texts], bool)
    filled = np.array([text not in ("", "nan") for text in texts], bool)
    return np.where(noise[codes], NOISE, codes), filled[codes]
