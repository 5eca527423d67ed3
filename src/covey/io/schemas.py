"""One schema for several files, whose columns line up by name."""

from collections.abc import Collection
from itertools import count

import pyarrow as pa

from covey.core.errors import CoveyError
from covey.core.words import bare
from covey.io.crs import crs_name, same_crs
from covey.io.geometry import crs_of, is_geometry
from covey.io.metadata import merged_metadata
from covey.io.parts import Part
from covey.io.reader import Reader

Files = list[tuple[Part, Reader]]


def match_name(name: str, known: Collection[str]) -> str | None:
    """Return the known name that is this one, or the only one that differs just in its style."""
    matches = [name] if name in known else [each for each in known if bare(each) == bare(name)]
    return matches[0] if len(matches) == 1 else None


def spellings(own: list[str], common: Collection[str]) -> dict[str, str]:
    """Return each of a file's column names under the name that the whole gives that column."""
    taken, mine = set(common), set(own)
    spare: dict[str, list[str]] = {}
    for name in common:
        if name not in mine:
            spare.setdefault(bare(name), []).append(name)
    found = {}
    for name in own:
        alike = [] if name in taken else spare.get(bare(name), [])
        found[alike.pop() if len(alike) == 1 else name] = name
    return found


def common_schema(files: Files) -> pa.Schema:
    if len(files) == 1 and not files[0][0].constants:
        return files[0][1].schema
    fields: dict[str, pa.Field] = {}
    for part, reader in files:
        for name, own in spellings(reader.schema.names, fields).items():
            field = reader.schema.field(own)
            first = fields.get(name, field)
            if is_geometry(first) or is_geometry(field):
                check_same_crs(part, crs_of(field), crs_of(first))
            fields[name] = _widened(first, field.type)
        for name in part.constants:
            fields.setdefault(name, pa.field(name, pa.string()))
    schema = pa.schema(field.with_nullable(True) for field in fields.values())
    return schema.with_metadata(merged_metadata([reader.schema for _, reader in files], schema))


def check_same_crs(part: Part, own: str | None, others: str | None) -> None:
    if not same_crs(own, others):
        raise CoveyError(
            f"{part.name} is in {crs_name(own)}, but the files before it are in "
            f"{crs_name(others)}. Bring them into one coordinate system, or cluster them apart."
        )


def _widened(field: pa.Field, other: pa.DataType) -> pa.Field:
    """Return the field with a type that also holds values of the other type."""
    if field.type == other:
        return field
    try:
        schemas = [pa.schema([field]), pa.schema([field.with_type(other)])]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return field.with_type(pa.string())


def free_name(wish: str, taken: Collection[str]) -> str:
    """Return a name for a new column that differs from the others in more than letter case."""
    folded = {name.casefold() for name in taken}
    names = (f"{wish}_{number}" if number > 1 else wish for number in count(1))
    return next(name for name in names if name.casefold() not in folded)
