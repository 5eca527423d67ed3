"""The flags that say what to read, and which rows and columns of it to cluster."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction

from covey.cli.flags.values import whole_number
from covey.core.params import METRICS


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from --save or from save()")


def add_inputs(parser: ArgumentParser) -> None:
    what = (
        "files, folders, globs or URLs such as s3://; - is stdin. CSV, TSV, JSON Lines, Parquet, "
        ".npy, .xlsx, GeoJSON, GPX, GeoPackage, Shapefile, LAS, LAZ, PLY or PCD"
    )
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=what)


def add_columns(parser: ArgumentParser) -> None:
    default = (
        "By default those of the model, else the geometry, a scan's x, y and z, latitude and "
        "longitude, a column of embeddings, or the numeric ones."
    )
    add = parser.add_argument_group("columns", default).add_argument
    add(
        "--columns",
        action="append",
        metavar="A,B",
        help="the columns to cluster on; one may hold lists",
    )
    add("--lat", metavar="COLUMN", help="latitude, in degrees")
    add("--lon", metavar="COLUMN", help="longitude, in degrees")
    add("--time", metavar="COLUMN", help="cluster in space and time, with --window")
    add("--crs", metavar="CODE", help="what the coordinates are in, such as EPSG:2263")


def add_conditions(parser: ArgumentParser) -> None:
    parser.add_argument_group("rows").add_argument(
        "--where",
        action="append",
        default=[],
        metavar="CONDITION",
        help='cluster only the rows with, say, "z > 5" or "kind = Theft"; the others stay '
        "unlabelled. Give it again to narrow them further",
    )


def add_file_parts(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("parts of a file").add_argument
    add("--sheet", metavar="NAME", help="of a workbook; default: the first with a table of numbers")
    add("--layer", metavar="NAME", help="of a GeoPackage or GPX file, or a file in a ZIP archive")


def add_preparation(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("distance").add_argument
    add(
        "--metric",
        choices=METRICS,
        help="default: geo for places, cosine for embeddings, else euclidean",
    )
    add("--scale", action="store_true", help="standardise columns that have different units")


def add_groups(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "groups and weights", "Both hold the coordinates in memory."
    ).add_argument
    add(
        "--by",
        action="append",
        default=[],
        metavar="A,B",
        help="cluster the rows of each value of these columns on their own. For a part of a time, "
        "write COLUMN:year, month, date, weekday or hour",
    )
    add(
        "--weight",
        metavar="COLUMN",
        help="CFPlus only: how many rows each row stands for; for a track's times, the "
        "seconds until the next row",
    )


def add_truth(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--truth", metavar="COLUMN", required=True, help="the true classes")
    add("--cluster-column", metavar="NAME", default="cluster", help="the labels to score")
    add(
        "--noise",
        metavar="group|alone|singletons",
        default="group",
        help="-1 is one group; or each noise row stands alone; or does so with true noise left out",
    )


def add_text_input(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "text input", "All of these are found by themselves."
    ).add_argument
    add("--encoding", metavar="NAME", help="such as utf-8, cp1252 or cp850")
    add("--separator", type=_separator, metavar="SIGN", help="such as ';' or tab")
    add("--decimal", choices=(".", ","), metavar="SIGN", help="the decimal mark: . or ,")
    add("--dates", choices=("dmy", "mdy"), help="whether 1/2/2024 starts with the day or the month")
    add("--header", action=BooleanOptionalAction, help="whether a row names the columns")
    add(
        "--skip-lines", type=whole_number(0), metavar="N", help="how many lines are above the table"
    )


def _separator(text: str) -> str:
    sign = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(sign) != 1 or not sign.isascii() or sign in '"\r\n\0':
        raise ArgumentTypeError(f"{text!r} is not one sign, tab or space")
    return sign
