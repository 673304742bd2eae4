"""Classes, lists, dicts and strings."""

import abc
import dataclasses
import enum
import math
from collections import namedtuple
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pytest
from oracle import assert_close, assert_differentiates, assert_like_python, rand

import adjoin


class Shape(abc.ABC):
    sides = 0

    def __init__(self, size):
        self.__size = size

    @property
    def size(self):
        return self.__size

    @size.setter
    def size(self, value):
        self.__size = abs(value)

    @abc.abstractmethod
    def area(self): ...

    def score(self):
        return self.area() * (self.sides + 1)

    @classmethod
    def unit(cls, scale):
        return cls(cls.double(scale))

    @staticmethod
    def double(value):
        return 2.0 * value


class Circle(Shape):
    def area(self):
        return math.pi * self.size**2


class Box(Shape):
    sides = 4

    def __init__(self, size, height=1.5):
        super().__init__(size)
        self.height = height

    def area(self):
        return self.size * self.height

    def score(self):
        return super().score() + self.height


def test_inheritance_properties_and_class_methods():
    def total(shapes, x):
        shapes.append(Box.unit(x) if x > 0 else Circle.unit(x))
        shapes[0].size = -x * shapes[1].size
        return sum(shape.score() for shape in shapes if isinstance(shape, Shape))

    assert_differentiates(total, [Circle(0.5), Box(1.2, 0.7)], 0.3)
    assert_like_python(lambda: Shape(1.0))


@dataclass(frozen=True, slots=True)
class Vector:
    x: float
    y: float = 0.0

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __rmul__(self, scale):
        return Vector(scale * self.x, scale * self.y)

    def __abs__(self):
        return math.hypot(self.x, self.y)

    def __call__(self, t):
        return self.x + t * self.y

    def __getitem__(self, i):
        return (self.x, self.y)[i]


def test_operators_of_a_frozen_dataclass_with_slots():
    def travel(v, dt):
        p = Vector(1.0)
        for _ in range(3):
            p += dt * dataclasses.replace(v, y=v.y * p.x)
        return abs(p) * p(dt) + p[1]

    def mutate(v):
        v.x = 1.0

    assert_differentiates(travel, Vector(0.3, -0.4), 0.5)
    assert_like_python(mutate, Vector(0.3))


@dataclass
class Log:
    rate: float
    seed: dataclasses.InitVar[float] = 1.0
    entries: list = field(default_factory=list)
    total: float = field(init=False, default=0.0)

    def __post_init__(self, seed):
        self.entries.append(seed * self.rate)


def test_dataclass_defaults_and_post_init():
    def use(x):
        a, b = Log(x), Log(rate=2.0, seed=x)
        a.total += b.entries[0]
        return a.total * a.entries[-1] * len(b.entries) + b.total

    assert_differentiates(use, 0.7)
    assert_like_python(lambda x: Log(x, 3.0), 0.7)


class Point(NamedTuple):
    x: float
    y: float = 2.0

    def norm(self):
        return math.hypot(*self)


Pair = namedtuple("Pair", "left right")


def test_named_tuples():
    def use(p, pair):
        q = Point(pair.left[0])._replace(x=p.y * pair.right)
        return q.norm() * p[0]

    assert_differentiates(use, Point(0.5, 1.5), Pair(rand(2), 0.3))
    assert_like_python(lambda x: Pair(right=Point(x), left=None), 1.0)


def test_list_methods():
    def edit(items, x):
        items += [x, x * x]
        items.insert(1, items.pop() * items.pop(0))
        items.extend(items[::2])
        items.reverse()
        more = [0.0] * 2 + items.copy()
        more[1] = more[-1] * more[2]
        return sum(v * (i + 1) for i, v in enumerate(more)) * (x in items)

    assert_differentiates(edit, [0.5, -1.5, 0.25], 0.7)
    for function in (lambda a: a[2], lambda a: a[-3], lambda a: [a.pop() for _ in range(3)]):
        assert_like_python(function, [1.0, 2.0])


def test_a_loop_sees_what_is_appended_to_its_list():
    def push(queue, value):
        queue.append(value)

    def drain(queue):
        total = 0.0
        for value in queue:
            total += value * value
            if value > 0.3:
                push(queue, value / 2)
        return total

    assert_differentiates(drain, [1.0, 0.1])


