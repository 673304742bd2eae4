"""Compiles `checkpointed`. Its result marks the loop in which an item is taken, or it is tested."""

from adjoin._checkpoints import checkpointed
from adjoin._compiler.frame import Frame
from adjoin._compiler.intrinsics import intrinsic
from adjoin._compiler.kinds import Checkpointed
from adjoin._compiler.types import Struct
from adjoin._compiler.values import Value


@intrinsic(checkpointed)
def _checkpointed(f: Frame, steps: Value, /) -> Value:
    return f.struct(Checkpointed(), [steps])


def is_checkpointed(value: Value) -> bool:
    return isinstance(value.type, Struct) and isinstance(value.type.kind, Checkpointed)


def marking(f: Frame, value: Value) -> Value:
    """Gives `value`, having marked the loop that is being compiled."""
    f.line(f"checkpoint{f.at}")
    return value
