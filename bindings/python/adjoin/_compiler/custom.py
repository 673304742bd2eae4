"""Compiles a call of a `custom_vjp` or `custom_jvp` function, and `stop_gradient`.

The call becomes an IR function with a rule. Adjoin's rules update shadows in place, and a user's
are pure, so each of the user's functions is wrapped: it is given copies, and what it returns is
copied or added to a shadow. Nothing that it keeps can then be overwritten by its caller.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from adjoin._compiler import trees
from adjoin._compiler.arguments import bind
from adjoin._compiler.code import Code, Diverged, identifier, quote
from adjoin._compiler.control import NOTHING, cases, join_types
from adjoin._compiler.conversions import convert
from adjoin._compiler.frame import Frame, Location
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.kinds import Custom
from adjoin._compiler.lattice import generalise
from adjoin._compiler.places import Default, Place
from adjoin._compiler.program import Instance
from adjoin._compiler.scopes import Scope, scope_of
from adjoin._compiler.tuples import is_tuple
from adjoin._compiler.types import NEVER, NONE, Array, Function, Scalar, Struct, Type, Union
from adjoin._compiler.values import Value, number, zero
from adjoin._custom import custom_jvp, custom_vjp, stop_gradient
from adjoin._errors import ShadowError


@intrinsic(stop_gradient, splits_unions=False)
def _stop_gradient(f: Frame, value: Value) -> Value:
    trees.require_tree(f, value.type, "stop_gradient of a value")
    return trees.rebuild(f, value, trees.stopped)


@intrinsic(custom_vjp, custom_jvp, splits_unions=False)
def _define_inside(f: Frame, *arguments: Value, **keywords: Value) -> None:
    f.refuse(
        "a custom rule that is defined during the call",
        "Define it outside the function that is transformed, and pass it what it captures.",
    )


def call(f: Frame, callee: Value, arguments: Sequence[Value], keywords: dict[str, Value]) -> Value:
    assert isinstance(callee.type, Struct)
    kind, function = callee.type.kind, callee.type.members[0]
    scope = _scope(function)
    title = scope.name if scope else "the custom function"
    arguments = _by_position(f, function, title, arguments, keywords)
    if any(position >= len(arguments) for position in kind.nondiff):
        f.fail(TypeError, f"nondiff_argnums is {kind.nondiff}, but {title} has fewer arguments")
    given = [convert(f, value, generalise(value.type)) for value in (callee, *arguments)]
    active = [False, *(_is_active(f, v.type, i in kind.nondiff) for i, v in enumerate(given[1:]))]

    # The caller may later rearrange a record, and its shadow with it, so the rule gets its own.
    originals = {i: v for i, v in enumerate(given) if active[i] and trees.has_records(v.type)}
    for i, value in enumerate(given):
        if active[i]:
            trees.require_tree(f, value.type, f"an argument of {title}")
        if i in originals:
            given[i] = Value(value.type, trees.rebuild(f, value, trees.same).text)

    program, key = f.program, (Custom, *(value.type for value in given))
    if key not in program.instances:
        program.instances[key] = Instance(f"@{identifier(title)}.{len(program.instances)}")
    instance = program.instances[key]
    if instance.text is None:
        _Rule(f, instance, title, [value.type for value in given], active).compile()
    instance.recursive |= not instance.text

    operands = [*(value for value in given if value.type.size), *map(f.read, list(instance.places))]
    f.code.resized += instance.resizes
    result = _define(f, instance.returns, f"call {instance.name}({_listed(operands)}){f.at}")
    if kind.rule and any(active) and not trees.has_floats(f, result.type):
        f.refuse(
            f"{title}, which has a custom rule but returns no float",
            "Only floats carry derivatives, so the rule would never apply. Return float(...).",
        )
    for i, original in originals.items():
        trees.check_unchanged(f, given[i], original, _changed(title))
    trees.require_tree(f, result.type, f"a result of {title}")
    return trees.rebuild(f, result, trees.same) if trees.has_records(result.type) else result


def _scope(function: Type) -> Scope | None:
    return scope_of(function.code, function.namespace) if isinstance(function, Function) else None


def _by_position(
    f: Frame, function: Type, title: str, arguments: Sequence[Value], keywords: dict[str, Value]
) -> Sequence[Value]:
    """A rule has a cotangent for each parameter, however its argument was given."""
    scope = _scope(function)
    if keywords and (scope is None or not keywords.keys() <= set(scope.parameters.positional)):
        f.fail(TypeError, f"{title} has a custom rule, so it takes no keyword-only arguments")
    if scope is None or not isinstance(function, Function):
        return arguments

    def default(name: str) -> Value:
        return f.read(Default.of(function.code, function.slot, name))

    bound = bind(f, title, scope.parameters, arguments, keywords, default)
    names = scope.parameters.positional
    return [*(bound[name] for name in names), *arguments[len(names) :]]


def _is_active(f: Frame, type_: Type, is_excluded: bool) -> bool:
    """No cotangent could stand for what a function has captured."""
    is_function = isinstance(type_, Struct) and not type_.is_tuple
    return not is_excluded and not is_function and trees.has_floats(f, type_)


def _define(f: Frame, type_: Type, call: str) -> Value:
    if type_.size:
        return f.emit(type_, call)
    f.line(call)
    return f.code.exit("unreachable") if type_ is NEVER else zero(type_)


def _listed(values: Sequence[Value]) -> str:
    return ", ".join(map(str, values))


def _changed(title: str) -> str:
    return (
        f"cannot differentiate {title}, which has a custom rule and changes its argument\n"
        "A rule sees only what is returned. Have the function and its rule return new values."
    )


def _read_only(type_: Type) -> Type:
    if isinstance(type_, Struct):
        return Struct.of(type_.kind, map(_read_only, type_.members))
    return (
        Array.of(type_.element, type_.rank, type_.unit, False)
        if isinstance(type_, Array)
        else type_
    )


@dataclass
class _Part:
    """One of a rule's functions, whose header is written once all hidden parameters are known."""

    f: Frame
    parameters: list[Value]
    results: list[Type]


