"""The flags that say what to write."""

from argparse import ArgumentParser
from collections.abc import Callable


def add_row_output(parser: ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group("outputs").add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="every row plus its cluster: .csv, .tsv, .csv.gz, .parquet, .jsonl, .xlsx, .geojson, "
        ".gpkg, .geoparquet, .las, .laz, .ply or .npy; - is stdout",
    )
    add("--cluster-column", metavar="NAME", default="cluster", help="the name of the added column")
    add(
        "--scores",
        action="store_true",
        help="also add cluster_score: from 0 to 1, how firmly a row belongs to its nearest cluster",
    )
    add("--plot", metavar="FILE", help="a picture: .png, .jpg, .svg or .pdf")
    return add


def add_cluster_outputs(parser: ArgumentParser) -> None:
    add = add_row_output(parser)
    add(
        "--clusters",
        metavar="FILE",
        help="a row for each cluster: .csv, .tsv, .parquet, .jsonl or .xlsx; with outlines, "
        ".geojson, .gpkg or .geoparquet",
    )
    add("--report", metavar="FILE", help="one offline HTML page with a map and the table")
    add(
        "--summarize",
        metavar="COLUMN",
        action="append",
        help="add to the table of clusters this column's sum and mean, commonest values, or first "
        "and last time; COLUMN:hour and so on as for --by. May be repeated",
    )
    add(
        "--show",
        metavar="COLUMN",
        action="append",
        help="put this column's cells, from each cluster's representative rows, in the report and "
        "in map files; may be repeated",
    )
    add("--save", metavar="FILE", help="the model, for covey predict and covey.load")


def add_suggest_outputs(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("outputs").add_argument
    add("-o", "--output", metavar="FILE", help="the table of scales: .csv, .tsv or .parquet")
    add("--plot", metavar="FILE", help="a picture of it: .png, .jpg, .svg or .pdf")
