"""The benchmarks still run. Each checks its gradients against hand-written ones as it does."""

import subprocess
import sys
from pathlib import Path

RUN = Path(__file__).parent.parent / "bench/run.py"


def test_every_benchmark_gives_the_right_gradient():
    command = [
        sys.executable,
        RUN,
        "--size=small",
        "--seconds=0",
        "--rounds=1",
        "--no-jax",
        "--no-enzyme",
        "--no-julia",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    assert done.returncode == 0, done.stderr
    assert "| higher order " in done.stdout
    assert "| checkpointed " in done.stdout
    for row in (
        "gmm",
        "trace_ab",
        "flight",
        "geometric mean",
        "boxes its result",
        "first call",
        "chain",
    ):
        assert f"| {row} " in done.stdout
    assert "| cached call " in done.stdout
    assert "| pair_energy " in done.stdout
    assert "| rosenbrock " in done.stdout