def test_an_empty_list_takes_what_is_appended():
    def collect(out, x):
        for i in range(len(x)):
            out.append((i, x[i:]) if i else None)
        return out[-1][1][0] ** 2

    assert_differentiates(collect, [], rand(3))


def test_items_that_are_not_written_keep_their_classes():
    def write(items, x):
        items[0] = x

    items = [1, 2, 0.5, np.float32(1.5)]
    adjoin.jit(write)(items, np.float64(2.5))
    assert [type(item) for item in items] == [np.float64, int, float, np.float32]


def test_nested_lists_are_a_tree():
    def fold(tree):
        if not isinstance(tree, list):
            return tree
        product = 1.0
        for child in tree:
            product *= fold(child) + 0.5
        return product

    assert_differentiates(fold, [0.5, [0.25, [[[[[-0.75, 2]]]], []]], 1.5])


def test_dicts_gain_keys_in_order():
    def update(table, names, x):
        for name in names:
            table[name] = table.get(name, 1.0) * x
        if x > 0 and "late" not in table:
            table["late"] = x * x
        total = 0.0
        for key, value in table.items():
            total = total * 0.5 + (value if key != "b" else -value)
        scaled = {key: 2 * table[key] for key in table}
        return total * len(table) + sum(scaled.values())

    assert_differentiates(update, {"a": 0.5, "b": 1.5}, ["z", "a", "c"], 0.7)
    assert_like_python(update, {"a": 0.5, "b": 1.5}, ["y", "x"], -0.7)


def test_a_missing_key_is_named():
    with pytest.raises(KeyError, match="'bias'"):
        adjoin.grad(lambda table, key: table[key])({"weight": 1.0}, "bias")


class Kind(enum.Enum):
    SOFT = 1
    HARD = 2


def test_strings_and_enums_choose_at_run_time():
    def activate(x, name, kind):
        if name == "tanh":
            x = math.tanh(x)
        elif name in ("square", "power") and name:
            x = x * x
        return x * kind.value if kind is Kind.HARD else x

    gradient = adjoin.grad(activate)
    assert gradient(0.0, "tanh", Kind.SOFT) == 1.0
    before = adjoin.cache_stats().compiled
    assert [gradient(3.0, name, Kind.SOFT) for name in ("power", "", "other")] == [6.0, 1.0, 1.0]
    assert adjoin.cache_stats().compiled == before
    assert gradient(3.0, "square", Kind.HARD) == 12.0
    assert_like_python(lambda names, x: (names[1], f"{names[0]}: {x:.2f}"), ["a", "b"], 0.5)


class Node:
    def __init__(self, value, following=None):
        self.value = value
        self.following = following


def test_an_attribute_may_be_absent():
    def cached(node, x):
        if not hasattr(node, "cache"):
            node.cache = node.value * x
        return node.cache * getattr(node, "scale", x)

    def absent(node):
        return node.cache

    assert_differentiates(cached, Node(0.5), 0.7)
    assert_like_python(absent, Node(0.5))
    assert_like_python(absent, None)


class Eager:
    def __init__(self, read_first):
        if read_first:
            self.copy = self.data
        self.data = [1.0]


def test_an_attribute_read_before_it_is_set_is_an_attribute_error():
    assert_like_python(lambda flag: Eager(flag), True)
    assert_like_python(lambda flag: Eager(flag), False)


def test_relinking_keeps_identity_and_the_gradient_follows_the_entry():
    def reverse(head):
        previous, total = None, 0.0
        while head is not None:
            head.following, previous, head = previous, head, head.following
            total = total * previous.value + 1.0
            previous.value *= total
        previous.following.following = previous
        return total * previous.value

    assert_differentiates(reverse, Node(0.5, Node(-1.5, Node(0.25))))


def test_a_chain_longer_than_the_stack():
    def total(node):
        s = 0.0
        while node:
            s, node = s + node.value**2, node.following
        return s

    head = None
    for _ in range(3000):
        head = Node(1.5, head)
    gradient = adjoin.grad(total)(head)
    assert (gradient.value, gradient.following.following.value) == (3.0, 3.0)


