"""What a process finds of an earlier one's work, and what it lets go of."""

import gc
import weakref
from pathlib import Path

import pytest
from processes import Project

import adjoin
from adjoin._runtime import cache

MODEL = """
    def pick(x, i):
        if i > 9:
            raise ValueError(f"{i} is too large")
        if i == 9:
            {x[0]}
        return x[i] ** 2
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_second_process_neither_lowers_nor_compiles_the_workloads(project):
    script = f"""
        sys.path.append({str(Path(__file__).parents[2] / "bench")!r})
        from workloads import WORKLOADS
        found = [adjoin.grad(w.fn, w.argnums)(*w.make_args("small")) for w in WORKLOADS]
        report(gradients=[each.tolist() for gradients in found for each in gradients])
    """
    cold, warm = project.run(script), project.run(script)
    assert (cold["lowered"], cold["compiled"], cold["disk_hits"]) == (10, 10, 0)
    assert (warm["lowered"], warm["compiled"], warm["disk_hits"]) == (0, 0, 10)
    assert warm["gradients"] == cold["gradients"]


def test_objects_go_in_and_come_out_of_stored_code(project):
    project.write(
        "net",
        """
        import dataclasses, math, typing
        import numpy as np

        class Trace(typing.NamedTuple):
            last: object
            notes: dict

        @dataclasses.dataclass
        class Scale:
            by: np.ndarray
            calls: int = 0
            def __call__(self, x):
                self.calls += 1
                return self.by[0] * x

        @dataclasses.dataclass
        class Shift:
            by: float
            def __call__(self, x):
                return x + self.by

        def run(layers, x):
            for layer in layers:
                x = layer(x)
            return x * x, Trace(Shift(x) if x > 0 else None, {"mode": "train", "xs": [x]})
        """,
    )
    script = """
        from net import *
        layers = [Scale(np.array([2.0])), Shift(1.0), Scale(np.array([3.0]))]
        (first, shift, last), trace = adjoin.grad(run, has_aux=True)(layers, 0.5)
        out, pullback = adjoin.vjp(lambda layers: run(layers, 0.5)[0], layers)
        numbers = [first.by[0], shift.by, last.by[0], pullback(2.0)[0][1].by, layers[0].calls]
        report(numbers=numbers, same=trace == Trace(Shift(6.0), {"mode": "train", "xs": [6.0]}))
    """
    for outcome in (project.run(script), warm := project.run(script)):
        assert outcome["numbers"] == [18.0, 36.0, 24.0, 72.0, 2]
        assert outcome["same"]
    assert (warm["lowered"], warm["compiled"]) == (0, 0)


def test_a_function_that_has_moved_reports_its_new_lines_with_its_old_code(project):
    script = """
        errors = []
        for i in (5, 10, 9):
            try:
                adjoin.grad(importlib.import_module(%r).pick)(np.ones(3), i)
            except Exception as error:
                last = traceback.extract_tb(error.__traceback__)[-1]
                errors.append([last.filename.split("/")[-1], last.lineno, last.name, str(error)])
        report(errors=errors)
    """
    project.write("model", MODEL)
    before = project.run(script % "model")["errors"]
    project.write("renamed", "\n" * 20 + MODEL)
    after = project.run(script % "renamed")
    assert [each[:3] for each in before] == [["model.py", line, "pick"] for line in (7, 4, 6)]
    bounds, raised, refused = after["errors"]
    assert bounds == ["renamed.py", 27, "pick", before[0][3]]
    assert raised == ["renamed.py", 24, "pick", "10 is too large"]
    assert 'renamed.py", line 26, in pick\n    {x[0]}\n    ^^^^^^' in refused[3]
    assert (after["lowered"], after["compiled"]) == (0, 0)

    project.write("model", MODEL.replace("        return", "        # Squared.\n        return"))
    spread = project.run(script % "model")
    assert spread["errors"][0][:2] == ["model.py", 8]
    assert (spread["lowered"], spread["compiled"]) == (1, 0)


def test_a_file_edited_after_import_never_gives_the_gradient_of_its_new_text(project):
    old, new = "def f(x): return 2.0 * x\n", "def f(x): return 3.0 * x\n"
    plain = "import model; report(gradient=adjoin.grad(model.f)(1.0))"
    editing = f"""
        import model
        open("model.py", "w").write({new!r})
        try:
            report(gradient=adjoin.grad(model.f)(1.0))
        except adjoin.UnsupportedError as error:
            report(gradient=str(error))
    """

    def gradient(text, script):
        project.write("model", text)
        return project.run(script)["gradient"]

    assert gradient(new, plain) == 3.0
    assert "no longer what Python compiled" in gradient(old, editing)
    assert gradient(old, plain) == 2.0  # The refusal was not stored.
    assert gradient(old, editing) == 2.0  # The code that runs is known, so no source is read.


def test_a_failed_import_is_not_remembered(project):
    project.write(
        "model",
        """
        def f(x):
            try:
                import optional
            except ImportError:
                return x
            return optional.scale * x
        """,
    )
    script = "import model; report(gradient=adjoin.grad(model.f)(1.0))"
    assert project.run(script)["gradient"] == 1.0
    project.write("optional", "scale = 4.0")
    assert project.run(script)["gradient"] == 4.0


def test_what_cannot_be_described_is_lowered_again_and_says_why(project):
    project.write(
        "model",
        """
        class Meta(type): pass
        class Config(metaclass=Meta):
            scale = 2.0
        def f(x): return Config.scale * x
        """,
    )
    script = "import model; report(gradient=adjoin.grad(model.f)(1.0))"
    project.run(script)
    again = project.run(script, ADJOIN_EXPLAIN="1")
    assert (again["gradient"], again["lowered"], again["compiled"]) == (2.0, 1, 0)
    assert "cannot store f, because of the metaclass of Config" in again["stderr"]


def test_damaged_entries_are_made_again(project):
    script = "report(gradient=adjoin.grad(lambda x: x**3)(2.0))"
    project.run(script)
    for file in filter(Path.is_file, project.cache.rglob("*")):
        file.write_bytes(file.read_bytes()[:-3])
    again = project.run(script)
    assert (again["gradient"], again["lowered"], again["compiled"]) == (12.0, 1, 1)


def test_an_unusable_directory_is_one_warning_at_the_callers_line(project):
    project.cache.mkdir()
    project.cache.chmod(0o777)
    script = """
        with warnings.catch_warnings(record=True, action="always") as caught:
            gradients = [adjoin.grad(f)(2.0) for f in (lambda x: x**3, lambda x: x**2)]
        seen = [(each.category.__name__, each.filename, str(each.message)) for each in caught]
        report(gradients=gradients, seen=seen)
    """
    outcome = project.run(script)
    assert (outcome["gradients"], outcome["stderr"]) == ([12.0, 4.0], "")
    [(category, file, message)] = outcome["seen"]
    assert (category, file) == ("RuntimeWarning", "<string>")
    assert str(project.cache) in message


def test_the_code_of_functions_that_are_gone_is_freed(monkeypatch):
    def make():
        class Model:
            def __call__(self, x):
                return 7.0 * x * x

        return Model

    def kept(x):
        return x**3

    monkeypatch.setattr(cache, "_MOST_KEYS", 4)
    classes, sizes = [], []
    for i in range(12):
        model = make()()
        setattr(model, f"field{i}", 1.0)  # so that each has code of its own
        assert adjoin.grad(kept)(2.0) == 12.0
        lowered = adjoin.cache_stats().lowered
        assert adjoin.grad(model)(2.0) == 28.0
        assert adjoin.grad(kept)(2.0) == 12.0
        assert adjoin.cache_stats().lowered == lowered + 1
        classes.append(weakref.ref(type(model)))
        sizes.append(adjoin.cache_stats().code_bytes)
    for _ in range(4):  # A type is held by the key of the type that it is part of.
        gc.collect()
    assert [each() for each in classes[:6]] == [None] * 6
    assert sizes[-1] < sizes[-2] or sizes[-2] < sizes[-3]


def test_a_warm_start_does_not_import_the_compiler(project):
    script = """
        def f(x, generator):
            assert x[0] > 0, f"{x[0]:.1f} is negative"
            return np.sum(np.sort(x) ** 2) * generator.random()
        adjoin.grad(f)(np.ones(3), np.random.default_rng(0))
        report(has_compiler="adjoin._compiler.frame" in sys.modules)
    """
    assert [project.run(script)["has_compiler"] for _ in range(2)] == [True, False]
