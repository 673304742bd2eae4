"""Compiles `checkpointed`. Its result marks the loop in which an item is taken, or it is tested."""

from adjoin._checkpoints import checkpointed
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.kinds import Checkpointed, Closure, Custom, Partial
from adjoin._compiler.types import Function, Static, Struct
from adjoin._compiler.values import Value


@intrinsic(checkpointed)
def _checkpointed(f: Frame, steps: Value, /) -> Value:
    type_ = steps.type
    if isinstance(type_, Function) or (
        callable(type_.value)
        if isinstance(type_, Static)
        else isinstance(type_, Struct) and isinstance(type_.kind, Closure | Custom | Partial)
    ):
        f.refuse(
            "`checkpointed` on a function",
            "It marks a loop: write `for i in checkpointed(range(n))` around the calls.",
        )
    return f.struct(Checkpointed(), [steps])


def is_checkpointed(value: Value) -> bool:
    return isinstance(value.type, Struct) and isinstance(value.type.kind, Checkpointed)


def marking(f: Frame, value: Value) -> Value:
    """Gives `value`, having marked the loop that is being compiled."""
    f.line(f"checkpoint{f.at}")
    return value
