// Lowers tapes and scoped arrays to the fast paths of gc::Stack.
//
// A stack's memory is used again under another alias class. So single values on a tape belong to
// every class, and a fence, which costs no instruction, stands where an array begins its life.
#include <llvm/IR/Intrinsics.h>

#include "jit/lower/operations.h"

namespace adjoin::jit {
namespace {

using llvm::Value;

constexpr auto line = static_cast<std::int64_t>(gc::cache_line);
// Aligning a smaller array on a tape would waste more than it gains.
constexpr std::int64_t aligned_from = 256;
// A scoped array this small, if its size is constant, lives in the frame and maybe in registers.
constexpr std::int64_t largest_local = 512;

enum class Direction : std::uint8_t { up, down };

// Moves a stack's top by `bytes`, and gives the start of the record that it passed.
Value* move_top(Emitter& emitter, const ir::Op& op, Value* stack, Value* bytes,
                Direction direction) {
  Unit& unit = emitter.unit;
  llvm::IRBuilder<>& builder = emitter.builder;
  const auto field = [&](std::size_t offset) {
    return unit.load(builder.getPtrTy(), unit.at(stack, static_cast<std::int64_t>(offset)),
                     unit.runtime_memory);
  };
  const bool up = direction == Direction::up;
  Value* top = field(offsetof(gc::Cursor, top));
  Value* end = field(up ? offsetof(gc::Cursor, limit) : offsetof(gc::Cursor, base));
  Value* room = builder.CreatePtrDiff(builder.getInt8Ty(), up ? end : top, up ? top : end);
  emitter.rarely(builder.CreateICmpSLT(room, bytes), [&] {
    emitter.call_routine(up ? "grow" : "shrink", site_of(op), {stack, bytes});
  });
  if (unit.options.measures_tape && (op.is(ir::Opcode::push) || op.is(ir::Opcode::reserve))) {
    SiteInfo site = site_of(op);
    site.arity = static_cast<std::size_t>(op.number);
    unit.routine("recorded", builder.getVoidTy(), {unit.site(site), bytes});
  }
  top = field(offsetof(gc::Cursor, top));
  Value* moved = builder.CreateInBoundsPtrAdd(top, up ? bytes : builder.CreateNeg(bytes));
  unit.store(moved, stack, unit.runtime_memory);
  return up ? top : moved;
}

// The addresses of the parts of some values within one record on each of a tape's stacks.
Parts move_tape(Emitter& emitter, const ir::Op& op, Value* tape, const std::vector<ir::Type>& types,
                Direction direction) {
  Unit& unit = emitter.unit;
  struct Place {
    bool traced;
    std::int64_t offset;
  };
  std::vector<Place> places;
  std::int64_t numbers = 0;
  std::int64_t references = 0;
  for (const ir::Type& type : types) {
    const std::int64_t parts = std::ssize(unit.part_types(type));
    const std::int64_t size = type.alignment();
    for (std::int64_t k = 0; k < parts; ++k) {
      if (type.is_reference() && k < 2) {
        places.push_back({true, references + (k * word)});
      } else {
        places.push_back({false, (numbers + size - 1) / size * size});
        numbers = places.back().offset + size;
      }
    }
    if (type.is_reference()) references += sizeof(gc::Reference);
  }
  const auto move = [&](std::size_t stack, std::int64_t bytes) -> Value* {
    if (bytes == 0) return nullptr;
    return move_top(emitter, op, unit.at(tape, static_cast<std::int64_t>(stack)),
                    unit.integer((bytes + word - 1) / word * word), direction);
  };
  // References come last, so that a failure never leaves a traced slot unwritten.
  Value* in_numbers = move(offsetof(gc::Tape, numbers), numbers);
  Value* in_references = move(offsetof(gc::Tape, references), references);
  Parts addresses;
  for (const Place& place : places) {
    addresses.push_back(unit.at(place.traced ? in_references : in_numbers, place.offset));
  }
  return addresses;
}

void fail_if_too_large(Emitter& emitter, const ir::Op& op, Value* too_large) {
  emitter.rarely(too_large, [&] {
    const std::string advice = op.is(ir::Opcode::reserve) ? tape_advice : "";
    emitter.fail(site_of(op, ADJOIN_OUT_OF_MEMORY,
                         "out of memory: the array is too large to allocate" + advice));
  });
}

// What `take` undoes was checked by `reserve`.
Value* array_bytes(Emitter& emitter, const ir::Op& op, const Parts& sizes, std::int64_t copies) {
  Unit& unit = emitter.unit;
  llvm::IRBuilder<>& builder = emitter.builder;
  const std::int64_t element = copies * op.result()->type.element().size();
  Value* bytes = unit.integer(element);
  Value* too_large = builder.getFalse();
  // Floats cannot wrap, and are much cheaper to test than a chain of checked products.
  Value* estimate = llvm::ConstantFP::get(builder.getDoubleTy(), static_cast<double>(element));
  for (Value* size : sizes) {
    bytes = builder.CreateMul(bytes, size);
    too_large =
        builder.CreateOr(builder.CreateICmpUGT(size, unit.integer(ir::max_size)), too_large);
    estimate = builder.CreateFMul(estimate, builder.CreateSIToFP(size, builder.getDoubleTy()));
  }
  if (sizes.size() > 1 || element > gc::max_bytes / ir::max_size) {
    Value* most = llvm::ConstantFP::get(builder.getDoubleTy(), static_cast<double>(gc::max_bytes));
    too_large = builder.CreateOr(builder.CreateFCmpOGT(estimate, most), too_large);
  }
  if (!op.is(ir::Opcode::take)) fail_if_too_large(emitter, op, too_large);
  return bytes;
}

// What an array takes of a stack, if its start may be moved up by as much as `padding`.
Value* footprint(Unit& unit, Value* bytes, Value* padding) {
  llvm::IRBuilder<>& builder = unit.builder;
  Value* rounded = builder.CreateAnd(builder.CreateAdd(bytes, unit.integer(word - 1)), -word);
  return builder.CreateAdd(rounded, padding);
}

// `padding` is 0, or a cache line less a word.
Value* start_array(Unit& unit, Value* record, Value* padding) {
  llvm::IRBuilder<>& builder = unit.builder;
  builder.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent, llvm::SyncScope::SingleThread);
  Value* padded = builder.CreatePtrAdd(record, padding);
  Value* mask = builder.CreateNot(builder.CreateOr(padding, word - 1));
  return builder.CreateIntrinsic(llvm::Intrinsic::ptrmask,
                                 {builder.getPtrTy(), builder.getInt64Ty()}, {padded, mask});
}

void zero(Unit& unit, Value* data, Value* bytes) {
  unit.builder.CreateMemSet(data, unit.builder.getInt8(0), bytes, llvm::Align(word));
}

}  // namespace

