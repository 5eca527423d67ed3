"""The flags that say where and how a command runs."""

from argparse import ArgumentParser

from covey.cli.flags.values import whole_number
from covey.core.params import MOST_THREADS


def add_engines(parser: ArgumentParser) -> None:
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
    add("--partitions", type=whole_number(1), metavar="N", help="default: chosen from the size")


def add_console(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--json", action="store_true", help="print the summary as JSON")
    add("-q", "--quiet", action="store_true", help="print only errors")
    add(
        "--threads",
        type=whole_number(1, MOST_THREADS),
        metavar="N",
        help="default: all cores; never changes a label",
    )
