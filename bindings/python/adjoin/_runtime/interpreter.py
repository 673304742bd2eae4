"""Runs the calls that compiled code leaves to the interpreter: see _compiler/interpreted.py.

The callee gets copies, since it may keep what it is given and compiled code frees its memory as it
pleases. What it does to an array is copied back.
"""

import struct
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

import _adjoin
from adjoin._compiler.kinds import Sparse
from adjoin._compiler.module import STEP, Lessons, Outcome, Site
from adjoin._compiler.scan import SIMPLE_TYPES
from adjoin._compiler.types import INT, Array, Foreign, Record, Scalar, Struct, Type
from adjoin._errors import UnsupportedError
from adjoin._objects import DTYPES, contents, is_library, is_tuple_class, module_of, sparse_members
from adjoin._runtime import memory
from adjoin._runtime.failures import code_at
from adjoin._runtime.journal import Answers
from adjoin._runtime.lending import HeldInputs, KeptCopies, arrays_in
from adjoin._runtime.mirror import Mirror
from adjoin._runtime.rerun import SavedState, have_same_bits, still_holds

_LONGEST_TUPLE: Final = 32
_MOST_OUTCOMES: Final = 12  # of one site
_NOTHING_SHARED: Final = SavedState(())
_WRITES_LATER: Final = (
    "cannot compile {}, which writes an array that it got earlier\n"
    "Compiled code would not follow that. Pass the array in this call, or have the call return it."
)

_Copies = tuple[weakref.ref[NDArray[Any]], ...]  # those of arrays, that a callee was given


class _Answer(NamedTuple):
    outcome: Outcome
    value: Any  # the result, with arrays in C order, or else the exception
    written: tuple[NDArray[Any], ...]
    acted_on: tuple[object, ...] | None  # None if it had no effect; empty if there is no telling
    given: _Copies