void lower_new_tape(Emitter& emitter, const ir::Op& op) {
  Value* made = emitter.scratch(word);
  if (op.leaf == ir::whole) {
    emitter.call_routine("new_tape", site_of(op), {made});
  } else {
    emitter.call_routine("shared_tape", site_of(op), {emitter.unit.integer(op.leaf), made});
  }
  emitter.define(op.result(), emitter.unit.load_leaf(op.result()->type, made));
}

void lower_push(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  const auto values = std::span(op.operands).subspan(1);
  const Parts addresses = move_tape(emitter, op, emitter.scalar(op.operands.front()),
                                    ir::types_of(values), Direction::up);
  for (std::size_t k = 0; const ir::Value* value : values) {
    for (Value* each : emitter.use(value)) unit.store(each, addresses[k++], unit.program_memory(0));
    if (value->type.is_pointer()) {
      unit.store(unit.null(), unit.at(addresses[k - 1], word), unit.program_memory(0));
    }
  }
}

void lower_pop(Emitter& emitter, const ir::Op& op) {
  Unit& unit = emitter.unit;
  const std::vector<ir::Type> types = ir::types_of(op.results);
  const Parts addresses =
      move_tape(emitter, op, emitter.scalar(op.operands.front()), types, Direction::down);
  Parts parts;
  for (const ir::Type& type : types) {
    for (llvm::Type* each : unit.part_types(type)) {
      parts.push_back(unit.load(each, addresses[parts.size()], unit.program_memory(0)));
    }
  }
  emitter.define(op.results, parts);
}

