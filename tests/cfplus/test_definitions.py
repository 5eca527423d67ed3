"""CFPlus against its naive twin. COVEY_SEEDS=5000 makes a long run of it."""

import numpy as np
import pytest
from sklearn.cluster import DBSCAN

from benchmarks.quality import read_map
from covey import CFPlus
from covey.cfplus.density import group_entries
from covey.cfplus.erc import link_components
from covey.cfplus.links import mutual_links
from covey.cfplus.params import CFPlusParams
from covey.cfplus.tree.build import build_tree
from covey.cfplus.tree.entries import Entries
from covey.core.metrics import embed
from covey.neighbors.dimension import FEW_DIMENSIONS
from covey.scores import adjusted_rand_index
from tests.naive import cfplus as naive
from tests.support import SEEDS, awkward_rows, same_partition


def random_case(seed):
    random = np.random.default_rng(seed)
    rows, threshold = awkward_rows(random)
    sizes = random.choice([2, 3, 5, 8, 50], 2)
    return random, rows, threshold, {"branching_factor": sizes[0], "leaf_size": sizes[1]}


@pytest.mark.parametrize("seed", SEEDS)
def test_erc_finds_the_components_and_the_links_in_lists(seed):
    random, rows, threshold, nodes = random_case(seed)
    tree = build_tree(Entries.of_points(rows), threshold, CFPlusParams(**nodes))
    entries = tree.microclusters
    shape = entries.means, entries.radii, threshold
    assert same_partition(link_components(tree, threshold), naive.components(*shape))
    lists = random.integers(entries.size, size=(entries.size, 17), dtype=np.int32)
    near = np.take_along_axis(naive.links(*shape) | np.eye(entries.size, dtype=bool), lists, 1)
    shared = np.where(random.random(lists.shape) < 0.3, 1, -1).astype(np.int8)
    linked, core = mutual_links(entries, lists, shared, threshold, 3)
    firm = (near & (shared > 0)).any(axis=1) & ((shared > 0).sum(axis=1) >= 2)
    to_firm = near & firm[lists] & ~firm[:, None]
    assert np.array_equal(linked, near & (shared > 0) | to_firm)
    assert np.array_equal(core, (near.any(axis=1) | (entries.weights >= 3)) & ~to_firm.any(axis=1))


@pytest.mark.parametrize("seed", SEEDS)
def test_under_the_papers_rule_clusters_are_the_components(seed):
    _, rows, threshold, nodes = random_case(seed)
    model = CFPlus(threshold, valley=0, min_cluster_size=1, **nodes).fit(rows)
    centers, radii, weights, labels = model.microclusters_
    assert weights.sum() == len(rows)
    assert same_partition(labels, naive.components(centers, radii, threshold))
    assert np.array_equal(model.labels_, naive.row_labels(rows, centers, labels, 2 * threshold))


@pytest.mark.parametrize("seed", SEEDS)
def test_new_rows_take_the_label_of_their_cell_or_else_of_the_nearest_centre(seed):
    random, rows, threshold, nodes = random_case(seed)
    valley = 0.9 if rows.shape[1] <= FEW_DIMENSIONS else 0  # communities have their own reach
    model = CFPlus(threshold, valley=valley, assign_all=seed % 3 == 0, **nodes).fit(rows)
    new = rows[random.integers(len(rows), size=1500)]
    steps = random.normal(size=new.shape) * random.uniform(0, 3, (len(new), 1))
    new += steps * threshold / rows.shape[1] ** 0.5
    centers, _, _, labels = model.microclusters_
    reach = 2 * threshold
    if model.assign_all and model.n_clusters_:
        centers, labels, reach = centers[labels >= 0], labels[labels >= 0], np.inf
    expected = naive.row_labels(new, centers, labels, reach)
    if grid := model.model_.grid:
        cells = dict(zip(naive.cells(centers, *grid), labels, strict=True))
        expected = list(map(cells.get, naive.cells(new, *grid), expected))
    assert np.array_equal(model.predict(new), expected)
    in_batches = [model.predict(batch) for batch in np.array_split(rows, min(len(rows), 7))]
    assert np.array_equal(np.concatenate(in_batches), model.labels_)


