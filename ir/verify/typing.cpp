// The typing rule of each operation that has no regions.
#include "ir/verify/typing.h"

#include <algorithm>
#include <string_view>

#include "ir/builder.h"
#include "ir/kernel/kernel.h"
#include "ir/survey.h"
#include "ir/verify/types.h"

namespace adjoin::ir {
namespace {

using enum Opcode;
using Types = std::vector<Type>;

// A set of types, and what to call it.
struct TypeClass {
  std::string_view name;
  bool (*holds)(const Type&);
};

// clang-format off
constexpr TypeClass integers{"an integer", [](const Type& t) { return t.is_integer(); }};
constexpr TypeClass floats{"a float", [](const Type& t) { return t.is_float(); }};
constexpr TypeClass numbers{"an integer or a float", [](const Type& t) { return t.is_integer() || t.is_float(); }};
constexpr TypeClass logical{"a bool or an integer", [](const Type& t) { return t.is_scalar() && !t.is_float(); }};
constexpr TypeClass scalars{"a scalar", [](const Type& t) { return t.is_scalar(); }};
constexpr TypeClass identifiable{"a scalar, an object or an array", [](const Type& t) { return t.is_scalar() || t.is_reference(); }};
constexpr TypeClass equatable{"a scalar or an object", [](const Type& t) { return t.is_scalar() || t.is_pointer(); }};
constexpr TypeClass tuples{"a tuple", [](const Type& t) { return t.is(TypeKind::tuple); }};
constexpr TypeClass unions{"a union", [](const Type& t) { return t.is(TypeKind::union_); }};
constexpr TypeClass variables{"a variable", [](const Type& t) { return t.is(TypeKind::variable); }};
constexpr TypeClass arrays{"an array", [](const Type& t) { return t.is(TypeKind::array); }};
constexpr TypeClass objects{"an object of a known layout", [](const Type& t) { return t.is(TypeKind::object); }};
constexpr TypeClass pointers{"an object or `any`", [](const Type& t) { return t.is_pointer(); }};
constexpr TypeClass references{"an array, an object or `any`", [](const Type& t) { return t.is_reference(); }};
constexpr TypeClass plain_data{"a scalar or an array of scalars", [](const Type& t) { return (t.is(TypeKind::array) ? t.element() : t).is_scalar(); }};
constexpr TypeClass host_locks{"an object, `any` or an i64", [](const Type& t) { return t.is_pointer() || t.is(TypeKind::i64); }};
constexpr TypeClass storable{"anything but a tape", [](const Type& t) { return !holds_tape(t); }};
// clang-format on

Types raise_operands() {
  Types types(caught_results, TypeKind::i64);
  types.front() = TypeKind::any;
  return types;
}

Type task_type(const Type& result) { return Type::tuple({TypeKind::i64, dense_array(result, 0)}); }

// Reads an operation's operands from left to right.
class Typing {
 public:
  Typing(const Module& module, const Op& op, std::span<const Type> stated)
      : module_(module), op_(op), stated_(stated) {}

  Types run() {
    Types results = infer();
    if (remaining() > 0) {
      refuse("takes " + std::to_string(taken_) + " operands here, but has " +
             std::to_string(op_.operands.size()));
    }
    return results;
  }

 private:
  [[noreturn]] void refuse(const std::string& message) const {
    throw Error(Fault::invalid_ir, describe(op_) + " " + message, module_.position(op_.location));
  }

  [[nodiscard]] std::size_t remaining() const { return op_.operands.size() - taken_; }

  [[noreturn]] void refuse_operand(std::string_view wanted) const {
    const std::string need =
        "needs " + std::string(wanted) + " as operand " + std::to_string(taken_ + 1);
    if (remaining() == 0) refuse(need + ", which is missing");
    const Value& found = *op_.operands[taken_];
    refuse(need + ", but " + describe(found) + " is " + found.type.text());
  }

  const Type& operand() {
    if (remaining() == 0) refuse_operand("a value");
    return op_.operands[taken_++]->type;
  }

  const Type& operand(const TypeClass& wanted) {
    if (remaining() == 0 || !wanted.holds(op_.operands[taken_]->type)) refuse_operand(wanted.name);
    return operand();
  }

