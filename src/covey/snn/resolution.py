"""Choosing the parameters that were left automatic.

With the guard on, SNN's result depends mostly on k. Too few neighbours break clusters at chance
gaps, and too many reach across true ones, but either fault changes as k does. So SNN tries a ladder
of k on one graph, and takes the rung whose clusters last to the rungs beside it.
"""

import math
from collections.abc import Sequence

import numpy as np

from covey.core.arrays import Labels
from covey.core.stability import cluster_sizes, entropy, stabilities
from covey.snn.params import USUAL_NEIGHBORS, Chosen, SNNParams
from covey.snn.unassigned import FEW_DIMENSIONS

RUNGS = (5, 7, 10, 14, 20, 28, 40, 56, 80)
MOST_SEARCHED = 12_000  # distinct points; beyond, clusters are mostly far larger than any k
VALLEY = 0.6

# The paper's min_shared and min_density, as shares of k, are about the most that clusters survive.
_MOST_SHARED, _MOST_LINKS = 0.45, 0.6


def candidates(
    params: SNNParams, n_points: int, dimensions: int, most_neighbors: int | None = None
) -> list[Chosen]:
    """Return the settings to choose among, by rising k: only one if there is nothing to try.

    `n_points` counts distinct points, and `most_neighbors` is what a given graph can supply.
    """
    if params.n_neighbors != "auto":
        return [settings_at(params.n_neighbors, params, dimensions)]
    rungs = ladder(params, n_points, most_neighbors)
    if n_points > MOST_SEARCHED:
        rungs = [min(max(USUAL_NEIGHBORS, rungs[0]), most_neighbors or n_points)]
    return [settings_at(k, params, dimensions) for k in rungs]


def ladder(params: SNNParams, n_points: int, most_neighbors: int | None = None) -> list[int]:
    """Return the k that suit the given parameters and leave room for two clusters."""
    fewest = _fewest_neighbors(params)
    most = min(max((n_points - 1) // 2, fewest), most_neighbors or max(n_points - 1, 1))
    return [k for k in RUNGS if fewest <= k <= most] or [min(max(fewest, RUNGS[-1]), most)]


def settings_at(k: int, params: SNNParams, dimensions: int) -> Chosen:
    """Fill in what is automatic for this k.

    The guard separates clusters, so min_shared and min_density need only shed stray points. With
    many columns even neighbours in one cluster share little, and so less is asked of them.
    """
    of_shared, of_links = (0.25, 0.45) if dimensions <= FEW_DIMENSIONS else (0.1, 0.1)
    shared = max(int(of_shared * k), 1) if params.min_shared == "auto" else params.min_shared
    density = max(int(of_links * (k - shared)), 1)
    if params.min_density != "auto":
        density = params.min_density
    elif params.density == "sum":
        density = math.ceil(density * 2 * of_shared * k)
    all_given = "auto" not in (params.n_neighbors, params.min_shared, params.min_density)
    valley = (0 if all_given else VALLEY) if params.valley == "auto" else params.valley
    return Chosen(int(k), int(shared), int(density), float(valley))


def most_lasting(labelings: Sequence[Labels]) -> int:
    """Return the place of the best labels on the ladder.

    One cluster of everything lasts for ever, so labels that say more (by their entropy) may be a
    little less stable. Setting off under 7 points in 100 (entropy 0.25) earns no such credit.
    """
    entropies = np.array([entropy(cluster_sizes(labels)) for labels in labelings])
    lasting = stabilities(labelings)
    lasting[0] **= 2  # chance gaps are commonest here, and no finer rung can show them up
    return int(np.argmax(lasting * entropies.clip(0.25) ** 0.35))


def _fewest_neighbors(params: SNNParams) -> int:
    shared = 0 if params.min_shared == "auto" else params.min_shared
    density = 0 if params.min_density == "auto" else params.min_density
    links = density if params.density == "count" else math.sqrt(density)
    return max(math.ceil(max(shared / _MOST_SHARED, links / _MOST_LINKS)), 1)
