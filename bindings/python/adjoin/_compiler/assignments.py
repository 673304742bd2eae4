"""Compiles assignments to names, attributes, items and patterns."""

import ast

from adjoin._compiler import iteration, lists, names, objects, operators, prelude
from adjoin._compiler.control import cases
from adjoin._compiler.expressions import OPERATORS, evaluate
from adjoin._compiler.frame import Frame
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.values import Value, number


def assign(f: Frame, target: ast.expr, value: Value) -> None:
    with f.visiting(target):
        match target:
            case ast.Name():
                names.store(f, target.id, value)
            case ast.Subscript():
                operators.set_item(f, evaluate(f, target.value), evaluate(f, target.slice), value)
            case ast.Attribute():
                _set_attribute(f, evaluate(f, target.value), target.attr, value)
            case ast.Tuple() | ast.List():
                members = cases(f, value, lambda one: f.struct(tuple, _split(f, target.elts, one)))
                for each, member in zip(target.elts, f.parts(members), strict=True):
                    assign(f, each.value if isinstance(each, ast.Starred) else each, member)


def _set_attribute(f: Frame, owner: Value, name: str, value: Value) -> None:
    cases(f, owner, lambda one: objects.set_attribute(f, one, name, value))


def _split(f: Frame, targets: list[ast.expr], value: Value) -> list[Value]:
    star = next((i for i, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    if star is None:
        return iteration.unpack(f, value, len(targets))
    if not is_tuple(value):
        after = len(targets) - star - 1
        items, middle = f.parts(f.inline(prelude.split_off, value, number(star), number(after)))
        ends = [operators.get_item(f, items, number(i)) for i in (*range(star), *range(-after, 0))]
        return [*ends[:star], middle, *ends[star:]]
    members = f.parts(value)
    end = len(members) - (len(targets) - star - 1)
    if end < star:
        f.fail(ValueError, f"not enough values to unpack (expected at least {len(targets) - 1})")
    return [*members[:star], lists.new_list(f, members[star:end]), *members[end:]]


def update(f: Frame, node: ast.AugAssign) -> None:
    """The parts of the target are evaluated once."""

    def combined(old: Value) -> Value:
        operand = evaluate(f, node.value)
        return operators.binary(f, OPERATORS[type(node.op)], old, operand, in_place=True)

    target = node.target
    if isinstance(target, ast.Name):
        names.store(f, target.id, combined(names.load(f, target.id)))
    elif isinstance(target, ast.Attribute):
        owner = evaluate(f, target.value)
        old = cases(f, owner, lambda one: objects.get_attribute(f, one, target.attr))
        _set_attribute(f, owner, target.attr, combined(old))
    else:
        container, index = evaluate(f, target.value), evaluate(f, target.slice)
        operators.set_item(f, container, index, combined(operators.get_item(f, container, index)))