class Interpreter:
    """For one run of a thunk. `differentiated` has the opaque objects in differentiated data.

    `written` has the arrays in which it may store data that has a derivative.
    `is_first` says that any answers are from runs which stopped at a new outcome, and `writes` that
    the thunk may write what it is given.
    """

    def __init__(
        self,
        mirror: Mirror,
        answers: Answers,
        differentiated: Iterable[object],
        written: list[NDArray[Any]],
        is_first: bool,
        writes: bool,
    ) -> None:
        self._is_first, self._writes = is_first, writes
        self._detached: set[int] = set()  # the iterators that hold copies of data that may change
        self._mirror, self._program, self._answers = mirror, mirror.program, answers
        self._differentiated = {id(each) for each in differentiated if _may_hide_floats(each)}
        self._written = written
        self._searched: dict[int, object] = {}  # what is known to reach none of those
        self._held, self._kept = HeldInputs(mirror.arrays), KeptCopies()
        self._asked: Counter[Hashable] = Counter()
        self._lock = threading.RLock()  # The tasks of a prange take turns.
        self._namespaces = {f.__code__.co_filename: f.__globals__ for f in mirror.scan.functions}
        # Why it stopped the call, if it did: to raise this, or to be compiled for more outcomes.
        self.error: BaseException | None = None
        self.lessons: Lessons | None = None
        self._surprising = ""

    def surprise(self) -> UnsupportedError:
        return UnsupportedError(
            f"cannot go on after {self._surprising}, which gave a type that it never had before\n"
            "A pullback is compiled for a new type by running its forward sweep again, which needs "
            "`vjp`, and arguments and globals that have not changed since it was called. Call the "
            "function again: it will now expect that type."
        )

    def __call__(self, number: int, operands: bytes, result: int) -> None:
        try:
            with self._lock:
                if self.error is None and self.lessons is None:
                    self._kept.add(self._respond(self._program.sites[number], operands, result))
        except BaseException as error:
            self.error = error

    def check_kept_copies(self, suspect: str = "a call in the interpreter") -> None:
        if not self._kept.are_unchanged():
            raise UnsupportedError(_WRITES_LATER.format(suspect))

    def _respond(self, site: Site, operands: bytes, result: int) -> _Copies:
        addresses = memoryview(operands).cast("Q")
        types = [*(leaf for leaf, _ in site.call.leaves), *site.named]
        leaves = [
            (type_, memory.packing(type_).unpack(_adjoin.read(address, type_.size))[0])
            for type_, address in zip(types, addresses, strict=False)
        ]
        question = _Question(self._mirror, site, leaves)
        is_detached = not self._detached.isdisjoint(map(id, question.foreign))
        if is_detached and site.what.startswith(STEP):
            raise UnsupportedError(
                f"cannot compile {site.what} that was given data which may change meanwhile\n"
                "It holds a copy, and would not see the change. Loop over `list(...)` of it, or "
                "give it only numbers."
            )
        # Tasks come in any order, so each must be given the answer to its own question.
        kind = site.what, site.inner, self._program.is_parallel and question.fingerprint()
        answers = self._answers.setdefault(kind, [])
        if self._asked[kind] == len(answers):
            if site.inner and self._is_first and not self._program.is_parallel:
                self._abandon_answers(site)
            held = [(each, each.copy()) for each in self._held.of(question.foreign)]
            answers.append(question.ask(site, self._namespaces))
            if not all(have_same_bits(*pair) for pair in held):
                raise UnsupportedError(_WRITES_LATER.format(site.what))
        answer: _Answer = answers[self._asked[kind]]
        self._asked[kind] += 1
        if self._kept.is_due() or answer.outcome not in site.outcomes:  # That ends the run.
            self.check_kept_copies(f"{site.what} or a call before it")

        if isinstance(answer.value, Iterator) and (
            is_detached or question.may_change(self._writes)
        ):
            self._detached.add(id(answer.value))
        outcome = answer.outcome
        if outcome.raises and not self._program.has_try:
            raise answer.value  # with the frames that it came from
        if not outcome.raises and outcome.is_numeric:
            self._check_constant(site, question)
        if outcome in site.outcomes:
            words = [1 + site.outcomes.index(outcome)]
            self._encode(outcome.result, answer.value, words)
            for array in answer.written:
                words += array.ctypes.data, *array.shape
            _adjoin.write(result, struct.pack(f"={len(words)}q", *words))
        elif len(site.outcomes) < _MOST_OUTCOMES:
            self._surprising = site.what
            known = self._program.lessons.get(site.lesson, ())
            self.lessons = self._program.lessons | {site.lesson: (*known, outcome)}
        else:
            raise UnsupportedError(
                f"cannot compile {site.what}, which gives ever new types\n"
                "Have it give arrays of one rank, or call it before differentiating."
            )
        return answer.given

    def _abandon_answers(self, site: Site) -> None:
        """Any that are left were given within the function which is now to run as a whole."""
        left: list[_Answer] = []
        for kind, answers in self._answers.items():
            left += answers[self._asked[kind] :]
            del answers[self._asked[kind] :]
        made = {id(each.value) for each in left if each.acted_on is None}
        effects = [each.acted_on for each in left if each.acted_on is not None]
        if not all(objects and made.issuperset(map(id, objects)) for objects in effects):
            raise UnsupportedError(
                f"cannot compile {site.what}, in a function that has already had an effect\n"
                "The function must run in the interpreter, which would repeat that effect. Call "
                "again, and it will run there from its start. Or move what does not compile into a "
                "function of its own."
            )

    def _check_constant(self, site: Site, question: "_Question") -> None:
        for each in question.foreign:
            if id(each) in self._differentiated:
                raise UnsupportedError(
                    f"cannot compile {site.what}\nThis {type(each).__name__} is among the "
                    "differentiated data, but Adjoin cannot see into it. Pass it as a constant, or "
                    "keep its numbers in arrays, lists, dicts with string keys or plain objects."
                )
            if self._written and self._reaches_written(each):
                raise UnsupportedError(
                    f"cannot compile {site.what}\nThis {type(each).__name__} holds an array that "
                    "the function writes, and what is read through it would lose its derivative. "
                    "Use the array itself, or keep it in a list, a dict with string keys or a "
                    "plain object."
                )

    def _reaches_written(self, start: object) -> bool:
        arrays = arrays_in(start, self._searched)
        return any(np.may_share_memory(each, other) for each in arrays for other in self._written)

    def _encode(self, type_: Type, value: Any, words: list[int]) -> None:
        if isinstance(type_, Array):
            words += value.ctypes.data, *value.shape
        elif isinstance(type_, Struct):
            for member, part in zip(type_.members, value, strict=True):
                self._encode(member, part, words)
        elif isinstance(type_, Scalar):
            form = "=d" if type_.is_float else "=Q" if type_.kind == "u" else "=q"
            number = float(value) if type_.is_float else int(value)
            words += struct.unpack("=q", struct.pack(form, number))
        else:
            self._mirror.spread(type_, value, words)


