import psutil
import pytest

from covey.core.memory import free_bytes

V2, V1 = ("", "memory.max", "anon"), ("memory", "memory.limit_in_bytes", "total_rss")


@pytest.fixture
def limit(tmp_path, monkeypatch):
    monkeypatch.setattr("covey.core.memory._MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr("covey.core.memory._CGROUPS", tmp_path)

    def set_limit(version, group, value):
        controller, name, used = version
        (tmp_path / "cgroup").write_text(f"3:cpu:/\n0:{controller}:/slurm/job/step\n")
        folder = tmp_path / controller / group
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")
        (folder / "memory.stat").write_text(f"file 5000\n{used} 300\n")

    return set_limit


@pytest.mark.parametrize("version", [V2, V1])
@pytest.mark.parametrize("group", ["", "slurm/job", "slurm/job/step"])
def test_the_limit_of_a_container_or_a_job_counts_less_what_it_uses(limit, version, group):
    limit(version, "slurm", 2000)
    limit(version, group, 1000)
    assert free_bytes() == 700


@pytest.mark.parametrize("value", ["max", 2**63])
def test_without_a_limit_the_machine_counts(limit, value):
    limit(V2, "", value)
    assert 0 < free_bytes() <= psutil.virtual_memory().total


def test_a_slurm_job_without_cgroups_keeps_to_what_it_asked_for(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    assert free_bytes() == 0