  const Type& operand(const Type& wanted) {
    if (remaining() == 0 || op_.operands[taken_]->type != wanted) refuse_operand(wanted.text());
    return operand();
  }

  const Type& alike(const TypeClass& wanted, int count) {
    const Type& first = operand(wanted);
    for (int k = 1; k < count; ++k) operand(first);
    return first;
  }

  Types rest() {
    Types types;
    while (remaining() > 0) types.push_back(operand());
    return types;
  }

  // One i64 for each axis, then `after` other operands.
  void per_axis(const Type& array, std::string_view what, std::size_t after = 0) {
    const auto rank = static_cast<std::size_t>(array.rank());
    if (remaining() >= after && remaining() - after != rank) {
      refuse("needs one " + std::string(what) + " for each axis of " + array.text() + ", but has " +
             std::to_string(remaining() - after));
    }
    for (std::size_t k = 0; k < rank; ++k) operand(TypeKind::i64);
  }

  [[nodiscard]] const Type& stated(const TypeClass& wanted) const {
    if (stated_.size() != 1 || !wanted.holds(stated_.front())) {
      refuse("needs the type of its result after `:`, which must be " + std::string(wanted.name));
    }
    return stated_.front();
  }

  [[nodiscard]] Types stated_storable() const {
    if (std::ranges::any_of(stated_, holds_tape)) refuse("cannot give a tape");
    return {stated_.begin(), stated_.end()};
  }

  [[nodiscard]] std::size_t position(std::int64_t number, std::int64_t count, std::string_view what,
                                     const Type& within) const {
    if (number < 0 || number >= count) {
      refuse("names " + std::string(what) + " #" + std::to_string(number) + ", which " +
             within.text() + " does not have; they count from 0");
    }
    return static_cast<std::size_t>(number);
  }

  [[nodiscard]] const Type& member(const Type& aggregate) const {
    const std::string_view what = aggregate.is(TypeKind::tuple) ? "member" : "alternative";
    const Types& members = aggregate.members();
    return members[position(op_.number, std::ssize(members), what, aggregate)];
  }

  [[nodiscard]] int axis(const Type& array) const {
    const int first = static_cast<int>(position(op_.number, array.rank(), "axis", array));
    if (op_.is(shear) && first + 1 == array.rank()) {
      refuse("moves the last axis along another, so it cannot name the last of " + array.text());
    }
    if (op_.is(transpose) && first + 1 == array.rank()) {
      refuse("swaps an axis with the next, so it cannot name the last of " + array.text());
    }
    return first;
  }

  [[nodiscard]] Type accessed(const Type& slot) const {
    if (op_.leaf == whole) return slot;
    const std::vector<Leaf> all = leaves(slot);
    return all[position(op_.leaf, std::ssize(all), "leaf", slot)].type;
  }

  [[nodiscard]] const Layout& layout(const std::string& name) const {
    const auto found = module_.layouts.find(name);
    if (found == module_.layouts.end()) refuse("uses @" + name + ", but there is no such layout");
    return found->second;
  }

  Types infer();
  Type infer_bitcast();
  Type infer_cast();
  Types infer_access();
  Type infer_view();
  Type infer_reshape();
  void infer_can_reshape();
  Type infer_dense();
  Type infer_new();
  Type infer_field();
  Type infer_elements();
  Types infer_kernel();
  [[nodiscard]] Types placeholders() const;
  void check_failure();
  Types infer_call();
  Type infer_cell();
  Types infer_atomic();
  Types infer_lock();
  Type infer_spawn();
  Types infer_wait();
  Types infer_parallel();
  Types infer_autodiff();
  Types infer_make_zero();
  Type infer_survey();
  Types infer_dynamic();
  Types infer_host();
  Types infer_foreign();
  void check_slot();

