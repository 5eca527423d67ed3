import psutil
import pytest

from covey.core.memory import free_bytes


@pytest.mark.parametrize(
    ("limit", "is_less"), [("max\n", False), (f"{2**63}\n", False), ("9\n", True)]
)
def test_a_containers_limit_counts(limit, is_less, tmp_path, monkeypatch):
    (tmp_path / "limit").write_text(limit)
    monkeypatch.setattr(
        "covey.core.memory._CONTAINER_LIMITS", [tmp_path / "limit", tmp_path / "no"]
    )
    assert (free_bytes() == 0) == is_less
    assert free_bytes() <= psutil.virtual_memory().total
