"""Put the summary, the table, the dots and the scripts into one page."""

import base64
import hashlib
import json
import math
import zlib
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from covey import __version__
from covey.core.words import counted, listed, printable
from covey.report.page.dots import Dots
from covey.report.plane import Shapes
from covey.report.style import ISLANDS, NOISE_COLOR, PALETTE
from covey.report.summary import METHOD_NAMES, RunSummary

MOST_LINES = 10_000
_LONGEST_CELL = 300
_STREETS = {
    # The first also serves a page that was opened from a file, and so sends no referrer.
    "openstreetmap.de": "https://tile.openstreetmap.de",
    "openstreetmap.org": "https://tile.openstreetmap.org",
}


def render_page(
    summary: RunSummary,
    settings: dict[str, Any],
    clusters: pa.Table,
    dots: Dots,
    shapes: Shapes | None,
) -> str:
    """Return the report. `clusters` is the top of the table of clusters."""
    view, streets = dots.view, _STREETS if dots.view.geo else {}
    data = {
        "geo": view.geo,
        "metres": summary.in_metres,
        "view": {"low": view.low.tolist(), "high": view.high.tolist(), "shape": view.shape},
        "axes": list(view.titles),
        "grid": {"origin": dots.origin.tolist(), "step": dots.step.tolist()},
        "palette": PALETTE,
        "noise": NOISE_COLOR,
        "streets": streets,
        "columns": [
            {"name": name, "values": _plain(cells.to_pylist())}
            for name, cells in zip(clusters.column_names, clusters.columns, strict=True)
        ],
        "arrays": _dot_arrays(dots) | _outline_arrays(dots, shapes),
    }
    leaflet, own = files("xstatic.pkg.leaflet") / "data", files(__package__)
    scripts = [leaflet / "leaflet.js", *(own / f"{n}.js" for n in ("table", "scene", "map"))]
    script = "\n".join(path.read_text("utf-8") for path in scripts).replace("sourceMappingURL", "")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return Template((own / "page.html").read_text("utf-8")).substitute(
        policy=f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        f"img-src data: {' '.join(streets.values())}",
        style="\n".join(p.read_text("utf-8") for p in (leaflet / "leaflet.css", own / "page.css")),
        script=script,
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        title=_text(f"Clusters in {summary.input}" if summary.input else "Clusters"),
        headline=_text(summary.headline()),
        notes="".join(f"<li>{_text(note)}</li>" for note in _notes(summary, len(clusters), dots)),
        facts=_facts(summary, settings),
        caption=_text("{} across, {} up".format(*view.titles) if view.titles else ISLANDS),
        version=__version__,
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _notes(summary: RunSummary, n_lines: int, dots: Dots) -> list[str]:
    notes = summary.warnings()
    if n_lines < summary.clusters:
        notes.append(f"The table lists the largest {n_lines:,} clusters.")
    if dots.outside:
        notes.append(f"Too far off to draw: {counted(dots.outside, 'row')}.")
    if dots.level:
        width = float(dots.step[1]) * 2**dots.level
        apart = summary.distance(111_195 * width) if dots.view.geo else f"{width:.2g}"
        notes.append(f"To keep this page small, rows up to {apart} apart share a dot.")
    return notes


def _facts(summary: RunSummary, settings: dict[str, Any]) -> str:
    facts = {"columns": listed(summary.columns, 12), "method": METHOD_NAMES[summary.method]}
    for name, value in settings.items():
        if isinstance(value, float):
            facts[name] = summary.setting(name, value)
        elif value is not None and value is not False and value != []:
            facts[name] = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return "".join(f"<dt>{_text(name)}</dt><dd>{_text(facts[name])}</dd>" for name in facts)


def _plain(value: object) -> object:
    """Return what JSON and JavaScript hold unchanged, and else text of a length to read."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.10g}") if math.isfinite(value) else None
    if value is None or (type(value) is int and abs(value) <= 2**53):
        return value
    text = str(value)
    return text[:_LONGEST_CELL] + "…" * (len(text) > _LONGEST_CELL)


def _dot_arrays(dots: Dots) -> dict[str, str]:
    steps, labels, counts = dots.places()
    return _packed(x=steps[:, 0], y=steps[:, 1], label=labels, count=counts)


def _outline_arrays(dots: Dots, shapes: Shapes | None) -> dict[str, str]:
    import shapely

    shapes = np.empty(0, object) if shapes is None else shapes[:MOST_LINES]
    parts, labels = shapely.get_parts(shapes, return_index=True)
    rings, owners = shapely.get_rings(parts, return_index=True)
    corners, ring_of = shapely.get_coordinates(rings, return_index=True)
    if dots.view.geo and len(corners):  # the view may cut the globe elsewhere than the outlines do
        middles = shapely.bounds(parts).reshape(-1, 2, 2).mean(axis=1)
        turns = dots.view.project(middles[:, ::-1], labels) - middles
        corners += turns[owners[ring_of]]
    x, y = dots.steps(corners).clip(-1e9, 1e9).T
    ends = np.cumsum(shapely.get_num_coordinates(rings))
    return _packed(cornerX=x, cornerY=y, ringEnd=ends, ringLabel=labels[owners])


def _packed(**arrays: NDArray[Any]) -> dict[str, str]:
    return {name: _deflated(values) for name, values in arrays.items()}


def _deflated(values: NDArray[Any]) -> str:
    """Deflate the zigzag-coded differences, with the lowest bytes first, as most others are 0."""
    changes = np.diff(values.astype(np.int64), prepend=0).astype(np.int32)
    planes = (changes << 1 ^ changes >> 31).astype("<i4").view(np.uint8).reshape(-1, 4).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 2)).decode()
