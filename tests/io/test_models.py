import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import covey
from covey.io.models import VERSION
from tests.support import in_background

METHODS = ["cfplus", "snn"]


@pytest.fixture(scope="module")
def rows():
    return pd.DataFrame(covey.datasets.blobs(300, 2, 3).rows, columns=["lat", "lon"])


def fitted(method, rows, **params):
    return {"cfplus": covey.CFPlus, "snn": covey.SNN}[method](**params).fit(rows)


def rewritten(path, change):
    """Apply `change` to the members of a saved file, leaving a sound archive."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(changed := path.with_name("changed"), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return changed


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "geo"])
@pytest.mark.parametrize("method", METHODS)
def test_a_model_comes_back_whole(method, metric, rows, tmp_path):
    model = fitted(method, rows / 10, metric=metric)
    model.save(tmp_path / "m")
    loaded = covey.load(tmp_path / "m")
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    assert {name for name in vars(model) if name.endswith("_")} <= set(vars(loaded))
    assert loaded.clusters_.equals(model.clusters_)
    for name in ("labels_", "feature_names_in_", "core_sample_indices_"):
        assert np.array_equal(getattr(loaded, name, []), getattr(model, name, []))
    assert np.array_equal(loaded.predict(rows / 9), model.predict(rows / 9))
    loaded.save(tmp_path / "again")
    again = covey.load(tmp_path / "again")
    assert again.hierarchy_.equals(model.hierarchy_)
    assert np.array_equal(again.score_samples(rows / 9), loaded.score_samples(rows / 9))


@pytest.mark.parametrize(
    "params", [{"threshold": 0.1, "leaf_size": 3, "branching_factor": 3, "min_cluster_size": 1}, {}]
)
def test_a_loaded_cfplus_resumes(params, tmp_path):
    rows = np.arange(5000.0)[:, None]
    model = covey.CFPlus(**params).partial_fit(rows[:3000])
    model.save(tmp_path / "m")
    resumed = covey.load(tmp_path / "m").partial_fit(rows[3000:])
    assert np.array_equal(resumed.predict(rows), model.partial_fit(rows[3000:]).predict(rows))


def stored_rows(path, rows):
    """Return the rows that a file holds, by their numbers, in the order in which it holds them."""
    numbers = {row.tobytes(): number for number, row in enumerate(rows)}
    with np.load(path) as archive:
        tables = [archive[name] for name in archive.files if name != "covey.json"]
    found = (numbers.get(row.tobytes()) for table in tables if table.ndim == 2 for row in table)
    return list(dict.fromkeys(number for number in found if number is not None))


@pytest.mark.parametrize("way", ["fit", "partial_fit"])
@pytest.mark.parametrize("threshold", ["auto", 2.5])
@pytest.mark.parametrize("shape", [(400, 2), (20_000, 2), (5_000, 3), (5_000, 6)], ids=str)
def test_a_saved_cfplus_holds_summaries_and_still_resumes(shape, threshold, way, tmp_path):
    rows, truth = covey.datasets.blobs(2 * shape[0], shape[1], 4)
    first, second = np.split(rows, 2)
    getattr(covey.CFPlus(threshold), way)(first).save(tmp_path / "m")
    assert len(stored_rows(tmp_path / "m", first)) < len(first) / 10  # those alone in their cells
    resumed = covey.load(tmp_path / "m").partial_fit(second)
    assert resumed.microclusters_.weights.sum() == len(rows)
    assert covey.scores.adjusted_rand_index(truth, resumed.predict(rows)) > 0.98


@pytest.mark.parametrize("shape", [(20, 2), (3_000, 2), (500, 6)], ids=str)
def test_a_saved_snn_holds_its_points_in_no_input_order(shape, tmp_path):
    rows = np.random.default_rng(0).normal(size=shape)
    covey.SNN().fit(rows).save(tmp_path / "m")
    order = stored_rows(tmp_path / "m", rows)
    assert sorted(order) == list(range(len(rows)))
    assert abs(np.mean(np.diff(order) > 0) - 0.5) < 1 / len(rows) ** 0.5


@pytest.mark.parametrize("method", METHODS)
def test_the_tree_and_the_scores_come_back(method, tmp_path):
    rows, _ = in_background()
    model = fitted(method, rows)
    for wanted in 5, 2, 7:
        model.cut(wanted).save(tmp_path / "m")
        loaded = covey.load(tmp_path / "m")
        assert loaded.hierarchy_.equals(model.cut(wanted).hierarchy_)
        assert np.array_equal(loaded.cut(5).labels_, model.labels_)
        assert np.array_equal(loaded.cut(3).predict(rows), model.cut(3).labels_)
        assert np.allclose(loaded.score_samples(rows), model.cut(wanted).score_samples(rows))
        if method == "snn":
            assert np.allclose(loaded.probabilities_, model.cut(wanted).probabilities_)
            assert not hasattr(loaded.cut(5), "probabilities_")  # no row is tied to its point


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("model/joins", lambda joins: joins[[0, *range(len(joins) - 1)]]),
        ("model/joins", lambda joins: joins[:0]),
        ("model/joins", lambda joins: joins + 1000),
        ("model/joins", lambda joins: joins - 1000),
        ("model/joins", np.ravel),
        ("model/leaf_sizes", lambda sizes: sizes[1:]),
        ("model/leaf_sizes", np.negative),
        ("model/leaves", lambda leaves: leaves + 1),
        ("model/leaves", lambda leaves: leaves[1:]),
        ("model/leaves", lambda leaves: leaves + 0.5),
        ("fit/leaves", lambda leaves: leaves + 1),
        ("fit/leaves", lambda leaves: leaves[1:]),
    ],
)
def test_a_damaged_tree_is_refused(method, name, spoil, rows, tmp_path):
    fitted(method, rows).save(path := tmp_path / "m")
    with np.load(path) as archive:
        spoiled = {f"{name}.npy": as_npy(spoil(archive[name]))}
    with pytest.raises(covey.CoveyError, match="damaged"):
        covey.load(rewritten(path, lambda members: members.update(spoiled)))


def test_foreign_cut_and_newer_files(rows, tmp_path):
    fitted("snn", rows).save(path := tmp_path / "m")
    manifest = {"covey.json": json.dumps({"version": VERSION + 1})}
    newer = rewritten(path, lambda members: members.update(manifest))
    np.savez(tmp_path / "foreign.npz", rows)
    (tmp_path / "cut").write_bytes(path.read_bytes()[:-100])
    (tmp_path / "empty").touch()
    for name, words in {
        newer: "newer covey",
        "foreign.npz": "not a covey",
        "empty": "not a covey",
        "cut": "cut short",
    }.items():
        with pytest.raises(covey.CoveyError, match=words):
            covey.load(tmp_path / name)


def test_a_pickled_array_is_refused(rows, tmp_path):
    fitted("snn", rows).save(path := tmp_path / "m")
    pickled = {"model/leaves.npy": as_npy(np.array([{}], object))}
    with pytest.raises(covey.CoveyError, match="not plain numbers"):
        covey.load(rewritten(path, lambda members: members.update(pickled)))


@pytest.mark.parametrize("method", METHODS)
def test_damaged_bytes_are_refused_or_harmless(method, rows, tmp_path):
    (model := fitted(method, rows)).save(path := tmp_path / "m")
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(400):
        data = bytearray(whole)
        at = random.integers(len(data) if trial % 2 else 1000)  # the directory is at the end
        data[-at] ^= 1 << random.integers(8)
        path.write_bytes(data if trial % 10 else data[:at])
        try:
            assert np.array_equal(covey.load(path).predict(rows), model.labels_)
        except covey.CoveyError:
            refused += 1
    assert refused > 200


def nonsense(random, members):
    """Spoil one array or one value, as a faulty writer might."""
    name = random.choice(list(members)) if random.integers(3) else "covey.json"
    if name == "covey.json":
        holder = manifest = json.loads(members[name])
        while isinstance(holder[key := random.choice(list(holder))], dict) and random.integers(8):
            holder = holder[key]
        holder[key] = [None, -1, 0, 1e300, 10**30, "x", [], {}, True][random.integers(9)]
        members[name] = json.dumps(manifest)
        return
    array = np.atleast_1d(np.load(io.BytesIO(members[name])))
    spoiled = [
        array[1:],
        array[:0],
        array[None],
        array.T,
        array.ravel(),
        array.astype("i1"),
        0 * array,
    ]
    spoiled += [np.full(array.shape, value) for value in (np.nan, np.inf, -5, 2**31 - 1, 1e300)]
    members[name] = as_npy(spoiled[random.integers(len(spoiled))])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", METHODS)
def test_nonsense_in_a_sound_archive_never_crashes(method, rows, tmp_path):
    fitted(method, rows).save(path := tmp_path / "m")
    random, refused = np.random.default_rng(0), 0
    for _ in range(300):
        try:
            model = covey.load(rewritten(path, lambda members: nonsense(random, members)))
            labels = model.predict(rows.to_numpy())
            assert len(model.score_samples(rows.to_numpy())) == len(model.cut(1).predict(rows))
            assert model.hierarchy_["cluster"].max() == model.n_clusters_ - 1
        except covey.CoveyError:
            refused += 1
        else:
            assert -1 <= labels.min() <= labels.max() < model.n_clusters_
    assert refused > 100
