"""What the estimators offer of the table, the outlines and the page."""

import numpy as np
import pytest
import shapely

import covey

METHODS = [lambda: covey.CFPlus(1000, metric="geo"), lambda: covey.SNN(10, metric="geo")]


@pytest.mark.parametrize("method", METHODS)
def test_representatives_survive_saving(method, places, tmp_path):
    model = method().fit(places[["lat", "lon"]])
    model.save(tmp_path / "m")
    table = covey.load(tmp_path / "m").clusters_
    assert table.equals(model.clusters_)
    assert model.labels_[table.representatives[0]].tolist() == [0] * 5


@pytest.mark.parametrize("columns", [["lat", "lon"], ["lon", "lat"]])
@pytest.mark.parametrize("method", METHODS)
def test_outlines_and_the_report_of_a_map(method, columns, places, tmp_path):
    model = method().fit(rows := places[columns])
    shapes, kept = np.array(model.outlines(rows)), model.labels_ >= 0
    assert len(shapes) == model.n_clusters_
    assert shapely.contains_xy(
        shapes[model.labels_[kept]], places.lon[kept], places.lat[kept]
    ).all()
    report = model.report(rows, tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text("utf-8") == report
    assert report.clusters["size"].equals(model.clusters_["size"])
    assert (report.clusters.density * report.clusters.area).round().tolist() == list(
        report.clusters["size"]
    )


def test_some_rows_or_none(places):
    model = METHODS[0]().fit(rows := places[["lat", "lon"]])
    assert shapely.is_empty(model.outlines(rows[60:100])).tolist() == [True, False, True]
    assert model.report(rows[60:100]).clusters["size"].tolist() == [0, 40, 0]
    assert model.report(rows + 1).clusters["size"].sum() == 0
    with pytest.raises(covey.CoveyError, match="no row"):
        model.report(rows[:0])
