// Checks a module's structure: scopes, regions and exits. The types of plain operations are checked
// in verify/typing.cpp, and those of layouts in verify/types.cpp.
#include "ir/verify.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "ir/verify/limits.h"
#include "ir/verify/rules.h"
#include "ir/verify/types.h"
#include "ir/verify/typing.h"

namespace adjoin::ir {
namespace {

using Types = std::vector<Type>;

enum class Stage : std::uint8_t { surface, core };

std::size_t region_count(const Op& op) {
  if (op.effect() != Effect::nested) return 0;
  return op.is(Opcode::if_) || op.is(Opcode::try_catch) || op.is(Opcode::try_finally) ? 2 : 1;
}

bool is_surface_only(Opcode code) {
  return code == Opcode::block || code == Opcode::try_catch || code == Opcode::try_finally ||
         code == Opcode::break_ || code == Opcode::continue_ || code == Opcode::return_ ||
         code == Opcode::rethrow || code == Opcode::autodiff;
}

// Whether the operation checks something for itself, unless it is flagged `.unchecked`.
bool has_own_check(const Op& op) {
  if (op.is(Opcode::cast)) {
    return op.result()->type.is(TypeKind::object) && op.result()->type != op.operands[0]->type;
  }
  if (op.is(Opcode::bitcast)) return false;
  return op.effect() == Effect::view || op.effect() == Effect::reads ||
         op.effect() == Effect::writes;
}

bool is_normalised(const Value& constant) {
  const Type& type = constant.type;
  if (type.is(TypeKind::boolean)) return constant.integer == 0 || constant.integer == 1;
  if (!type.is_integer()) return true;
  const std::int64_t sign = constant.integer >> (type.bits() - 1);
  return sign == 0 || sign == -1;
}

Types prepend(const Type& first, Types rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

// The error's code and value; and, if it asks for more, the rest of what `raise` takes.
Types handler_arguments(const Op& op) {
  Types types(op.regions[1].arguments.size() > 2 ? caught_results : 2, TypeKind::i64);
  types[1] = TypeKind::any;
  return types;
}

class FunctionVerifier {
 public:
  FunctionVerifier(const Module& module, const Function& fn, Stage form)
      : module_(module),
        fn_(fn),
        form_(form),
        values_(fn.value_count()),
        ops_(fn.op_count()),
        location_(fn.location) {}

  void run() {
    check_location(fn_.location);
    visit_region(nullptr, fn_.body, 0);
  }

 private:
  struct ValueState {
    const Value* value = nullptr;
    bool visible = false;
  };
  struct OpState {
    const Op* op = nullptr;
    const Region* open = nullptr;  // its region that the walk is in
    const Op* parallel = nullptr;  // the innermost parallel loop that it is, or is in
  };

  [[noreturn]] void fail(const std::string& message) const {
    throw Error(Fault::invalid_ir, message, module_.position(location_));
  }

  [[noreturn]] void fail(const Op* owner, const std::string& message) const {
    fail((owner != nullptr ? describe(*owner) : "@" + fn_.name) + " " + message);
  }

  void check_location(LocationId location) {
    const bool known = location < module_.locations.size();
    location_ = known ? location : 0;
    if (!known) fail("@" + fn_.name + " refers to a location that its module lacks");
  }

  void check_type(const Op* owner, const Type& type) const {
    if (const auto fault = fault_in(type, &module_)) fail(*fault);
    const bool is_variable = type.is(TypeKind::variable);
    if (is_variable && (owner == nullptr || !owner->is(Opcode::var))) {
      fail(owner, "has a variable as a value, but only `var` makes one");
    }
    if (form_ == Stage::core && (is_variable || type.is_aggregate())) {
      fail(owner, "has a value of type " + type.text() + ", which is not in core form");
    }
  }

  ValueState& state_of(const Op* owner, const Value* value) {
    if (value == nullptr) fail(owner, "lacks one of its values");
    if (value->id >= values_.size() ||
        (values_[value->id].value != nullptr && values_[value->id].value != value)) {
      fail(owner, "has a value of another function");
    }
    return values_[value->id];
  }

  void define(const Op* owner, const Values& values, ValueKind kind) {
    for (const Value* value : values) {
      ValueState& state = state_of(owner, value);
      if (state.value != nullptr) fail(describe(*value) + " is defined twice");
      if (value->kind != kind || value->op != owner) {
        fail(owner, "defines " + describe(*value) + ", which belongs elsewhere");
      }
      check_type(owner, value->type);
      state = {value, true};
    }
  }

  void hide(const Values& values) {
    for (const Value* value : values) values_[value->id].visible = false;
  }

  void use(const Op* user, const Value* value, bool may_be_variable = false) {
    ValueState& state = state_of(user, value);
    if (value->is_constant() && !state.visible) {
      check_type(user, value->type);
      if (!is_normalised(*value)) fail(user, "has a constant that does not fit its type");
      state = {value, true};
    }
    if (!state.visible) fail(user, "uses " + describe(*value) + " where it is not defined");
    if (value->type.is(TypeKind::variable) && !may_be_variable) {
      fail(user, "uses " + describe(*value) + ", a variable, as a value; `read` it first");
    }
  }

  void visit_region(const Op* owner, const Region& region, int depth) {
    if (depth > max_nesting) {
      fail("regions nest more than " + std::to_string(max_nesting) + " deep");
    }
    define(owner, region.arguments, ValueKind::argument);
    bool exited = false;
    for (const Op* op : region.ops) {
      if (op == nullptr) fail(owner, "lacks one of its operations");
      check_location(op->location);
      if (exited) fail(op, "comes after an exit, which must end its region");
      visit_op(*op, depth);
      exited = op->effect() == Effect::exits;
    }
    location_ = owner != nullptr ? owner->location : fn_.location;
    for (const Value* value : region.yields) use(owner, value);
    hide(region.arguments);
    for (const Op* op : region.ops) hide(op->results);
  }

  void visit_op(const Op& op, int depth) {
    check_header(op);
    const Op* outer_parallel = parallel_;
    if (op.has(Flag::parallel)) parallel_ = &op;
    ops_[op.id].parallel = parallel_;
    for (const Region& region : op.regions) {
      ops_[op.id].open = &region;
      visit_region(&op, region, depth + 1);
    }
    parallel_ = outer_parallel;
    ops_[op.id].open = nullptr;
    define(&op, op.results, ValueKind::result);
    check_types(op);
    check_flags(op);
    if (op.effect() == Effect::exits) check_exit(op);
    if (form_ == Stage::core) check_core(op);
  }

  void check_header(const Op& op) {
    if (op.id >= ops_.size()) fail(&op, "belongs to another function");
    if (ops_[op.id].op != nullptr) fail(&op, "appears twice");
    ops_[op.id].op = &op;
    if (op.regions.size() != region_count(op)) fail(&op, "has the wrong number of regions");
    const bool names_variable = op.is(Opcode::read) || op.is(Opcode::write);
    for (std::size_t k = 0; k < op.operands.size(); ++k) {
      use(&op, op.operands[k], names_variable && k == 0);
    }
  }

  void check_list(const Op& op, const char* what, const Values& values, const Types& wanted) const {
    if (std::ranges::equal(values, wanted, {}, &Value::type)) return;
    fail(&op, "needs " + describe(wanted) + " as its " + what + ", but has " +
                  describe(types_of(values)));
  }

  void check_region(const Op& op, std::size_t k, const Types& arguments,
                    const Types& yields) const {
    check_list(op, "region's arguments", op.regions[k].arguments, arguments);
    check_list(op, k == 0 ? "yield" : "second region's yield", op.regions[k].yields, yields);
  }

  void check_types(const Op& op) const {
    if (op.regions.empty()) {
      check_list(op, "results", op.results, infer_results(module_, op, stated_types(op)));
      return;
    }
    const Types results = types_of(op.results);
    if (op.is(Opcode::for_)) {
      const Types arguments = prepend(TypeKind::i64, results);
      check_list(op, "bounds and carried values", op.operands, prepend(TypeKind::i64, arguments));
      check_region(op, 0, arguments, results);
    } else if (op.is(Opcode::while_)) {
      check_list(op, "carried values", op.operands, results);
      check_region(op, 0, results, prepend(TypeKind::boolean, results));
    } else if (op.is(Opcode::if_)) {
      check_list(op, "condition", op.operands, {TypeKind::boolean});
      check_region(op, 0, {}, results);
      check_region(op, 1, {}, results);
    } else {
      check_list(op, "operands", op.operands, {});
      check_region(op, 0, {}, results);
      if (op.is(Opcode::try_catch)) check_region(op, 1, handler_arguments(op), results);
      if (op.is(Opcode::try_finally)) check_region(op, 1, {}, {});
    }
  }

  void check_flags(const Op& op) const {
    if (op.flags == Flags()) return;
    const Flags allowed = allowed_flags(op);
    for (int k = 0; k < flag_count; ++k) {
      const auto flag = static_cast<Flag>(k);
      if (!op.has(flag) || allowed.has(flag)) continue;
      const std::string on = op.operands.empty() ? "" : " on " + op.operands[0]->type.text();
      fail(&op, "does not take `." + std::string(name_of(flag)) + "`" + on);
    }
  }

  // The region of the exit's target that it is in, or null.
  [[nodiscard]] const Region* enclosing(const Op* target) const {
    if (target == nullptr || target->id >= ops_.size()) return nullptr;
    return ops_[target->id].op == target ? ops_[target->id].open : nullptr;
  }

  void check_exit(const Op& op) const {
    const Region* within = enclosing(op.target);
    if (op.is(Opcode::return_)) {
      check_list(op, "operands", op.operands, fn_.result_types());
    } else if (op.is(Opcode::rethrow)) {
      if (within == nullptr || !op.target->is(Opcode::try_catch) || within == &op.target->body()) {
        fail(&op, "must be in the handler of the `try` that it names");
      }
    } else if (op.is(Opcode::break_) || op.is(Opcode::continue_)) {
      const bool leaves = op.is(Opcode::break_);
      if (within == nullptr ||
          !(is_loop(op.target->code) || (leaves && op.target->is(Opcode::block)))) {
        fail(&op, leaves ? "must name an enclosing loop or block" : "must name an enclosing loop");
      }
      check_list(op, "operands", op.operands, types_of(op.target->results));
    }
    if (leaves_parallel_loop(op)) {
      fail(&op, "cannot leave a parallel loop, whose iterations have no order; use `continue`");
    }
  }

  [[nodiscard]] bool leaves_parallel_loop(const Op& exit) const {
    if (parallel_ == nullptr) return false;
    if (!exit.is(Opcode::break_) && !exit.is(Opcode::continue_)) return exit.is(Opcode::return_);
    return ops_[exit.target->id].parallel != parallel_ ||
           (exit.is(Opcode::break_) && exit.target == parallel_);
  }

  void check_core(const Op& op) const {
    if (is_surface_only(op.code)) fail(&op, "is not in core form");
    if (op.has(Flag::checked) || op.has(Flag::wrap) ||
        (has_own_check(op) && !op.has(Flag::unchecked))) {
      fail(&op, "has a check or wraps an index, which is not in core form");
    }
  }

  const Module& module_;
  const Function& fn_;
  Stage form_;
  std::vector<ValueState> values_;
  std::vector<OpState> ops_;
  const Op* parallel_ = nullptr;
  LocationId location_;  // where a fault is reported
};

void verify_module(const Module& module, Stage form) {
  for (const auto& [name, layout] : module.layouts) verify_layout(module, layout);
  for (const auto& fn : module.functions) FunctionVerifier(module, *fn, form).run();
  verify_rules(module);
}

}  // namespace

void verify(const Module& module) { verify_module(module, Stage::surface); }

void verify_core(const Module& module) { verify_module(module, Stage::core); }

}  // namespace adjoin::ir