def _may_hide_floats(value: object) -> bool:
    """A generator or a logger has no parameters, but a container or the user's object may."""
    return hasattr(type(value), "__len__") or not is_library(module_of(type(value)))


class _Question(Mirror):
    """The callee and copies of its arguments."""

    def __init__(self, mirror: Mirror, site: Site, leaves: list[tuple[Type, Any]]) -> None:
        super().__init__(mirror.compiled, mirror.scan)
        self._foreign, self._strings = mirror._foreign, mirror._strings
        self._string_list, self._outer = mirror._string_list, mirror
        self._copies: dict[bytes, tuple[NDArray[Any], NDArray[Any]]] = {}  # with what each is of
        self._leaves = leaves
        self.foreign = [
            self._foreign[leaf] for t, leaf in self._leaves if isinstance(t, Foreign) and leaf
        ]
        self._call = self.build(site.call, [leaf for _, leaf in leaves])
        self.read_records()

    def array_at(self, element: Scalar, descriptor: bytes, writable: bool) -> NDArray[Any]:
        if descriptor not in self._copies:
            live = _view(element, descriptor)
            copy = live.copy(order="K")
            copy.flags.writeable = writable
            # Another task may write the original meanwhile.
            self._copies[descriptor] = copy, copy.copy() if self.program.is_parallel else live
        return self._copies[descriptor][0]

    def may_change(self, writes_inputs: bool) -> bool:
        """Whether compiled code might later change something of which the callee has a copy."""
        if self.program.stores and any(isinstance(t, Record) for t, _ in self._leaves):
            return True
        inputs = [] if writes_inputs else self._outer.arrays
        return any(
            copy.flags.writeable and not any(np.may_share_memory(live, each) for each in inputs)
            for copy, live in self._copies.values()
        )

    def fingerprint(self) -> Hashable:
        numbers = [repr(leaf) for t, leaf in self._leaves if isinstance(t, Scalar | Foreign)]
        return *numbers, *(hash(copy.tobytes()) for copy, _ in self._copies.values())

    def _shared_containers(self, site: Site, named: list[tuple[Type, Any]]) -> SavedState:
        """The callee finds Python's own objects by name, so compiled code's must be the same."""
        addresses = [leaf for type_, leaf in named if isinstance(type_, Record) and leaf]
        if not addresses:
            return _NOTHING_SHARED
        state = SavedState(self._outer._by_address[each].container for each in addresses)
        if any(map(self._outer.has_changed, state.containers())):
            raise UnsupportedError(
                f"cannot compile {site.what}, which names a list, a dict or an object that "
                "compiled code has changed\nPass that to it as an argument."
            )
        return state

    def ask(self, site: Site, namespaces: dict[str, dict[str, Any]]) -> _Answer:
        held = [(each.container, contents(each.container)) for each in self._by_address.values()]
        first = len(self._leaves) - len(site.named)
        named = {
            i: (live := _view(type_.element, self._leaves[i][1]), live.copy())
            for i, type_ in enumerate(site.named, first)
            if isinstance(type_, Array)
        }
        shared = self._shared_containers(site, self._leaves[first:])
        # Warnings and loggers look at their caller's frame, so it is made to seem the user's.
        file, line, _ = site.position[0] if site.position else ("<compiled>", 1, 1)
        code = code_at(file, line, self.program.function_names.get((file, line), "<compiled>"))
        try:
            box, raises = [eval(code, namespaces.get(file, {}), {"call": self._call})], False
        except Exception as error:
            box, raises = [error], True
        changed = {key: pair[0] for key, pair in self._copies.items() if not have_same_bits(*pair)}
        written = {
            i: np.array(changed.pop(leaf), order="C")
            for i, (type_, leaf) in enumerate(self._leaves[:first])
            if isinstance(type_, Array) and leaf in changed
        }
        # Compiled code must make these writes itself, so that it tapes what they overwrite.
        written |= {i: pair[0].copy() for i, pair in named.items() if not have_same_bits(*pair)}
        for i in named.keys() & written.keys():
            if self.program.is_parallel:
                raise UnsupportedError(
                    f"cannot compile {site.what}, which names an array that changes while it runs\n"
                    "Pass it the part that it needs, or use `range` in place of `prange`."
                )
            named[i][0][...] = named[i][1]
        if (
            changed
            or not shared.is_current()
            or not all(still_holds(contents(each), before) for each, before in held)
        ):
            raise UnsupportedError(
                f"cannot compile {site.what}, which changes a list, a dict or an object that it "
                "is given or names\nHave it return a new one, or give it an array."
            )
        type_, value = _typed([None] if site.is_discarded and not raises else box, 0, True)
        outcome = Outcome(type_, tuple(written), raises)
        if outcome in site.outcomes:  # A long loop keeps many answers, which can share one.
            outcome = site.outcomes[site.outcomes.index(outcome)]
        acted_on = None if site.is_repeatable else tuple(self.foreign)
        given = tuple(weakref.ref(copy) for copy, _ in self._copies.values())
        return _Answer(outcome, value, tuple(written.values()), acted_on, given)