  const Module& module_;
  const Op& op_;
  std::span<const Type> stated_;
  std::size_t taken_ = 0;
};

// clang-format off
Types Typing::infer() {
  const Type boolean = TypeKind::boolean;
  const Type i64 = TypeKind::i64;
  switch (op_.code) {
    case add: case sub: case mul: case div: case min: case max: return {alike(numbers, 2)};
    case neg: return {operand(numbers)};
    case rem: case floordiv: case floormod: case shl: case shr: case wrap: return {alike(integers, 2)};
    case and_: case or_: case xor_: return {alike(logical, 2)};
    case not_: return {operand(logical)};
    case eq: case ne: alike(identifiable, 2); return {boolean};
    case lt: case le: case gt: case ge: alike(numbers, 2); return {boolean};
    case add_overflows: case sub_overflows: case mul_overflows: alike(integers, 2); return {boolean};
    case scale: case graft: return {alike(floats, 2)};
    case select: operand(boolean); return {operand(operand())};
    case convert: operand(scalars); return {stated(scalars)};
    case bitcast: return {infer_bitcast()};
    case primitive:
      if (op_.primitive == nullptr) refuse("names no function");
      return {alike(floats, op_.primitive->arity)};
    case stop_gradient: return {operand(floats)};

    case tuple: return {Type::tuple(rest())};
    case extract: return {member(operand(tuples))};
    case inject: operand(member(stated(unions))); return {stated(unions)};
    case tag: operand(unions); return {i64};
    case project: return {member(operand(unions))};
    case var: return {Type::variable(operand())};
    case read: return {operand(variables).element()};
    case write: operand(operand(variables).element()); return {};

    case alloc: return {infer_dense()};
    case dim: static_cast<void>(axis(operand(arrays))); return {i64};
    case load: case store: case accumulate: return infer_access();
    case pick: case slice: case shear: case transpose: return {infer_view()};
    case reshape: return {infer_reshape()};
    case can_reshape: infer_can_reshape(); return {boolean};
    case cast: return {infer_cast()};
    case is_null: operand(references); return {boolean};
    case new_: return {infer_new()};
    case get: return {infer_field()};
    case set: operand(infer_field()); return {};
    case elements: return {infer_elements()};
    case isa: static_cast<void>(layout(op_.symbol)); operand(pointers); return {boolean};
    case kernel: return infer_kernel();

    case break_: case continue_: case return_: rest(); return {};
    case rethrow: case unsupported: case unreachable: return {};
    case check: operand(boolean); check_failure(); return {};
    case fail: check_failure(); return {};
    case site: static_cast<void>(placeholders()); return {i64};
    case raise: for (const Type& type : raise_operands()) operand(type); return {};
    case call: return infer_call();
    case dynamic: return infer_dynamic();
    case host: return infer_host();
    case foreign: return infer_foreign();
    case check_shadow: alike(references, 2); return {};
    case covers: rest(); return {boolean};
    case derivative_of: return rest();
    case with_derivative: case with_pullback: rest(); return {stated_.begin(), stated_.end()};
    case autodiff: return infer_autodiff();
    case make_zero: return infer_make_zero();
    case survey: return {infer_survey()};

    case atomic_load: case atomic_store: case atomic_exchange: case atomic_cas:
    case atomic_add: case atomic_sub: case atomic_max: case atomic_min: return infer_atomic();
    case lock: case trylock: case unlock: return infer_lock();
    case spawn: return op_.has(Flag::reverse) ? infer_parallel() : Types{infer_spawn()};
    case wait: return infer_wait();
    case parallel: return infer_parallel();
    case threads: case children: return {i64};
    case child: return {operand(i64)};
    case cut: if (!op_.has(Flag::reverse)) return {i64}; operand(i64); return {};
    case hold: infer_cell(); return {};
    case unhold: case alone: case unlock_all: case checkpoint: return {};

    case new_tape: return {TypeKind::tape};
    case push: check_slot(); while (remaining() > 0) operand(storable); return {};
    case pop: check_slot(); return stated_storable();
    case reserve: case take: check_slot(); return {infer_dense()};
    case private_shadow: return {operand(references)};
    case watch:
      if (const Type& memory = operand(references); !memory.is_pointer()) per_axis(memory, "index");
      return {};
    case safepoint: operand(i64); return {};

    case if_: case for_: case while_: case block: case try_catch: case try_finally: break;
  }
  refuse("needs regions");
}
// clang-format on

Type Typing::infer_bitcast() {
  const Type& from = operand(numbers);
  const Type& to = stated(numbers);
  if (from.bits() != to.bits() || from.is_float() == to.is_float()) {
    refuse("goes between an integer and a float of one width, not from " + from.text() + " to " +
           to.text());
  }
  return to;
}

Type Typing::infer_cast() {
  const Type& from = operand(references);
  if (from.is_pointer()) return stated(pointers);
  const Type& to = stated(arrays);
  if (to != from && to != Type::array(from.element(), from.rank(), no_axis)) {
    refuse("can only forget an array's unit axis, not make " + to.text() + " of " + from.text());
  }
  return to;
}

Types Typing::infer_access() {
  const Type& array = operand(arrays);
  per_axis(array, "index", op_.is(load) ? 0 : 1);
  const Type type = accessed(array.element());
  if (op_.is(load)) return {type};
  if (op_.is(accumulate) && !type.is_float()) refuse("adds to floats, not to " + type.text());
  operand(type);
  return {};
}

Type Typing::infer_view() {
  const Type& array = operand(arrays);
  const int along = axis(array);
  if (op_.is(pick) || op_.is(slice)) operand(TypeKind::i64);
  if (op_.is(slice)) {
    operand(TypeKind::i64);
    operand(TypeKind::i64);
  }
  Type view = view_type(op_.code, array, along, op_.operands);
  // A slice made before its step was known to be 1 keeps the weaker type that it was given then.
  if (op_.is(slice) && stated_.size() == 1 &&
      stated_.front() == Type::array(view.element(), view.rank(), no_axis)) {
    return stated_.front();
  }
  return view;
}

Type Typing::infer_reshape() {
  const Type& source = operand(arrays);
  const Type& view = stated(arrays);
  if (view.element() != source.element()) refuse("keeps the elements of " + source.text());
  per_axis(view, "size");
  return view;
}

void Typing::infer_can_reshape() {
  operand(arrays);
  const auto rank = static_cast<std::int64_t>(remaining());
  if (op_.number < 0 || op_.number > rank) {
    refuse("counts its unit axis from the end, so that is between #1 and the rank, or #0 for none");
  }
  while (remaining() > 0) operand(TypeKind::i64);
}

Type Typing::infer_dense() {
  const Type& array = stated(arrays);
  per_axis(array, "size");
  if (!can_be_dense(array)) refuse("gives a dense array, whose unit axis is its first or last");
  if (!op_.is(alloc) && !array.element().is_scalar()) refuse("gives an array of scalars");
  if (op_.has(Flag::scoped) && holds_references(array.element())) {
    refuse("cannot be `.scoped`, because its elements hold references");
  }
  return array;
}

Type Typing::infer_new() {
  const Type& object = stated(objects);
  if (const auto& array = layout(object.layout()).array) per_axis(array->type, "size");
  return object;
}

Type Typing::infer_field() {
  const Layout& of = layout(operand(objects).layout());
  const Field* field = of.find(op_.symbol);
  if (field == nullptr) refuse("names field \"" + op_.symbol + "\", which @" + of.name + " lacks");
  return accessed(field->type);
}

Type Typing::infer_elements() {
  const Layout& of = layout(operand(objects).layout());
  if (!of.array) refuse("needs an object whose layout has `array`, which @" + of.name + " lacks");
  return of.array->type;
}

Types Typing::infer_kernel() {
  const std::optional<Kernel> what = Kernel::parse(op_.symbol);
  if (!what) refuse("names no kernel with a form that suits each operand");
  for (std::size_t k = 0; k < what->arity(); ++k) {
    const Type& array = operand(arrays);
    const bool pivots = is_pivots(what->role(k));
    const bool is_vector = pivots || (what->kind == KernelKind::eigen && k == 1);
    const Type element = pivots ? TypeKind::i64 : op_.operands.front()->type.element();
    const int least = what->can_fail() && !is_vector ? 2 : 1;
    if (array.element() != element || (!pivots && !element.is_float()) || array.rank() < least ||
        array.rank() > (is_vector ? 1 : 2)) {
      refuse("cannot take " + array.text() + " as operand " + std::to_string(k + 1));
    }
  }
  return what->can_fail() ? Types{TypeKind::i64} : Types{};
}

// The types that the message quotes.
Types Typing::placeholders() const {
  if (op_.number <= 0) refuse("needs a positive code, not " + std::to_string(op_.number));
  Types types;
  for (std::string_view left = op_.symbol; !left.empty(); left.remove_prefix(1)) {
    if (left.starts_with("{}")) types.emplace_back(TypeKind::i64);
    if (left.starts_with("{f}")) types.emplace_back(TypeKind::f64);
  }
  if (types.size() > max_message_values) {
    refuse("can quote at most " + std::to_string(max_message_values) + " values in its message");
  }
  return types;
}

void Typing::check_failure() {
  const Types quoted = placeholders();
  const bool has_value = remaining() > 0 && op_.operands.back()->type.is(TypeKind::any);
  if (const std::size_t given = remaining() - (has_value ? 1 : 0); given != quoted.size()) {
    refuse("has " + std::to_string(quoted.size()) + " placeholders in its message, but " +
           std::to_string(given) + " values to quote");
  }
  for (const Type& type : quoted) operand(type);
  if (has_value) operand();
}

Types Typing::infer_call() {
  const Function* callee = module_.find(op_.symbol);
  if (callee == nullptr) refuse("names @" + op_.symbol + ", but there is no such function");
  const Values& parameters = callee->body.arguments;
  const bool takes_record = is_launch(op_.code) && op_.has(Flag::reverse);
  if (remaining() != parameters.size() + (takes_record ? 1 : 0)) {
    refuse("passes " + std::to_string(remaining()) + " arguments, but @" + op_.symbol + " takes " +
           describe(types_of(parameters)));
  }
  for (const Value* parameter : parameters) operand(parameter->type);
  if (takes_record) operand(TypeKind::i64);
  return callee->result_types();
}

Type Typing::infer_cell() {
  if (remaining() == 0 || !op_.operands.front()->type.is(TypeKind::array)) return infer_field();
  const Type& array = operand();
  for (int k = 0; k < array.rank(); ++k) operand(TypeKind::i64);
  return accessed(array.element());
}

Types Typing::infer_atomic() {
  const Type cell = infer_cell();
  const TypeClass& wanted = op_.code >= atomic_add ? numbers : equatable;
  if (!wanted.holds(cell)) refuse("works on " + std::string(wanted.name) + ", not " + cell.text());
  if (op_.has(Flag::relaxed) && (op_.has(Flag::acquire) || op_.has(Flag::release))) {
    refuse("has flags that contradict each other");
  }
  if (op_.is(atomic_load)) return {cell};
  operand(cell);
  if (op_.is(atomic_store)) return {};
  if (op_.is(atomic_exchange)) return {cell};
  if (!op_.is(atomic_cas)) return {cell, cell};
  operand(cell);
  return {cell, TypeKind::boolean};
}

Types Typing::infer_lock() {
  if (op_.has(Flag::host)) {
    operand(host_locks);
  } else if (const Type cell = infer_cell(); !cell.is(TypeKind::i64)) {
    refuse("keeps its state in an i64, not in " + cell.text());
  }
  return op_.is(trylock) ? Types{TypeKind::boolean} : Types{};
}

Type Typing::infer_spawn() {
  const Types results = infer_call();
  if (results.size() > 1 || std::ranges::any_of(results, holds_tape)) {
    refuse("runs a function with one result or none, and no tape; return a tuple");
  }
  return results.empty() ? TypeKind::i64 : task_type(results.front());
}

Types Typing::infer_wait() {
  const Type& task = operand();
  if (task.is(TypeKind::i64)) return {};
  if (task.is(TypeKind::tuple) && task.members().size() == 2) {
    const Type& box = task.members().back();
    if (box.is(TypeKind::array) && task == task_type(box.element())) return {box.element()};
  }
  refuse("needs what `spawn` gave, not " + task.text());
}

Types Typing::infer_parallel() {
  Types sums = infer_call();
  if (!std::ranges::all_of(sums, &Type::is_float)) refuse("sums floats, not " + describe(sums));
  if (op_.has(Flag::augmented)) sums.emplace_back(TypeKind::i64);
  return sums;
}

Types Typing::infer_autodiff() {
  const Function* callee = module_.find(op_.symbol);
  if (callee == nullptr) refuse("names @" + op_.symbol + ", but there is no such function");
  const bool forward = op_.has(Flag::forward);
  if (forward == op_.has(Flag::reverse)) refuse("needs either `.forward` or `.reverse`");
  const Types inputs = types_of(callee->body.arguments);
  const Types outputs = callee->result_types();
  std::string pattern = op_.activities;
  std::ranges::replace(pattern, 'd', 'c');
  const std::string constant =
      std::string(inputs.size(), 'c') + ":" + std::string(outputs.size(), 'c');
  if (pattern != constant) {
    refuse("needs a `c` or a `d` for each parameter and result of @" + op_.symbol + ", as in \"" +
           constant + "\"");
  }
  if (std::ranges::any_of(inputs, holds_tape) || std::ranges::any_of(outputs, holds_tape)) {
    refuse("cannot pass or give a tape");
  }
  Types results;
  Types gradients;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    operand(inputs[k]);
    if (op_.activities[k] == 'd') gradients.push_back(operand(inputs[k]));
  }
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    results.push_back(outputs[k]);
    if (op_.activities[inputs.size() + 1 + k] == 'c') continue;
    if (!forward && holds_references(outputs[k])) {
      refuse(
          "cannot seed a result that holds references: make it `c`, and write it to an argument");
    }
    forward ? results.push_back(outputs[k]) : static_cast<void>(operand(outputs[k]));
  }
  if (!forward) results.insert(results.end(), gradients.begin(), gradients.end());
  return results;
}

