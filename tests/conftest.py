import os
import shutil
from pathlib import Path

import pytest


def _missing(reason):
    """Skip on a user's machine, but never in CI."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        _missing("needs the data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def java():
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        _missing("needs Java")
