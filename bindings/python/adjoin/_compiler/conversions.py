"""Converts a value to a type that it was joined into, and a number to another type of number."""

from adjoin._compiler.frame import Frame
from adjoin._compiler.lattice import absorbing
from adjoin._compiler.types import INT, Array, Scalar, Struct, Type, Union
from adjoin._compiler.values import UNBOUNDED, Value, literal, zero


def convert(f: Frame, value: Value, target: Type) -> Value:
    """It never fails, and touches no variable, so it can fill a hole."""
    source = value.type
    if source is target:
        return value
    if isinstance(source, Union):
        return _convert_alternatives(f, value, target, f.op(f"tag {value}"), 0)
    if isinstance(target, Union):
        member = absorbing(target, source)
        inner = convert(f, value, member)
        return f.emit(target, f"inject #{target.members.index(member)} {inner} : {target.ir}")
    if isinstance(target, Scalar):
        return cast(f, value, target)
    if isinstance(target, Struct):
        pairs = zip(f.parts(value), target.members, strict=True)
        return f.struct(target.kind, [convert(f, part, member) for part, member in pairs])
    if isinstance(target, Array):
        return f.emit(target, f"cast {value} : {target.ir}")
    return Value(target, value.text)


def project(f: Frame, value: Value, tag: int) -> Value:
    member = value.type.alternatives[tag]
    return f.emit(member, f"project.unchecked #{tag} {value}") if member.size else zero(member)


def _convert_alternatives(f: Frame, value: Value, target: Type, tag: str, first: int) -> Value:
    if first == len(value.type.alternatives) - 1:
        return convert(f, project(f, value, first), target)
    result = f.emit(target, f"if {f.op(f'eq {tag}, {first}')} {{")
    f.line(f"yield {convert(f, project(f, value, first), target)}")
    f.line("} else {")
    f.line(f"yield {_convert_alternatives(f, value, target, tag, first + 1)}")
    f.line("}")
    return result


def cast(f: Frame, value: Value, target: Scalar) -> Value:
    """As C does it: an integer wraps, and a float that is out of range saturates."""
    source = value.type
    assert isinstance(source, Scalar)
    if source is target:
        return value
    if value.known is not None and (not target.is_integer or _fits(value.known, target)):
        return literal(target, value.known)
    if source.ir == target.ir:
        return Value(target, value.text, bounds=value.bounds)
    unsigned = source.kind == "u" or (source.is_float and target.kind == "u")
    flag = ".unsigned" if unsigned and target.kind != "b" else ""
    widens = source.is_float and target.is_float and target.size > source.size
    text = f.op(f"convert{flag} {value} : {target.ir}")
    return Value(target, text, bounds=value.bounds if widens else UNBOUNDED)


def limits(type_: Scalar) -> tuple[int, int]:
    bits = 8 * type_.size
    return (0, 2**bits - 1) if type_.kind == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def _fits(number: float, type_: Scalar) -> bool:
    low, high = limits(type_)
    return low <= number <= high


def cast_exactly(f: Frame, value: Value, target: Scalar) -> Value:
    """As Python and NumPy do it: a number that an integer type cannot hold is an error."""
    source = value.type
    assert isinstance(source, Scalar)
    if not target.is_integer or (value.known is not None and _fits(value.known, target)):
        return cast(f, value, target)
    if source.is_float:
        f.check(f.op(f"eq {value}, {value}"), ValueError, "cannot convert float NaN to integer")
        small = f.op(f"lt {f.op(f'abs {value}')}, {literal(source, 2.0**63)}")
        f.check(small, OverflowError, "cannot convert this float to a 64-bit integer")
        return cast_exactly(f, cast(f, value, INT), target)
    if source.is_integer:
        (low, high), (least, most) = limits(target), limits(source)
        flag = ".unsigned" if source.kind == "u" else ""
        message = f"integer out of bounds for {target.dtype}"
        if least < low:
            f.check(f.op(f"ge {value}, {literal(source, low)}"), OverflowError, message)
        if most > high:
            f.check(f.op(f"le{flag} {value}, {literal(source, high)}"), OverflowError, message)
    return cast(f, value, target)


def flatten(f: Frame, value: Value) -> list[Value]:
    """A value for each of the type's leaves. Those of a union's other alternatives are zero."""
    type_ = value.type
    if isinstance(type_, Struct):
        return [leaf for part in f.parts(value) for leaf in flatten(f, part)]
    if not isinstance(type_, Union):
        return [value] if type_.size else []
    tag = f.op(f"tag {value}")
    leaves = [f.emit(type_.leaves[0][0], f"convert {tag} : i8")]
    for k, member in enumerate(type_.members):
        if member.size:
            chosen = f.emit(member, f"if {f.op(f'eq {tag}, {k}')} {{")
            f.line(f"yield {project(f, value, k)}")
            f.line("} else {")
            f.line(f"yield {zero(member)}")
            f.line("}")
            leaves += flatten(f, chosen)
    return leaves