Types Typing::infer_make_zero() {
  Types results;
  while (remaining() > 0) results.push_back(operand(storable));
  return results;
}

Type Typing::infer_survey() {
  for (const Surveyed& role : surveyed_in(op_.symbol)) alike(references, role.has_shadow ? 2 : 1);
  return TypeKind::boolean;
}

Types Typing::infer_dynamic() {
  const bool forward = op_.has(Flag::forward);
  const bool augmented = op_.has(Flag::augmented);
  const bool reverse = op_.has(Flag::reverse);
  if ((forward && augmented) || (reverse && (forward || augmented || op_.has(Flag::caught)))) {
    refuse("has flags that contradict each other");
  }
  if (augmented || reverse) operand(TypeKind::tape);
  if (reverse) return {};
  if ((forward || augmented) && remaining() % 2 != 0) refuse("needs a shadow for each operand");
  while (remaining() > 0) operand(TypeKind::any);

  Types results = op_.has(Flag::caught) ? raise_operands() : Types{};
  results.insert(results.begin(), TypeKind::any);
  if (forward || augmented) {
    results.insert(results.end(), op_.has(Flag::caught) ? 2 : 1, TypeKind::any);
  }
  return results;
}

Types Typing::infer_host() {
  while (remaining() > 0) operand(storable);
  Types results = stated_storable();
  if (op_.has(Flag::caught)) std::ranges::copy(raise_operands(), std::back_inserter(results));
  return results;
}

