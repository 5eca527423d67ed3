"""The table of clusters as named columns, the same for Python and for the command line."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.core.table import ClusterTable


def table_columns(table: ClusterTable, names: Sequence[object]) -> dict[str, NDArray[Any]]:
    """Return the columns of the table, given the names of the clustered columns."""
    whole = bool(np.all(table.sizes == np.rint(table.sizes)))
    return {
        "cluster": np.arange(len(table.sizes)),
        "size": table.sizes.astype(np.int64) if whole else table.sizes,
        **{f"center_{name}": table.centers[:, index] for index, name in enumerate(names)},
        "radius": table.radii,
        "rms_radius": table.rms_radii,
        "representative": table.representatives,
    }
