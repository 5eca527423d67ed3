"""Give stray points the cluster of the nearest settled point, in whichever cell that lies.

This serves both `assign_all` and the guard's adoption of strays.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from covey.core.arrays import Indices, Mask
from covey.core.labels import NOISE
from covey.engines.job import Inbox, Job, Outbox, of
from covey.neighbors.tree import build_tree
from covey.snn.job.cells import Cells
from covey.snn.job.link import Grouped, Groups, report_groups
from covey.snn.job.merge import Clusters, Names, Numbering, number_groups
from covey.snn.job.nearest import Fitted, Matches, Probe, ask, decide, reply, stored_cell
from covey.snn.job.search import overwrite
from covey.snn.unassigned import is_near


class _Strays(NamedTuple):
    places: Indices  # among the cell's points
    matches: Matches  # within the cell


def adopt(job: Job, cells: Cells, clusters: Clusters, settled: Mask, only_near: bool) -> Clusters:
    """Return the clusters, numbered again, once the `settled` ones have taken in other points."""
    if not settled.any():
        return clusters
    seek = partial(_seek, cells, clusters.numbering, settled)
    sought = job.exchange(seek, cells.size, of(clusters.mail, Grouped))
    job.collect("seek", sought)
    replied = job.exchange(partial(reply, stored_cell), cells.size, of(sought, Fitted, Probe))
    waiting = of(sought, Grouped, _Strays, Matches), of(replied, Matches)
    adopted = job.exchange(partial(_adopt, len(settled), only_near), cells.size, *waiting)
    groups = job.collect("adopt", adopted, Groups).all(Groups)
    return Clusters(adopted, *number_groups(groups, Names(groups)))


def _seek(cells: Cells, numbering: Numbering, settled: Mask, cell: int, inbox: Inbox) -> Outbox:
    grouped = inbox.one(Grouped)
    labels = numbering.apply(cell, grouped)
    yield cell, grouped._replace(places=labels)
    is_host, hosts = settled[labels] & (labels != NOISE), None
    if is_host.any():
        tree = build_tree(grouped.points, np.flatnonzero(is_host))
        hosts = Fitted(tree.points, labels[tree.order], grouped.reach[tree.order])
        yield cell, hosts
    matches, probes = ask(cells, cell, hosts, grouped.points[~is_host])
    yield cell, _Strays(np.flatnonzero(~is_host), matches)
    yield from probes


def _adopt(n_clusters: int, only_near: bool, cell: int, inbox: Inbox) -> Outbox:
    grouped, (strays, matches), best = inbox.one(Grouped), inbox.one(_Strays), decide(inbox)
    overwrite(matches, best.rows, best)
    joining = is_near(matches.squares, grouped.reach[strays], matches.reach) | (not only_near)
    grouped.places[strays[joining]] = matches.labels[joining]
    return report_groups(cell, grouped, np.arange(n_clusters))
