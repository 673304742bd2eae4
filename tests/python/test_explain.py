"""`explain` lays each byte of tape and each loop at the right line."""

import inspect
import math
import re

import numpy as np
import pytest
from oracle import rand

import adjoin


def findings(text, function):
    """What is said of each line that has a comment, by that comment."""
    lines, first = inspect.getsourcelines(function)
    found = {}
    for number, line in enumerate(lines, first):
        if "# " in line:
            block = re.search(rf"^{re.escape(__file__)}:{number}: .*\n((?:    .*\n)*)", text, re.M)
            found[line.partition("# ")[2].strip()] = block[1] if block else ""
    return found


def total_bytes(words, label="tape"):
    counts = re.findall(rf"{label}: .*: ([\d,]+) bytes? in all", words)
    return sum(int(each.replace(",", "")) for each in counts)


def mixed(u, picks):
    for i in range(len(u)):  # elementwise
        u[i] = 2 * u[i] + 1  # linear
    for i in range(len(u)):
        u[i] = np.exp(u[i])  # exp
    x = 0.5
    for i in range(len(u)):  # recurrence
        x = np.sin(x + u[i])  # chain
    for i in range(len(picks)):  # gather
        x += u[picks[i]]
    while x > 0.1:  # open-ended
        x = 0.5 * x
    return x


def test_each_line_has_its_own_bytes_and_each_loop_its_reason():
    text = adjoin.explain(mixed, rand(10_000), np.arange(50))
    said = findings(text, mixed)
    assert said["linear"] == ""
    assert "the result of `exp`" in said["exp"]
    for line in ("exp", "chain"):
        assert total_bytes(said[line]) == pytest.approx(80_000, abs=64)
    assert f"In all, {total_bytes(text):,} bytes went on the tape." in text
    assert "forward sweep, vectorised" in said["elementwise"]
    assert "reverse sweep, vectorised" in said["elementwise"]
    assert "not vectorised: each iteration needs a value from the one before" in said["recurrence"]
    assert "forward sweep, not vectorised: it has a check that may stop it" in said["gather"]
    assert re.search("reverse sweep, not vectorised: .*memory", said["gather"])
    assert "not vectorised: its length is not known" in said["open-ended"]
    assert repr(text) == str(text)


def test_a_second_explanation_counts_only_its_own_call():
    sizes = [total_bytes(adjoin.explain(mixed, rand(n), np.arange(5))) for n in (4000, 1000)]
    assert sizes[0] - sizes[1] == pytest.approx(2 * 8 * 3000, abs=64)


def test_a_callee_has_its_own_lines_and_a_fused_loop_frees_its_tape():
    def squash(v):
        return math.tanh(v)  # callee

    def rows(a):
        total = 0.0
        for i in range(len(a)):  # outer
            s = 0.0
            for k in range(a.shape[1]):
                for j in range(a.shape[2]):
                    s += squash(a[i, k, j])
            total += s * s
        return total

    text = adjoin.explain(rows, rand(3, 2, 100))
    assert "freed within each iteration" in findings(text, squash)["callee"]
    assert "in both sweeps at once" in findings(text, rows)["outer"]


def test_a_loop_in_lanes_is_said_to_be_vectorised():
    def largest(u):
        best = -math.inf
        for i in range(len(u)):  # maximum
            best = max(best, u[i])
        return best

    said = findings(adjoin.explain(adjoin.jit(largest), rand(100)), largest)["maximum"]
    assert said.strip() == "loop: vectorised, with its iterations side by side in lanes"
    text = adjoin.explain(adjoin.jit(largest, strict=True), rand(100))
    assert "not vectorised" in text and text.endswith("Nothing goes on the tape.")


def test_arrays_that_the_tape_keeps_alive_are_counted_where_they_are_made():
    def iterate(u, steps):
        for _ in range(steps):
            u = u * u[::-1]  # made
        return u

    said = findings(adjoin.explain(iterate, rand(1000), 10), iterate)["made"]
    assert 80_000 <= total_bytes(said, "keeps") <= 160_000


def test_a_transform_brings_its_options():
    def scaled(n, x):
        for _ in range(n):  # steps
            x = math.sin(x)
        return x, n

    gradient = adjoin.grad(scaled, 1, has_aux=True, tape_budget=10_000)
    said = findings(adjoin.explain(gradient, 100_000, 0.5), scaled)
    assert "checkpointed if the budget is short" in said["steps"]
    with pytest.raises(TypeError, match="not its hessian"):
        adjoin.explain(adjoin.hessian(scaled), 3, 0.5)


def test_the_function_runs_once_and_its_errors_are_its_own(capsys):
    def noisy(u, i):
        for _ in range(len(u)):  # calls out
            print("step")
            u[i] = u[i] * u[0]
        return u[i]

    u = np.array([2.0, 1.0])
    assert "a call to the host" in findings(adjoin.explain(noisy, u, 1), noisy)["calls out"]
    assert (u[1], capsys.readouterr().out) == (4.0, "step\n" * 2)
    with pytest.raises(IndexError):
        adjoin.explain(noisy, u, 2)
