"""The examples run as a user would run them, and find what they set out to."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_rod_s_conductivity_is_recovered():
    rows = {row[0]: row[-6:] for row in map(str.split, output_of("fit.py").splitlines()) if row}
    found, truth = (np.array(rows[name], float) for name in ("200", "truth"))
    np.testing.assert_allclose(found, truth, atol=0.005)


def test_the_ode_s_rates_are_recovered_and_plotted(tmp_path):
    lines = output_of("ode.py", tmp_path / "fit.png").splitlines()[1:5]
    found, truth = np.array([line.split()[-2:] for line in lines], float).T
    np.testing.assert_allclose(found, truth, rtol=0.05)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


def test_the_molecule_relaxes_and_keeps_its_energy():
    output = output_of("force_field.py")
    assert float(re.search(r"force left is (\S+)\.", output)[1]) < 1e-4
    assert float(re.search(r"within (\S+)%", output)[1]) < 0.5


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
def test_the_graph_network_learns():
    accuracies = [
        float(line.split()[-1]) for line in output_of("graph_network.py").splitlines()[1:]
    ]
    assert accuracies[0] < 0.6 < 0.9 < accuracies[-1]
