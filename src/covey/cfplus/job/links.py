"""Link microclusters that lie in many regions, exactly as one tree of them all would.

A region's tree holds the links within it. The others join border microclusters, and are found in a
refining tree that absorbs nothing. Two departures from the paper: the border is widened by the
largest radius, as the microcluster on the far side may straddle it; and local clusters merge by
union-find, as one may cross borders many times.
"""

from typing import NamedTuple

import numpy as np

from covey.cfplus.erc import link_components
from covey.cfplus.summary.summariser import Summariser
from covey.cfplus.tree.build import build_tree
from covey.cfplus.tree.entries import Entries
from covey.core.arrays import Floats, Indices
from covey.core.unionfind import components_of

_SLACK = 1 + 1e-9


class Report(NamedTuple):
    """A region's microclusters, and what the links within it say about them."""

    entries: Entries
    margins: Floats  # distances to the nearest border
    components: Indices


def link_regions(reports: list[Report], summariser: Summariser) -> tuple[Entries, Indices]:
    """Return all the microclusters, and what `link_components` would for one tree of them."""
    entries, threshold = Entries.join([each.entries for each in reports]), summariser.threshold
    sizes = np.array([report.entries.size for report in reports])
    local = np.concatenate([report.components for report in reports])
    pairs = [(np.arange(entries.size), np.repeat(np.cumsum(sizes) - sizes, sizes) + local)]
    margins, radii = np.concatenate([report.margins for report in reports]), entries.radii
    border = np.flatnonzero(margins < (threshold + radii + radii.max()) * _SLACK)
    if len(border):
        refining = build_tree(entries.take(border), 0.0, summariser.params)
        places = border[refining.sources]
        pairs.append((places, places[link_components(refining, threshold)]))
    return entries, components_of(entries.size, pairs)