class _Rule:
    def __init__(
        self, caller: Frame, instance: Instance, title: str, types: list[Type], active: list[bool]
    ) -> None:
        self._caller, self._program, self._instance = caller, caller.program, instance
        self._title, self._active = title, active
        assert isinstance(types[0], Struct)
        self._kind: Custom = types[0].kind
        self._functions = types[0].members
        self._values = [_named(type_, f"%.{i}") for i, type_ in enumerate(types)]
        self._shadows = {i: Value(t, f"%.d{i}") for i, t in enumerate(types) if active[i]}
        self._differentiated = [i + 1 for i in range(len(types) - 1) if i not in self._kind.nondiff]
        self._parts: dict[str, _Part] = {}
        self._reverse = ""

    def compile(self) -> None:
        instance = self._instance
        assumed = instance.returns, len(instance.places), len(instance.resizes)
        instance.text = ""
        self._write("", 0, lambda _: False, self._body)
        if self._kind.rule == "defvjp":
            self._program.has_reverse_rules = True
            self._write("augmented", 1, self._has_shadow, self._augmented)
        elif self._kind.rule:
            self._write("forward", min(1, len(self._functions) - 1), lambda _: True, self._forward)
        found = instance.returns, len(instance.places), len(instance.resizes)
        self._program.changed |= instance.recursive and found != assumed
        instance.text = "".join([*map(self._text, self._parts), self._reverse, *self._rules()])

    def _frame(self, instance: Instance, function: int) -> Frame:
        """Its errors point at that one of the user's functions."""
        scope = _scope(self._functions[function])
        where = Location(scope.file, scope.name, scope.node) if scope else self._caller.location
        f = type(self._caller)(self._program, instance, Code(), where)
        f.root = None
        return f

    def _write(
        self,
        name: str,
        function: int,
        is_paired: Callable[[Type], bool],
        emit: Callable[[Frame, list[Type]], None],
    ) -> None:
        """`emit` adds to its list the types that the function must be declared to return."""
        parameters = []
        for i, value in enumerate(self._values):
            is_shadowed = self._active[i] and is_paired(value.type)
            parameters += [value, self._shadows[i]] if is_shadowed else [value]
        part = self._parts[name] = _Part(self._frame(self._instance, function), parameters, [])
        with contextlib.suppress(Diverged):
            emit(part.f, part.results)
        self._instance.resizes.update(part.f.code.resized)

    def _text(self, name: str) -> str:
        part = self._parts[name]
        parameters = [*part.parameters, *map(self._program.read, self._instance.places)]
        return _function(part.f, self._name(name), parameters, part.results)

    def _name(self, part: str) -> str:
        return f"{self._instance.name}.{part}" if part else self._instance.name

    def _has_shadow(self, type_: Type) -> bool:
        return any(
            trees.has_floats(self._caller, leaf)
            for leaf, _ in type_.leaves
            if not isinstance(leaf, Scalar)
        )

    def _body(self, f: Frame, results: list[Type]) -> None:
        try:
            result = f.call(f.parts(self._values[0])[0], self._values[1:])
            self._instance.returns = join_types(
                f, [self._instance.returns, generalise(result.type)]
            )
            _return(f, [trees.rebuild(f, convert(f, result, self._instance.returns), trees.same)])
        finally:
            results.append(self._instance.returns)

    def _with_copies(self, f: Frame, run: Callable[[list[Value]], Value]) -> Value:
        """Runs a user's function on copies of the arguments, the function itself first."""
        copies = [
            trees.rebuild(f, value, trees.same) if is_active else value
            for value, is_active in zip(self._values, self._active, strict=True)
        ]
        made = run(copies)
        for i in self._shadows:
            trees.check_unchanged(f, copies[i], self._values[i], _changed(self._title))
        return made

    def _pair(self, f: Frame, made: Value, second: str) -> tuple[Value, Value]:
        """A copy of the result that a rule gave, as the function's type, and what came with it."""

        def checked(one: Value) -> Value:
            if not is_tuple(one) or len(f.parts(one)) != 2:
                message = f"the rule of {self._title} must return a pair (result, {second})"
                f.fail(TypeError, f"{message}, not {trees.describe(one.type)}")
            return f.struct(tuple, f.parts(one))

        result, rest = f.parts(cases(f, made, checked))
        due = self._parts[""].results[0]
        if not _can_agree(due, result.type):
            f.fail(
                ShadowError,
                f"the rule of {self._title} gives a result of the wrong shape: "
                f"{trees.describe(result.type)}, where the function gives {trees.describe(due)}",
            )
        joined = join_types(f, [self._instance.returns, generalise(result.type)])
        self._program.changed |= joined is not self._instance.returns
        self._instance.returns = joined
        return Value(joined, trees.rebuild(f, convert(f, result, joined), trees.same).text), rest

    def _fixed(self, values: Sequence[Value]) -> list[Value]:
        return [values[position + 1] for position in self._kind.nondiff]

    def _tangent(self, f: Frame, i: int) -> Value:
        if i in self._shadows:
            return trees.rebuild(f, self._shadows[i], trees.as_tangent)
        return number(0.0) if isinstance(self._values[i].type, Scalar) else NOTHING

    def _forward(self, f: Frame, results: list[Type]) -> None:
        type_ = self._instance.returns
        results += [type_] * (1 + trees.has_floats(f, type_))

        def whole(copies: list[Value]) -> Value:
            primals = f.struct(tuple, [copies[i] for i in self._differentiated])
            tangents = f.struct(tuple, [self._tangent(f, i) for i in self._differentiated])
            return f.call(f.parts(copies[0])[1], [*self._fixed(copies), primals, tangents])

        def in_terms(copies: list[Value]) -> Value:
            rules = f.parts(copies[0])[1:]
            if len(rules) != len(copies) - 1:
                f.fail(
                    TypeError, f"defjvps needs a rule, or None, for each argument of {self._title}"
                )
            result = f.call(copies[0], copies[1:])
            terms = [
                f.call(rule, [self._tangent(f, i), result, *copies[1:]])
                for i, rule in enumerate(rules, 1)
                if rule.type is not NONE and i in self._shadows
            ]
            return f.struct(tuple, [result, f.struct(tuple, terms)])

        is_whole = self._kind.rule == "defjvp"
        result, rest = self._pair(
            f, self._with_copies(f, whole if is_whole else in_terms), "tangent"
        )
        tangent = trees.rebuild(f, result, trees.zeroed)
        for term in [rest] if is_whole else f.parts(rest):
            self._check_integers(f, result, term)
            tangent = trees.add(f, tangent, term, f"the tangent from the rule of {self._title}")
        _return(f, [result, tangent][: len(results)])

    def _check_integers(self, f: Frame, result: Value, tangent: Value) -> None:
        """`round` and `math.floor` give integers, which would silently lose their tangents."""
        if is_tuple(result) and is_tuple(tangent):
            for pair in zip(f.parts(result), f.parts(tangent), strict=False):
                self._check_integers(f, *pair)
        elif (
            isinstance(result.type, Scalar) and not result.type.is_float and _is_float(tangent.type)
        ):
            message = f"the rule of {self._title} gives a tangent for an integer"
            is_zero = f.op(f"eq {tangent}, {zero(tangent.type)}")
            f.check(is_zero, ShadowError, f"{message}\nReturn it as float(...).")

    def _augmented(self, f: Frame, results: list[Type]) -> None:
        type_ = self._instance.returns
        results += [type_] * (1 + self._has_shadow(type_))
        try:
            made = self._with_copies(f, lambda copies: f.call(f.parts(copies[0])[1], copies[1:]))
            result, kept = self._pair(f, made, "residuals")
        except Diverged:
            self._reverse = self._stub("reverse", "unreachable", self._values, self._active)
            raise
        kept = convert(f, kept, generalise(kept.type))
        if trees.has_records(kept.type):  # Adjoin keeps arrays safe, but not records.
            kept = trees.rebuild(f, kept, trees.same)
        # Only a union's tag says what its cotangent is like.
        tagged = [trees.rebuild(f, self._values[i], trees.zeroed) for i in self._needing_tags()]
        parts = [self._values[0], f.struct(tuple, self._fixed(self._values)), kept, *tagged]
        residuals = [f.struct(tuple, parts)]
        places = self._write_reverse(residuals[0].type, result.type)
        residuals.append(outside := f.struct(tuple, map(f.read, places)))
        if (holder := _holder(outside.type)) is not outside.type:
            residuals[1] = f.emit(holder, f"alloc 1 : {holder.ir}")
            f.line(f"store.unchecked {residuals[1]}[0], {outside}")
        shadow = [trees.rebuild(f, result, trees.zeroed)] if len(results) > 1 else []
        results += [value.type for value in residuals]
        _return(f, [result, *shadow, *residuals])

    def _needing_tags(self) -> list[int]:
        by_value = (i for i, dx in self._shadows.items() if not self._has_shadow(dx.type))
        return [i for i in by_value if _has_union(self._values[i].type)]

    def _write_reverse(self, residuals: Type, result: Type) -> list[Place]:
        """Gives the places that it reads, which are its second parameter."""
        f = self._frame(Instance(self._name("reverse")), 2)
        top = f.code.hole()
        saved, seed = _named(_read_only(residuals), "%.saved"), _named(result, "%.seed")
        shadows = {i: dx for i, dx in self._shadows.items() if self._has_shadow(dx.type)}
        returned = [i for i, dx in self._shadows.items() if _holds_floats(dx.type)]
        has_seed = trees.has_floats(f, result)
        with contextlib.suppress(Diverged):
            custom, fixed, kept, *tagged = f.parts(saved)
            totals = {i: zero(dx.type) for i, dx in self._shadows.items()} | shadows
            totals |= dict(zip(self._needing_tags(), tagged, strict=True))
            cotangent = trees.rebuild(f, seed, trees.as_tangent) if has_seed else NOTHING
            if has_seed:
                trees.rebuild(f, seed, trees.zeroed, in_place=True)  # for the next pullback
            terms = f.call(f.parts(custom)[2], [*f.parts(fixed), kept, cotangent])
            by_position = f.parts(cases(f, terms, lambda one: self._cotangents(f, one)))
            for i, term in zip(self._differentiated, by_position, strict=True):
                if i in totals:
                    where = f"the cotangent from the rule of {self._title} for argument {i - 1}"
                    totals[i] = trees.add(f, totals[i], term, where)
            _return(f, [totals[i] for i in returned])

        places = list(f.instance.places)
        values = list(map(self._program.read, places))
        outside = Struct.of(tuple, (value.type for value in values))
        holder = _named(_holder(outside), "%.outside")
        with f.code.into(top):
            held = holder if holder.type is outside else f.op(f"load.unchecked {holder}[0]")
            for i, value in enumerate(values):
                f.line(f"{value} = extract #{i} {held}")
        parameters = [saved, holder, *shadows.values(), *[seed] * has_seed]
        gradients = [self._values[i].type for i in returned]
        self._reverse = _function(f, self._name("reverse"), parameters, gradients)
        return places

    def _cotangents(self, f: Frame, terms: Value) -> Value:
        count = len(self._differentiated)
        if not is_tuple(terms) or len(f.parts(terms)) != count:
            f.fail(
                ShadowError,
                f"the rule of {self._title} gives cotangents of the wrong shape: it must return a "
                f"tuple of length {count}, one for each argument, not {trees.describe(terms.type)}",
            )
        return f.struct(tuple, f.parts(terms))

    def _stub(self, name: str, exit: str, values: Sequence[Value], active: Sequence[bool]) -> str:
        """A function of a rule with no residuals, which only ends in `exit`."""
        f, result, part = self._caller, self._instance.returns, name.rpartition(".")[2]
        moving = [value.type for value, is_active in zip(values, active, strict=True) if is_active]
        if part == "reverse":
            types = [*filter(self._has_shadow, moving), *[result] * trees.has_floats(f, result)]
            results = [*filter(_holds_floats, moving)]
        else:
            paired = (
                functools.partial(trees.has_floats, f) if part == "forward" else self._has_shadow
            )
            pairs = zip(values, active, strict=True)
            types = [
                v.type for v, is_active in pairs for _ in range(1 + (is_active and paired(v.type)))
            ]
            results = [result] * (1 + paired(result))
        stub = type(f)(self._program, Instance(self._name(name)), Code(), None)
        stub.line(exit)
        parameters = [Value(type_, f"%{i}") for i, type_ in enumerate(types)]
        return _function(stub, self._name(name), parameters, results)

    def _rules(self) -> list[str]:
        """The user's rule; and where that would drop a derivative, one that refuses the call."""
        places = list(self._instance.places)
        values = [*self._values, *map(self._program.read, places)]
        active = [*self._active, *[False] * len(places)]
        possible = [trees.has_floats(self._caller, value.type) for value in values]
        parts = ["augmented", "reverse"] if self._kind.cls is custom_vjp else ["forward"]

        def rule(prefix: str, activities: list[bool]) -> str:
            pairs = zip(values, activities, strict=True)
            listed = ", ".join("active" if each else "const" for v, each in pairs if v.type.size)
            named = " ".join(f"{part} {self._name(prefix + part)}" for part in parts)
            return f"rule {self._instance.name}({listed}) {named}\n"

        texts = [rule("", active)] if self._kind.rule else []
        if self._kind.rule and possible == active:
            return texts
        names = ["the function itself", *(f"argument {i}" for i in range(len(self._values) - 1))]
        names += [f"`{place.name}`" for place in places]
        others = [name for name, *has in zip(names, possible, active, strict=True) if has == [1, 0]]
        message = f"cannot differentiate {self._title}, " + (
            f"whose rule gives no derivative for {' or '.join(others)}\nThat may have one here. "
            "Pass it as an argument that the rule covers, or pass it through adjoin.stop_gradient."
            if self._kind.rule
            else f"which has no rule yet\nGive it one with def{self._kind.cls.__name__[-3:]}."
        )
        refusal = f"unsupported {quote(message)}"
        texts += [self._stub(f"other.{part}", refusal, values, possible) for part in parts]
        return [*texts, rule("other.", possible)]


