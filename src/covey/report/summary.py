"""What a run found, as a few lines for a person or as JSON."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from covey.core.units import DISTANCES, SECONDS, Seconds
from covey.core.words import counted, listed, printable
from covey.report.sample import Pile

METHOD_NAMES = {"cfplus": "CFPlus", "snn": "SNN"}


@dataclass
class RunSummary:
    input: str
    method: str
    metric: str
    columns: list[str]
    parameters: dict[str, Any]  # those that can be automatic, as they were used
    rows: int
    skipped_rows: int  # without usable coordinates
    noise_rows: int
    clusters: int
    in_metres: bool = False  # the distances, as for geo and scans
    groups: int | None = None
    weight: str | None = None  # the column whose sums the sizes are
    largest: list[dict[str, Any]] = field(default_factory=list)
    piles: list[Pile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)

    def json(self) -> str:
        piles = [pile._asdict() for pile in self.piles]
        return json.dumps(asdict(self) | {"piles": piles}, indent=2, default=np.generic.item)

    def text(self) -> str:
        lines = [f"{self.input}: {self.headline()}"]
        lines += [f"  {name + ':':<9}{value}" for name, value in self._facts().items()]
        lines += [f"  cluster {each['cluster']}: {self._describe(each)}" for each in self.largest]
        lines += [f"Note: {note}" for note in self.warnings()]
        lines.append(
            f"Wrote {', '.join(self.outputs)}"
            if self.outputs
            else "Add -o FILE to write the labelled rows."
        )
        return "\n".join(map(printable, lines))

    def headline(self) -> str:
        groups = f" of {counted(self.groups, 'group')}" if self.groups else ""
        noise = self.noise_rows / max(self.rows - self.skipped_rows, 1)
        return (
            f"{counted(self.clusters, 'cluster')} in {counted(self.rows, 'row')}{groups}; "
            f"{self.noise_rows:,} noise ({noise:.1%})"
            + (f", {self.skipped_rows:,} skipped" if self.skipped_rows else "")
        )

    def _facts(self) -> dict[str, str]:
        values = [f"{name} {self.setting(name, value)}" for name, value in self.parameters.items()]
        return {
            "columns": f"{listed(self.columns)} ({self.metric})",
            "method": ", ".join([METHOD_NAMES[self.method], *values]),
        }

    def warnings(self) -> list[str]:
        return [*self.notes, *map(self._describe_pile, self.piles)]

    def setting(self, name: str, value: Any) -> str:
        """Return the value of a parameter, with its unit if it has one."""
        if isinstance(value, Seconds):
            unit = next((unit for unit in ("d", "h", "min") if value >= SECONDS[unit]), "s")
            return f"{_short(value / SECONDS[unit])} {unit}"
        return self.distance(value) if name in DISTANCES else _short(value)

    def distance(self, value: float | str) -> str:
        if not self.in_metres or isinstance(value, str):
            return _short(value)
        return f"{_short(value / 1000)} km" if value >= 1000 else f"{_short(round(value, 4))} m"

    def _describe(self, cluster: dict[str, Any]) -> str:
        size = cluster["size"]
        size = f"weight {_short(float(size))}" if self.weight else counted(size, "row")
        group = f" in {cluster['group']}" if cluster.get("group") else ""
        center = f" of {_place(cluster['center'])}" if len(cluster["center"]) <= 4 else ""
        time = f", around {_short(cluster['time'])}" if "time" in cluster else ""
        return f"{size}{group} within {self.distance(cluster['radius'])}{center}{time}"

    def _describe_pile(self, pile: Pile) -> str:
        place = f"are at exactly {_place(pile.at)}" if len(pile.at) <= 4 else "are identical"
        return (
            f"{pile.rows:,} rows {place}. If that is a placeholder, this pile is no real cluster."
        )


def _short(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def _place(values: list[float]) -> str:
    return f"({', '.join(f'{value + 0.0:.7g}' for value in values)})"
