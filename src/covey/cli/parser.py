"""The flags of every command. Imports nothing heavy, so that `covey --help` answers at once."""

import re
from argparse import (
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    RawDescriptionHelpFormatter,
)
from collections.abc import Callable
from typing import Any, NamedTuple

from covey import __version__
from covey.cfplus.params import CFPlusParams
from covey.core.params import METRICS, MOST_THREADS
from covey.snn.params import DENSITIES, SNNParams

METHODS = {"cfplus": CFPlusParams, "snn": SNNParams}
_METRES = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344}

_COMMANDS = {
    "cluster": (
        "find clusters, and write each row with its label",
        """covey cluster incidents.csv -o labelled.csv --plot map.png
  covey cluster trips/ --lat pickup_lat --lon pickup_lon --threshold 100m --report report.html
  covey cluster calls.csv.gz --by month --clusters hotspots.geojson
  covey cluster texts.parquet --columns embedding --metric cosine --method snn -o topics.parquet""",
    ),
    "predict": (
        "label rows with a saved model",
        """covey cluster last_year.csv --threshold 100m --save hot.covey
  covey predict hot.covey this_year.csv -o labelled.csv""",
    ),
    "suggest": (
        "show the clusters at finer and coarser scales",
        "covey suggest incidents.csv --plot scales.png",
    ),
    "generate": (
        "write rows with known clusters, as in the CF+ paper",
        "covey generate grid --n-rows 100000 --shape gaussian -o grid.parquet",
    ),
    "score": (
        "compare labels with true classes",
        """covey cluster grid.parquet -o labelled.parquet
  covey score labelled.parquet --truth label""",
    ),
}


class Distance(NamedTuple):
    value: float
    in_metres: bool  # whether it was given with a unit


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "covey",
        description="Find clusters of any shape in a table of points, without saying how many.",
        epilog=f"examples:\n  {_COMMANDS['cluster'][1]}\n\nMore: covey COMMAND --help",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"covey {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    flags = {
        "cluster": (_inputs, _cluster_outputs, _columns, _preparation, _groups, _methods, _engines),
        "predict": (_model, _inputs, _row_output, _columns),
        "suggest": (_inputs, _suggest_outputs, _columns, _preparation, _methods),
        "generate": (_pattern,),
        "score": (_inputs, _truth),
    }
    for name, (purpose, examples) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            usage="%(prog)s "
            + {"predict": "MODEL INPUT...", "generate": "LAYOUT"}.get(name, "INPUT...")
            + " [options]",
            epilog=f"examples:\n  {examples}",
            formatter_class=RawDescriptionHelpFormatter,
            prog=f"covey {name}",
        )
        for add_flags in flags[name]:
            add_flags(command)
        if _inputs in flags[name]:
            _text_input(command)
        _manners(command)
    parser.set_defaults(by=None, weight=None, scale=False, engine=None)
    return parser


def _model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from --save or from save()")


def _inputs(parser: ArgumentParser) -> None:
    what = "CSV, TSV (also compressed), Parquet or .npy files, folders or globs; - is stdin"
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=what)


def _row_output(parser: ArgumentParser) -> Callable[..., object]:
    add = parser.add_argument_group("outputs").add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="every row plus its cluster: .csv, .tsv, .csv.gz, .parquet or .npy; - is stdout",
    )
    add("--cluster-column", metavar="NAME", default="cluster", help="the name of the added column")
    add("--plot", metavar="FILE", help="a picture: .png, .jpg, .svg or .pdf")
    return add


def _cluster_outputs(parser: ArgumentParser) -> None:
    add = _row_output(parser)
    add(
        "--clusters",
        metavar="FILE",
        help="a row for each cluster: .csv, .tsv, .parquet, or .geojson with outlines",
    )
    add("--report", metavar="FILE", help="one offline HTML page with the picture and the table")
    add("--save", metavar="FILE", help="the model, for covey predict and covey.load")


