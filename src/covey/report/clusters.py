"""The table of clusters as named columns, the same for Python and for the command line."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covey.core.arrays import Floats
from covey.core.table import ClusterTable

Columns = dict[str, Any]

_MOST_CENTERS = 4  # more coordinates than this tell a reader nothing


def table_columns(table: ClusterTable, names: Sequence[object]) -> Columns:
    """Return the columns of the table, given the names of the clustered columns."""
    whole = bool(np.all(table.sizes == np.rint(table.sizes)) and np.all(table.sizes < 2**53))
    return {
        "cluster": np.arange(len(table.sizes)),
        "size": table.sizes.astype(np.int64) if whole else table.sizes,
        **{f"center_{name}": table.centers[:, index] for index, name in enumerate(names)},
        "radius": table.radii,
        "rms_radius": table.rms_radii,
        "representative": table.representatives,
        "representatives": [[at for at in rows if at >= 0] for rows in table.nearest.tolist()],
    }


def area_columns(table: ClusterTable, areas: Floats) -> Columns:
    """Return the area of each outline, and the size for each unit of it. A pile has no density."""
    is_spread = (areas > 0) & (table.radii > 0)
    return {"area": areas, "density": table.sizes / np.where(is_spread, areas, np.nan)}


def page_columns(columns: Columns, asked: Columns | None = None) -> Columns:
    """Return the columns that a person reads, with those that were `asked` for near the front."""
    centers = [name for name in columns if name.startswith("center_")]
    front = ["cluster", "group", "size"]
    back = ["radius", "area", "density", *centers * (len(centers) <= _MOST_CENTERS)]
    return (
        {name: columns[name] for name in front if name in columns}
        | (asked or {})
        | {name: columns[name] for name in [*back, "representatives"] if name in columns}
    )
