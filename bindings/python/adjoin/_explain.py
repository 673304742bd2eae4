"""`explain`: what each line puts on the tape, and which loops did not vectorise."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, Final

from adjoin._compiler.module import Ending, Manifest
from adjoin._compiler.texts import line_of
from adjoin._compiler.types import Scalar
from adjoin._runtime.call import Call
from adjoin._runtime.journal import current as current_journal
from adjoin._runtime.journal import journalled
from adjoin._runtime.plans import DISPOSABLE_SHADOWS, DUPLICATED, MEASURE_TAPE, flags_for
from adjoin._transformed import Transformed
from adjoin._transforms import check_callable, positions_of, zeros_for

_FINDING: Final = re.compile(r"(.*):(\d+):\d+: ((?:tape|keeps|loop): .*)")


class Explanation(str):
    """Text that a prompt shows as it is."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def explain(
    function: Callable[..., Any],
    /,
    *args: Any,
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    strict: bool = False,
    tape_budget: float | None = None,
) -> str:
    """Takes one gradient, and says what each line put on the tape and how each loop was compiled.

    `function` may also be the result of `grad`, `value_and_grad` or `jit`, whose options then
    count. If it does not return a scalar, the tape is that of `vjp`. Like any gradient, this has
    the effects of one call of the function.
    """
    check_callable(function)
    options = {"argnums": argnums, "has_aux": has_aux, "strict": strict, "tape_budget": tape_budget}
    if isinstance(function, Transformed):
        transform, function, own = function._origin
        if transform not in ("jit", "grad", "value_and_grad"):
            raise TypeError(
                f"explain takes a function, or its grad or jit, but not its {transform}"
            )
        options |= {name: value for name, value in own.items() if value is not None}
        if transform == "jit":
            options["argnums"] = None
    return _explain(function, args, **options)


@journalled
def _explain(
    function: Callable[..., Any],
    args: Sequence[Any],
    *,
    argnums: Any,
    has_aux: Any,
    strict: Any,
    tape_budget: Any,
) -> str:
    flags = flags_for(function, strict, tape_budget) | MEASURE_TAPE
    start = functools.partial(Call, function, args, {})
    call = start(Ending(False, bool(has_aux), lines=True))
    if argnums is None:
        call.primal(flags)
    else:
        is_scalar = isinstance(call.result_type, Scalar)
        if is_scalar:
            call = start(Ending(True, bool(has_aux), lines=True))
        chosen = tuple(argnums) if isinstance(argnums, Sequence) else argnums
        shadows = zeros_for(call, function, args, positions_of(chosen, len(args)))
        wanted = tuple((index, DUPLICATED) for index in shadows)
        sweep = call.reverse if is_scalar else call.augmented
        sweep(flags | DISPOSABLE_SHADOWS, wanted, shadows, True)
    _, plan = current_journal.get().last_call
    return _with_source(plan.thunk.explain().decode(errors="replace"), call.compiled.program)


def _with_source(text: str, program: Manifest) -> Explanation:
    """Puts each line's findings under that line."""
    findings: dict[tuple[str, int], list[str]] = {}
    summary = []
    for row in text.splitlines():
        if found := _FINDING.fullmatch(row):
            known = findings.setdefault((found[1], int(found[2])), [])
            if not (found[3].startswith("loop") and found[3] in known):
                known.append(found[3])
        else:
            summary.append(row)
    rows = []
    for (file, number), words in findings.items():
        name = program.function_names.get((file, number), "")
        rows.append(f"{file}:{number}: {line_of(file, name, number).strip()}".rstrip())
        rows += (f"    {each}" for each in words)
    return Explanation("\n".join([*rows, *summary]))
