#include "ir/passes/repair_scopes.h"

#include <deque>
#include <map>

#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

class ScopeRepair {
 public:
  explicit ScopeRepair(Function& fn) : fn_(fn) {}

  void run() {
    visit(fn_.body, nullptr);
    if (variables_.empty()) return;
    rebuild_all(fn_, fn_.body, [&](Op& op, Builder& b) {
      b.append(&op);
      for (Value* result : op.results) {
        for (Value* variable : writes_[result]) b.write(variable, result);
      }
    });
  }

 private:
  struct Scope {
    Scope* parent = nullptr;
    bool is_open = true;
    std::vector<Op*> declarations;
  };

  void visit(Region& region, Scope* parent) {
    Scope& scope = scopes_.emplace_back(Scope{.parent = parent});
    rebuild(fn_, region, [&](Op& op, Builder& b) {
      repair(op.operands, b);
      for (Region& inner : op.regions) visit(inner, &scope);
      for (const Value* result : op.results) home_[result] = &scope;
      b.append(&op);
    });
    clear_yields_after_exit(fn_, region);
    Builder end(fn_, region.ops);
    repair(region.yields, end);
    region.ops.insert(region.ops.begin(), scope.declarations.begin(), scope.declarations.end());
    scope.is_open = false;
  }

  void repair(Values& uses, Builder& b) {
    for (Value*& value : uses) {
      Scope* scope = home_[value];
      if (scope == nullptr || scope->is_open) continue;
      while (!scope->is_open) scope = scope->parent;
      Builder start(fn_, scope->declarations);
      if (value->type.is(TypeKind::variable)) {
        widen(value, start);
        home_[value] = scope;
        continue;
      }
      Value*& variable = variables_[{value, scope}];
      if (variable == nullptr) {
        variable = start.var(fn_.zero(value->type));
        writes_[value].push_back(variable);
      }
      value = b.read(variable);
    }
  }

  // Declares a variable further out. Its old declaration becomes a write.
  void widen(Value* variable, Builder& start) {
    Op* outer = start.op(Opcode::var, {fn_.zero(variable->type.element())});
    Op* inner = std::exchange(variable->op, outer);
    outer->results = std::exchange(inner->results, {});
    inner->code = Opcode::write;
    inner->operands.insert(inner->operands.begin(), variable);
  }

  Function& fn_;
  std::deque<Scope> scopes_;
  ValueMap<Scope*> home_;
  ValueMap<Values> writes_;
  std::map<std::pair<const Value*, const Scope*>, Value*> variables_;
};

}  // namespace

void repair_scopes(Function& fn) { ScopeRepair(fn).run(); }

}  // namespace adjoin::ir