class _Box(Type):
    """An array of one element."""

    size = 32

    def __init__(self, content: Type) -> None:
        self.ir = f"{content.ir}[::1]"


def _holder(outside: Type) -> Type:
    """Adjoin may copy an array among the residuals, but `bwd` must see a global one itself."""
    return _Box(outside) if any(isinstance(leaf, Array) for leaf, _ in outside.leaves) else outside


def _named(type_: Type, name: str) -> Value:
    return Value(type_, name) if type_.size else zero(type_)


def _is_float(type_: Type) -> bool:
    return isinstance(type_, Scalar) and type_.is_float


def _holds_floats(type_: Type) -> bool:
    return any(_is_float(leaf) for leaf, _ in type_.leaves)


def _has_union(type_: Type) -> bool:
    return isinstance(type_, Union) or (
        isinstance(type_, Struct) and any(map(_has_union, type_.members))
    )


def _can_agree(due: Type, found: Type) -> bool:
    """Whether a value of one type may have the structure of one of the other."""
    if isinstance(due, Union) or isinstance(found, Union):
        pairs = itertools.product(due.alternatives, found.alternatives)
        return due is NEVER or any(itertools.starmap(_can_agree, pairs))
    if trees.describe(due) != trees.describe(found):
        return False
    if isinstance(due, Struct) and isinstance(found, Struct):
        return all(map(_can_agree, due.members, found.members))
    return True


def _return(f: Frame, values: Sequence[Value]) -> None:
    f.line(f"return {_listed([value for value in values if value.type.size])}")


def _function(f: Frame, name: str, parameters: Sequence[Value], results: Sequence[Type]) -> str:
    listed = ", ".join(f"{each}: {each.type.ir}" for each in parameters if each.type.size)
    returned = ", ".join(type_.ir for type_ in results if type_.size)
    return f"func {name}({listed}){' -> ' * bool(returned)}{returned}{f.at} {{\n{f.code.text()}}}\n"
