"""`python -m covey`."""

from covey.cli.main import command

command()
