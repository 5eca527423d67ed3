"""What the two estimators share: reading input, threads, and the table of clusters."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from covey.core.arrays import Rows
from covey.core.columns import check_axis_order
from covey.core.errors import CoveyError
from covey.core.params import Metric, check_whole
from covey.core.progress import show_progress
from covey.core.table import ClusterTable
from covey.core.threads import use_threads


class Clusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """The base of `CFPlus` and `SNN`."""

    metric: Metric
    n_jobs: int | None
    verbose: bool

    @contextmanager
    def _running(self) -> Iterator[None]:
        if self.n_jobs is not None:
            check_whole("n_jobs", self.n_jobs, -1024, 1024)
            if self.n_jobs == 0:
                raise CoveyError("n_jobs must not be 0. Leave it out to use all cores.")
        with use_threads(self.n_jobs), show_progress(bool(self.verbose)):
            yield

    def _rows(self, X: ArrayLike, reset: bool) -> Rows:
        """Return X as a matrix, uncopied where it can be. `embed` checks the values later."""
        rows: Rows = validate_data(self, X, reset=reset, ensure_all_finite=False)
        if self.metric == "geo":
            check_axis_order([str(name) for name in getattr(X, "column_names", _columns(X))])
        return rows

    def _frame(self, table: ClusterTable) -> pd.DataFrame:
        columns = table.centers.shape[1]
        unnamed = ["lat", "lon"] if self.metric == "geo" else range(columns)
        names = getattr(self, "feature_names_in_", unnamed)
        whole = bool(np.all(table.sizes == np.rint(table.sizes)))
        return pd.DataFrame(
            {
                "cluster": np.arange(len(table.sizes)),
                "size": table.sizes.astype(np.int64) if whole else table.sizes,
                **{f"center_{name}": table.centers[:, i] for i, name in enumerate(names)},
                "radius": table.radii,
                "rms_radius": table.rms_radii,
                "representative": table.representatives,
            }
        )


def _columns(X: Any) -> Any:
    return getattr(X, "columns", ())