def _view(element: Scalar, descriptor: bytes) -> NDArray[Any]:
    shape, strides = memory.shape_and_strides(descriptor)
    data = memory.owner_and_data(descriptor)[1]
    return _adjoin.view(data, shape, strides, element.dtype, True, b"")


def _typed(holder: Sequence[Any], index: int, is_private: bool) -> tuple[Type, Any]:
    """The type of `holder[index]`, and the value as compiled code will fetch it.

    That is a copy, so it must not be written if anything else could have seen the change.
    """
    is_private &= sys.getrefcount(holder[index]) <= 2  # the holder's reference, and the argument
    value = holder[index]
    cls: Any = type(value)
    if cls in SIMPLE_TYPES and (cls is not int or -(2**63) <= value < 2**63):
        return SIMPLE_TYPES[cls], value
    if cls is np.ndarray and (dtype := value.dtype.newbyteorder("=")).str in DTYPES:
        is_private &= value.flags.writeable and (
            value.base is None or (sys.getrefcount(value.base) <= 2 and _owns_data(value.base))
        )
        unit = value.ndim - 1 if value.ndim else None
        array = np.array(value, dtype, order="C", copy=None if is_private else True)
        return Array.of(Scalar.of(dtype), value.ndim, unit, is_private), array
    if is_tuple_class(cls) and len(value) <= _LONGEST_TUPLE:
        types, parts = [], []
        for i in range(len(value)):
            member, part = _typed(value, i, is_private)
            types.append(member)
            parts.append(part)
        return Struct.of(cls, types), parts
    if cls is slice:
        held, parts = _typed([(value.start, value.stop, value.step)], 0, False)
        assert isinstance(held, Struct)
        return Struct.of(slice, held.members), parts
    if members := sparse_members(value):
        held, parts = _typed([members], 0, False)
        assert isinstance(held, Struct)
        return Struct.of(Sparse(cls, value.format), held.members), parts
    if cls is list and is_private and len(classes := set(map(type, value))) == 1:
        item = SIMPLE_TYPES.get(classes.pop())
        if isinstance(item, Scalar) and (item is not INT or max(map(abs, value)) < 2**63):
            return Struct.of(list, [Array.of(item, 1, 0)]), [np.array(value, item.dtype)]
    return Foreign.of(cls), value


def _owns_data(base: object) -> bool:
    return type(base) is np.ndarray and base.base is None
