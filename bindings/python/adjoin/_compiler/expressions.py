"""Compiles expressions."""

import ast
import functools
from collections.abc import Sequence
from typing import Final, NoReturn

import numpy as np

from adjoin._compiler import (
    comprehensions,
    deferred,
    dicts,
    exceptions,
    interpreted,
    lists,
    names,
    objects,
    operators,
    prelude,
)
from adjoin._compiler.arguments import most_positional
from adjoin._compiler.control import NOTHING, Arm, branch, cases, negate, switch
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import known_function
from adjoin._compiler.kinds import BuiltinMethod, Deferred, Keywords
from adjoin._compiler.records import get_field
from adjoin._compiler.syntax import Comprehension, Define
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import Record, Static, Struct
from adjoin._compiler.values import Value, number

_MOST_DEFAULTS: Final = 8  # that `*` on a list may leave to the callee

OPERATORS: Final[dict[type[ast.AST], str]] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.MatMult: "matmul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}


def evaluate(f: Frame, node: ast.expr) -> Value:
    with f.visiting(node):
        return _evaluate(f, node)


def evaluate_all(f: Frame, node: ast.expr) -> Value:
    """For a value that is read to its end at once, so that a generator can be a list."""
    if not _is_generator(node):
        return evaluate(f, node)
    assert isinstance(node, Comprehension)
    with f.visiting(node):
        return comprehensions.to_list(f, node)


def _is_generator(node: ast.expr | None) -> bool:
    return isinstance(node, Comprehension) and node.form is ast.GeneratorExp


def condition(f: Frame, node: ast.expr) -> Value:
    """The truth of an expression. The operands of `and` and `or` need not have one type here."""
    with f.visiting(node):
        if not isinstance(node, ast.BoolOp):
            return operators.truth(f, _evaluate(f, node))
        return _logical(f, node.values, isinstance(node.op, ast.And), as_truth=True)


def _evaluate(f: Frame, node: ast.expr) -> Value:
    match node:
        case ast.Name():
            return names.load(f, node.id)
        case ast.Constant():
            return names.constant(f, node.value)
        case ast.BinOp():
            left, right = evaluate(f, node.left), evaluate(f, node.right)
            return operators.binary(f, OPERATORS[type(node.op)], left, right)
        case ast.Subscript():
            return operators.get_item(f, evaluate(f, node.value), evaluate(f, node.slice))
        case ast.Attribute():
            owner = evaluate(f, node.value)
            return cases(f, owner, lambda one: objects.get_attribute(f, one, node.attr))
        case ast.Call():
            return _call(f, node)
        case ast.UnaryOp(op=ast.Not()):
            return negate(f, condition(f, node.operand))
        case ast.UnaryOp():
            return operators.unary(f, OPERATORS[type(node.op)], evaluate(f, node.operand))
        case ast.Compare():
            return _chain(f, evaluate(f, node.left), node.ops, node.comparators)
        case ast.BoolOp():
            return _logical(f, node.values, isinstance(node.op, ast.And), as_truth=False)
        case ast.IfExp():
            test = condition(f, node.test)
            return branch(f, test, lambda: evaluate(f, node.body), lambda: evaluate(f, node.orelse))
        case ast.NamedExpr():
            value = evaluate(f, node.value)
            names.store(f, node.target.id, value)
            return value
    return _display(f, node)


def _display(f: Frame, node: ast.expr) -> Value:
    """The expressions that make a new object."""
    match node:
        case ast.Tuple():
            return f.struct(tuple, _spread(f, node.elts))
        case ast.Slice():
            return _slice(f, node)
        case ast.List() if any(isinstance(each, ast.Starred) for each in node.elts):
            items = lists.new_list(f, [])
            for each in node.elts:
                if isinstance(each, ast.Starred):
                    f.inline(prelude.extend, items, evaluate_all(f, each.value))
                else:
                    lists.append(f, items, evaluate(f, each))
            return items
        case ast.List():
            return lists.new_list(f, _spread(f, node.elts))
        case ast.Dict() if all(node.keys):
            pairs = zip(filter(None, node.keys), node.values, strict=True)
            return dicts.new_dict(f, [(evaluate(f, k), evaluate(f, v)) for k, v in pairs])
        case ast.Dict():
            table = dicts.new_dict(f, [])
            for key, item in zip(node.keys, node.values, strict=True):
                if key is None:
                    f.inline(prelude.update, table, evaluate(f, item))
                else:
                    operators.set_item(f, table, evaluate(f, key), evaluate(f, item))
            return table
        case Comprehension(form=ast.ListComp):
            return comprehensions.to_list(f, node)
        case Comprehension(form=ast.DictComp):
            return comprehensions.to_dict(f, node)
        case Define():
            return names.make_closure(f, node, [evaluate(f, each) for each in node.defaults])
        case ast.JoinedStr():
            return exceptions.defer(f, deferred.concatenate, str, _spread(f, node.values))
        case ast.FormattedValue():
            f.shown.add(node.value)
            value = evaluate(f, node.value)
            conversion = f.string(chr(node.conversion) if node.conversion > 0 else "")
            form = evaluate(f, node.format_spec) if node.format_spec else f.string("")
            return exceptions.defer(f, deferred.format_field, str, [value, conversion, form])
        case Comprehension(form=ast.GeneratorExp):
            f.refuse("this generator", "Write a list comprehension, or pass it straight to `sum`.")
        case ast.Set() | Comprehension():
            f.refuse("a set", "Use a list or a tuple.")
    return f.refuse("this expression", "See docs/python.md for what is known.")


