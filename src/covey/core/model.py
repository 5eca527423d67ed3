"""What a fitted model of either method offers to the layers above it."""

from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from covey.core.arrays import Floats, Labels, Rows
from covey.core.errors import CoveyError
from covey.core.params import Metric


class State(NamedTuple):
    """All of a model. `values` holds what JSON can, or NumPy scalars; `arrays` are numeric."""

    values: dict[str, Any]
    arrays: dict[str, NDArray[Any]]


class Model(Protocol):
    """A fitted model. Its class also has `from_state`, which refuses a state that is not whole."""

    @property
    def params(self) -> Any:
        """The method's frozen dataclass of parameters."""

    @property
    def metric(self) -> Metric: ...

    @property
    def n_columns(self) -> int: ...

    @property
    def n_clusters(self) -> int: ...

    @property
    def chosen(self) -> dict[str, Any]:
        """The values in use of the parameters that can be automatic, in the user's units."""

    @property
    def hierarchy(self) -> Any:
        """The `ClusterTree`, of which the clusters are a cut."""

    def predict(self, rows: Rows) -> Labels: ...

    def score_samples(self, rows: Rows) -> Floats: ...

    def to_state(self) -> State: ...


def check_columns(n_columns: int, rows: Rows) -> None:
    """Refuse rows that the model's kernels would read past the end of."""
    if rows.shape[1] != n_columns:
        raise CoveyError(f"The model was fitted on {n_columns} columns, not {rows.shape[1]}.")
