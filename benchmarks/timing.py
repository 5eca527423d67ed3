"""What the speed benchmarks share: a stopwatch, a table and a command line."""

import argparse
import os
import platform
import time


def timed(run, repeats=3, patience=3.0):
    """Return the best time of up to `repeats` runs, and the result. Slow runs end it sooner.

    A first run may be slow for compiling, so it takes a second one, or ten times the patience.
    """
    best = float("inf")
    for repeat in range(repeats):
        start = time.perf_counter()
        result = run()
        best = min(best, time.perf_counter() - start)
        if best > patience * (1 if repeat else 10):
            break
    return best, result


def seconds(run, repeats=3):
    return timed(run, repeats)[0]


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def run_parts(description, parts, quick_share):
    """Run the parts named on the command line, or all, each with the share of the rows to use."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    parser.add_argument("--quick", action="store_true", help="use few rows, to check that it runs")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no part is called {unknown.pop()}")
    print(f"Warm, on {os.cpu_count()} {platform.machine()} cores; the best of a few runs.")
    for part in options.parts or parts:
        print()
        parts[part](quick_share if options.quick else 1)
