"""One call of a function, in any mode."""

import functools
import struct
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import _adjoin
from adjoin._compiler.module import Ending, Raise
from adjoin._compiler.places import Scratch
from adjoin._compiler.types import NEVER, STRING, Scalar, Type
from adjoin._errors import AdjoinError, UnsupportedError
from adjoin._objects import view_of
from adjoin._runtime import cache, failures, memory
from adjoin._runtime.captures import shadows_of_captures
from adjoin._runtime.interpreter import Interpreter
from adjoin._runtime.journal import Answered, Answers, StartAgain
from adjoin._runtime.journal import current as current_journal
from adjoin._runtime.mirror import Mirror
from adjoin._runtime.plans import ACTIVE, DUPLICATED, RETAIN_TAPE, Mode, Plan, Wanted
from adjoin._runtime.rerun import SavedState
from adjoin._runtime.shadow_mirror import ShadowMirror
from adjoin._runtime.snapshots import Moment
from adjoin._runtime.structures import Zeros, at_path, leaves_of, with_float

Shadows = dict[int, Any]  # by the index of the input: the function is 0, and its arguments follow

_reused = 0


def reused_plans() -> int:
    """How often a thunk was found here, without asking the session."""
    return _reused


class Call:
    def __init__(
        self,
        function: Any,
        arguments: Sequence[Any],
        keywords: dict[str, Any],
        ending: Ending,
        strided: bool = False,
    ) -> None:
        given = [function, *arguments, *keywords.values()]
        self.compiled, self.scan, outside = cache.find(given, tuple(keywords), ending, strided)
        self.inputs = given + outside
        self._leaves: list[Any] = []
        self._heap: _adjoin.Heap | None = None
        self._locks: list[object] | None = None
        self.zeros: Zeros | None = None  # knows the shadows given, and makes any that are lacking
        self._captured: Shadows = {}  # of hidden arguments
        self._lanes: list[Shadows] = []  # The copies of a batch share this list.
        # These are for calls in the interpreter. A pullback may fetch their arrays again.
        self._answered: Answered | None = None
        self._written: SavedState | None = None
        self._everything: SavedState | None = None
        self._has_pulled_back = False

    @property
    def result_type(self) -> Type:
        return self.compiled.module.results[0]

    @functools.cached_property
    def _mirror(self) -> Mirror:
        mirror = Mirror(self.compiled, self.scan)
        mirror.arrays += self._arrays_among(self.inputs)
        self._locks = mirror.locks
        return mirror

    @functools.cached_property
    def _shadows(self) -> ShadowMirror:
        return ShadowMirror(self._mirror, self.zeros or Zeros(keep=False))

    def _arrays_among(self, values: Iterable[Any]) -> list[Any]:
        return [self.scan.stand_in(each) for each in values if view_of(each) is not None]

    def number_of(self, string: str) -> int:
        number: list[int] = []
        self._mirror.spread(STRING, string, number)
        return number[0]

    def primal(self, flags: int) -> tuple[Any, Any]:
        """The result and the auxiliary data."""
        plan = self._plan(Mode.PRIMAL, flags, (), False)
        self._spread(plan, {})
        return self._results(self._invoke(plan, self._leaves))

    def forward(
        self, flags: int, wanted: Wanted, shadows: Shadows, active_result: bool
    ) -> tuple[Any, Any, Any]:
        """The result, its tangent, and the auxiliary data."""
        plan = self._plan(Mode.FORWARD, flags, self._with_captures(wanted), active_result)
        self._spread(plan, shadows)
        return self._after_forward(plan, self._invoke(plan, self._leaves), shadows, active_result)

    def _after_forward(
        self, plan: Plan, outputs: list[Any], shadows: Shadows, active_result: bool
    ) -> tuple[Any, Any, Any]:
        leaves = self._separate(plan, outputs)
        result, aux = self._results(leaves[0])
        return result, self._shadow_of(result, leaves, shadows, active_result), aux

    def reverse(
        self, flags: int, wanted: Wanted, shadows: Shadows, seeded: bool
    ) -> tuple[Any, Any]:
        """Both sweeps, for a result that is a float if it is `seeded`. It updates `shadows`."""
        plan = self._plan(Mode.REVERSE, flags, self._with_captures(wanted), seeded)
        self._spread(plan, shadows)
        entry = self._shadows.snapshot() if self._heap else []
        seeds = [1.0] if seeded and plan.outputs else []
        leaves = self._invoke(plan, self._leaves + seeds)
        for moment in entry:
            moment.pull()
        add_gradients(plan, shadows, leaves[len(plan.outputs) :])
        return self._results(leaves)

    def augmented(
        self, flags: int, wanted: Wanted, shadows: Shadows, active_result: bool
    ) -> "Recording":
        wanted = self._with_captures(wanted)
        plan = self._plan(Mode.AUGMENTED, flags, wanted, active_result)
        pullback = self._plan(Mode.PULLBACK, flags, wanted, active_result)
        entry = self._before_augmented(plan, shadows)
        outputs = self._invoke(plan, self._leaves)
        return self._after_augmented((plan, pullback), outputs, entry, shadows, active_result)

    def _before_augmented(self, plan: Plan, shadows: Shadows) -> list[Moment]:
        self._spread(plan, shadows)
        # A seed belongs to where its float ends up, so the seeds wait in Python until the pullback.
        entry = self._shadows.snapshot()
        for moment in entry:
            moment.clear_native()
        return entry

    def _after_augmented(
        self,
        plans: tuple[Plan, Plan],
        outputs: list[Any],
        entry: list[Moment],
        shadows: Shadows,
        active_result: bool,
    ) -> "Recording":
        (plan, pullback), tape = plans, outputs[0]
        leaves = self._separate(plan, outputs[1:])
        result, aux = self._results(leaves[0])
        shadow = self._shadow_of(result, leaves, shadows, active_result)
        for moment in entry:
            moment.carry_floats_over()

        visible = {index: path for path, index in self._paths(leaves[0])}
        seed_paths = [visible.get(i) for i, how in enumerate(plan.outputs) if how == ACTIVE]
        moments = entry, self._shadows.snapshot()
        return Recording(self, pullback, tape, moments, seed_paths, (result, shadow, aux))

    def pull_back(
        self, plan: Plan, seeds: list[Any], tape: _adjoin.Tape, retain: bool
    ) -> list[Any]:
        return self.run_pullback(plan, [*self._leaves, *seeds, tape], retain)

    def run_pullback(self, plan: Plan, leaves: list[Any], retain: bool) -> list[Any]:
        if (answered := self._answered) is None:
            return self._run(plan, leaves, RETAIN_TAPE * retain)
        try:
            interpreter = self._interpreter(answered.pullback, plan)
            outputs = self._run(plan, leaves, RETAIN_TAPE * retain, interpreter, self._undo_sweep)
        except Exception:
            answered.pullback = {}
            raise
        answered.pullback, self._has_pulled_back = {}, True
        return outputs

    def allow_second_sweep(self) -> bool:
        """Call it after the forward sweep, if whoever pulls back can take a StartAgain.

        The result says whether one may come: if a rule's call in the interpreter has never run.
        """
        program = self.compiled.program
        is_untried = program.has_reverse_rules and not all(site.outcomes for site in program.sites)
        if is_untried and self._written and self._written.is_current():
            self._everything = SavedState(self.inputs, read_only_too=True)
        self._written = None
        return self._everything is not None

    def _undo_sweep(self) -> bool:
        """Whether the forward sweep can now be run again, to the same effect."""
        journal = current_journal.get(None)
        if journal is not None and journal.answers is self._answered:
            if self._has_pulled_back:  # The transform will start with other seeds than these.
                journal.answers.pullback = {}
            return self._undo()
        if self._everything is None or not self._everything.is_current():
            return False
        now = self.compiled.outside_values(self.scan)
        if now is None:
            return False
        before = self.inputs[len(self.inputs) - len(now) :]
        places = [place for place, type_ in self.compiled.program.places.items() if type_.size]
        return all(
            a is b or isinstance(place, Scratch)
            for place, a, b in zip(places, now, before, strict=True)
        )

    def _undo(self) -> bool:
        if self._written is not None:
            self._written.restore()
        return self._written is not None

    def shadow_arrays(self) -> list[Any]:
        return self._shadows.arrays

    def _paths(self, leaves: list[Any]) -> Any:
        return memory.paths(self.result_type, leaves)

    def _with_captures(self, wanted: Wanted) -> Wanted:
        if self.zeros is None or not self.zeros.functions:
            return wanted
        self._captured = shadows_of_captures(self.compiled, self.scan, self.inputs, self.zeros)
        return wanted + tuple((index, DUPLICATED) for index in self._captured)

    def _plan(self, *key: Any) -> Plan:
        global _reused
        plan: Plan | None = self.compiled.plans.get(key)
        if plan is None:
            plan = self.compiled.plans[key] = Plan(self.compiled, *key)
            cache.pass_on_warning()
        else:
            _reused += 1
        return plan

    def _spread(self, plan: Plan, shadows: Shadows) -> None:
        leaves, inputs = self._leaves, self.inputs
        if self._captured:
            shadows = shadows | self._captured
        self._lanes.append(shadows)
        for index, type_, shadowed in plan.inputs:
            if type_ is None:
                given = (inputs[index], shadows[index]) if shadowed else (inputs[index],)
                is_plain = not self.scan.stand_ins and type(given[-1]) is type(given[0])
                leaves += given if is_plain else map(self.scan.stand_in, given)
            elif not shadowed:
                self._mirror.spread(type_, inputs[index], leaves)
            else:
                primal: list[Any] = []
                shadow: list[Any] = []
                self._mirror.spread(type_, inputs[index], primal)
                self._shadows.spread(type_, inputs[index], shadows[index], shadow)
                for *pair, follows in zip(primal, shadow, shadowed, strict=True):
                    leaves += pair[: 1 + follows]
        if plan.needs_heap:
            self._heap = self._mirror.require_heap()
            try:
                self._shadows.write_records()
            except OverflowError as error:
                raise self.explain_overflow(error) from None

    def _interpreter(self, answers: Answers, plan: Plan, is_first: bool = False) -> Interpreter:
        opaque = self.zeros.opaque if self.zeros else ()
        written = self._written.float_arrays() if self._written and not plan.is_primal else []
        return Interpreter(self._mirror, answers, opaque, written, is_first, bool(plan.written))

    def _save(self, plan: Plan) -> SavedState | None:
        """What the call may write, unless no answer from the interpreter can restart it."""
        program = self.compiled.program
        if not program.has_try and all(site.is_certain for site in program.sites):
            return None
        shadows = [
            shadow
            for lane in (self._lanes if plan.keeps_shadows else ())
            for index, shadow in lane.items()
            if plan.is_reverse or index in plan.written
        ]
        return SavedState([*(self.inputs[index] for index in plan.written), *shadows])

    def _invoke(self, plan: Plan, leaves: list[Any]) -> list[Any]:
        journal, interpreter = current_journal.get(), None
        if self.compiled.program.sites:
            self._answered, self._written = journal.answers, self._save(plan)
            interpreter = self._interpreter(
                journal.answers.forward, plan, journal.last_call is None
            )
        try:
            outputs = self._run(plan, leaves, 0, interpreter, self._undo)
        except StartAgain:
            raise
        except BaseException:
            self._write_back()
            raise
        self._write_back()
        if not self.compiled.program.has_reverse_rules:
            self._written = None
        journal.last_call = self, plan
        return outputs

    def _write_back(self) -> None:
        try:
            if self._heap:
                self._mirror.write_back()
            if self.scan.stand_ins:
                self._mirror.write_back_copies()
        except UnsupportedError as error:
            raise failures.at_definition(error, self.scan.functions) from None

    def _run(
        self,
        plan: Plan,
        leaves: list[Any],
        flags: int,
        interpreter: Interpreter | None = None,
        undo: Callable[[], bool] = bool,
    ) -> list[Any]:
        try:
            outputs = plan.thunk.call(leaves, self._heap, flags, self._locks, interpreter)
            if interpreter:
                interpreter.check_kept_copies()
            return outputs
        except _adjoin.Failure as failure:
            stopped = failure
        except UnsupportedError as error:
            raise failures.at_definition(error, self.scan.functions) from None
        except OverflowError as error:
            raise self.explain_overflow(error) from None
        cause = interpreter.error if interpreter else None
        if interpreter and cause is None and interpreter.lessons is not None:
            cache.teach(self.compiled, interpreter.lessons)
            if undo():
                raise StartAgain
            cause = interpreter.surprise()
        raise failures.translate(stopped, self.compiled.program, self._follow_recipe, cause) from (
            cause and cause.__cause__
        )

    def explain_overflow(self, error: OverflowError) -> BaseException:
        """Names the input that holds too large an integer, at a line that uses it."""
        places = [place for place, type_ in self.compiled.program.places.items() if type_.size]
        count = len(self.inputs) - len(places)
        names = ["self", *cache.parameter_names(self.inputs[0], count - 1)]
        for name, value in zip(names + [each.name for each in places], self.inputs, strict=True):
            if any(type(n) is int and not -(2**63) <= n < 2**63 for n in leaves_of(value)):
                error = OverflowError(f"an integer in `{name}` does not fit in 64 bits")
                return failures.at_use(error, self.scan.functions, name)
        return error

    def explain(self, failure: _adjoin.Failure, leaves: list[Any]) -> BaseException:
        """The error for a failure of this call's thunk, which a shortcut gave these leaves."""
        program = self.compiled.program
        if program.quotes in program.places:
            index = self._index_of_quotes()
            # The places are constants, so theirs are the last leaves but for a seed.
            count = sum(len(type_.leaves) for type_ in self.compiled.inputs[index:])
            is_seeded = self.compiled.ending.scalar
            self.inputs[index] = leaves[-count - is_seeded]
        return failures.translate(failure, program, self._follow_recipe)

    def _index_of_quotes(self) -> int:
        program = self.compiled.program
        sized = [place for place, type_ in program.places.items() if type_.size]
        return sized.index(program.quotes) - len(sized)

    def _follow_recipe(self, how: Raise) -> BaseException:
        assert how.recipe is not None
        program = self.compiled.program
        words = [0] * program.quotes.count
        if program.quotes in program.places:
            words = self.inputs[self._index_of_quotes()].tolist()
        leaves = [
            _from_bits(leaf, word)
            for (leaf, _), word in zip(how.recipe.leaves, words[how.first_quote :], strict=False)
        ]
        error: BaseException = self._mirror.build(how.recipe, leaves)
        return error

    def _separate(self, plan: Plan, outputs: list[Any]) -> tuple[list[Any], list[Any]]:
        """The leaves of the results, and those of their shadows."""
        stream = iter(self._mirror.adopt(outputs))
        pairs = [
            (next(stream), next(stream) if how >= DUPLICATED else None) for how in plan.outputs
        ]
        return [primal for primal, _ in pairs], [shadow for _, shadow in pairs]

    def _results(self, leaves: list[Any]) -> tuple[Any, Any]:
        result, aux = self.compiled.module.results
        if aux is NEVER and isinstance(result, Scalar):
            return result.cls(leaves[0]), None
        mirror = self._mirror
        mirror.adopt(leaves)
        try:
            value = mirror.build(result, leaves)
            extra = None if aux is NEVER else mirror.build(aux, leaves, len(result.leaves))
            mirror.read_records()
        except UnsupportedError as error:
            raise failures.at_definition(error, self.scan.functions) from None
        return value, extra

    def _shadow_of(
        self, result: Any, leaves: tuple[list[Any], list[Any]], shadows: Shadows, is_active: bool
    ) -> Any:
        arrays = self._arrays_among(shadows.values())
        self._mirror.arrays += arrays
        self._shadows.arrays += arrays
        shadow = self._shadows.build(self.result_type, result, leaves) if is_active else None
        self._shadows.read_records()
        return shadow