@pytest.mark.parametrize("seed", SEEDS)
def test_min_samples_is_dbscan_on_the_weighted_entries(seed):
    random, rows, threshold, nodes = random_case(seed)
    points = np.unique(rows + random.normal(0, 1e-3 * threshold, rows.shape), axis=0)
    weights, least = random.integers(1, 4, len(points)) / 1, int(2 * 100 ** random.random())
    params = CFPlusParams(threshold, least, valley=0, min_cluster_size=1, **nodes)
    found = group_entries(Entries(points, weights / 8, 0 * weights), threshold, 1 / 8, params)
    labels = np.append(found.hierarchy.labels, -1)[found.leaves]
    assert same_partition(labels, naive.dbscan(points, weights, threshold, least))
    assert found.min_samples == least


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_clusters_are_numbered_by_size_and_measured_on_their_rows(seed):
    _, rows, threshold, _ = random_case(seed)
    model = CFPlus(threshold).fit(rows)
    table = model.clusters_
    assert table["size"].tolist() == np.bincount(model.labels_ + 1)[1:].tolist()
    assert table["size"].is_monotonic_decreasing
    assert (table["size"] >= 5).all()
    for label, found in table.iterrows():
        center = rows[model.labels_ == label].mean(axis=0)
        apart = np.linalg.norm(rows - center, axis=1)
        own, error = apart[model.labels_ == label], 1e-7 * threshold
        assert found.filter(like="center").to_numpy() == pytest.approx(center, abs=error)
        assert found["radius"] == pytest.approx(own.max(), abs=error)
        assert found["rms_radius"] == pytest.approx(np.sqrt(np.mean(own**2)), abs=error)
        assert apart[int(found["representative"])] == pytest.approx(own.min(), abs=error)


def test_links_end_at_the_threshold_and_labels_at_twice_that():
    rows = np.arange(6.0)[:, None]
    assert CFPlus(0.999, min_cluster_size=1).fit_predict(rows).tolist() == [0, 1, 2, 3, 4, 5]
    model = CFPlus(1.0, min_cluster_size=1).fit(rows)
    assert model.labels_.tolist() == [0] * 6
    assert model.predict([[0.5], [7.0], [7.001]]).tolist() == [0, 0, -1]


@pytest.mark.parametrize("seed", SEEDS)
def test_judged_cells_give_the_labels_of_a_search(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(60, 1 + seed % 3)).round(seed % 2 + 1)
    model = CFPlus(0.1, valley=0, min_cluster_size=2, assign_all=seed % 5 == 0, n_jobs=2).fit(rows)
    new = random.normal(size=(4_000, rows.shape[1])).round(2)  # many are as near to two centres
    centers, _, _, labels = model.microclusters_
    if model.assign_all and model.n_clusters_:
        expected = naive.row_labels(new, centers[labels >= 0], labels[labels >= 0], np.inf)
    else:
        expected = naive.row_labels(new, centers, labels, 0.2)
    assert np.array_equal(model.predict(new[:9]), expected[:9])
    assert np.array_equal(model.predict(new), expected)


def test_a_cluster_of_exactly_the_least_size_is_kept():
    assert CFPlus(1.0).fit_predict([[0]] * 5 + [[9]] * 4).tolist() == [0] * 5 + [-1] * 4


def test_totals_that_the_cells_settle_are_those_of_the_rows():
    settled = 0
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        places = 4.0 * random.integers(5, size=(12, 1 + seed % 3))
        rows = places[random.integers(12, size=600)] + random.uniform(-1, 1, (600, 1 + seed % 3))
        rows = np.tile(rows, (8, 1))
        params = {"valley": seed % 5 / 10, "assign_all": seed % 4 == 0}
        model = CFPlus(random.uniform(0.2, 1.5), **params).fit(rows).model_
        if totals := model.settled_totals():
            settled += 1
            leaves = model.leaves_of(rows)
            members = [rows[leaves == leaf] for leaf in range(model.hierarchy.n_leaves)]
            assert totals.sizes.tolist() == [len(each) for each in members]
            assert totals.sums == pytest.approx(np.array([each.sum(axis=0) for each in members]))
    assert 0 < settled < len(SEEDS)


@pytest.mark.parametrize(
    ("name", "metres", "least"),
    [("avon_somerset_crime_2025", 250, 150), ("montgomery_911", 400, 300)],
)
@pytest.mark.usefixtures("shared_data")
def test_min_samples_agrees_with_dbscan_on_maps(name, metres, least):
    rows = read_map(name)
    places, place_of, copies = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    expected = DBSCAN(metres, min_samples=least).fit_predict(
        embed(places, "geo"), sample_weight=copies
    )
    labels = CFPlus(metres, min_samples=least, valley=0, metric="geo").fit_predict(rows)
    assert adjusted_rand_index(expected[place_of], labels, noise="alone") >= 0.9