def test_a_field_takes_a_new_array():
    def step(state):
        old, state.u = state.u, np.zeros(2)
        state.u[0], state.u[1] = old[1] ** 2, old[0] * old[1]
        state.old = old
        return state.u[0] * state.u[1]

    assert_differentiates(step, SimpleNamespace(u=rand(2)))
    state = SimpleNamespace(u=(first := rand(2)))
    adjoin.jit(step)(state)
    assert state.old is first


class Model:
    def __init__(self, w, activation):
        self.w, self.activation = w, activation
        self.handle = {1, 2}

    def loss(self, x):
        return self.activation(self.w[0] * x)


def test_bound_methods_and_functions_in_fields():
    model = Model(np.array([2.0]), lambda v: v * v)
    assert adjoin.grad(model.loss)(3.0) == 24.0
    gradient = adjoin.grad(Model.loss)(model, 3.0)
    assert_close(vars(gradient), {"w": np.array([36.0]), "activation": None, "handle": None})
    model.activation = math.exp
    assert adjoin.grad(model.loss)(0.0) == 2.0


def test_a_bound_method_in_the_data_reaches_the_same_gradient():
    model = Model(np.array([2.0]), lambda v: v * v)
    gradient = adjoin.grad(lambda pair: pair[0](3.0) + pair[1].w[0])((model.loss, model))
    assert (gradient[0], gradient[1].w[0]) == (None, 37.0)


def _doubled(function):
    return lambda x: 2 * function(x)


class Decay:
    """Its closures reach it, or its array, in several ways."""

    def __init__(self, k, w):
        self.k, self.w = k, w
        pair = 0.5, w

        def step(x):
            self.k *= x

        self.rate, self.step = _doubled(lambda t: self.k * t), step
        self.weigh = lambda x, w=w: w[0] * pair[0] * pair[1][1] * x


def _decay(model, x):
    model.step(x)
    return model.rate(x) * model.weigh(x) + model.k


def test_a_closure_in_the_data_reaches_the_same_gradient():
    def fresh():
        return Decay(2.0, np.array([3.0, 5.0]))

    def check(gradient):
        assert_close((gradient.k, gradient.w), (122.0, np.array([80.0, 48.0])))

    check(adjoin.grad(_decay)(fresh(), 2.0))
    pullback = adjoin.vjp(_decay, fresh(), 2.0)[1]
    check(pullback(1.0, retain=True)[0])
    check(pullback(1.0)[0])

    shadow = adjoin.make_zero(model := fresh())
    adjoin.autodiff(adjoin.Reverse, _decay, adjoin.Duplicated(model, shadow), adjoin.Const(2.0))
    check(shadow)

    tangent = adjoin.make_zero(model := fresh())
    tangent.k = tangent.w[0] = 1.0
    assert adjoin.jvp(_decay, (model, 2.0), (tangent, None))[1] == 202.0


def test_a_closure_that_is_itself_an_argument_is_constant():
    w = np.array([3.0])
    assert adjoin.vjp(lambda g, v: g() * v[0], lambda: w[0], w)[1](1.0)[1] == 3.0


def test_a_capture_that_cannot_share_the_gradient_is_refused():
    w = np.array([3.0, 5.0])
    tail, latest = w[1:], w

    def swap():
        nonlocal latest
        old, latest = latest, np.zeros(2)
        return old[0]

    for closure, why in ((lambda: tail[0], "`tail` holds a view"), (swap, "`latest` is assigned")):
        with pytest.raises(adjoin.UnsupportedError, match=why):
            adjoin.grad(lambda p: p["g"]() * p["w"][0])({"w": w, "g": closure})
    with pytest.raises(adjoin.UnsupportedError, match="`w` is shared with a constant"):
        adjoin.grad(lambda p: p["g"]() * w[0])({"w": w, "g": lambda: w[0]})


def test_float32_and_python_floats_share_a_field():
    def accumulate(nodes, x):
        for value in x:
            nodes[0].value += value
        return nodes[0].value * nodes[1].value

    assert_like_python(accumulate, [Node(0.0), Node(0.1)], rand(3, dtype=np.float32))
    gradient = adjoin.grad(accumulate)([Node(0.0), Node(0.1)], np.ones(3, np.float32))
    assert_close([node.value for node in gradient], [0.1, 3.0], 1e-6)


