"""Which flags each command takes. Imports nothing heavy, so that `covey --help` answers at once."""

from argparse import (
    ArgumentParser,
    RawDescriptionHelpFormatter,
)

from covey import __version__
from covey.cli.flags.inputs import (
    add_columns,
    add_conditions,
    add_file_parts,
    add_groups,
    add_inputs,
    add_model,
    add_preparation,
    add_text_input,
    add_truth,
)
from covey.cli.flags.methods import add_methods
from covey.cli.flags.outputs import add_cluster_outputs, add_row_output, add_suggest_outputs
from covey.cli.flags.pattern import add_pattern
from covey.cli.flags.running import add_console, add_engines
from covey.cli.flags.values import Once

_COMMANDS = {
    "cluster": (
        "find clusters, and write each row with its label",
        """covey cluster incidents.csv -o labelled.csv --plot map.png
  covey cluster trips/ --lat pickup_lat --lon pickup_lon --threshold 100m --report report.html
  covey cluster calls.csv.gz --by month --clusters hotspots.geojson
  covey cluster crimes.xlsx --max-radius 200m --n-clusters 20 --summarize kind --report top.html
  covey cluster quakes.csv --threshold 10km --time time --window 1d --clusters swarms.csv
  covey cluster forest.laz --where "z > 5" --columns x,y --max-radius 4m -o crowns.laz
  covey cluster texts.parquet -o topics.parquet""",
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
        "cluster": (
            add_inputs,
            add_cluster_outputs,
            add_columns,
            add_preparation,
            add_groups,
            add_methods,
            add_engines,
        ),
        "predict": (add_model, add_inputs, add_row_output, add_columns),
        "suggest": (add_inputs, add_suggest_outputs, add_columns, add_preparation, add_methods),
        "generate": (add_pattern,),
        "score": (add_inputs, add_truth),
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
        command.register("action", None, Once)
        for add_flags in flags[name]:
            add_flags(command)
        if add_columns in flags[name]:
            add_conditions(command)
        if add_inputs in flags[name]:
            add_file_parts(command)
            add_text_input(command)
        add_console(command)
    parser.set_defaults(by=[], weight=None, scale=False, engine=None, crs=None)
    return parser
