"""Rerun the experiments of Ryu and Jung (2020), on CF+ERC and its five baselines."""

from benchmarks.papers.cfplus_baselines import clusters, columns, patterns, rows, spark, tables
from benchmarks.papers.cfplus_data import FULL, QUICK
from benchmarks.papers.cfplus_scaling import balance, large, samples
from benchmarks.papers.command import run_paper

EXPERIMENTS = {
    run.__name__: run
    for run in (patterns, rows, clusters, columns, tables, samples, balance, spark, large)
}

if __name__ == "__main__":
    run_paper("cfplus", __doc__, EXPERIMENTS, FULL, QUICK)
