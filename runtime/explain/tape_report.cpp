// Lays each taped value at the door of the operation that computed it.
#include <algorithm>
#include <optional>
#include <set>
#include <unordered_map>

#include "gc/budget.h"
#include "ir/analysis/lockstep.h"
#include "ir/analysis/nesting.h"
#include "ir/analysis/origins.h"
#include "ir/analysis/uses.h"
#include "runtime/explain/report.h"

namespace adjoin::runtime::explanation {
namespace {

using ir::Opcode;

// A host numbers the values that have no name in its source.
std::string of_array(const ir::Value* array) {
  while (array->kind == ir::ValueKind::result && array->op->effect() <= ir::Effect::view &&
         !array->op->operands.empty() && array->op->operands.front()->type.is_reference()) {
    array = array->op->operands.front();
  }
  const bool is_named = array->name.find_first_not_of("0123456789.") != std::string::npos;
  return is_named ? "`" + array->name + "`" : "an array";
}

std::string what_is(const ir::Value& value) {
  if (value.type.is(ir::TypeKind::array)) return "a reference to an array";
  if (value.type.is_reference()) return "a reference to an object";
  const std::string type = value.type.text();
  if (value.op == nullptr) return "an argument (" + type + ")";
  const ir::Op& op = *value.op;
  if (value.kind == ir::ValueKind::argument)
    return "a value from the iteration before (" + type + ")";
  if (value.type.is(ir::TypeKind::boolean)) return "a condition";
  if (op.is(Opcode::load))
    return "an element of " + of_array(op.operands.front()) + " (" + type + ")";
  if (op.is(Opcode::get)) return "the field `" + op.symbol + "` (" + type + ")";
  if (op.is(Opcode::while_) && value.type.is_integer()) return "a count from this loop";
  if (ir::is_loop(op.code)) return "a result of this loop (" + type + ")";
  if (op.is(Opcode::if_)) return "a value that this branch chooses (" + type + ")";
  const std::string name(op.is(Opcode::primitive) ? op.primitive->name : name_of(op.code));
  return "the result of `" + name + "` (" + type + ")";
}

// A carried value is computed at the end of the iteration before.
ir::LocationId location_of(const ir::Value& value) {
  if (value.op == nullptr) return 0;
  const ir::Op& op = *value.op;
  const bool is_carried = value.kind == ir::ValueKind::argument && ir::is_loop(op.code) &&
                          (op.is(Opcode::while_) || &value != op.index());
  const ir::Value* next = is_carried ? op.next(ir::result_position(value)) : nullptr;
  return next != nullptr && next->op != nullptr ? next->op->location : op.location;
}

class TapeSurvey {
 public:
  TapeSurvey(const ad::Program& program, const Counts& counts, Report& report)
      : module_(program.module),
        counts_(counts),
        report_(report),
        origins_(module_, entries(program)) {}

  void run() {
    for (const auto& fn : module_.functions) {
      nesting_.emplace(*fn);
      takers_.clear();
      ir::walk_live(fn->body, [&](const ir::Op& op) {
        if (op.is(Opcode::pop) || op.is(Opcode::take)) takers_.emplace(op.number, &op);
        if (op.is(Opcode::store)) fillers_.emplace(op.operands.front(), op.operands.back());
      });
      visit(fn->body, report_.known(module_, fn->location, 0));
    }
  }

 private:
  static ir::Boundary entries(const ad::Program& program) {
    ir::Boundary boundary{.entries = {program.module.find(program.entry)}, .may_overlap = true};
    if (!program.pullback.empty())
      boundary.entries.push_back(program.module.find(program.pullback));
    boundary.arguments.resize(boundary.entries.front()->body.arguments.size());
    return boundary;
  }

