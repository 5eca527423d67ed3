"""CFPlus and SNN for Dask data frames and arrays."""

from covey.api.dask import SNN, CFPlus, load

__all__ = ["SNN", "CFPlus", "load"]
