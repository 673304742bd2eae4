// Interprets the operations on memory: arrays, objects and tapes.
#include <algorithm>
#include <bit>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include "ir/interpreter/frame.h"

namespace adjoin::ir::interpreter {
namespace {

constexpr double max_cells = 1 << 22;

bool is_size(std::int64_t number) { return number >= 0 && number <= max_size; }

Array array_operand(const Frame& frame, const Op& op) {
  const Array* array = frame.operand(op, 0).array;
  if (array != nullptr) return *array;
  const Indices zeros(op.operands[0]->type.rank());
  return {.shape = zeros, .strides = zeros};
}

std::int64_t wrapped(const Op& op, std::int64_t index, std::int64_t size) {
  return op.has(Flag::wrap) && index < 0 ? index + size : index;
}

std::string out_of_bounds(std::int64_t index, std::int64_t size) {
  return "index " + std::to_string(index) + " is out of bounds for size " + std::to_string(size);
}

std::span<Datum> element_cells(const Frame& frame, const Op& op) {
  const Type& type = op.operands[0]->type;
  const Array* array = frame.operand(op, 0).array;
  if (array == nullptr || array->buffer == nullptr) {
    frame.violate(op, type.rank() == 0 ? failure::null : failure::bounds, "it has no elements");
  }
  if (array->stray) frame.fault(op, "uses a view that is out of its array's bounds");
  if (array->buffer->freed) frame.fault(op, "uses a freed or overwritten array");
  if (std::ssize(array->shape) != type.rank() || array->buffer->element != type.element()) {
    frame.fault(op, "uses an array that is no " + type.text());
  }
  Indices indices = frame.integers(op.indices());
  for (int axis = 0; axis < type.rank(); ++axis) {
    const std::int64_t size = array->shape[axis];
    const std::int64_t written = std::exchange(indices[axis], wrapped(op, indices[axis], size));
    if (indices[axis] < 0 || indices[axis] >= size) {
      frame.violate(op, failure::bounds, out_of_bounds(written, size));
    }
  }
  if (const int unit = type.unit_axis(); unit != no_axis) {
    if (indices[unit] > 0 && array->strides[unit] != 1) frame.fault(op, "has a false unit axis");
  }
  return array->element(indices);
}

Object& object_operand(const Frame& frame, const Op& op) {
  Object* object = frame.operand(op, 0).object;
  if (object == nullptr) frame.violate(op, failure::null, "the reference is null");
  if (object->layout->name != op.operands[0]->type.layout()) {
    frame.fault(op, "takes a @" + object->layout->name + " for a " + op.operands[0]->type.text());
  }
  return *object;
}

std::span<Datum> cells_of(const Frame& frame, const Op& op) {
  if (op.operands[0]->type.is(TypeKind::array)) return element_cells(frame, op);
  return object_operand(frame, op).fields.at(op.symbol);
}

Datum combine(Opcode code, const Type& type, const Datum& old, const Datum& term) {
  if (code == Opcode::max || code == Opcode::min) {
    const auto& [less, more] = code == Opcode::max ? std::pair(old, term) : std::pair(term, old);
    return (type.is_float() ? less.real < more.real : less.integer < more.integer) ? term : old;
  }
  const int sign = code == Opcode::add ? 1 : -1;
  const double real = old.real + (sign * term.real);
  const int spare = 64 - type.bits();
  return {.integer =
              static_cast<std::int64_t>((old.integer + (__int128{sign} * term.integer)) << spare) >>
              spare,
          .real = type.is(TypeKind::f32) ? static_cast<float>(real) : real,
          .tangent = old.tangent + (sign * term.tangent)};
}

bool has_same_bits(const Type& type, const Datum& a, const Datum& b) {
  if (type.is_pointer()) return a.object == b.object;
  if (!type.is_float()) return a.integer == b.integer;
  return std::bit_cast<std::int64_t>(a.real) == std::bit_cast<std::int64_t>(b.real);
}

void leave_bounds(const Frame& frame, const Op& op, Array& view, const std::string& message) {
  if (!op.has(Flag::unchecked)) frame.fail(op, failure::bounds, message);
  view.stray = true;
}

void pick(const Frame& frame, const Op& op, Array& view) {
  const std::int64_t size = view.shape[op.number];
  const std::int64_t written = frame.operand(op, 1).integer;
  const std::int64_t index = wrapped(op, written, size);
  if (index < 0 || index >= size) {
    leave_bounds(frame, op, view, out_of_bounds(written, size));
  } else {
    view.offset += index * view.strides[op.number];
  }
  view.shape.erase(view.shape.begin() + op.number);
  view.strides.erase(view.strides.begin() + op.number);
}

void slice(const Frame& frame, const Op& op, Array& view) {
  const std::int64_t start = frame.operand(op, 1).integer;
  const std::int64_t count = frame.operand(op, 2).integer;
  const std::int64_t step = frame.operand(op, 3).integer;
  const std::int64_t size = std::exchange(view.shape[op.number], count);
  const __int128 last = start + ((static_cast<__int128>(count) - 1) * step);
  if (count == 0) return;
  if (!is_size(count) && !op.has(Flag::unchecked)) frame.fail(op, failure::size, "bad count");
  if (count < 0 || start < 0 || start >= size || last < 0 || last >= size) {
    leave_bounds(frame, op, view, "the slice is out of bounds");
    return;
  }
  view.offset += start * view.strides[op.number];
  if (count > 1) view.strides[op.number] *= step;
}

// Where an element lies, by its number in row-major order.
std::int64_t offset_of(const Array& array, std::int64_t number) {
  std::int64_t offset = 0;
  for (std::size_t axis = array.shape.size(); axis-- > 0; number /= array.shape[axis]) {
    offset += (number % array.shape[axis]) * array.strides[axis];
  }
  return offset;
}

double count_of(const Indices& shape) {
  double count = 1;
  for (const std::int64_t size : shape) count = size == 0 ? 0 : count * static_cast<double>(size);
  return count;
}

// Tries the only strides that could serve on every element. `unit` is an axis, or else `no_axis`.
std::optional<Array> reshaped(const Frame& frame, const Op& op, int unit) {
  const Array source = array_operand(frame, op);
  Array view = source;
  view.shape = frame.integers(std::span(op.operands).subspan(1));
  view.strides.assign(view.shape.size(), 1);
  const double count = count_of(source.shape);
  if (!std::ranges::all_of(view.shape, is_size) || count_of(view.shape) != count) return {};
  std::int64_t step = 1;
  for (int axis = static_cast<int>(view.shape.size()); count > 0 && axis-- > 0;) {
    if (axis != unit && view.shape[axis] > 1) view.strides[axis] = offset_of(source, step);
    step *= view.shape[axis];
  }
  for (std::int64_t number = 0; static_cast<double>(number) < count; ++number) {
    if (offset_of(view, number) != offset_of(source, number)) return {};
  }
  return view;
}

Datum reshape(Frame& frame, const Op& op) {
  if (op.is(Opcode::can_reshape)) {
    const auto rank = std::ssize(op.operands) - 1;
    const int unit = op.number == 0 ? no_axis : static_cast<int>(rank - op.number);
    return {.integer = reshaped(frame, op, unit) ? 1 : 0};
  }
  std::optional<Array> view = reshaped(frame, op, op.result()->type.unit_axis());
  if (view) return frame.heap.make_view(std::move(*view));
  if (!op.has(Flag::unchecked)) frame.fail(op, failure::size, "it has no view of that shape");
  Array stray = array_operand(frame, op);
  stray.strides = stray.shape = frame.integers(std::span(op.operands).subspan(1));
  stray.stray = true;
  return frame.heap.make_view(std::move(stray));
}

Datum cast(const Frame& frame, const Op& op) {
  const Datum reference = frame.operand(op, 0);
  const Type& to = op.result()->type;
  // A wrong unchecked cast is a fault when its result is used.
  if (to.is(TypeKind::object) && !op.has(Flag::unchecked) && reference.object != nullptr &&
      reference.object->layout->name != to.layout()) {
    frame.fail(op, failure::cast, "the object is no " + to.text());
  }
  return reference;
}

Indices checked_shape(const Frame& frame, const Op& op, std::span<Value* const> sizes) {
  Indices shape = frame.integers(sizes);
  double cells = 1;
  for (const std::int64_t size : shape) {
    if (size < 0 && op.effect() != Effect::allocates) frame.fault(op, "has a negative size");
    if (!is_size(size)) frame.violate(op, failure::size, "bad size");
    cells *= static_cast<double>(size);
  }
  if (cells > max_cells) frame.stop(op, Cause::exhausted, "the array is too large");
  return shape;
}

// Fills the numbers of a new array with what will show if a program relies on them.
void spoil(Buffer& buffer) {
  const std::vector<Leaf> parts = leaves(buffer.element);
  for (std::size_t k = 0; k < buffer.cells.size(); ++k) {
    const Type& type = parts[k % parts.size()].type;
    if (type.is_float()) buffer.cells[k].real = std::numeric_limits<double>::quiet_NaN();
    if (type.is_integer() && type.bits() > 8) buffer.cells[k].integer = -12345;
  }
}

void push(Tape& tape, Tape::Entry entry) {
  for (Buffer* taken : std::exchange(tape.taken, {})) taken->freed = true;
  tape.entries.push_back(std::move(entry));
}

Data pop(const Frame& frame, const Op& op, Tape& tape) {
  if (tape.entries.empty()) frame.fault(op, "finds the tape empty");
  Tape::Entry entry = std::move(tape.entries.back());
  tape.entries.pop_back();
  if (entry.slot != op.number) frame.fault(op, "finds slot " + std::to_string(entry.slot));
  if (entry.reserved != op.is(Opcode::take) || entry.types != types_of(op.results)) {
    frame.fault(op, "finds other types than it expects");
  }
  return std::move(entry.values);
}

}  // namespace

void run_access(Frame& frame, const Op& op) {
  std::span<Datum> cells = cells_of(frame, op);
  if (op.leaf != whole) cells = cells.subspan(op.leaf, 1);
  if (op.effect() == Effect::reads) {
    frame.set(op.result(), frame.heap.assemble(op.result()->type, cells));
    return;
  }
  const Type& type = op.operands.back()->type;
  const Datum value = frame.get(op.operands.back());
  if (op.is(Opcode::accumulate)) {
    const double sum = cells[0].real + value.real;
    cells[0].real = type.is(TypeKind::f32) ? static_cast<float>(sum) : sum;
    cells[0].tangent += value.tangent;
  } else {
    std::ranges::copy(leaves_of(type, value), cells.begin());
  }
}

void run_atomic(Frame& frame, const Op& op) {
  Datum& cell = cells_of(frame, op)[op.leaf == whole ? 0 : op.leaf];
  Data results{cell};
  const Type& type = op.operands.back()->type;
  const Datum value = frame.get(op.operands.back());
  if (op.is(Opcode::atomic_cas)) {
    const bool matches = has_same_bits(type, cell, frame.get(op.operands.end()[-2]));
    results.push_back({.integer = matches ? 1 : 0});
    if (matches) cell = value;
  } else if (op.code >= Opcode::atomic_add) {
    results.push_back(cell = combine(combination_of(op.code), type, cell, value));
  } else if (!op.is(Opcode::atomic_load)) {
    cell = value;
  }
  frame.set(op.results, results);
}

// With one task at a time, every lock is free.
void run_lock(Frame& frame, const Op& op) {
  if (!op.has(Flag::host)) cells_of(frame, op);
  frame.set(op.results, Data{{.integer = 1}});
}

void run_wait(Frame& frame, const Op& op) {
  if (op.results.empty()) return;
  const Array* box = leaves_of(op.operands[0]->type, frame.operand(op, 0))[1].array;
  if (box == nullptr || box->buffer == nullptr) frame.fail(op, failure::null, "it is no task");
  frame.set(op.result(), frame.heap.assemble(op.result()->type, box->element({})));
}

Datum run_view(Frame& frame, const Op& op) {
  if (op.is(Opcode::cast)) return cast(frame, op);
  if (op.is(Opcode::reshape) || op.is(Opcode::can_reshape)) return reshape(frame, op);
  if (op.is(Opcode::elements)) return {.array = object_operand(frame, op).elements};
  Array view = array_operand(frame, op);
  if (op.is(Opcode::dim)) return {.integer = view.shape[op.number]};
  if (op.is(Opcode::pick)) pick(frame, op, view);
  if (op.is(Opcode::slice)) slice(frame, op, view);
  if (op.is(Opcode::shear)) {
    view.shape[op.number] =
        std::max<std::int64_t>(view.shape[op.number] - view.shape.back() + 1, 0);
    view.strides.back() += view.strides[op.number];
  }
  if (op.is(Opcode::transpose)) {
    std::swap(view.shape[op.number], view.shape[op.number + 1]);
    std::swap(view.strides[op.number], view.strides[op.number + 1]);
  }
  return frame.heap.make_view(std::move(view));
}

Datum run_allocation(Frame& frame, const Op& op) {
  const Type& type = op.result()->type;
  const Indices shape = checked_shape(frame, op, op.operands);
  if (op.is(Opcode::new_)) {
    return frame.heap.make_object(frame.module.layouts.at(type.layout()), shape);
  }
  const Datum made = frame.heap.make_array(type, shape);
  if (!op.has(Flag::zeroed)) spoil(*made.array->buffer);
  if (op.has(Flag::scoped)) frame.scoped.push_back(made.array->buffer);
  return made;
}

void run_tape(Frame& frame, const Op& op) {
  Tape* tape = frame.operand(op, 0).tape;
  if (tape == nullptr) frame.fault(op, "uses a null tape");
  const auto rest = std::span(op.operands).subspan(1);
  if (op.is(Opcode::push)) {
    push(*tape, {op.number, types_of(rest), frame.get(rest)});
  } else if (op.is(Opcode::pop)) {
    frame.set(op.results, pop(frame, op, *tape));
  } else if (op.is(Opcode::reserve)) {
    const Datum made = frame.heap.make_array(op.result()->type, checked_shape(frame, op, rest));
    if (!op.has(Flag::zeroed)) spoil(*made.array->buffer);
    push(*tape, {op.number, {op.result()->type}, {made}, true});
    frame.set(op.result(), made);
  } else {
    const Datum taken = pop(frame, op, *tape).front();
    if (taken.array->shape != frame.integers(rest)) frame.fault(op, "finds another shape");
    tape->taken.push_back(taken.array->buffer);
    frame.set(op.result(), taken);
  }
}

}  // namespace adjoin::ir::interpreter
