"""The table of scales as text and as a picture."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from covey.core.params import Metric
from covey.core.scales import Scale
from covey.core.units import DISTANCES
from covey.io.staging import Staging, StrPath
from covey.report.style import PALETTE, picture_format

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SHARES = {"noise_share": "noise", "largest_share": "largest cluster", "stability": "stability"}
_UNITS = {"euclidean": "", "cosine": " (1 - cos)", "geo": " (m)"}


@dataclass(frozen=True, repr=False)
class Suggestion:
    """What a method finds from fine to coarse. Print it, or see `table`, `chosen` and `plot`."""

    scales: list[Scale]
    metric: Metric

    @property
    def table(self) -> "pd.DataFrame":
        """One row for each scale: its parameters, then what they find."""
        import pandas as pd

        return pd.DataFrame(self.scales)

    @property
    def chosen(self) -> dict[str, float]:
        """The parameters that a fit takes."""
        scale = next(scale for scale in self.scales if scale["chosen"])
        return {name: scale[name] for name in self._parameters}

    def plot(self, path: StrPath | None = None) -> "Figure":
        """Draw the table into a .png, .jpg, .svg or .pdf file, or else as a pyplot figure."""
        if path is None:
            from matplotlib import pyplot

            return self._draw(pyplot.figure())
        with Staging([path]) as staging:
            return self.save_plot(staging, path)

    def save_plot(self, staging: Staging, path: StrPath) -> "Figure":
        """Like `plot`, as one of several outputs that appear together."""
        from matplotlib.figure import Figure

        kind, figure = picture_format(Path(path)), self._draw(Figure())
        with staging.open(path) as file:
            figure.savefig(file, format=kind, dpi=150)
        return figure

    def text(self) -> str:
        lines = [[*map(self._heading, self._parameters), "clusters", *_SHARES.values(), ""]]
        for scale in self.scales:
            settings = (f"{scale[name]:.6g}" for name in self._parameters)
            shares = (f"{scale[name]:.1%}" for name in _SHARES)
            mark = "<- chosen" if scale["chosen"] else ""
            lines.append([*settings, f"{scale['n_clusters']:,}", *shares, mark])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)).rstrip() for line in lines)

    def json(self) -> str:
        facts = {"metric": self.metric, "chosen": self.chosen, "scales": self.scales}
        return json.dumps(facts, indent=2)

    def __repr__(self) -> str:
        return self.text()

    @property
    def _parameters(self) -> list[str]:
        names = list(self.scales[0])
        return names[: names.index("n_clusters")]

    def _heading(self, name: str) -> str:
        return name + _UNITS[self.metric] if name in DISTANCES else name

    def _draw(self, figure: "Figure") -> "Figure":
        figure.set_layout_engine("constrained")
        counts, shares = figure.subplots(2, sharex=True)
        name = self._parameters[0]
        if len(self.scales) > 1 == len(set(self._column(name))):  # the scales are cuts of one tree
            name = "n_clusters"
        steps, clusters = self._column(name), self._column("n_clusters")
        counts.plot(steps, clusters, "o-", color="black")
        counts.set_yscale("symlog", linthresh=1, linscale=0.3)
        counts.set(ylabel="clusters", ylim=(0, 2 * max(clusters) + 1))
        counts.yaxis.set_major_formatter("{x:,.0f}")
        for (key, label), color in zip(_SHARES.items(), PALETTE, strict=False):
            shares.plot(steps, self._column(key), "o-", color=color, label=label)
        shares.set(xscale="log", xlabel=self._heading(name), ylim=(-0.04, 1.04))
        shares.set_xticks(
            steps, [f"{step:.0f}" if 100 <= step < 1e6 else f"{step:.3g}" for step in steps]
        )
        shares.yaxis.set_major_formatter("{x:.0%}")
        for axes in counts, shares:
            axes.axvline(
                steps[self._column("chosen").index(True)],
                color="grey",
                linestyle="--",
                label="chosen",
            )
            axes.minorticks_off()
        figure.legend(handles=list(shares.lines), loc="outside upper center", ncols=4)
        return figure

    def _column(self, name: str) -> list[float]:
        return [scale[name] for scale in self.scales]
