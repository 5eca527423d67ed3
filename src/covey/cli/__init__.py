"""The commands: they join files to the methods and the reports."""
