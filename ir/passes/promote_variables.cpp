#include <algorithm>

#include "ir/passes/lower.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

class Promotion {
 public:
  explicit Promotion(Function& fn) : fn_(fn) {}

  void run() {
    survey(fn_.body, 0);
    visit(fn_.body);
  }

 private:
  // Gives the variables of outer regions that this one writes, and notes them for each operation.
  Values survey(const Region& region, int depth) {
    Values written;
    for (const Op* op : region.ops) {
      if (op->is(Opcode::var)) depth_[op->result()] = depth;
      if (op->is(Opcode::write)) written.push_back(op->operands.front());
      if (op->regions.empty()) continue;
      Values& inside = written_[op];
      for (const Region& inner : op->regions) extend(inside, survey(inner, depth + 1));
      std::ranges::sort(inside, {}, &Value::id);
      inside.erase(std::ranges::unique(inside).begin(), inside.end());
      extend(written, inside);
    }
    std::erase_if(written, [&](const Value* variable) { return depth_[variable] == depth; });
    return written;
  }

  Values current(const Values& variables) {
    Values values;
    for (const Value* variable : variables) values.push_back(current_[variable]);
    return values;
  }

  // Sets the variables to the last values of a list.
  void assign(const Values& variables, const Values& list) {
    const std::size_t first = list.size() - variables.size();
    for (std::size_t k = 0; k < variables.size(); ++k) current_[variables[k]] = list[first + k];
  }

  void visit(Region& region) {
    rebuild(fn_, region, [&](Op& op, Builder& b) {
      substitution_.apply(op.operands);
      if (op.is(Opcode::var)) {
        current_[op.result()] = op.operands.front();
      } else if (op.is(Opcode::write)) {
        current_[op.operands.front()] = op.operands.back();
      } else if (op.is(Opcode::read)) {
        substitution_.replace(op.result(), current_[op.operands.front()]);
      } else {
        if (!op.regions.empty()) visit_regions(op);
        b.append(&op);
      }
    });
    substitution_.apply(region.yields);
  }

  void visit_regions(Op& op) {
    const Values& variables = written_[&op];
    Values on_entry = current(variables);
    for (const Value* variable : variables) {
      fn_.make_result(&op, variable->type.element())->name = variable->name;
      if (!is_loop(op.code)) continue;
      fn_.make_argument(&op, op.body(), variable->type.element())->name = variable->name;
    }
    if (is_loop(op.code)) {
      extend(op.operands, on_entry);
      on_entry = op.body().arguments;
    }
    for (Region& inner : op.regions) {
      assign(variables, on_entry);
      visit(inner);
      extend(inner.yields, current(variables));
      clear_yields_after_exit(fn_, inner);
    }
    assign(variables, op.results);
  }

  Function& fn_;
  ValueMap<int> depth_;
  OpMap<Values> written_;
  ValueMap<Value*> current_;
  Substitution substitution_;
};

}  // namespace

void promote_variables(Function& fn) { Promotion(fn).run(); }

}  // namespace adjoin::ir
