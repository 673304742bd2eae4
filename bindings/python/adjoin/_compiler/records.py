"""Makes records, and reads and writes their fields."""

from collections.abc import Hashable, Iterable
from types import CellType

from adjoin._compiler.claims import claim
from adjoin._compiler.code import quote
from adjoin._compiler.control import checked
from adjoin._compiler.conversions import convert
from adjoin._compiler.frame import Frame
from adjoin._compiler.types import NEVER, Record
from adjoin._compiler.values import Value, zero


def record_of(value: Value) -> Record:
    assert isinstance(value.type, Record)
    return value.type


def new_record(f: Frame, record: Record, certain: Iterable[Hashable]) -> Value:
    """The caller sets the `certain` fields before anything can read them."""
    f.program.starts_with(record, certain)
    made = f.emit(record, f"new : {record.ir}{f.at}")
    f.code.made.add(made.text)
    return made


def get_field(f: Frame, owner: Value, name: Hashable) -> Value:
    """Its type has an unbound alternative if the field may be absent."""
    record = record_of(owner)
    type_ = checked(f, f.program.layout(record).type_of(name))
    if type_ is NEVER:
        f.code.exit("unreachable")
    if not type_.size:
        return zero(type_)
    return f.emit(type_, f"get.unchecked {quote(f.program.field_name(record, name))} {owner}")


def set_field(f: Frame, owner: Value, name: Hashable, value: Value) -> None:
    record = record_of(owner)
    type_ = checked(f, f.program.widen(record, name, value.type))
    f.program.stores = True
    if record.cls is CellType:
        change = "assign a global, or a variable that they share through a closure"
        claim(f, owner, change, "Reduce into a local variable in the loop itself")
    if type_.size:
        field = quote(f.program.field_name(record, name))
        f.line(f"set.unchecked {field} {owner}, {convert(f, value, type_)}{f.at}")