def _slice(f: Frame, node: ast.Slice) -> Value:
    """To np.mgrid and np.r_ the step `5j` means five points. It is held as the tuple `(5,)`."""
    bounds = [evaluate(f, each) if each else NOTHING for each in (node.lower, node.upper)]
    match node.step:
        case ast.Constant(complex() as steps):
            step = f.struct(tuple, [number(abs(steps))])
        case ast.BinOp(count, ast.Mult(), ast.Constant(complex(imag=1.0))):
            step = f.struct(tuple, [evaluate(f, count)])
        case _:
            step = evaluate(f, node.step) if node.step else NOTHING
    return f.struct(slice, [*bounds, step])


def _logical(f: Frame, operands: Sequence[ast.expr], is_and: bool, as_truth: bool) -> Value:
    value = (condition if as_truth else evaluate)(f, operands[0])
    if len(operands) == 1:
        return value

    def stop() -> Value:
        if as_truth:
            return number(not is_and)
        # None is false, so `x or default` never gives it.
        return value if is_and else cases(f, value, lambda one: _unless_none(f, one))

    def go_on() -> Value:
        return _logical(f, operands[1:], is_and, as_truth)

    test = operators.truth(f, value)
    return branch(f, test, go_on, stop) if is_and else branch(f, test, stop, go_on)


def _unless_none(f: Frame, value: Value) -> Value:
    return f.code.exit("unreachable") if value.type is NOTHING.type else value


def _chain(f: Frame, left: Value, ops: Sequence[ast.cmpop], rest: Sequence[ast.expr]) -> Value:
    op = ops[0]
    if isinstance(op, ast.In | ast.NotIn) and isinstance(rest[0], ast.List | ast.Set):
        right = f.struct(tuple, _spread(f, rest[0].elts))
    else:
        right = evaluate(f, rest[0])
    if isinstance(op, ast.Is | ast.IsNot):
        result = operators.identical(f, left, right)
    elif isinstance(op, ast.In | ast.NotIn):
        result = operators.contains(f, right, left)
    else:
        result = operators.compare(f, OPERATORS[type(op)], left, right)
    if isinstance(op, ast.IsNot | ast.NotIn):
        result = negate(f, result)
    if len(ops) == 1:
        return result
    holds = operators.truth(f, result)
    return branch(f, holds, lambda: _chain(f, right, ops[1:], rest[1:]), lambda: result)


def _spread(f: Frame, nodes: Sequence[ast.expr]) -> list[Value]:
    values: list[Value] = []
    for node in nodes:
        if not isinstance(node, ast.Starred):
            values.append(evaluate(f, node))
        elif is_tuple(spread := evaluate(f, node.value)):
            values += f.parts(spread)
        else:
            f.refuse(
                f"`*` on this {spread.type.name}, whose length is not known in advance",
                "Unpack it into names first, or pass it whole.",
            )
    return values


def _keywords(f: Frame, nodes: Sequence[ast.keyword]) -> dict[str, Value]:
    found: list[tuple[str, Value]] = []
    for node in nodes:
        value = evaluate(f, node.value)
        type_ = value.type
        if node.arg is not None:
            found.append((node.arg, value))
        elif isinstance(type_, Struct) and isinstance(type_.kind, Keywords):
            found += zip(type_.kind.names, f.parts(value), strict=True)
        elif isinstance(type_, Record) and dicts.is_dict(value) and dicts.is_fixed(f, value):
            found += [(key, get_field(f, value, key)) for key in type_.keys]
        else:
            f.refuse(f"`**` on this {type_.name}", "Pass the arguments by name.")
    if len(dict(found)) < len(found):
        f.fail(TypeError, "got multiple values for a keyword argument")
    return dict(found)