def _from_bits(leaf: Type, word: int) -> Any:
    if isinstance(leaf, Scalar) and leaf.kind in "fu":
        return struct.unpack("=d" if leaf.is_float else "=Q", struct.pack("=q", word))[0]
    return word


def add_gradients(plan: Plan, shadows: Shadows, gradients: Sequence[float]) -> None:
    for (index, path), gradient in zip(plan.gradients, gradients, strict=True):
        if path is not None and index in shadows:
            total = at_path(shadows[index], path) + gradient
            shadows[index] = with_float(shadows[index], path, total)


class Recording:
    """A forward sweep that waits for its pullback. It keeps the arguments and shadows alive."""

    def __init__(
        self,
        call: Call,
        plan: Plan,
        tape: _adjoin.Tape,
        moments: tuple[list[Moment], list[Moment]],
        seed_paths: list[tuple[int, ...] | None],
        outcome: tuple[Any, Any, Any],
    ) -> None:
        self._call: Call | None = call
        self._tape: _adjoin.Tape | None = tape
        self._plan, self._seed_paths = plan, seed_paths
        self._entry, self._exit = moments
        self.result, self.shadow, self.aux = outcome
        self.lock = threading.Lock()  # for whoever seeds it and pulls it back
        self.was_seeded = False

    def check_unspent(self) -> Call:
        if self._call is None:
            raise AdjoinError(
                "this tape has already been pulled back. To use one again, pass retain=True."
            )
        return self._call

    def reset(self) -> None:
        """Zeroes every shadow, and gives it the structure that it had after the forward sweep."""
        for array in self.check_unspent().shadow_arrays():
            array[...] = 0
        for moment in self._entry:
            moment.clear_native()
        for moment in self._exit:
            moment.restore()

    def _push(self, seed: Any) -> list[Any]:
        """Puts the seeds in native memory, but for those held by value, which it gives."""
        for moment in self._exit:
            moment.push()
        return [0.0 if path is None else at_path(seed, path) for path in self._seed_paths]

    def pull_back(self, seed: Any, shadows: Shadows, retain: bool) -> None:
        """`seed` has the floats that the result holds by value. It updates `shadows`."""
        call = self.check_unspent()
        assert self._tape is not None
        seeds = self._push(seed)
        try:
            gradients = call.pull_back(self._plan, seeds, self._tape, retain)
            for moment in self._entry:
                moment.pull()
        finally:
            if not retain:
                self._call = self._tape = None
        add_gradients(self._plan, shadows, gradients)
