"""Saved models: a ZIP archive of one JSON document and some .npy arrays. Nothing is pickled."""

import errno
import io
import json
import math
import os
import zipfile
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey import __version__
from covey.core.arrays import Floats, Labels, Mask
from covey.core.errors import CoveyError
from covey.core.model import Model, State
from covey.core.scaling import Scaling
from covey.core.table import ClusterTable
from covey.io.parts import local_copy
from covey.io.staging import StrPath

VERSION = 2
_MANIFEST = "covey.json"
_MODELS = {"cfplus": "CFPlusModel", "snn": "SNNModel"}
# What zipfile, json, NumPy and a model's `from_state` raise on contents that make no sense.
_NONSENSE = (
    zipfile.BadZipFile,
    EOFError,
    OSError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    RuntimeError,
    OverflowError,
)

Arrays = dict[str, NDArray[Any]]


class Saved(NamedTuple):
    """A fitted model, and what else is known of its fit."""

    model: Model
    columns: list[str] | None = None
    labels: Labels | None = None
    core: Mask | None = None
    table: ClusterTable | None = None
    scaling: Scaling | None = None
    longitude_first: bool = False  # in the rows that it is given; `columns` has latitude first
    leaves: Labels | None = None  # of the rows that have `labels`
    probabilities: Floats | None = None

    @property
    def method(self) -> str:
        kinds = [kind.__name__ for kind in type(self.model).__mro__]
        return next(name for name, kind in _MODELS.items() if kind in " ".join(kinds))


def write_model(file: IO[bytes], saved: Saved) -> None:
    state = saved.model.to_state()
    manifest = {
        "format": "covey",
        "version": VERSION,
        "written_by": __version__,
        "method": saved.method,
        "columns": saved.columns,
        "longitude_first": saved.longitude_first,
        "model": state.values,
    }
    groups = {
        "model": state.arrays,
        "fit": _fit_arrays(saved),
        "table": {} if saved.table is None else saved.table._asdict(),
        "scaling": {} if saved.scaling is None else saved.scaling._asdict(),
    }
    arrays = {
        f"{group}/{name}.npy": each for group in groups for name, each in groups[group].items()
    }
    with zipfile.ZipFile(file, "w") as archive:
        document = json.dumps(
            manifest | {"arrays": list(arrays)}, indent=1, default=np.generic.item
        )
        archive.writestr(zipfile.ZipInfo(_MANIFEST), document)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(
                    member, np.asarray(array, order="C"), (1, 0), allow_pickle=False
                )


def _fit_arrays(saved: Saved) -> Arrays:
    if saved.labels is None:
        return {}
    named = {"labels": saved.labels, "leaves": saved.leaves}
    narrow = {
        name: each.astype(np.min_scalar_type(-int(each.max(initial=1)) - 1))
        for name, each in named.items()
        if each is not None
    }
    others: dict[str, Any] = {"core": saved.core, "probabilities": saved.probabilities}
    return narrow | {name: each for name, each in others.items() if each is not None}


def read_model(path: StrPath) -> Saved:
    """Return what a file or URL holds. One that is cut, damaged, foreign or newer is refused."""
    with local_copy(os.fspath(path)) as copy:
        if copy.is_remote:  # there was nothing to copy
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), copy.name)
        return _read(Path(copy.path), copy.name)


def _read(local: Path, path: str) -> Saved:
    with local.open("rb") as file:
        if file.read(30 + len(_MANIFEST))[30:] != _MANIFEST.encode() and not _has_manifest(file):
            raise CoveyError(f"{path} is not a covey model. Make one with --save or save().")
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(_member(archive, _MANIFEST))
                if manifest["version"] in range(1, VERSION + 1):
                    arrays = {name: _array(_member(archive, name)) for name in manifest["arrays"]}
                    return _checked(_assemble(manifest, arrays))
                version = int(manifest["version"])
        except _NONSENSE as error:
            raise CoveyError(
                f"{path} is cut short or damaged ({error}). Copy or save it again."
            ) from error
    raise CoveyError(
        f"{path} has model format {version}, but this covey reads formats 1 to {VERSION}. "
        "Load it with a newer covey."
    )


def _has_manifest(file: IO[bytes]) -> bool:
    try:
        return _MANIFEST in zipfile.ZipFile(file).namelist()
    except _NONSENSE:
        return False


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:  # it could unpack to any size
        raise ValueError(f"{name} is compressed")
    return archive.read(name)


def _array(data: bytes) -> NDArray[Any]:
    header = io.BytesIO(data)
    np.lib.format.read_magic(header)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(header)
    if by_column or dtype.kind not in "biuf":
        raise ValueError("an array is not plain numbers")
    values = np.frombuffer(data, dtype, math.prod(shape), header.tell())
    return values.reshape(shape).astype(dtype.newbyteorder("="))


def _assemble(manifest: dict[str, Any], arrays: Arrays) -> Saved:
    groups: dict[str, Arrays] = {"model": {}, "fit": {}, "table": {}, "scaling": {}}
    for path, array in arrays.items():
        group, name = path.removesuffix(".npy").split("/", 1)
        groups[group][name] = array
    if manifest["version"] == 1 and groups["table"]:  # its clusters become the leaves of the tree
        groups["model"]["sizes"] = groups["table"]["sizes"]
    rows = {
        name: groups["fit"][name].astype(np.int32, casting="safe")
        for name in groups["fit"].keys() & {"labels", "leaves"}
    }
    kind = _MODELS[manifest["method"]]
    model_class = getattr(import_module(f"covey.{manifest['method']}.model"), kind)
    return Saved(
        model_class.from_state(State(manifest["model"], groups["model"])),
        manifest["columns"],
        rows.get("labels"),
        groups["fit"].get("core"),
        ClusterTable(**groups["table"]) if groups["table"] else None,
        Scaling(**groups["scaling"]) if groups["scaling"] else None,
        bool(manifest.get("longitude_first")),
        rows.get("labels" if manifest["version"] == 1 else "leaves"),
        groups["fit"].get("probabilities"),
    )


def _checked(saved: Saved) -> Saved:
    """Refuse parts that do not fit the model."""
    model, columns, labels, core, table, scaling, _, leaves, probabilities = saved
    width = (model.n_columns,)
    fits = {
        "column names": columns is None or list(map(type, columns)) == [str] * model.n_columns,
        "labels": labels is None
        or (labels.ndim == 1 and np.all((labels >= -1) & (labels < model.n_clusters))),
        "leaves": leaves is None or np.all((leaves >= -1) & (leaves < model.hierarchy.n_leaves)),
        "rows": all(
            each is None or (labels is not None and each.shape == labels.shape)
            for each in (core, leaves, probabilities)
        ),
        "cluster table": table is None or table.fits(model.n_clusters, model.n_columns),
        "scaling": scaling is None
        or (all(part.shape == width for part in scaling) and np.all(scaling.deviations > 0)),
    }
    for part, fine in fits.items():
        if not fine:
            raise ValueError(f"the model and its {part} disagree")
    return saved
