"""Start a cluster of separate hosts on this machine, run its tests, and remove it.

    python -m tests.testbed [pytest's arguments, such as -m quick]

Three workers run Spark and Dask; a head runs their master and scheduler, and an S3 server. Each has
a network, a /tmp and a kernel cache of its own, and sees neither the checkout nor the driver's
files. The tests are the driver. All of it is inside new namespaces with no route out, so the kernel
removes every process, link and mount when this script ends, in whatever way.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.testbed import hosts

ISOLATED = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def obstacle():
    """Return why the test bed cannot run here, if it cannot."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "needs root on Linux, to make network namespaces"
    for program in ("ip", "unshare", "java"):
        if not shutil.which(program):
            return f"needs the program {program}"
    trial = subprocess.run([*ISOLATED, "true"], capture_output=True, text=True)
    return f"needs namespaces ({trial.stderr.strip()})" if trial.returncode else None


def install(folder):
    """Install covey from a clone, as users do. Its dependencies are this Python's.

    Each host's kernel cache starts as a copy of the checkout's, which spares minutes of compiling.
    """
    clone, ignored = folder / "clone", shutil.ignore_patterns("__pycache__", "*.egg-info")
    shutil.copytree(hosts.CHECKOUT / "src", clone / "src", ignore=ignored)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(hosts.CHECKOUT / name, clone)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder / "site"]
    subprocess.run([*pip, clone], check=True)
    for kernel in (hosts.CHECKOUT / "src").glob("covey/**/__pycache__/*.nb[ci]"):
        copy = folder / "site" / kernel.relative_to(hosts.CHECKOUT / "src")
        if copy.parent.is_dir():
            shutil.copy(kernel, copy)
    for host in hosts.ADDRESSES:
        shutil.copytree(folder / "site", folder / host / "site")


def outside(arguments):
    if reason := obstacle():
        print(f"Skipped: the test bed {reason}.")
        return 1 if os.environ.get("CI") else 0
    with tempfile.TemporaryDirectory(prefix="covey-testbed-") as folder:
        install(Path(folder))
        command = [*ISOLATED, sys.executable, "-m", "tests.testbed", *arguments]
        return subprocess.run(command, env=os.environ | {hosts.FOLDER: folder}).returncode


def inside(arguments):
    hosts.make_network()
    command = [sys.executable, "-m", "pytest", Path(__file__).parent, *arguments]
    tests = subprocess.Popen(command, env=hosts.environment("driver"))
    while True:  # as the first process of its namespace, this one inherits every orphan
        process, status = os.wait()
        if process == tests.pid:
            return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit((inside if hosts.FOLDER in os.environ else outside)(sys.argv[1:]))
