"""Draw clusters with Matplotlib."""

import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from numpy.typing import ArrayLike, NDArray

from covey.core.arrays import Floats, Labels
from covey.core.params import Metric
from covey.core.words import printable
from covey.io.staging import Staging, StrPath
from covey.report.canvas import Canvas
from covey.report.labelled import Labelled
from covey.report.style import ISLANDS, NOISE_COLOR, PALETTE, picture_format

_DOTS_PER_INCH = 150
_MOST_MARKERS = 30_000
_NUMBERED = 12


def plot(
    X: ArrayLike,
    labels: ArrayLike,
    path: StrPath | None = None,
    *,
    metric: Metric | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw rows in the colours of their clusters, with noise in grey, and return the axes.

    Columns x, y and z are seen from above. Others are projected onto their principal plane or, if
    that hides much, each cluster is drawn as an island beside those that it resembles. The view
    holds the bulk of the rows, and rows that are not finite are left out.

    Parameters
    ----------
    X : array or data frame of shape (n_rows, n_columns)
    labels : array of shape (n_rows,)
    path : path, optional
        Also save the picture, as .png, .jpg, .svg or .pdf.
    metric : "euclidean", "cosine" or "geo", optional
        By default "geo" for two columns named like latitude and longitude, else "euclidean".
    ax : matplotlib Axes, optional
        Draw here. With neither this nor `path`, a new pyplot figure is made.
    """
    labelled = Labelled.checked(X, labels, metric)
    canvas = Canvas(labelled.view())
    canvas.add(labelled.rows, labelled.labels)
    if ax is None and path is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_figure_size(canvas), layout="constrained").add_subplot()
    axes = draw(canvas, ax)
    if path is not None:
        with Staging([path]) as staging, staging.open(path) as file:
            save_picture(axes, file, picture_format(Path(path)))
    return axes


def draw(canvas: Canvas, axes: Axes | None = None, title: str = "") -> Axes:
    """Draw a canvas on the axes, or on a new figure that pyplot does not know of."""
    if axes is None:
        axes = Figure(_figure_size(canvas), _DOTS_PER_INCH, layout="constrained").add_subplot()
    view = canvas.view
    up, across = np.nonzero(canvas.counts)
    pixels = np.column_stack([across, up]) + 0.5
    places = view.low + pixels * (view.high - view.low) / canvas.counts.shape[::-1]
    labels = canvas.labels[up, across]
    if len(places) <= _MOST_MARKERS:
        _draw_markers(axes, places, labels)
    else:
        extent = (view.low[0], view.high[0], view.low[1], view.high[1])
        axes.imshow(_image(canvas), origin="lower", extent=extent, aspect="auto")
    _number_largest(axes, places, labels)
    _frame(axes, canvas, title)
    return axes


def save_picture(axes: Axes, file: IO[bytes], kind: str) -> None:
    figure = axes.get_figure(root=True)
    assert figure is not None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # a name in another script
        figure.savefig(file, format=kind, dpi=_DOTS_PER_INCH)


def _figure_size(canvas: Canvas) -> tuple[float, float]:
    height, width = np.array(canvas.counts.shape) / _DOTS_PER_INCH
    return width + 0.9, height + 0.9


def _colors(labels: Labels) -> Floats:
    return to_rgba_array([*PALETTE, NOISE_COLOR])[np.where(labels < 0, -1, labels % len(PALETTE))]


def _draw_markers(axes: Axes, places: Floats, labels: Labels) -> None:
    order = np.argsort(labels, kind="stable")
    area = float(np.clip(700 / np.sqrt(len(places) + 1), 3, 30))
    sizes = np.where(labels[order] < 0, area / 2, area)
    across, up = places[order].T
    axes.scatter(across, up, sizes, _colors(labels[order]), linewidths=0, rasterized=True)


def _image(canvas: Canvas) -> NDArray[Any]:
    """Colour each pixel by its cluster, and darken it by its rows. Lone dots grow to be seen."""
    counts, labels = canvas.counts.copy(), canvas.labels.copy()
    for axis in (0, 1):
        beside, empty = np.roll(np.minimum(counts, 1), 1, axis), counts == 0
        np.moveaxis(beside, axis, 0)[0] = 0
        labels[empty], counts[empty] = np.roll(labels, 1, axis)[empty], beside[empty]
    filled = counts > 0
    depth = np.log(counts[filled]) / np.log(max(np.quantile(counts[filled], 0.999), 8))
    colors = _colors(labels[filled])
    colors[:, :3] *= 1 - 0.45 * np.clip(depth, 0, 1)[:, None] ** 2
    image = np.full((*counts.shape, 4), 255, np.uint8)
    image[filled] = 255 * colors
    return image


def _number_largest(axes: Axes, places: Floats, labels: Labels) -> None:
    """Write the numbers of the largest clusters on them, where there is room."""
    taken = np.empty((0, 2))
    for label in range(_NUMBERED):
        if len(own := places[labels == label]):
            place = _thickest(own)
            if not (np.abs(taken - place) < 0.025 * np.ptp(places, axis=0)).all(axis=1).any():
                taken = np.vstack([taken, place])
                box = {
                    "boxstyle": "round,pad=0.15",
                    "facecolor": "white",
                    "edgecolor": PALETTE[label],
                    "alpha": 0.9,
                }
                axes.annotate(
                    str(label), tuple(place), (3, 3), textcoords="offset points", size=8, bbox=box
                )


def _thickest(places: Floats) -> Floats:
    """Return a place inside a cluster, as the centre of a ring is not."""
    counts, across, up = np.histogram2d(places[:, 0], places[:, 1], 7)
    column, row = np.unravel_index(counts.argmax(), counts.shape)
    middle = across[column : column + 2].mean(), up[row : row + 2].mean()
    return np.asarray(places[np.abs(places - middle).sum(axis=1).argmin()])


def _frame(axes: Axes, canvas: Canvas, title: str) -> None:
    view = canvas.view
    axes.set(xlim=(view.low[0], view.high[0]), ylim=(view.low[1], view.high[1]))
    axes.set_box_aspect(view.shape)
    across, up = map(printable, view.titles or [ISLANDS, ""])
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=False)
    if not view.titles:
        axes.set(xticks=[], yticks=[])
    outside = f"{canvas.outside:,} out of view" if canvas.outside else ""
    axes.set_title("; ".join(filter(None, [title, outside])), size=10, loc="left", parse_math=False)
    axes.tick_params(labelsize=8)
    if view.plane and not view.geo:  # eastings and northings are read whole
        axes.ticklabel_format(useOffset=False, scilimits=(-4, 9))
    if view.geo:
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{(x + 180) % 360 - 180:.8g}°"))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:.8g}°" * bool(abs(y) <= 90)))
