"""The flags of `covey generate`."""

from argparse import ArgumentParser, BooleanOptionalAction


def add_pattern(parser: ArgumentParser) -> None:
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