def _suggest_outputs(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("outputs").add_argument
    add("-o", "--output", metavar="FILE", help="the table of scales: .csv, .tsv or .parquet")
    add("--plot", metavar="FILE", help="a picture of it: .png, .jpg, .svg or .pdf")


def _columns(parser: ArgumentParser) -> None:
    default = "By default those of the model, else latitude and longitude, else the numeric ones."
    add = parser.add_argument_group("columns", default).add_argument
    add("--columns", metavar="A,B", help="the columns to cluster on; one may hold lists")
    add("--lat", metavar="COLUMN", help="latitude, in degrees")
    add("--lon", metavar="COLUMN", help="longitude, in degrees")


def _preparation(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("distance").add_argument
    add("--metric", choices=METRICS, help="default: geo for latitude and longitude, else euclidean")
    add("--scale", action="store_true", help="standardise columns that have different units")


def _groups(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "groups and weights", "Both hold the coordinates in memory."
    ).add_argument
    add("--by", metavar="COLUMN", help="cluster the rows of each value of this column on their own")
    add("--weight", metavar="COLUMN", help="CFPlus only: how many rows each row stands for")


def _methods(parser: ArgumentParser) -> None:
    def group(title: str, params: object) -> Callable[..., None]:
        def add(name: str, kind: Callable[[str], Any], purpose: str, metavar: str = "N") -> None:
            default = getattr(params, name)
            purpose += "" if default is None else f" (default: {default})"
            flags.add_argument(flag(name), type=kind, metavar=metavar, help=purpose)

        flags = parser.add_argument_group(title)
        return add

    both = parser.add_argument_group("method").add_argument
    both("--method", choices=METHODS, help="default: cfplus, or snn if one of its flags is given")
    both(
        "--valley",
        type=_or_auto(float),
        metavar="SHARE",
        help="0 to 1: how deep a dip in density separates two clusters; 0 ignores dips",
    )
    both("--assign-all", action="store_const", const=True, help="give noise to the nearest cluster")
    add = group("CFPlus", CFPlusParams)
    add(
        "threshold",
        _or_auto(_distance),
        "the distance that counts as near; for geo 100m, 2km, 500ft or 1mi",
        "DISTANCE",
    )
    add("min_cluster_size", int, "smaller clusters become noise")
    add("n_clusters", int, "ask for this many clusters")
    add("max_microclusters", int, "bounds memory")
    add("branching_factor", int, "the most entries in an inner node of the tree")
    add("leaf_size", int, "the most entries in a leaf")
    add = group("SNN", SNNParams)
    add("n_neighbors", _or_auto(int), "the neighbours that each point lists")
    add("min_shared", _or_auto(int), "the shared neighbours that make a link strong")
    add("min_density", _or_auto(int), "the least density of a core point; 0 is Jarvis-Patrick")
    add("density", str, "count the strong links, or sum the similarities", "|".join(DENSITIES))


def _engines(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("engines").add_argument
    add(
        "--engine",
        choices=("local", "spark", "dask"),
        help="run in partitions; local spills to disk, and needs nothing installed",
    )
    add(
        "--master",
        metavar="URL",
        help="the Spark master or Dask scheduler; default: start one here",
    )
    add("--partitions", type=_whole(1), metavar="N", help="default: chosen from the size")


def _pattern(parser: ArgumentParser) -> None:
    parser.add_argument(
        "layout", metavar="LAYOUT", help="where the centres lie: grid, random or sine"
    )
    add = parser.add_argument_group(
        "pattern", "The defaults are the paper's: about 4M rows."
    ).add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        required=True,
        help=".csv, .tsv, .parquet or .npy; - is stdout",
    )
    add("--n-rows", "--rows", type=int, metavar="N", help="scale the sizes to this total")
    add("--n-clusters", type=int, metavar="N", help="how many clusters")
    add("--n-columns", type=int, metavar="N", help="how many columns, besides the label")
    for end, word in (("min", "least"), ("max", "greatest")):
        add(f"--{end}-radius", type=float, metavar="R", help=f"the {word} radius of a cluster")
        add(f"--{end}-size", type=int, metavar="N", help=f"the {word} number of rows in a cluster")
    add("--spacing", type=float, metavar="X", help="grid: the distance between centres, in radii")
    add("--cycles", type=int, metavar="N", help="sine: how many waves")
    add("--shape", metavar="disc|gaussian", help="evenly filled, or with σ = radius / √2")
    add("--shuffle", action=BooleanOptionalAction, help="mix the clusters (the default)")
    add("--seed", type=int, metavar="N", help="the same seed gives the same rows")


def _truth(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--truth", metavar="COLUMN", required=True, help="the true classes")
    add("--cluster-column", metavar="NAME", default="cluster", help="the labels to score")
    add(
        "--noise",
        metavar="group|singletons",
        default="group",
        help="-1 is one group, or true noise is left out and each row called noise stands alone",
    )


def _text_input(parser: ArgumentParser) -> None:
    add = parser.add_argument_group(
        "text input", "All of these are found by themselves."
    ).add_argument
    add("--encoding", metavar="NAME", help="such as utf-8, cp1252 or cp850")
    add("--separator", type=_separator, metavar="SIGN", help="such as ';' or tab")
    add("--decimal", choices=(".", ","), metavar="SIGN", help="the decimal mark: . or ,")
    add("--header", action=BooleanOptionalAction, help="whether a row names the columns")
    add("--skip-lines", type=_whole(0), metavar="N", help="how many lines are above the table")


def _manners(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print the summary as JSON")
    add("-q", "--quiet", action="store_true", help="print only errors")
    add(
        "--threads",
        type=_whole(1, MOST_THREADS),
        metavar="N",
        help="default: all cores; never changes a label",
    )


def _whole(least: int, most: int = 1_000_000) -> Callable[[str], int]:
    def whole(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most:,}")
        return int(text)

    return whole


def _or_auto(kind: Callable[[str], object]) -> Callable[[str], object]:
    def number(text: str) -> object:
        return "auto" if text == "auto" else kind(text)

    return number


def _distance(text: str) -> Distance:
    number, unit = re.split(rf"\s*({'|'.join(_METRES)})?$", text.lower(), maxsplit=1)[:2]
    try:
        return Distance(float(number) * _METRES.get(unit, 1), bool(unit))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a distance such as 0.5, 100m or 2km") from None


def _separator(text: str) -> str:
    sign = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(sign) != 1 or not sign.isascii() or sign in '"\r\n\0':
        raise ArgumentTypeError(f"{text!r} is not one sign, tab or space")
    return sign
