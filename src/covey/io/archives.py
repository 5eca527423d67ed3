"""ZIP archives: take out the one table or map, within the limit on growth."""

import shutil
import zipfile
from pathlib import Path, PurePath

from covey.core.errors import CoveyError
from covey.core.words import listed
from covey.io.compression import check_growth
from covey.io.folders import SIDECARS, is_bookkeeping, tables_among
from covey.io.formats import format_of

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


def unpack(path: Path, folder: Path, wanted: str | None) -> tuple[Path, list[str]]:
    """Return the archive's data file, written into the folder, and the members passed over.

    A workbook is an archive too, and is returned as it is. `wanted` picks among several files.
    """
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise CoveyError("it is cut short or damaged. Save or fetch it again.") from None
    with archive:
        members = {PurePath(m.filename): m for m in archive.infolist() if not m.is_dir()}
        check_growth(path.stat().st_size, sum(member.file_size for member in members.values()))
        _check_readable(list(members.values()))
        if PurePath("[Content_Types].xml") in members:
            if archive.testzip():  # which also finds a member that is larger than it claims
                raise CoveyError("it is damaged. Save or fetch it again.")
            return path, []
        chosen = _chosen([name for name in members if not is_bookkeeping(name)], wanted)
        for name, member in members.items():
            beside = name.suffix.lower() in SIDECARS and name.with_suffix(chosen.suffix) == chosen
            if name == chosen or beside:
                with archive.open(member) as packed, (folder / name.name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    passed = (str(name) for name in members if name != chosen and not is_bookkeeping(name))
    return folder / chosen.name, list(passed)


def _check_readable(members: list[zipfile.ZipInfo]) -> None:
    if any(member.flag_bits & 1 for member in members):
        raise CoveyError("it is encrypted. Unpack it with its password first.")
    if rare := {member.compress_type for member in members}.difference(_METHODS):
        method = "Deflate64" if 9 in rare else f"ZIP method {min(rare)}"
        raise CoveyError(f"it is packed with {method}, which Python cannot undo. Unpack it first.")


def _chosen(names: list[PurePath], wanted: str | None) -> PurePath:
    known = [name for name in names if format_of(name)]
    if asked := [name for name in known if wanted in (str(name), name.name, name.stem)]:
        return asked[0]
    tables = tables_among(names) or (names if len(names) == 1 else [])
    if len(tables) > 1:  # text without a telling extension is then a note
        tables = [name for name in tables if name.suffix.lower() not in ("", ".txt")] or tables
    tables += [name for name in known if format_of(name) == "shp" and name not in tables]
    if not tables:
        raise CoveyError("it holds no file that covey reads.")
    if len(tables) > 1:
        raise CoveyError(
            f"it holds {listed(list(map(str, tables)))}. Pick one with --layer, or unpack them."
        )
    return tables[0]