void push_word(Emitter& emitter, const ir::Op& op, Value* tape, Value* value) {
  const Parts address = move_tape(emitter, op, tape, {ir::TypeKind::i64}, Direction::up);
  emitter.unit.store(value, address.front(), emitter.unit.program_memory(0));
}

Value* pop_pointer(Emitter& emitter, const ir::Op& op, Value* tape) {
  const Parts address = move_tape(emitter, op, tape, {ir::TypeKind::i64}, Direction::down);
  return emitter.unit.load(emitter.builder.getPtrTy(), address.front(),
                           emitter.unit.program_memory(0));
}

Value* move_record(Emitter& emitter, const ir::Op& op, std::int64_t bytes) {
  Value* stack = emitter.unit.at(emitter.scalar(op.operands.front()), offsetof(gc::Tape, numbers));
  return move_top(emitter, op, stack, emitter.unit.integer(bytes),
                  op.is(ir::Opcode::push) ? Direction::up : Direction::down);
}

void lower_tape_array(Emitter& emitter, const ir::Op& op, std::int64_t copies) {
  Unit& unit = emitter.unit;
  const Parts sizes = emitter.use(std::span(op.operands).subspan(1));
  Value* bytes = array_bytes(emitter, op, sizes, copies);
  Value* is_small = unit.builder.CreateICmpULT(bytes, unit.integer(aligned_from));
  Value* padding = unit.builder.CreateSelect(is_small, unit.integer(0), unit.integer(line - word));
  Value* stack = unit.at(emitter.scalar(op.operands.front()), offsetof(gc::Tape, numbers));
  Value* record = move_top(emitter, op, stack, footprint(unit, bytes, padding),
                           op.is(ir::Opcode::reserve) ? Direction::up : Direction::down);
  Value* data = start_array(unit, record, padding);
  if (op.has(ir::Flag::zeroed)) zero(unit, data, bytes);
  emitter.define(op.result(), dense_array(unit, op.result()->type, unit.null(), data, sizes));
}

std::function<void()> lower_scoped_alloc(Emitter& emitter, const ir::Op& op, std::int64_t copies) {
  Unit& unit = emitter.unit;
  const ir::Type& type = op.result()->type;
  const Parts sizes = emitter.use(op.operands);
  Value* bytes = array_bytes(emitter, op, sizes, copies);
  const auto* known = llvm::dyn_cast<llvm::ConstantInt>(bytes);
  const bool is_small = known != nullptr && known->getValue().ule(largest_local);

  if (Value* local = is_small ? emitter.try_local(known->getSExtValue()) : nullptr) {
    unit.builder.CreateLifetimeStart(local);
    // To LLVM an unwritten integer is undefined, and could pass a bounds check as any index.
    if (op.has(ir::Flag::zeroed) || !type.element().is_float()) zero(unit, local, bytes);
    emitter.define(op.result(), dense_array(unit, type, unit.null(), local, sizes));
    return [&unit, local] { unit.builder.CreateLifetimeEnd(local); };
  }
  Value* stack = emitter.context_field(offsetof(Context, scoped));
  Value* padding = unit.integer(line - word);
  Value* taken = footprint(unit, bytes, padding);
  Value* data = start_array(unit, move_top(emitter, op, stack, taken, Direction::up), padding);
  if (op.has(ir::Flag::zeroed)) zero(unit, data, bytes);
  emitter.define(op.result(), dense_array(unit, type, unit.null(), data, sizes));
  return [&emitter, &op, stack, taken] { move_top(emitter, op, stack, taken, Direction::down); };
}

}  // namespace adjoin::jit
