"""What an experiment leaves behind: Markdown, its measurements as CSV, and figures."""

from contextlib import contextmanager

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FormatStrFormatter, LogLocator, NullFormatter

from covey.report.style import PALETTE

_MARKERS = "osv^D<>P"


class Report:
    """Writes NAME.md, NAME.csv and NAME.png, and prints the Markdown."""

    def __init__(self, folder, name):
        self._path, self._paragraphs = folder / name, []
        self.say(f"## {name}")

    def say(self, text):
        print(text, end="\n\n", flush=True)
        self._paragraphs.append(f"{text}\n")
        self._path.with_suffix(".md").write_text("\n".join(self._paragraphs), encoding="utf-8")

    def table(self, frame):
        lines = [frame.columns, ["---"] * frame.shape[1], *frame.itertuples(index=False)]
        self.say("\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines))

    def record(self, measurements):
        """Save every measurement, and return them as a data frame."""
        frame = pd.DataFrame(measurements)
        frame.to_csv(self._path.with_suffix(".csv"), index=False)
        return frame

    @contextmanager
    def figure(self, rows, columns, suffix="", panel=(3.4, 2.6)):
        """Yield a grid of axes, and save it with one legend for all."""
        size = panel[0] * columns, panel[1] * rows + 0.5
        figure = Figure(figsize=size, layout="constrained")
        yield figure.subplots(rows, columns, squeeze=False)
        legend = {}
        for axes in figure.axes:
            handles, labels = axes.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        if legend:
            place = {"loc": "outside lower center", "ncols": columns + 1, "frameon": False}
            figure.legend(legend.values(), legend, **place)
        figure.savefig(f"{self._path}{suffix}.png", dpi=80)


def mean_by(frame, *keys):
    """Return the means of the other numeric columns, in the order of first appearance."""
    return frame.groupby(list(keys), sort=False, as_index=False).mean(numeric_only=True)


def side_by_side(frame, index, columns, values):
    """Return the means of `values` with one column for each value of `columns`."""
    table = frame.pivot_table(values, index, columns, sort=False)
    return table.rename(columns=_cell).reset_index()


def draw_lines(axes, frame, x, y, by="method", title=""):
    """Draw the mean of `y` against `x`, one line for each value of `by`."""
    for place, (name, part) in enumerate(frame.groupby(by, sort=False)):
        style = {"color": PALETTE[place], "marker": _MARKERS[place % len(_MARKERS)]}
        axes.plot(part.groupby(x)[y].mean(), label=name, markersize=4, **style)
    axes.set_xscale("log")
    axes.set_xticks(frame[x].unique(), minor=False)
    axes.set_xticks([], minor=True)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set(xlabel=x, title=title)
    _name_values(axes, y)


def draw_bars(axes, frame, x, y, by="method"):
    """Draw the mean of `y` for each `x`, one bar for each value of `by`."""
    means = frame.pivot_table(y, x, by, sort=False)
    width, places = 0.85 / means.shape[1], np.arange(len(means))
    for place, name in enumerate(means):
        axes.bar(places + place * width, means[name], width, label=name, color=PALETTE[place])
    axes.set_xticks(places + (0.85 - width) / 2, means.index)
    _name_values(axes, y)


def _name_values(axes, name):
    axes.set_ylabel(name)
    if name == "seconds":
        axes.set_yscale("log")
        low, high = axes.get_ylim()
        steps = (1,) if high > 200 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
        axes.yaxis.set_major_locator(LogLocator(subs=tuple(steps)))
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(0, 1.05 * axes.dataLim.y1)


def _cell(value):
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer) or value >= 100:
        return f"{value:,.0f}"
    return f"{value:z.{3 if value < 1.0005 else 2 if value < 10 else 1}f}"
