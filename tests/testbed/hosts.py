"""The hosts of the test bed: their network, what runs on them, and what can befall them."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
FOLDER = "COVEY_TESTBED"  # the variable that names the test bed's folder, inside it
WORKERS = ("worker1", "worker2", "worker3")
ADDRESSES = {name: f"10.77.0.{n}" for n, name in enumerate(("driver", "head", *WORKERS), 1)}
HEAD = ADDRESSES["head"]
MASTERS = {"spark": f"spark://{HEAD}:7077", "dask": f"tcp://{HEAD}:8786"}
S3_PORT, SECRET = 9000, "not-a-real-secret"


def folder(host):
    """Return what a host has as /tmp."""
    return Path(os.environ[FOLDER], host)


def environment(host):
    home = folder(host) if host == "driver" else Path("/tmp")
    inherited = ("PATH", "JAVA_HOME", "LANG", "CI", *[FOLDER] * (host == "driver"))
    return {name: os.environ[name] for name in inherited if name in os.environ} | {
        "HOME": str(home),
        "TMPDIR": str(home),
        "PYTHONPATH": str(home / "site"),
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": ADDRESSES[host],
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # many JVMs, few cores
        "AWS_ENDPOINT_URL": f"http://{HEAD}:{S3_PORT}",
        "AWS_REGION": "us-east-1",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "testbed",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def make_network():
    """Join the hosts by a bridge, which is the driver's own interface."""
    Path("/run/netns").mkdir(exist_ok=True)
    names = folder("driver") / "hosts"
    lines = (f"{address} {host}" for host, address in ADDRESSES.items())
    names.write_text("\n".join([f"127.0.0.1 localhost {socket.gethostname()}", *lines, ""]))
    script = [
        "mount -t tmpfs netns /run/netns",
        f"mount --bind {shlex.quote(str(names))} /etc/hosts",
        "ip link set lo up",
        "ip link add lan up type bridge",
        f"ip address add {ADDRESSES['driver']}/24 dev lan",
    ]
    for host in ("head", *WORKERS):
        script += [
            f"ip netns add {host}",
            f"ip link add {host} up master lan type veth peer name eth0 netns {host}",
            f"ip -n {host} address add {ADDRESSES[host]}/24 dev eth0",
            f"ip -n {host} link set eth0 up",
            f"ip -n {host} link set lo up",
        ]
    subprocess.run(["sh", "-ec", "\n".join(script)], check=True)


def on(host, *command):
    """Return a command line that runs on a host, where the driver's files are hidden."""
    home, steps = folder(host), []
    for name in ("src", "tests", "../shared"):
        if (CHECKOUT / name).exists():
            steps.append(["mount", "-t", "tmpfs", "hidden", CHECKOUT / name])
    for python in map(Path, {sys.prefix, sys.base_prefix}):
        if python.is_relative_to("/tmp"):
            kept = home / python.relative_to("/tmp")
            steps += [["mkdir", "-p", kept], ["mount", "--bind", python, kept]]
    steps += [["mount", "--rbind", home, "/tmp"], ["cd", "/tmp"], ["exec", *command]]
    script = "\n".join(shlex.join(map(str, step)) for step in steps)
    return ["ip", "netns", "exec", host, "sh", "-ec", script]


def start(host, *command):
    with (folder(host) / "log").open("a") as log:
        subprocess.Popen(on(host, *command), env=environment(host), stdout=log, stderr=log)


def start_s3():
    start("head", sys.executable, "-m", "moto.server", "-H", HEAD, "-p", S3_PORT)
    wait_for(lambda: _answers(S3_PORT))


def start_master(engine):
    if engine == "spark":
        start("head", _spark_class(), "org.apache.spark.deploy.master.Master", "--host", HEAD)
    else:
        start("head", *_dask("scheduler"), "--host", HEAD, "--no-dashboard")
    wait_for(lambda: _answers(int(MASTERS[engine].rpartition(":")[2])))


def start_worker(engine, host):
    if engine == "spark":
        worker = [_spark_class(), "org.apache.spark.deploy.worker.Worker", "--cores", 1]
        command = [*worker, "--memory", "2g", "--work-dir", "/tmp/work"]
    else:
        command = [*_dask("worker"), "--nthreads", 1, "--memory-limit", "4GB", "--no-dashboard"]
    start(host, *command, "--host", ADDRESSES[host], MASTERS[engine])


def processes(host):
    return list(map(int, subprocess.check_output(["ip", "netns", "pids", host]).split()))


def logs(host):
    paths = [folder(host) / "log", *folder(host).glob("work/*/*/std*")]
    return [path.read_text(errors="replace") for path in paths]


def kill(host):
    """End all that runs on a host at once, as a power cut would."""
    while running := processes(host):
        for process in running:
            with suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)


def plug(host, plugged):
    """Plug a host's cable in, or pull it out, so that its packets vanish without an error."""
    where = ["master", "lan"] if plugged else ["nomaster"]
    subprocess.run(["ip", "link", "set", host, *where], check=True)


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            logs = ((folder(host) / "log").read_text()[-2000:] for host in ("head", WORKERS[0]))
            raise TimeoutError("\n".join(["The test bed is stuck. Its logs end:", *logs]))
        time.sleep(0.2)


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex((HEAD, port)) == 0


def _spark_class():
    return Path(find_spec("pyspark").origin).parent / "bin" / "spark-class"


def _dask(command):
    return sys.executable, "-m", "dask", command
