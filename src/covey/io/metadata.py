"""What Spark, pandas and GeoParquet note about a file's columns, kept true of the output."""

import json
from typing import Any

import pyarrow as pa

from covey.io.crs import CRS84, projjson
from covey.io.geometry import encoding_of, geometry_field, geometry_names, stated_crs

Metadata = dict[bytes, bytes]

_SPARK = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPES = {"string": "string", "int32": "integer", "double": "double", "binary": "binary"}


def with_marked_geometry(schema: pa.Schema) -> pa.Schema:
    """Return a schema in which the fields that GeoParquet's metadata lists are marked."""
    for name, about in _noted(schema, b"geo").get("columns", {}).items():
        if (index := schema.get_field_index(name)) >= 0:
            crs, encoding = about.get("crs", CRS84), about.get("encoding", "WKB")
            schema = schema.set(index, geometry_field(name, crs, schema[index].type, encoding))
    return schema


def merged_metadata(schemas: list[pa.Schema], common: pa.Schema) -> Metadata:
    """Return the metadata of several files as that of one table. The first file's prevails."""
    merged: Metadata = {}
    for schema in reversed(schemas):
        merged |= schema.metadata or {}
    if b"geo" in merged:
        merged[b"geo"] = _encoded(_merged_geo([_noted(schema, b"geo") for schema in schemas]))
    for key, listing in ((b"pandas", "columns"), (_SPARK, "fields")):
        if key in merged:
            entries = _unchanged_entries(schemas, common, key, listing)
            merged[key] = _encoded(json.loads(merged[key]) | {listing: entries})
    return merged


def _unchanged_entries(
    schemas: list[pa.Schema], common: pa.Schema, key: bytes, listing: str
) -> list[dict[str, Any]]:
    """Return what the files note about each column that has kept its type."""
    entries: dict[str, dict[str, Any]] = {}
    kept = {(field.name, field.type) for field in common}
    for schema in schemas:
        types = {field.name: field.type for field in schema}
        for entry in _noted(schema, key).get(listing, []):
            name = entry.get("field_name", entry["name"])
            if (name, types.get(name)) in kept:
                entries.setdefault(name, entry)
    return list(entries.values())


def _merged_geo(notes: list[dict[str, Any]]) -> dict[str, Any]:
    merged = next(filter(None, notes))
    for name, about in merged.get("columns", {}).items():
        each = [note.get("columns", {}).get(name, {}) for note in notes]
        kinds = [other.get("geometry_types", []) for other in each]
        boxes = [other.get("bbox", []) for other in each]
        about["geometry_types"] = sorted(set().union(*kinds)) if all(kinds) else []
        about.pop("bbox", None)
        if all(len(box) == 4 and box[0] <= box[2] for box in boxes):
            west, south, east, north = zip(*boxes, strict=True)
            about["bbox"] = [min(west), min(south), max(east), max(north)]
    return merged


def described(schema: pa.Schema) -> pa.Schema:
    """Return a schema whose metadata lists every column, as Spark and GeoPandas see no other."""
    metadata = dict(schema.metadata or {})
    if names := geometry_names(schema):
        geo = _noted(schema, b"geo") or {"version": "1.1.0", "primary_column": names[0]}
        known = geo.get("columns", {})
        columns = {name: _geo_entry(schema.field(name), known.get(name, {})) for name in names}
        metadata[b"geo"] = _encoded(geo | {"columns": columns})
    if spark := _noted(schema, _SPARK):
        known = {entry["name"]: entry for entry in spark["fields"]}
        fields = [known.get(field.name) or _spark_entry(field) for field in schema]
        metadata[_SPARK] = _encoded(spark | {"fields": fields})
        if None in fields:  # without the note, Spark reads the file's own schema
            del metadata[_SPARK]
    return schema.with_metadata(metadata)


def _geo_entry(field: pa.Field, known: dict[str, Any]) -> dict[str, Any]:
    encoding, crs = encoding_of(field), stated_crs(field)
    entry = {"encoding": "WKB" if encoding == "wkb" else encoding, "geometry_types": []} | known
    if isinstance(crs, str) and (crs := projjson(crs)) is None:
        return {key: value for key, value in entry.items() if key != "crs"}
    return {**entry, "crs": crs}


def _spark_entry(field: pa.Field) -> dict[str, Any] | None:
    kind = _SPARK_TYPES.get(str(field.type))
    return {"name": field.name, "type": kind, "nullable": True, "metadata": {}} if kind else None


def _noted(schema: pa.Schema, key: bytes) -> dict[str, Any]:
    return dict(json.loads((schema.metadata or {}).get(key, "{}")))


def _encoded(note: dict[str, Any]) -> bytes:
    return json.dumps(note).encode()
