"""The indices that a range or a slice stands for."""

from dataclasses import dataclass

from adjoin._compiler import numbers
from adjoin._compiler.control import cases
from adjoin._compiler.conversions import cast
from adjoin._compiler.frame import Frame
from adjoin._compiler.types import INT, NONE
from adjoin._compiler.values import Value, literal

_BAD_BOUND = "slice indices must be integers or None, not {}"


@dataclass(frozen=True)
class Span:
    start: Value
    count: Value
    step: Value

    def at(self, f: Frame, position: str) -> Value:
        offset = position if self.step.known == 1 else f.op(f"mul {position}, {self.step}")
        return (
            Value(INT, offset)
            if self.start.known == 0
            else f.emit(INT, f"add {self.start}, {offset}")
        )


def span_of(f: Frame, start: Value, stop: Value, step: Value) -> Span:
    """`step` is not zero."""
    if None not in (start.known, stop.known, step.known):
        count = max(0, -((start.known - stop.known) // step.known))
        return Span(start, literal(INT, count), step)
    low, high = _directed(f, step, start, stop), _directed(f, step, stop, start)
    distance = f.op(f"sub {high}, {low}")
    if step.known in (1, -1):
        return Span(start, f.emit(INT, f"max {distance}, 0"), step)
    stride = abs(step.known) if step.known else f.op(f"max {step}, {f.op(f'neg {step}')}")
    steps = f.op(f"div.unsigned {f.op(f'sub {distance}, 1')}, {stride}")
    exists = f.op(f"lt {low}, {high}")
    return Span(start, f.emit(INT, f"select {exists}, {f.op(f'add {steps}, 1')}, 0"), step)


def _directed(f: Frame, step: Value, upward: Value, downward: Value) -> Value:
    if step.known is not None:
        return upward if step.known > 0 else downward
    return f.emit(INT, f"select {f.op(f'gt {step}, 0')}, {upward}, {downward}")


def check_step(f: Frame, step: Value, message: str) -> None:
    if step.known == 0:
        f.fail(ValueError, message)
    if step.known is None:
        f.check(f.op(f"ne {step}, 0"), ValueError, message)


def resolve_slice(f: Frame, slice_: Value, length: Value) -> Span:
    """What `slice.indices` does."""

    def integer(value: Value) -> Value:
        return numbers.as_index(f, value, TypeError, _BAD_BOUND)

    start, stop, step = f.parts(slice_)
    step = cases(f, step, lambda one: literal(INT, 1) if one.type is NONE else integer(one))
    check_step(f, step, "slice step cannot be zero")
    low = _directed(f, step, literal(INT, 0), literal(INT, -1))
    high = _directed(f, step, length, f.emit(INT, f"sub {length}, 1"))

    def bound(value: Value, default: Value) -> Value:
        if value.type is NONE:
            return cast(f, default, INT)
        wrapped = f.op(f"wrap {integer(value)}, {length}")
        return f.emit(INT, f"min {f.op(f'max {wrapped}, {low}')}, {high}")

    first = cases(f, start, lambda one: bound(one, _directed(f, step, low, high)))
    end = cases(f, stop, lambda one: bound(one, _directed(f, step, high, low)))
    return span_of(f, first, end, step)


def position(f: Frame, index: Value, length: Value, what: str) -> str:
    """An index of a list, a tuple or a range, counted from the start and checked."""
    index = numbers.as_index(f, index, TypeError, f"{what} indices must be integers, not {{}}")
    wrapped = f.op(f"wrap {index}, {length}")
    f.check(f.op(f"lt.unsigned {wrapped}, {length}"), IndexError, f"{what} index out of range")
    return wrapped
