"""Seeded random programs, which mix every kind of control with values of changing types.

ADJOIN_TEST_PROGRAMS says how many to try. One that fails is shrunk.
"""

import importlib.util
import inspect
import itertools
import os
import random
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import assert_close, differences
from processes import Project

import adjoin

SEEDS = range(int(os.environ.get("ADJOIN_TEST_PROGRAMS", "10")))
TEMPLATE = """
import math
import numpy as np

class Link:
    def __init__(self, value, rest):
        self.value, self.rest = value, rest

def number(held):
    if held is None:
        return 1
    if isinstance(held, tuple):
        return held[0] * held[1]
    if isinstance(held, Link):
        return held.value + 0.5 * number(held.rest)
    return held[0] if isinstance(held, (list, np.ndarray)) else held

def program(x, items, state):
    a, b, c, k, held, y = 0, x[0], 0.5, 1, None, x.copy()

    def bump(value):
        nonlocal c
        c = math.sin(c + value)
        return c

    def result():
        return c + state.w * x[1] + sum(items) + state.table["p"] * number(state.held)

    try:
{body}
    except (IndexError, ZeroDivisionError, ValueError):
        a = a + 1
    return a + b * k + y[2] + number(held) + result()
"""


class Generator:
    def __init__(self, seed):
        self.pick = random.Random(seed).choice

    def integer(self):
        return self.pick(["k", "k", "2", "len(items)", "(k - 2)", "(6 // (k - 2))", "-1"])

    def place(self):
        index = self.pick([f"{self.integer()} % 3", self.integer()])
        arrays = [f"x[{index}]", f"y[{index}]", f"items[{index}]"]
        return self.pick(["a", "a", "b", "b", "state.w", 'state.table["p"]', *arrays])

    def value(self, depth=2):
        if depth == 0:
            return self.pick([self.place(), self.place(), "0.7", "1", "k", "number(held)"])
        one, two = self.value(depth - 1), self.value(depth - 1)
        return self.pick(
            [
                f"math.sin({one} * {two})",
                f"math.tanh({one} - {two})",
                f"({one} if {self.condition()} else {two})",
                f"max({one}, 0.3 * {two} + 0.01)",
                f"bump({one})",
                one,
            ]
        )

    def condition(self):
        compared = f"{self.place()} > 0.123"
        return self.pick(
            [compared, f"k % 2 and {compared}", "held is None", f"k > 2 or {compared}"]
        )

    def simple(self, in_loop):
        value = self.value()
        holder = self.pick(["held", "held", "state.held"])
        held = self.pick([value, "None", f"({value}, k)", "y", "items", f"Link({value}, held)"])
        leaving = self.pick(
            ["return a + result()", "raise ValueError(k)"] + ["break", "continue"] * 2 * in_loop
        )
        return self.pick(
            [
                *[f"{self.place()} {operator} {value}" for operator in ("=", "=", "+=", "*=")],
                f"{holder} = {held}",
                f"items.append({value})",
                "k = (k * 3 + 1) % 5",
                "x, y = y, x" if in_loop else "y = x[::-1]",
                f"if {self.condition()}: {leaving}",
            ]
        )

    def block(self, depth, in_loop):
        lines = []
        for _ in range(self.pick([1, 2, 3] if depth < 2 else [3])):
            loop = self.pick(["for _ in range(k)", "for b in x", "for a, _ in zip(y, (1, 2.0))"])
            clauses = self.pick(
                [
                    *[[]] * 4,
                    [f"if {self.condition()}", "else"],
                    [loop],
                    [loop, "else"],
                    ["try", self.pick(["except IndexError", "except Exception"])],
                    ["try", "except ValueError", "else", "finally"],
                ]
            )
            if not clauses or depth == 0:
                lines.append(self.simple(in_loop))
                continue
            for clause in clauses:
                body = self.block(depth - 1, in_loop or clause.startswith("for"))
                lines += [f"{clause}:", *(f"    {line}" for line in body)]
        return lines


