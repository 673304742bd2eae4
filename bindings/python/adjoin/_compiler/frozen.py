"""Frozen dataclasses that are quick to define, for the modules that `import adjoin` loads.

`dataclass` compiles each method that it writes, and there are thirty such classes.
These get three methods in place of six, and it is mypy that holds them frozen.
"""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    return dataclass(repr=False, unsafe_hash=True)(cls)