Types Typing::infer_foreign() {
  if (op_.symbol.empty() || op_.symbol.find('\0') != std::string::npos) refuse("needs a name");
  while (remaining() > 0) operand(plain_data);
  return stated_.empty() ? Types() : Types{stated(scalars)};
}

void Typing::check_slot() {
  if (op_.number < 0) refuse("needs a slot that is not negative");
  operand(TypeKind::tape);
}

}  // namespace

bool states_types(Opcode code) {
  return code == convert || code == bitcast || code == inject || code == alloc || code == cast ||
         code == new_ || code == host || code == pop || code == reserve || code == take ||
         code == reshape || code == foreign || code == with_derivative || code == with_pullback;
}

Types stated_types(const Op& op) {
  if (!states_types(op.code) && !op.is(slice)) return {};
  Types types = types_of(op.results);
  if (op.has(Flag::caught)) types.resize(types.size() - std::min(types.size(), caught_results));
  return types;
}

Types infer_results(const Module& module, const Op& op, std::span<const Type> stated) {
  return Typing(module, op, stated).run();
}

std::string_view written_name(const Op& op) {
  if (op.is(try_catch) || op.is(try_finally)) return "try";
  return op.is(primitive) && op.primitive != nullptr ? op.primitive->name : name_of(op.code);
}

std::string describe(const Op& op) { return "`" + std::string(written_name(op)) + "`"; }

std::string describe(const Value& value) {
  if (value.is_constant()) return "the literal";
  return value.name.empty() ? "the value" : "%" + value.name;
}

std::string describe(std::span<const Type> types) {
  std::string text;
  for (const Type& type : types) text += (text.empty() ? "" : ", ") + type.text();
  return types.empty() ? "nothing" : text;
}

}  // namespace adjoin::ir
