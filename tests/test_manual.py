"""The examples in the README and the recipes run as they are written, and links lead somewhere."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from covey.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]
RECIPES = (ROOT / "docs/recipes.md").read_text("utf-8")
WHOLE_EXAMPLES = (ROOT / "README.md").read_text("utf-8") + RECIPES


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "code", re.findall(r"```python\n(.*?)```", WHOLE_EXAMPLES, re.S), ids=lambda code: len(code)
)
def test_python_examples(code, request):
    if "pyspark" in code:
        request.getfixturevalue("java")
    settings = os.environ | {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": "--conf spark.ui.enabled=false pyspark-shell",
    }
    run = subprocess.run([sys.executable, "-c", code], env=settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    "line",
    re.findall(
        r"covey (cluster examples/.*)",
        WHOLE_EXAMPLES + (ROOT / "examples/README.md").read_text("utf-8"),
    ),
)
def test_command_examples(line):
    words = shlex.split(line)
    assert main(words) == 0
    assert all(Path(word).stat().st_size for word in words if "." in word)


PUBLIC_FILES = {
    "MixedConifer.laz": "formats/MixedConifer.laz",
}


@pytest.mark.parametrize(
    "line", re.findall(r"^covey (cluster (?!examples/).*)", RECIPES.replace("\\\n", ""), re.M)
)
def test_recipes_on_public_files(line, shared_data, capsys):
    _, name, *flags = shlex.split(line)
    Path(name).symlink_to(shared_data / PUBLIC_FILES[name])
    assert main(["cluster", name, *flags, "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["clusters"] > 1
    assert all(Path(output).stat().st_size for output in summary["outputs"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]
