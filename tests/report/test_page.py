"""The report, driven in a browser as its reader would."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread, imsave

from covey.datasets import blobs as make_blobs
from covey.report.labelled import Labelled
from covey.report.page.document import make_report
from covey.report.page.dots import Dots
from covey.report.style import PALETTE

pytestmark = pytest.mark.xdist_group("browser")


@pytest.fixture
def towns_page(covey, places):
    places.assign(month=["May", "June"] * 60, rank=[2] * 60 + [30] * 40 + [1] * 20).to_csv("in.csv")

    def write(*flags):
        covey.summary("cluster", "in.csv", "--threshold", "1km", "--report", "r.html", *flags)
        return "r.html"

    return write


def listed(page):
    return [int(text) for text in page.locator("tbody td:first-child").all_inner_texts()]


def looking_at(page):
    return page.evaluate("[clusterMap.map.getCenter().lat, clusterMap.map.getCenter().lng]")


def on_screen(page, lat, lon):
    at = page.evaluate("place => clusterMap.map.latLngToContainerPoint(place)", [lat, lon])
    box = page.locator("#map").bounding_box()
    return box["x"] + at["x"], box["y"] + at["y"]


def painted(page, color):
    pixels = imread(io.BytesIO(page.locator("#map").screenshot()))[..., :3]
    return np.abs(pixels - to_rgb(color)).max(axis=2) < 0.25


def test_a_line_flies_to_its_cluster_and_down_to_single_rows(browse, towns_page, places):
    page = browse(towns_page(), motion="no-preference")
    assert listed(page) == [0, 1, 2]
    page.locator("tbody tr").nth(1).click()
    page.locator(".badge", has_text="0").wait_for(state="detached")
    assert looking_at(page) == pytest.approx([40.7, -74], abs=0.001)
    lat, lon = places.loc[70, ["lat", "lon"]]
    x, y = on_screen(page, lat, lon)
    assert painted(page, PALETTE[1])[round(y - page.locator("#map").bounding_box()["y"]), round(x)]
    page.mouse.move(x, y)
    assert f"1 row at {lat}, {lon}" in page.locator(".leaflet-tooltip").inner_text()


def test_a_click_on_a_cluster_shows_its_line(browse, towns_page):
    page = browse(towns_page("--summarize", "month"))
    page.mouse.click(*on_screen(page, -33.9, 151.2))
    assert page.locator("tr[aria-current]").get_attribute("data-cluster") == "2"
    assert "June (50%)" in page.locator("#card").inner_text()
    page.mouse.click(*on_screen(page, 0, 0))
    assert page.locator("tr[aria-current]").count() == 0


def test_the_table_sorts_and_groups_switch(browse, towns_page):
    page = browse(towns_page("--summarize", "rank"))
    for order in [1, 0, 2], [2, 0, 1]:
        page.get_by_role("button", name="rank_mean").click()
        assert listed(page) == order
    page = browse(towns_page("--by", "month"))
    assert len(listed(page)) == 6
    page.get_by_label("Group").select_option("May")
    assert page.locator("tbody td:nth-child(2)").all_inner_texts() == ["May"] * 3
    assert sorted(map(int, page.locator(".badge span").all_inner_texts())) == listed(page)


def test_streets_are_asked_for_only_behind_the_switch(browse, towns_page):
    page, asked, tile = browse(towns_page()), [], io.BytesIO()
    page.locator("tbody tr").first.click()
    assert not page.get_by_role("switch").is_checked()
    imsave(tile, np.zeros((8, 8, 3)), format="png")

    def answer(route):
        asked.append(route.request.url)
        route.fulfill(body=tile.getvalue(), content_type="image/png")

    page.route(re.compile("^https:"), answer)
    page.get_by_role("switch").check()
    page.wait_for_selector(".leaflet-tile-loaded")
    assert "OpenStreetMap contributors" in page.locator(".leaflet-control-attribution").inner_text()
    zoom, x, y = map(int, asked[0].removesuffix(".png").split("/")[-3:])
    paris = [(2.35 + 180) / 360, 0.5 - np.arcsinh(np.tan(np.radians(48.85))) / (2 * np.pi)]
    assert [x, y] == pytest.approx(np.multiply(paris, 2**zoom), abs=3)
    page.get_by_role("switch").uncheck()
    assert page.locator(".leaflet-tile").count() == 0


def test_it_works_by_keyboard(browse, towns_page):
    page = browse(towns_page())
    for _ in range(20):
        if not page.locator("tbody tr:focus").count():
            page.keyboard.press("Tab")
    for key in "ArrowDown", "ArrowDown", "Enter":
        page.keyboard.press(key)
    assert looking_at(page) == pytest.approx([-33.9, 151.2], abs=0.001)
    assert "Cluster 2" in page.locator("#card").inner_text()
    page.keyboard.press("Escape")
    assert page.locator("#card").is_hidden()
    page.locator("#map").focus()
    page.keyboard.press("-")
    page.locator(".leaflet-control-scale-line", has_text="200 m").wait_for()


def test_it_fits_a_phone(browse, towns_page):
    page = browse(towns_page("--by", "name", "--show", "name"), width=360)
    page.locator("tbody tr").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#map").bounding_box()["width"] == 360
    assert painted(page, PALETTE[0]).sum() > 100


def test_cells_and_names_stay_text(browse, covey, blobs):
    tag = '</script><!--<img src=x onerror=alert("$x")>&amp;'
    blobs.rename(columns={"x": tag}).assign(note=tag, more=tag).to_parquet("<u>.parquet")
    flags = ["--by", "note", "--show", "more", "--summarize", "more", "--report", "r.html"]
    covey.summary("cluster", "<u>.parquet", *flags)
    page = browse("r.html")
    page.locator("tbody tr").first.click()
    page.locator("#map").hover()
    assert page.locator("img, u").count() == 0
    assert page.title() == "Clusters in <u>.parquet"
    for part in "thead", "tbody", "#card", "#group", "#caption", "details", ".leaflet-tooltip":
        assert tag in page.locator(part).text_content()


@pytest.mark.parametrize(("n_rows", "n_columns"), [(300, 1), (100_000, 2), (300, 3), (300, 64)])
def test_other_data_gets_the_page_without_streets(browse, tmp_path, n_rows, n_columns):
    rows, labels = make_blobs(n_rows, n_columns, 6)
    make_report(Labelled.checked(rows, labels, None), "snn", {}, tmp_path / "r.html")
    page = browse(tmp_path / "r.html")
    assert page.get_by_role("switch").count() == 0
    assert all(painted(page, color).sum() > 200 for color in PALETTE[:3])
    page.locator(".badge span", has_text="0").click()
    assert "Cluster 0" in page.locator("#card").inner_text()


@pytest.mark.parametrize(
    "rows", [[[0, 0]], [[90, 5]] * 9, [[0, 179.99], [0.01, -179.99]] * 9, [[-80, -170], [80, 9]]]
)
def test_awkward_maps_open(browse, covey, rows):
    pd.DataFrame(rows, columns=["lat", "lon"]).to_csv("in.csv", index=False)
    found = covey.summary("cluster", "in.csv", "--threshold", "5km", "--report", "r.html")
    page = browse("r.html")
    assert len(listed(page)) == page.locator(".badge").count() == found["clusters"]


def test_a_cluster_far_down_a_long_table_is_shown(browse, tmp_path):
    rows = np.indices((30, 30)).reshape(2, -1).T
    make_report(Labelled.checked(rows, np.arange(900), None), "snn", {}, tmp_path / "r.html")
    page = browse(tmp_path / "r.html")
    x, y = page.evaluate("[clusterMap.scene.x[800], clusterMap.scene.y[800]]")
    page.mouse.click(*on_screen(page, -y, x))
    assert len(listed(page)) == 301
    line, box = (page.locator(part).bounding_box() for part in ("tr[aria-current]", "#lines"))
    assert box["y"] < line["y"] < box["y"] + box["height"]
    page.get_by_role("button", name="Show more").click()
    assert listed(page) == list(range(900))


def test_it_shows_in_a_notebook(browse, places, tmp_path):
    labels = np.repeat([0, 1, 2], [60, 40, 20])
    report = make_report(Labelled.checked(places[["lat", "lon"]], labels, None), "snn", {}, None)
    Path(notebook := tmp_path / "notebook.html").write_text(report._repr_html_(), "utf-8")
    frame = browse(notebook, ready=False).frame_locator("iframe")
    frame.locator("tbody tr").nth(2).click()
    assert "Cluster 2" in frame.locator("#card").inner_text()
    assert report.clusters.area.between(5e4, 2e5).all()


def test_the_report_of_two_million_rides_is_small(browse, covey, shared_data):
    rides = shared_data / "geo" / "uber_nyc_2014_04_to_06.parquet"
    covey.summary("cluster", rides, "--threshold", "200m", "--report", "r.html")
    assert Path("r.html").stat().st_size < 10e6
    page = browse("r.html")
    assert page.evaluate("clusterMap.scene.count.reduce((a, b) => a + b)") == 1_880_795


def test_dots_are_bounded_and_count_every_row_in_any_batches(monkeypatch):
    monkeypatch.setattr("covey.report.page.dots.MOST_DOTS", 500)
    rows, labels = make_blobs(20_000, 2, 3)
    view, results = Labelled.checked(rows, labels, None).view(), []
    rows[0] = 1e30
    for count in 1, 37:
        dots = Dots(view)
        for batch in np.array_split(np.arange(len(rows)), count):
            dots.add(rows[batch], labels[batch])
        results.append(dots.places())
    np.testing.assert_equal(*results)
    _, shown, counts = results[0]
    assert (len(counts) <= 500, dots.outside) == (True, 1)
    assert np.bincount(shown, counts).tolist() == np.bincount(labels[1:]).tolist()
