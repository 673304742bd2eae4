// A region that is too heavy is cut into *pieces*, runs of operations that each become a function.
// Numbers that pass between pieces go through a scratch array rather than through the caller, which
// would otherwise hold them all at once.
#include <deque>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "ir/analysis/uses.h"
#include "ir/clone.h"
#include "ir/passes/finish.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// An operation weighs 1. A loop costs LLVM as much as this many, since it is vectorised.
constexpr int loop_weight = 30;
constexpr int pieces_per_whole = 8;

int own_weight(const Op& op) {
  if (is_loop(op.code)) return op.has(Flag::cold) ? loop_weight / 3 : loop_weight;
  return op.effect() == Effect::opaque || op.is(Opcode::if_) ? 3 : 1;
}

int weight_of(const Region& region) {
  int weight = 0;
  walk(region, [&](const Op& op) { weight += own_weight(op); });
  return weight;
}

struct Piece {
  std::vector<Op*> ops;
  bool stays = false;  // in the caller
  Values inputs;       // in order of first use
  Values outputs;      // that the caller needs
};

class Cutter {
 public:
  Cutter(Module& module, Function& fn, Region& region)
      : module_(module), fn_(fn), region_(region) {}

  void run(const std::vector<int>& weights, int piece_weight) {
    divide(weights, piece_weight);
    for (Piece& piece : pieces_) find_inputs(piece);
    for (Value* value : region_.yields) pass_through_caller(value);
    region_.ops.clear();
    Builder b(fn_, region_.ops);
    for (auto& [kind, scratch] : scratch_) {
      scratch.array =
          b.op(Opcode::alloc, {b.integer(scratch.size)}, {dense_array(kind, 1)})->result();
    }
    for (const Piece& piece : pieces_) {
      if (piece.stays) {
        b.append(piece.ops.front());
      } else {
        emit_call(piece, b);
      }
    }
  }

 private:
  struct Scratch {
    std::int64_t size = 0;
    Value* array = nullptr;
  };

  void divide(const std::vector<int>& weights, int piece_weight) {
    int weight = 0;
    for (std::size_t k = 0; k < weights.size(); ++k) {
      Op* op = region_.ops[k];
      const bool stays = op->effect() == Effect::exits || op->is(Opcode::new_tape);
      if (pieces_.empty() || stays || pieces_.back().stays || weight + weights[k] > piece_weight) {
        pieces_.push_back({.stays = stays});
        weight = 0;
      }
      weight += weights[k];
      pieces_.back().ops.push_back(op);
      for (const Value* result : op->results) homes_[result] = &pieces_.back();
    }
  }

  Piece* home(const Value* value) {
    const auto found = homes_.find(value);
    return found == homes_.end() || found->second->stays ? nullptr : found->second;
  }

  void pass_through_caller(Value* value) {
    if (home(value) != nullptr && returned_.insert(value).second)
      home(value)->outputs.push_back(value);
  }

  void find_inputs(Piece& piece) {
    piece.inputs = free_values({.ops = piece.ops});
    for (Value* value : piece.inputs) {
      if (piece.stays || !value->type.is_scalar() || home(value) == nullptr) {
        pass_through_caller(value);
      } else if (!slots_.contains(value)) {
        slots_[value] = scratch_[value->type.kind()].size++;
      }
    }
  }

  // The call takes over the values that it returns, so no use has to change.
  void emit_call(const Piece& piece, Builder& b) {
    Function& callee = module_.add_function(fn_.name + ".piece");
    callee.never_inline = true;
    Op* call = b.op(Opcode::call, {});
    call->symbol = callee.name;
    Cloner cloner(callee);
    const auto pass = [&](Value* value) {
      call->operands.push_back(value);
      cloner.map(value, callee.add_parameter(value->type, value->name));
    };
    for (const auto& [kind, scratch] : scratch_) pass(scratch.array);
    Builder inside(callee, callee.body.ops);
    const auto array = [&](const Value* value) {
      return cloner(scratch_[value->type.kind()].array);
    };
    const auto slot = [&](const Value* value) { return Values{inside.integer(slots_.at(value))}; };
    for (Value* input : piece.inputs) {
      if (slots_.contains(input)) {
        cloner.map(input, inside.load(array(input), slot(input)));
      } else {
        pass(input);
      }
    }
    for (const Op* op : piece.ops) {
      inside.append(cloner.clone(*op));
      for (Value* result : op->results) {
        if (slots_.contains(result)) inside.store(array(result), slot(result), cloner(result));
      }
    }
    callee.body.yields = cloner(piece.outputs);
    call->results = piece.outputs;
    for (Value* result : call->results) result->op = call;
  }

  Module& module_;
  Function& fn_;
  Region& region_;
  std::deque<Piece> pieces_;
  std::unordered_map<const Value*, Piece*> homes_;
  std::unordered_map<const Value*, std::int64_t> slots_;
  std::unordered_set<const Value*> returned_;
  std::map<TypeKind, Scratch> scratch_;
};

// Gives the weight that is left. An innermost loop is left whole as long as a function would be,
// since a call would keep it scalar.
int cut_region(Module& module, Function& fn, Region& region, int whole_weight) {
  const int piece_weight = whole_weight / pieces_per_whole;
  std::vector<int> weights;
  int total = 0;
  for (Op* op : region.ops) {
    int weight = own_weight(*op);
    const int innermost = is_innermost_for(*op) ? weight_of(op->body()) : whole_weight;
    if (innermost < whole_weight) {
      weight += innermost;
    } else {
      for (Region& inner : op->regions) weight += cut_region(module, fn, inner, whole_weight);
    }
    weights.push_back(weight);
    total += weight;
  }
  if (total <= 2 * piece_weight) return total;
  Cutter(module, fn, region).run(weights, piece_weight);
  return weight_of(region);
}

}  // namespace

void outline_large_functions(Module& module, int whole_weight) {
  const std::size_t count = module.functions.size();
  for (std::size_t k = 0; k < count; ++k) {
    Function& fn = *module.functions[k];
    if (weight_of(fn.body) > whole_weight) cut_region(module, fn, fn.body, whole_weight);
  }
}

}  // namespace adjoin::ir
