"""`assign_all`: give noise the leaf of the nearest clustered point, in whichever cell that lies."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Indices
from covey.core.labels import NOISE
from covey.engines.job import Inbox, Job, Outbox, of
from covey.neighbors.tree import build_tree
from covey.snn.job.cells import Cells
from covey.snn.job.link import Grouped, Groups, report_groups
from covey.snn.job.merge import Clusters, Numbering, numbering_of
from covey.snn.job.nearest import Fitted, Matches, Probe, ask, decide, reply, stored_cell
from covey.snn.job.search import overwrite


class _Unassigned(NamedTuple):
    places: Indices  # among the cell's points
    matches: Matches  # within the cell


def adopt(job: Job, cells: Cells, clusters: Clusters) -> Clusters:
    """Return the clusters once they have taken in the noise."""
    tree = clusters.hierarchy
    if not tree.n_leaves:
        return clusters
    seek = partial(_seek, cells, clusters.numbering)
    sought = job.exchange(seek, cells.size, of(clusters.mail, Grouped))
    job.collect("seek", sought)
    replied = job.exchange(partial(reply, stored_cell), cells.size, of(sought, Fitted, Probe))
    waiting = of(sought, Grouped, _Unassigned, Matches), of(replied, Matches)
    adopted = job.exchange(partial(_adopt, tree.n_leaves), cells.size, *waiting)
    groups, sizes = job.collect("adopt", adopted, Groups).all(Groups), np.zeros(tree.n_leaves)
    for each in groups:
        sizes[each.names] += each.sizes
    numbering = numbering_of(groups, lambda names: names.astype(np.int32))
    return Clusters(adopted, numbering, replace(tree, sizes=sizes))


def _seek(cells: Cells, numbering: Numbering, cell: int, inbox: Inbox) -> Outbox:
    grouped = inbox.one(Grouped)
    leaves = numbering.apply(cell, grouped)
    yield cell, grouped._replace(places=leaves)
    is_host, hosts = leaves != NOISE, None
    if is_host.any():
        tree = build_tree(grouped.points, np.flatnonzero(is_host))
        hosts = Fitted(
            tree.points, leaves[tree.order], grouped.reach[tree.order], leaves[tree.order]
        )
        yield cell, hosts
    matches, probes = ask(cells, cell, hosts, grouped.points[~is_host])
    yield cell, _Unassigned(np.flatnonzero(~is_host), matches)
    yield from probes


def _adopt(n_leaves: int, cell: int, inbox: Inbox) -> Outbox:
    grouped, (noise, matches), best = inbox.one(Grouped), inbox.one(_Unassigned), decide(inbox)
    overwrite(matches, best.rows, best)
    grouped.places[noise] = matches.labels
    return report_groups(cell, grouped, np.arange(n_leaves))