def arguments():
    state = SimpleNamespace(w=0.61, held=None, table={"p": -0.37})
    return np.array([0.83, -0.41, 0.29]), [0.47, -0.73], state


def effects(x, items, state):
    return x, [float(item) for item in items], float(state.w), float(state.table["p"])


def text_of(lines):
    return TEMPLATE.format(body="\n".join(f"        {line}" for line in lines or ["pass"]))


def load(lines, path):
    path.write_text(text_of(lines))
    spec = importlib.util.spec_from_file_location(path.stem, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.program


def compare(program, strict):
    value = float(program(*(left := arguments())))
    want = differences(program, *arguments())

    def check(got, given):
        assert_close((float(got), effects(*given)), (value, effects(*left)))

    got, gradient = adjoin.value_and_grad(program, (0, 1, 2), strict=strict)(
        *(given := arguments())
    )
    check(got, given)
    assert_close(gradient, want, 1e-5, "gradient")
    got, pullback = adjoin.vjp(program, *(given := arguments()), strict=strict)
    check(got, given)
    assert_close(pullback(1.0), want, 1e-5, "pullback")
    got, tangent = adjoin.jvp(
        program, given := arguments(), (np.ones(3), None, None), strict=strict
    )
    check(got, given)
    assert_close(float(tangent), want[0].sum(), 1e-5, "tangent")


def smaller_than(lines):
    """Without one statement or clause, or with a statement's body in its place."""
    depths = [len(line) - len(line.lstrip()) for line in lines]
    for i, depth in enumerate(depths):
        end = next((j for j in range(i + 1, len(lines)) if depths[j] <= depth), len(lines))
        last = end
        while last < len(lines) and (
            depths[last] > depth or lines[last][depth:].startswith(("else", "except", "finally"))
        ):
            last += 1
        yield lines[:i] + lines[last:]
        if end > i + 1:
            yield lines[:i] + [line[4:] for line in lines[i + 1 : end]] + lines[last:]
        elif lines[i].strip() != "pass":
            yield lines[:i] + [" " * depth + "pass"] + lines[end:]


def shrunk(lines, fails):
    def still_fails(candidate):
        try:
            compile(text_of(candidate), "candidate", "exec")
        except SyntaxError:
            return False
        return fails(candidate)

    while (smaller := next(filter(still_fails, smaller_than(lines)), None)) is not None:
        lines = smaller
    return lines


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_agrees_with_python_and_finite_differences(seed, tmp_path):
    numbers = itertools.count()

    def fault_in(lines):
        try:
            compare(load(lines, tmp_path / f"generated{next(numbers)}.py"), strict=seed % 3 == 2)
        except Exception as error:
            return error
        return None

    lines = Generator(seed).block(2, False)
    if fault := fault_in(lines):
        smallest = shrunk(lines, lambda each: type(fault_in(each)) is type(fault))
        raise AssertionError("\n".join(["the smallest body that fails:", *smallest])) from fault


def test_shrinking_leaves_only_what_a_fault_needs():
    lines = next(
        each
        for seed in itertools.count()
        if len(each := Generator(seed).block(2, False)) > 20 and "x, y = y, x" in text_of(each)
    )
    assert shrunk(lines, lambda each: "x, y = y, x" in text_of(each)) == ["x, y = y, x"]


@pytest.mark.parametrize("seed", SEEDS[::5])
def test_a_random_program_gives_the_same_from_the_cache(seed, tmp_path):
    project = Project(tmp_path)
    project.write("generated", text_of(Generator(seed).block(2, False)))
    script = f"""
from types import SimpleNamespace
from generated import program
{inspect.getsource(arguments)}
value, (dx, items, state) = adjoin.value_and_grad(program, (0, 1, 2))(*arguments())
report(answer=[float(each) for each in (value, *dx, *items, state.w, state.table["p"])])
"""
    cold, warm = project.run(script), project.run(script)
    assert cold["compiled"] > 0 == warm["compiled"]
    assert warm["answer"] == cold["answer"]
