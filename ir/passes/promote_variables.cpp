#include <algorithm>
#include <map>

#include "ir/passes/lower.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// A variable costs a result for each branch or loop that it *crosses*, between its declaration and
// a write. Many variables under deep nesting would make that quadratic.
constexpr std::size_t max_crossings_per_op = 2;
constexpr std::size_t free_crossings = 4096;
constexpr std::size_t max_crossings_in_crowd = 12;

class Promotion {
 public:
  explicit Promotion(Function& fn) : fn_(fn) {}

  void run() {
    survey(fn_.body, 0);
    // The iterations of a parallel loop would share that memory.
    if (total_crossings_ > (max_crossings_per_op * op_count_) + free_crossings && !is_parallel_) {
      move_deep_variables_to_memory();
      written_ = {};
      survey(fn_.body, 0);
    }
    visit(fn_.body);
  }

 private:
  // Gives the variables of outer regions that this one writes, and notes them for each operation.
  Values survey(const Region& region, int depth) {
    Values written;
    op_count_ += region.ops.size();
    for (const Op* op : region.ops) {
      if (op->is(Opcode::var)) depth_[op->result()] = depth;
      if (op->is(Opcode::write)) written.push_back(op->operands.front());
      if (op->regions.empty()) continue;
      is_parallel_ |= op->has(Flag::parallel);
      Values& inside = written_[op];
      for (const Region& inner : op->regions) extend(inside, survey(inner, depth + 1));
      std::ranges::sort(inside, {}, &Value::id);
      inside.erase(std::ranges::unique(inside).begin(), inside.end());
      extend(written, inside);
      for (const Value* variable : inside) ++crossings_[variable];
      total_crossings_ += inside.size();
    }
    std::erase_if(written, [&](const Value* variable) { return depth_[variable] == depth; });
    return written;
  }

  void move_deep_variables_to_memory() {
    std::map<TypeKind, Op*> arrays;
    std::vector<Op*> allocations;
    ValueMap<Values> addresses;
    walk(fn_.body, [&](Op& op) {
      if (op.code < Opcode::var || op.code > Opcode::write) return;
      const Value* variable = op.is(Opcode::var) ? op.result() : op.operands.front();
      const Type& type = variable->type.element();
      if (crossings_[variable] <= max_crossings_in_crowd || !type.is_scalar()) return;
      if (op.is(Opcode::var)) {
        Op*& array = arrays[type.kind()];
        if (array == nullptr) {
          array = Builder(fn_, allocations, fn_.location)
                      .op(Opcode::alloc, {fn_.integer(0)}, {dense_array(type, 1)});
        }
        Value* slot = array->operands.front();
        array->operands.front() = fn_.integer(slot->integer + 1);
        addresses[variable] = {array->result(), slot};
        op.results.clear();
      }
      Values operands = addresses[variable];
      if (!op.is(Opcode::read)) operands.push_back(op.operands.back());
      op.operands = operands;
      op.code = op.is(Opcode::read) ? Opcode::load : Opcode::store;
      op.flags = Flag::unchecked;
    });
    fn_.body.ops.insert(fn_.body.ops.begin(), allocations.begin(), allocations.end());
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
  ValueMap<std::size_t> crossings_;
  std::size_t total_crossings_ = 0;
  std::size_t op_count_ = 0;
  bool is_parallel_ = false;
  ValueMap<Value*> current_;
  Substitution substitution_;
};

}  // namespace

void promote_variables(Function& fn) { Promotion(fn).run(); }

}  // namespace adjoin::ir