def test_effects_before_an_error_are_written_back():
    def partly(node, items):
        node.value = 2.0
        items.append(node)
        return items[5].value

    assert_like_python(partly, Node(1.0), [])
    node, items = Node(1.0), []
    with pytest.raises(IndexError):
        adjoin.grad(partly)(node, items)
    assert items == [node]
    assert node.value == 2.0


def test_make_zero_keeps_what_is_not_a_float():
    w = rand(3)
    zero = adjoin.make_zero({"w": w, "tail": w[1:], "n": 3, "p": Point(1.0), "s": np.float32(1)})
    want = {"w": np.zeros(3), "tail": np.zeros(2), "n": 3, "p": Point(0.0, 0.0), "s": np.float32(0)}
    assert_close(zero, want)
    assert np.shares_memory(zero["w"], zero["tail"])


def test_keys_that_are_built_from_integers():
    def network(params, x):
        for layer in range(1, len(params) // 2 + 1):
            x = math.tanh(params[f"w{layer}"] * x + params["b" + str(layer)])
            params[f"b{layer}"] = x
        return x

    assert_differentiates(network, {"w1": 0.5, "b1": 0.1, "w2": -1.5, "b2": 0.2}, 0.7)
    with pytest.raises(KeyError, match="'b2'"):
        adjoin.jit(network)({"w1": 0.5, "b1": 0.1, "w2": -1.5, "b02": 0.2}, 0.7)


def test_lists_from_different_places_meet_in_one_variable():
    def either(given, x, flag):
        items = given if flag else [x, x * x]
        items.append(x)
        return sum(i * a * b for i, (a, b) in enumerate(zip(items, reversed(items))))

    for flag in (True, False):
        assert_differentiates(either, [0.5], 0.7, flag)


def test_sorting_is_stable_and_moves_derivatives():
    def weighted(x):
        return sum(i * v for i, v in enumerate(sorted(x, key=abs, reverse=True)))

    assert_differentiates(weighted, rand(7))
    assert_like_python(lambda a: a.sort(key=lambda p: p[0]), [(k * 7 % 3, k) for k in range(11)])


def test_a_class_attribute_is_assigned(monkeypatch):
    def count(box, x):
        Shape.sides += 1
        return x * (Circle.sides + box.sides)

    monkeypatch.setattr(Shape, "sides", 0)
    assert [adjoin.grad(count, 1)(Box(1.0), 1.0) for _ in range(2)] == [5.0, 6.0]
    assert Shape.sides == 2


def _scale_by_weight(x, box):
    box.last = x
    return box.weight * x * (2 if box else 3) * (5 if callable(box) else 7)


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("weight", property(lambda self: 11.0)),
        ("last", property(None, lambda self, x: setattr(self, "weight", 13.0))),
        ("__len__", lambda self: 0),
        ("__call__", lambda self: 0),
    ],
)
def test_an_entry_that_a_class_gains_between_calls_is_noticed(name, entry):
    class Holder:
        def __init__(self):
            vars(self).update(weight=1.0, last=0.0)

    assert adjoin.grad(_scale_by_weight)(1.0, Holder()) == 14.0
    setattr(Holder, name, entry)
    assert adjoin.grad(_scale_by_weight)(1.0, Holder()) == _scale_by_weight(1.0, Holder()) != 14.0


class Percent:
    def __get__(self, instance, cls):
        return vars(instance)["rate"] / 100

    def __set__(self, instance, value):
        vars(instance)["rate"] = value


class Checked:
    def __set__(self, instance, value):
        vars(instance)["amount"] = abs(value)


class Loan:
    rate, amount = Percent(), Checked()


def test_a_descriptor_is_not_mistaken_for_the_attribute_that_it_keeps():
    loan = Loan()
    loan.rate, loan.amount = 5.0, 2.0
    assert adjoin.jit(lambda loan: loan.amount)(loan) == 2.0
    with pytest.raises(adjoin.UnsupportedError, match="the use of a Percent"):
        adjoin.grad(lambda loan: loan.rate)(loan)


def test_a_named_tuple_with_assigned_defaults_and_a_property_over_a_field():
    base = namedtuple("base", "a b c")

    class Triple(base):
        @property
        def a(self):
            return 2 * self[0]

    def f(x):
        return Triple(x, x).a * Triple(x, x).c

    for default in (3.0, 5.0):
        base.__new__.__defaults__ = (default,)
        assert adjoin.grad(f)(1.0) == 2 * default


