"""The table of scales, read off a model's tree."""

from typing import Any

from covey.core.scales import Scale, Trial, tabulate
from covey.hierarchy.model import TreeModel


def scales_of_cuts(model: TreeModel, settings: dict[str, Any], total: float) -> list[Scale]:
    """Return the cuts at up to sixteen times as many clusters, and at as few. Settings stay."""
    wanted = {round(model.n_clusters * 2.0**step) for step in range(-4, 5)}
    others = (count for count in wanted if 1 <= count <= model.hierarchy.n_leaves)
    models = {count: model.cut(count) for count in others} | {model.n_clusters: model}
    trials = {
        count: Trial(settings, each.hierarchy.cluster_sizes, each.labels)
        for count, each in sorted(models.items(), reverse=True)
    }
    return tabulate(list(trials.values()), trials[model.n_clusters], total)
