"""adjoin.jax.function, beside JAX's own derivatives."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

# JAX starts threads that make a later `fork` unsafe, so it is kept out of the other tests' process.
SCRIPT = Path(__file__).with_name("with_jax.py")


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="JAX is not installed")
def test_it_works_under_jit_grad_and_vmap():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", SCRIPT]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