class Scale:
    def __init__(self, value):
        self.value = value

    def __mul__(self, other):
        return self.value * other.value

    def __rmul__(self, other):
        return self.value - other.value

    __rsub__ = __rmul__

    def __lt__(self, other):
        return True

    def __eq__(self, other):
        return False


class SameScale(Scale):
    pass


class Shift(Scale):
    def __rmul__(self, other):
        return self.value + 7 * other.value

    def __gt__(self, other):
        return False


def test_a_subclass_on_the_right_is_asked_first():
    def f(x, y):
        a = Scale(x)
        return (a * Shift(y)) * (a * SameScale(y)) * (x if a < Shift(y) else y)

    assert_differentiates(f, 0.3, 1.7)
    assert_like_python(lambda x: Scale(x) - Scale(x), 1.0)


def test_a_sequence_finds_an_object_that_is_not_equal_to_itself():
    def f(x):
        a, b = Scale(x), Scale(x)
        return a in [b, a], a in (b, a), a in [b], (a,) == (a,), [b, a].index(a)

    assert_like_python(f, 1.0)


@dataclass(order=True)
class Event:
    time: float
    rank: int
    size: float = field(default=0.0, compare=False)


def test_dataclasses_compare_by_their_fields():
    def f(events):
        first, later = min(events), sorted(events)[1]
        found = Event(first.time, first.rank) in events and first != later and first not in (None,)
        return first.size * later.time if found and later >= first else 0.0

    assert_differentiates(f, [Event(2.0, 1, 3.0), Event(0.5, 2, 5.0), Event(4.0, 0, 7.0)])
    assert_like_python(lambda x: (Event(x, 1) < Event(x, 2), Event(x, 1) == (x, 1)), 1.0)
    assert_like_python(lambda x: Event(x, 1) < x, 1.0)


def test_a_comparison_of_nested_dataclasses_ends():
    def f(x, y):
        return Event(x, Event(x, 0)) == Event(y, Event(y, 0))

    assert [adjoin.jit(f)(1.0, y) for y in (2.0, 1.0)] == [False, True]
    with pytest.raises(adjoin.UnsupportedError, match="Event that holds another"):
        adjoin.grad(f)(1.0, 1.0)


def test_equal_namespaces_are_not_said_to_differ():
    with pytest.raises(adjoin.UnsupportedError, match="between namespaces"):
        adjoin.jit(lambda x: SimpleNamespace(a=x) == SimpleNamespace(a=x))(1.0)


class Proxy:
    def __init__(self, inner):
        self.inner = inner

    @property
    def time(self):
        return self.inner.deadline

    def __getattr__(self, name):
        return getattr(self.inner, name)


def test_an_attribute_error_in_a_getter_means_that_the_attribute_is_absent():
    def f(x):
        proxy = Proxy(Event(x * x, 1))
        scale = 2.0 if hasattr(proxy, "rank") and not hasattr(proxy, "bias") else 3.0
        return scale * proxy.time * getattr(proxy, "bias", x) + getattr(proxy, "size", x)

    assert_differentiates(f, 1.5)


@runtime_checkable
class Timed(Protocol):
    time: float


def test_a_protocol_with_attributes_is_left_to_the_interpreter():
    def f(x):
        return x * isinstance(Event(x, 1), Timed) + x * x * isinstance(x, Timed)

    assert_differentiates(f, 1.5)


@dataclass(frozen=True)
class Spring:
    k: float

    def __post_init__(self):
        object.__setattr__(self, "laws", (self.force, lambda x: self.k * x * x))

    def force(self, x):
        return self.k * x


def test_an_active_argument_is_reached_through_its_own_methods_and_closures():
    def f(spring):
        return spring.laws[0](2.0) + spring.laws[1](3.0) + spring.k

    assert adjoin.autodiff(adjoin.Reverse, f, adjoin.Active(Spring(1.0)))[0].k == 12.0


def test_a_class_that_is_given_other_bases_has_their_methods():
    class Twice:
        def of(self, x):
            return 2 * x

    class Thrice:
        def of(self, x):
            return 3 * x

    class Model(Twice):
        pass

    slope = adjoin.grad(lambda x, model: model.of(x))
    assert slope(1.0, Model()) == 2
    Model.__bases__ = (Thrice,)
    assert slope(1.0, Model()) == 3
