"""Engines move blocks of arrays between tasks: on this machine, on Spark or on Dask."""
