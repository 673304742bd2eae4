"""The Python in the README and the manual runs, and prints what its comments say."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/numpy.md",
        "docs/threads.md",
        "docs/checkpointing.md",
        "docs/profiling.md",
    ],
)
def test_the_examples_print_what_they_say(page, tmp_path):
    check("\n".join(blocks_of(page)), tmp_path)


def test_the_interpreter_s_example(tmp_path):
    check(*blocks_of("docs/interpreter.md"), tmp_path)


@pytest.mark.parametrize("neighbour", ["scipy", "torch", "jax", "numba"])
def test_the_example_for_a_neighbour(neighbour, tmp_path):
    if not importlib.util.find_spec(neighbour):
        pytest.skip(f"{neighbour} is not installed")
    (script,) = (each for each in blocks_of("docs/neighbours.md") if f"import {neighbour}" in each)
    check(script, tmp_path)


def blocks_of(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def check(script, tmp_path):
    (tmp_path / "examples.py").write_text(script)
    command = [sys.executable, "examples.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", script) != []
