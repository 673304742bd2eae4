"""A second process lowers and compiles nothing, and after any edit a third is still right.

Each case is a module with a function `f` of a float, or of `x` and `more`. `<<old|new>>` marks the
edit, and what follows a line of dashes is a second module, which the first knows as `other`.
"""

import re
import textwrap

import pytest
from processes import Project

HEADER = """
import abc, dataclasses, enum, functools, math, typing
import numpy as np
import {other} as other
more = ()
"""

CASES = {
    "body": "def f(x): return <<2.0|3.0>> * x * x",
    "sign_of_zero": "def f(x): return math.copysign(x * x, <<0.0|-0.0>>)",
    "nested_function": """
        def f(x):
            def inner(y): return <<2.0|3.0>> * y * x
            return inner(x)
    """,
    "callee_in_another_file": """
        def f(x): return other.outer(x) * x
        ---
        def outer(x): return inner(x) + 1.0
        def inner(x): return x <<*|/>> 3.0
    """,
    "choice_of_callee": """
        def square(x): return x * x
        def cube(x): return x * x * x
        chosen = <<square|cube>>
        def f(x): return chosen(x)
    """,
    "choice_of_library_function": """
        from math import <<sin|cos>> as wave
        def f(x): return wave(x)
    """,
    "choice_of_module": """
        lib = <<math|other>>
        def f(x): return lib.sin(x)
        ---
        def sin(x): return 5.0 * x
    """,
    "value_of_a_global": """
        scale = <<2.0|3.0>>
        def f(x): return scale * x
    """,
    "type_of_a_global": """
        scale = <<(2.0, 5.0)|np.array([3.0, 7.0])>>
        def f(x): return scale[1] * x
    """,
    "contents_of_a_global": """
        table = {"weights": [1.0, <<2.0|(3.0,)>>]}
        def f(x):
            last = table["weights"][-1]
            return x * (last[0] if isinstance(last, tuple) else last)
    """,
    "global_that_hides_a_builtin": """
        def <<unused|abs>>(x): return 5.0 * x
        def f(x): return abs(x)
    """,
    "global_that_is_assigned": """
        last = None
        def f(x):
            global last
            last = 3.0
            return last * <<x|x * x>>
    """,
    "globals_of_the_same_name": """
        scale = 2.0
        def g(x): return scale * x
        h = <<g|other.g>>
        def f(x): return g(x) * h(x)
        ---
        scale = 7.0
        def g(x): return scale * x
    """,
    "attribute_of_a_module": """
        def f(x): return x * x if other.mode is None else 9.0 * x
        ---
        mode = <<None|1>>
    """,
    "import_in_the_function": """
        def f(x):
            from OTHER import g
            return g(x)
        ---
        def g(x): return <<2.0|3.0>> * x
    """,
    "default": """
        def g(x, power=<<2|3>>, *, scale=<<None|4.0>>): return x**power * (scale or 1.0)
        def f(x): return g(x)
    """,
    "default_function": """
        def f(x, wave=<<math.sin|math.exp>>): return wave(x)
    """,
    "closure": """
        def compose(outer, inner, scale):
            return lambda x: scale * outer(inner(x))
        f = compose(math.sin, compose(<<math.exp|math.cos>>, abs, 2.0), 3)
    """,
    "decorator": """
        def doubled(g):
            @functools.wraps(g)
            def wrapper(*args): return 2.0 * g(*args)
            return wrapper
        @doubled
        def f(x): return <<x|x * x>>
    """,
    "partial": """
        def g(x, scale=1.0, shift=0.0): return scale * (x + shift) ** 2
        f = functools.partial(g, <<scale|shift>>=3.0)
    """,
    "string": """
        def f(x, mode): return {"low": 2.0, "high": 3.0}[mode] * x
        more = (<<"low"|"high">>,)
    """,
    "method": """
        class Model(other.Base):
            def <<unused|scale>>(self): return 5.0
        def f(x, model): return model.scale() * x
        more = (Model(),)
        ---
        class Base:
            def scale(self): return 2.0
    """,
    "order_of_bases": """
        class A:
            def g(self, x): return 2.0 * x
        class B:
            def g(self, x): return 3.0 * x
        class C(<<A, B|B, A>>):
            def g(self, x): return super().g(x) * x
        f = C().g
    """,
    "base_class": """
        class A: pass
        class B(<<object|A>>): pass
        def f(x): return x if isinstance(B(), A) else 4.0 * x
    """,
    "registered_subclass": """
        class A(abc.ABC): pass
        class B: pass
        A.register(<<int|B>>)
        def f(x): return x if isinstance(B(), A) else 4.0 * x
    """,
    "class_attribute": """
        class Config:
            scale = <<2|3.5>>
        def f(x): return Config.scale * x
    """,
    "property_over_an_attribute": """
        class Model:
            <<unused|scale>> = property(lambda self: 5.0)
        model = Model()
        vars(model)["scale"] = 2.0
        def f(x): return model.scale * x
    """,
    "field_of_an_instance": """
        class Model:
            def __init__(self): self.<<other|scale>> = 3.0
        def f(x, model): return getattr(model, "scale", 2.0) * x
        more = (Model(),)
    """,
    "slots": """
        class Model:
            __slots__ = ("a", "b")
            def __init__(self, x): self.a, self.b = <<x, 2.0|2.0, x>>
        def f(x): return Model(x).a * x
    """,
    "order_of_fields": """
        @dataclasses.dataclass
        class Line:
            <<slope|offset>>: float
            <<offset|slope>>: float
        def f(x): return Line(2.0, 3.0).slope * x
    """,
    "default_of_a_field": """
        @dataclasses.dataclass(frozen=True, slots=True)
        class Line:
            slope: float = dataclasses.field(default=<<2.0|3.0>>, init=False)
        def f(x): return Line().slope * x
    """,
    "factory_of_a_field": """
        @dataclasses.dataclass
        class Line:
            slopes: list = dataclasses.field(default_factory=lambda: [<<2.0|3.0>>])
        def f(x): return Line().slopes[0] * x
    """,
    "defaults_that_were_one_object": """
        first = 2.0
        class Line(typing.NamedTuple):
            a: float = first
            b: float = <<first|3.0>>
        def f(x): return Line().a * Line().b * x
    """,
    "fields_of_a_named_tuple": """
        Line = typing.NamedTuple("Line", [(name, float) for name in <<"ab"|"ba">>])
        def f(x, line): return line.a * x
        more = (Line(2.0, 3.0),)
    """,
    "assigned_defaults_of_a_named_tuple": """
        class Pair(typing.NamedTuple):
            a: float
            b: float
        Pair.__new__.__defaults__ = (<<2.0|3.0>>,)
        def f(x): return Pair(x).b * x
    """,
    "value_of_an_enum": """
        class Gear(enum.Enum):
            LOW = <<2.0|3.0>>
        def f(x, gear): return gear.value * x
        more = (Gear.LOW,)
    """,
    "member_of_an_enum": """
        Gear = enum.IntEnum("Gear", "LOW HIGH")
        def f(x, gear): return x if gear is Gear.LOW else gear * x
        more = (Gear.<<LOW|HIGH>>,)
    """,
    "class_of_an_exception": """
        class Mine(<<KeyError|ValueError>>): pass
        def f(x):
            try:
                raise Mine(f"{x}")
            except KeyError:
                return 2.0 * x
            except ValueError:
                return 3.0 * x
    """,
    "layer_in_a_list": """
        def f(x, layers):
            for layer in layers:
                x = layer(x)
            return x
        more = ([other.Scale(2.0), other.Squash(), math.sin, other.Scale(0.5), lambda y: y * y],)
        ---
        import math
        class Scale:
            def __init__(self, by): self.by = by
            def __call__(self, x): return self.by * x
        class Squash:
            def __call__(self, x): return math.<<tanh|atan>>(x)
    """,
    "classes_of_the_same_name": """
        def make(g):
            class Layer:
                apply = staticmethod(g)
            return Layer()
        def f(x, layers): return layers[0].apply(layers[1].apply(x))
        more = ([make(math.sin), make(math.exp)][::<<1|-1>>],)
    """,
}