def _call(f: Frame, node: ast.Call) -> Value:
    callee = evaluate(f, node.func)
    function = callee.type.value if isinstance(callee.type, Static) else None
    known = known_function(function)
    if interpreted.is_reporter(function):
        f.shown.update(node.args)
    if any(isinstance(each, ast.Starred) for each in node.args) and not known:
        return _call_with_stars(f, callee, node)
    if (known and known.takes_displays) or _is_array_method(callee):
        keywords = [ast.keyword(each.arg, _as_tuple(each.value)) for each in node.keywords]
        return f.call(callee, _spread(f, [*map(_as_tuple, node.args)]), _keywords(f, keywords))
    first = node.args[0] if node.args else None
    if isinstance(first, Comprehension) and first.form is ast.GeneratorExp:
        alone = len(node.args) == 1 and not node.keywords
        if alone and function is sum:
            return comprehensions.to_sum(f, first)
        if alone and (function is any or function is all):
            return comprehensions.search(f, first, wanted=function is any)
        if function is next and len(node.args) <= 2 and not node.keywords:
            default = _spread(f, node.args[1:])
            return comprehensions.first(
                f, first, lambda: default[0] if default else f.fail(StopIteration, "")
            )
    if first and _is_generator(first) and (known.takes_generator if known else _is_join(callee)):
        arguments = [evaluate_all(f, first), *_spread(f, node.args[1:])]
    elif known and known.takes_display and first is not None:
        arguments = _spread(f, [_as_tuple(first), *node.args[1:]])
    else:
        arguments = _spread(f, node.args)
    return f.call(callee, arguments, _keywords(f, node.keywords))


def _call_with_stars(f: Frame, callee: Value, node: ast.Call) -> Value:
    """A list or an array is spread by compiling the call for each length that the callee takes."""
    given: list[Value] = []
    loose: list[int] = []
    for each in node.args:
        if not isinstance(each, ast.Starred):
            given.append(evaluate(f, each))
        elif is_tuple(spread := evaluate_all(f, each.value)):
            given += f.parts(spread)
        else:
            loose.append(len(given))
            given.append(f.inline(prelude.to_list, spread))
    keywords = _keywords(f, node.keywords)
    if not loose:
        return f.call(callee, given, keywords)
    if callee.type is Static.of(print):
        groups = [x if i in loose else f.struct(tuple, [x]) for i, x in enumerate(given)]
        parts = [keywords.pop("sep", NOTHING), *groups]
        with f.visiting(node.func):  # The call's own result may be discarded, but not this.
            line = exceptions.defer(f, deferred.join_printed, str, parts)
        return f.call(callee, [line], keywords)

    def refuse() -> NoReturn:
        f.refuse(
            "`*` on this list or array, whose length is not known in advance",
            "It can fill only the named parameters of a function of yours, and has to fit them. "
            "Unpack it into names first, or pass it whole.",
        )

    def call(one: Value, count: int) -> Value:
        members = [lists.item_at(f, given[loose[0]], str(i)) for i in range(count)]
        return f.call(one, [*given[: loose[0]], *members, *given[loose[0] + 1 :]], keywords)

    def for_each_length(one: Value) -> Value:
        if len(loose) > 1 or (most := most_positional(one.type)) is None:
            refuse()
        most -= len(given) - 1
        counts = range(max(most - _MOST_DEFAULTS, 0), most + 1)
        arms: list[tuple[int, Arm]] = [(n, functools.partial(call, one, n)) for n in counts]
        return switch(f, lists.length(f, given[loose[0]]).text, [*arms, (-1, refuse)])

    return cases(f, callee, for_each_length)


def _is_join(callee: Value) -> bool:
    type_ = callee.type
    if not isinstance(type_, Struct) or not isinstance(type_.kind, Deferred):
        return False
    names = [getattr(each, "only", None) for each in type_.members[1:]]
    return names == ["join"] and objects.class_of(type_.members[0]) is str


def _is_array_method(callee: Value) -> bool:
    kind = callee.type.kind if isinstance(callee.type, Struct) else None
    return isinstance(kind, BuiltinMethod) and kind.owner is np.ndarray


def _as_tuple(node: ast.expr) -> ast.expr:
    if not isinstance(node, ast.List | ast.Tuple):
        return node
    return ast.copy_location(ast.Tuple([_as_tuple(each) for each in node.elts], ast.Load()), node)
