"""The HTML report: one page that needs no network and runs no script."""

import base64
from collections.abc import Iterable
from html import escape
from typing import Any

import pyarrow as pa

from covey import __version__
from covey.core.words import counted, listed
from covey.io.csv.lines import is_numeric
from covey.report.style import PALETTE
from covey.report.summary import METHOD_NAMES, RunSummary

_MOST_COLUMNS = 40
_LONGEST_CELL = 120
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em; margin-bottom: 0; overflow-wrap: anywhere }
h2 { font-size: 1.15em; margin-top: 1.6em }
h1 + p { font-size: 1.15em; margin-top: .2em }
img { max-width: 100%; max-height: 90vh }
ul { background: #fff7e0; border-left: 4px solid #f2b701; padding: .6em 1em .6em 2em }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1em 1.5em }
dt, footer { color: #666 } dd { margin: 0; overflow-wrap: anywhere }
.scroll { overflow: auto; width: fit-content; max-width: 100%;
          max-height: 80vh; border: 1px solid #ddd }
table { border-collapse: collapse; font-size: 13px; white-space: nowrap }
th, td { padding: .25em .7em; text-align: left; border-bottom: 1px solid #eee }
th { position: sticky; top: 0; background: #f4f4f4 }
.number { text-align: right; font-variant-numeric: tabular-nums }
i { display: inline-block; width: .8em; height: .8em; border-radius: 50% }
footer { margin-top: 2em; font-size: 13px }
"""


def render_page(
    summary: RunSummary, settings: dict[str, Any], clusters: pa.Table, png: bytes
) -> str:
    """Return the report. `clusters` is the top of the cluster table."""
    notes = "".join(f"<li>{escape(note)}</li>" for note in summary.warnings())
    facts = {"columns": listed(summary.columns, 40), "method": METHOD_NAMES[summary.method]}
    facts |= {name: str(value) for name, value in settings.items() if value is not None}
    terms = "".join(f"<dt>{escape(name)}</dt><dd>{escape(facts[name])}</dd>" for name in facts)
    shown = f"The largest {len(clusters):,} of " if len(clusters) < summary.clusters else ""
    unit = " Distances are in metres." if summary.metric == "geo" else ""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Clusters in {escape(summary.input)}</title>
<style>{_STYLE}</style>
<h1>Clusters in {escape(summary.input)}</h1>
<p>{escape(summary.headline())}</p>
{f"<ul>{notes}</ul>" if notes else ""}
<img alt="The rows, coloured by cluster, with noise in grey"
     src="data:image/png;base64,{base64.b64encode(png).decode()}">
<h2>Parameters</h2>
<dl>{terms}</dl>
<h2>{shown}{counted(summary.clusters, "cluster")}</h2>
<p>The radius is from the centre to the farthest row.{unit} The representative is the row nearest
to the centre, counted from 0; its own cells follow.</p>
<div class="scroll"><table>{_table(clusters)}</table></div>
<footer>Made by covey {__version__}</footer>
</html>
"""


def _table(clusters: pa.Table) -> str:
    clusters = clusters.select(clusters.column_names[:_MOST_COLUMNS])
    header = "".join(map(_title, clusters.schema))
    rows = (_row(row["cluster"], row.values()) for row in clusters.to_pylist())
    return f"<tr><th></th>{header}</tr>\n" + "\n".join(rows)


def _title(field: pa.Field) -> str:
    kind = ' class="number"' if is_numeric(field.type) else ""
    return f"<th{kind}>{escape(field.name.removeprefix('representative_'))}</th>"


def _row(label: int, values: Iterable[object]) -> str:
    swatch = f'<td><i style="background:{PALETTE[label % len(PALETTE)]}"></i></td>'
    return f"<tr>{swatch}{''.join(map(_cell, values))}</tr>"


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f'<td class="number">{value:{".7g" if isinstance(value, float) else ""}}</td>'
    text = "" if value is None else str(value)
    return f"<td>{escape(text[:_LONGEST_CELL])}{'…' * (len(text) > _LONGEST_CELL)}</td>"
