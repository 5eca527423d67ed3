"""The report of rows in memory, as Python returns it."""

from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from covey.io.staging import Staging, StrPath
from covey.report.clusters import area_columns, page_columns, table_columns
from covey.report.labelled import Labelled
from covey.report.page.dots import Dots
from covey.report.page.render import MOST_LINES, render_page
from covey.report.summary import RunSummary

if TYPE_CHECKING:
    import pandas as pd


class Report(str):
    """The HTML of a report. A notebook shows it as the page.

    Attributes
    ----------
    clusters : DataFrame
        The table of clusters, measured on the report's rows. On a map it has `area` and `density`.
    """

    clusters: "pd.DataFrame"

    def _repr_html_(self) -> str:
        return (
            '<iframe sandbox="allow-scripts allow-popups" title="Clusters" '
            f'style="width: 100%; height: 620px; border: 1px solid #ddd" srcdoc="{escape(self)}">'
            "</iframe>"
        )

    def __repr__(self) -> str:
        return f"<Report: {len(self):,} characters of HTML>"


def make_report(
    labelled: Labelled, method: str, settings: dict[str, Any], path: StrPath | None
) -> Report:
    """Return the page, and write it too if there is a path."""
    import pandas as pd

    dots = Dots(view := labelled.view())
    dots.add(labelled.rows, labelled.labels)
    table, shapes = labelled.table(), labelled.shapes(view.plane) if view.plane else None
    names = labelled.names if labelled.columns or view.geo else range(len(labelled.names))
    columns = table_columns(table, names[: table.centers.shape[1]])
    if view.plane and shapes is not None:
        columns |= area_columns(table, view.plane.areas(shapes))
    summary = RunSummary(
        input="",
        method=method,
        metric=labelled.metric,
        columns=labelled.names,
        parameters={},
        rows=len(labelled.rows),
        skipped_rows=0,
        noise_rows=int(np.count_nonzero(labelled.labels < 0)),
        clusters=labelled.n_clusters,
        in_metres=view.geo,
    )
    lines = pa.table({name: cells[:MOST_LINES] for name, cells in page_columns(columns).items()})
    report = Report(render_page(summary, settings, lines, dots, shapes))
    report.clusters = pd.DataFrame(columns)
    if path is not None:
        with Staging([path]) as staging, staging.open(path) as file:
            file.write(report.encode())
    return report