  void visit(const ir::Region& region, ir::LocationId outer) {
    if (region.ends_in_exit()) return;
    for (const ir::Op* op : region.ops) {
      const ir::LocationId here = report_.known(module_, op->location, outer);
      for (const ir::Region& inner : op->regions) visit(inner, here);
      if (op->effect() == ir::Effect::allocates) add_allocation(*op, here);
      if (op->is(Opcode::dynamic) && op->has(ir::Flag::augmented)) {
        report_.add(here, Report::Kind::tape,
                    "what this dynamic call records, which is not counted");
      }
      if (!op->is(Opcode::push) && !op->is(Opcode::reserve)) continue;
      if (!slots_.insert(op->number).second) continue;  // a copy of a loop
      const auto found = counts_.by_slot.find(op->number);
      const std::int64_t bytes = found != counts_.by_slot.end() ? found->second : 0;
      const std::string life = life_of(*op, here);
      op->is(Opcode::push) ? add_record(*op, here, life, bytes) : add_array(*op, here, life, bytes);
    }
  }

  // Says if the sweeps are fused in a loop around the operation that records.
  [[nodiscard]] std::string life_of(const ir::Op& op, ir::LocationId here) const {
    const auto taker = takers_.find(op.number);
    if (taker == takers_.end() || !nesting_) return "";
    const ir::Op* loop = nesting_->loop(op);
    while (loop != nullptr && !nesting_->contains(*loop, *taker->second))
      loop = nesting_->loop(*loop);
    if (loop == nullptr) return "";
    return ", freed within each iteration of the loop on line " +
           std::to_string(report_.line(report_.known(module_, loop->location, here)));
  }

  void add_value(const ir::Value& value, std::int64_t size, ir::LocationId outer,
                 const std::string& life, std::int64_t bytes) {
    report_.add(report_.known(module_, location_of(value), outer), Report::Kind::tape,
                what_is(value) + ", " + gc::bytes_text(size) + " each" + life, bytes);
  }

  // The values share the record's bytes, padding included, by their sizes.
  void add_record(const ir::Op& push, ir::LocationId here, const std::string& life,
                  std::int64_t bytes) {
    const auto values = std::span(push.operands).subspan(1);
    std::int64_t size = 0;
    for (const ir::Value* value : values) size += value->type.size();
    for (const ir::Value* value : values) {
      const auto share = static_cast<std::int64_t>(__int128{bytes} * value->type.size() / size);
      add_value(*value, value->type.size(), here, life, share);
      bytes -= share;
      size -= value->type.size();
    }
  }

  void add_array(const ir::Op& reserve, ir::LocationId here, const std::string& life,
                 std::int64_t bytes) {
    const ir::Type& element = reserve.result()->type.element();
    const auto filler = fillers_.find(reserve.result());
    if (filler != fillers_.end())
      return add_value(*filler->second, element.size(), here, life, bytes);
    report_.add(here, Report::Kind::tape, "an array of " + element.text() + life, bytes);
  }

  void add_allocation(const ir::Op& op, ir::LocationId here) {
    if (op.has(ir::Flag::scoped) || !allocations_.insert(op.location).second) return;
    const auto is_taped = [&](ir::RootId root) { return origins_.roots()[root].is_taped; };
    if (std::ranges::none_of(origins_.of(op.result()), is_taped)) {
      allocations_.erase(op.location);
      return;
    }
    const auto found = counts_.allocated.find(op.location);
    report_.add(here, Report::Kind::keeps,
                std::string(op.is(Opcode::alloc) ? "the arrays" : "the objects") +
                    " made here, and any shadows, which the tape refers to",
                found != counts_.allocated.end() ? found->second : 0);
  }

  const ir::Module& module_;
  const Counts& counts_;
  Report& report_;
  const ir::Origins origins_;
  std::unordered_map<const ir::Value*, const ir::Value*>
      fillers_;                                   // the first stored in each array
  std::optional<ir::Nesting> nesting_;            // of the function that is being visited
  std::map<std::int64_t, const ir::Op*> takers_;  // in it, by slot
  std::set<std::int64_t> slots_;
  std::set<ir::LocationId> allocations_;
};

}  // namespace

void report_tape(const ad::Program& program, const Counts& counts, Report& report) {
  TapeSurvey(program, counts, report).run();
}

}  // namespace adjoin::runtime::explanation