SCRIPT = """
    found = {}
    for name in %r:
        module = importlib.import_module(f"case_{name}")
        f, more, before = module.f, module.more, adjoin.cache_stats()
        value, gradient = adjoin.value_and_grad(f)(0.7, *more)
        after = adjoin.cache_stats()
        slope = (f(0.7 + 1e-6, *more) - f(0.7 - 1e-6, *more)) / 2e-6
        found[name] = dict(
            got=[value, gradient],
            want=[f(0.7, *more), slope],
            work=[after.lowered - before.lowered, after.compiled - before.compiled],
        )
    report(found=found)
"""


def write_cases(project, edited):
    for name, text in CASES.items():
        text = re.sub(r"<<(.*?)\|(.*?)>>", r"\2" if edited else r"\1", textwrap.dedent(text))
        first, _, second = text.replace("OTHER", f"other_{name}").partition("---")
        project.write(f"case_{name}", HEADER.format(other=f"other_{name}") + first)
        project.write(f"other_{name}", second)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    project, found = Project(tmp_path_factory.mktemp("edits")), []
    for seed, edited in enumerate((False, False, True, False)):
        write_cases(project, edited)
        found.append(project.run(SCRIPT % [*CASES], PYTHONHASHSEED=str(seed))["found"])
    return found


@pytest.mark.parametrize("name", CASES)
def test_a_warm_start_does_no_work_and_an_edit_is_seen(runs, name):
    cold, warm, edited, undone = outcomes = [run[name] for run in runs]
    for outcome in outcomes:
        assert outcome["got"] == pytest.approx(outcome["want"], rel=1e-6)
    assert edited["want"][1] != pytest.approx(cold["want"][1], rel=1e-3)
    assert cold["work"][0] == 1
    assert warm["work"] == undone["work"] == [0, 0]
