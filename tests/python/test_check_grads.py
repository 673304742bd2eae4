"""check_grads passes what is right, and says where a rule is wrong."""

import math
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import adjoin


def mixed(x, options, n):
    x[0] *= options["gain"]
    return {"sum": math.sin(x[0]) * x[1] ** n, "both": (x, x, n)}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_passes_a_function_that_writes_and_returns_structures(dtype):
    x = np.array([0.5, 1.25], dtype)
    adjoin.check_grads(mixed, (x, {"gain": 1.5, "name": "a"}, 3), order=1)
    assert list(x) == [0.5, 1.25]


def product(value=0.0, slope=1.0, exponent=1):
    custom = adjoin.custom_jvp(lambda a, b: a * b)

    @custom.defjvp
    def rule(primals, tangents):
        (a, b), (da, db) = primals, tangents
        return a * b + value, da**exponent * b + slope * a * db

    return custom


@pytest.mark.parametrize(("mode", "name"), [("fwd", "forward"), ("rev", "reverse")])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"slope": 1.001}, "the derivative .* in `b`"),
        ({"slope": math.nan}, "the derivative"),
        ({"exponent": 2}, "the derivative .* in `a`"),
        ({"value": 0.01}, "the result"),
    ],
)
def test_it_names_the_mode_and_the_argument_that_are_wrong(mode, name, fault, words):
    adjoin.check_grads(product(), (2.0, 3.0), 1, (mode,))
    with pytest.raises(AssertionError, match=f"in {name} mode {words}"):
        adjoin.check_grads(product(**fault), (2.0, 3.0), 1, (mode,))


def test_order_two_passes_structures():
    adjoin.check_grads(mixed, (np.array([0.5, 1.25]), {"gain": 1.5, "name": "a"}, 3), order=2)


@pytest.mark.parametrize("mode", ["fwd", "rev"])
def test_order_two_finds_a_rule_that_is_right_only_to_first_order(mode):
    def exponential(treat):
        custom = adjoin.custom_jvp(lambda x: math.exp(x))
        custom.defjvps(lambda dx, y, x: dx * treat(y))
        return custom

    adjoin.check_grads(exponential(float), (0.5,), 3, (mode,))
    adjoin.check_grads(exponential(adjoin.stop_gradient), (0.5,), 1, (mode,))
    with pytest.raises(AssertionError, match=r"the derivative of the \w+ derivative of"):
        adjoin.check_grads(exponential(adjoin.stop_gradient), (0.5,), 2, (mode,))


def test_tolerances_can_be_given():
    adjoin.check_grads(product(slope=1.001), (2.0, 3.0), 1, rtol=0.01)
    adjoin.check_grads(product(slope=1.001), (2.0, 3.0), 1, atol=0.1)
    with pytest.raises(AssertionError):
        adjoin.check_grads(lambda x: math.exp(x), (2.0,), 1, eps=0.5)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [((1, 2), {}), ((1.0, 2.0), {"order": 0}), ((1.0, 2.0), {"modes": "rev"}), (1.0, {})],
)
def test_a_check_that_could_not_fail_is_refused(arguments, options):
    with pytest.raises((TypeError, ValueError)):
        adjoin.check_grads(product(), arguments, **options)


def test_the_manual_s_examples_run(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/custom-rules.md").read_text()
    script = tmp_path / "examples.py"
    script.write_text("\n".join(re.findall(r"(?s)```python\n(.*?)```", manual)))
    assert "bessel" in runpy.run_path(str(script))
