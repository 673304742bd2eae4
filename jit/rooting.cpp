// First finds the functions that may collect, and then the values in each that must survive it.
#include "jit/rooting.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

namespace adjoin::jit {
namespace {

using ir::Opcode;

class CollectionPoints {
 public:
  CollectionPoints(const ir::Module& module, bool safepoints_collect)
      : safepoints_collect_(safepoints_collect) {
    std::unordered_map<std::string, std::vector<std::string>> callers;
    std::vector<std::string> pending;
    for (const auto& fn : module.functions) {
      ir::walk(fn->body, [&](const ir::Op& op) {
        if (op.is(Opcode::call) && !op.has(ir::Flag::checkpointed)) {
          callers[op.symbol].push_back(fn->name);
        } else if (includes(op) && functions_.insert(fn->name).second) {
          pending.push_back(fn->name);
        }
      });
    }
    while (!pending.empty()) {
      const std::vector<std::string>& found = callers[pending.back()];
      pending.pop_back();
      for (const std::string& caller : found) {
        if (functions_.insert(caller).second) pending.push_back(caller);
      }
    }
  }

  [[nodiscard]] bool includes(const ir::Op& op) const {
    switch (op.code) {
      case Opcode::alloc:
        return !op.has(ir::Flag::scoped);
      case Opcode::new_:
      case Opcode::dynamic:
      case Opcode::host:
      case Opcode::make_zero:
      case Opcode::private_shadow:
      case Opcode::lock:
      case Opcode::trylock:
      case Opcode::unlock:
      case Opcode::unlock_all:
      case Opcode::spawn:
      case Opcode::wait:
      case Opcode::parallel:
        return true;
      case Opcode::cut:
        return op.has(ir::Flag::reverse);
      case Opcode::safepoint:
        return safepoints_collect_ || op.has(ir::Flag::shared);
      case Opcode::call:
        return op.has(ir::Flag::checkpointed) || functions_.contains(op.symbol);
      default:
        return false;
    }
  }

 private:
  bool safepoints_collect_;
  std::unordered_set<std::string> functions_;
};

class Liveness {
 public:
  Liveness(const CollectionPoints& points, RootedValues& rooted)
      : points_(points), rooted_(rooted) {}

  void run(const ir::Function& fn) {
    note_collecting(fn.body);
    visit(fn.body);
  }

 private:
  struct Birth {
    std::size_t clock = 0;
    std::size_t depth = 0;  // in loops
  };

  // Whether control can leave the region normally after a collection in it.
  bool note_collecting(const ir::Region& region) {
    bool any = false;
    for (const ir::Op* op : region.ops) {
      bool collects = points_.includes(*op);
      for (const ir::Region& inner : op->regions) collects |= note_collecting(inner);
      collects_[op] = collects;
      any |= collects;
    }
    return any && !region.ends_in_exit();
  }

  void define(const ir::Values& values) {
    for (const ir::Value* value : values) births_[value] = {clock_, loops_.size()};
  }

  void use(const ir::Values& values) {
    for (const ir::Value* value : values) {
      if (value->is_constant() || !value->type.is_reference()) continue;
      const Birth birth = births_[value];
      // Used in a loop that it was made outside, it is live through all of that loop.
      const bool spans_loop = birth.depth < loops_.size() && collects_[loops_[birth.depth]];
      if (clock_ > birth.clock || spans_loop) rooted_.insert(value);
    }
  }

  void visit(const ir::Region& region) {
    define(region.arguments);
    for (const ir::Op* op : region.ops) visit(*op);
    use(region.yields);
  }

  void visit(const ir::Op& op) {
    // The method is found, which may collect, before the operands are passed to it.
    if (op.is(Opcode::dynamic)) ++clock_;
    use(op.operands);
    const std::size_t before = clock_;
    if (ir::is_loop(op.code)) loops_.push_back(&op);
    for (const ir::Region& region : op.regions) {
      visit(region);
      clock_ = before;
    }
    if (ir::is_loop(op.code)) loops_.pop_back();
    if (collects_[&op]) ++clock_;
    define(op.results);
  }

  const CollectionPoints& points_;
  RootedValues& rooted_;
  ir::OpMap<bool> collects_;
  ir::ValueMap<Birth> births_;
  std::vector<const ir::Op*> loops_;
  std::size_t clock_ = 0;
};

}  // namespace

RootedValues find_rooted_values(const ir::Module& module, bool safepoints_collect) {
  const CollectionPoints points(module, safepoints_collect);
  RootedValues rooted;
  for (const auto& fn : module.functions) Liveness(points, rooted).run(*fn);
  return rooted;
}

}  // namespace adjoin::jit
