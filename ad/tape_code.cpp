#include "ad/tape_code.h"

#include <algorithm>
#include <unordered_map>

#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

class TapeEmitter {
 public:
  TapeEmitter(const Reloads& reloads, Twins& twins, TapeValues tape, std::int64_t& next_slot)
      : reloads_(reloads), twins_(twins), tape_(tape), next_slot_(next_slot) {}

  void run(const TapePlan& plan) {
    for (Value* value : plan.taped) uses_[&twins_.of(*value)].taped.push_back(value);
    for (const Snapshot* snapshot : plan.snapshots) {
      uses_[&twins_.of(snapshot->scope->body())].snapshots.push_back(snapshot);
    }
    survey(twins_.root());
    emit(twins_.root(), nullptr);
    for (Value* value : plan.recomputed) recompute(value);
    twins_.splice();
    definitions_.apply(twins_.reverse_fn.body);
  }

 private:
  struct TapeUse {
    Values taped;
    std::vector<const Snapshot*> snapshots;  // that follow the loop
    bool has_values = false;                 // here, or in the branches inside
    bool needs_stack = false;                // something in it uses the tape for itself
  };

  static bool is_loop_twin(const Twin& twin) {
    return twin.primal_op != nullptr && is_loop(twin.primal_op->code);
  }

  void survey(const Twin& twin) {
    TapeUse& use = uses_[&twin];
    use.has_values = !use.taped.empty();
    use.needs_stack = twin.calls_pullback || std::ranges::any_of(use.taped, [](const Value* v) {
                        return !v->type.is_scalar();
                      });
    for (const Twin* child : twin.children) {
      survey(*child);
      const TapeUse& inner = uses_[child];
      use.needs_stack |= inner.needs_stack || !inner.snapshots.empty();
      (is_loop_twin(*child) ? use.needs_stack : use.has_values) |= inner.has_values;
    }
  }

  Builder forward(std::vector<Op*>& ops, const Twin& twin) {
    return {twins_.primal_fn, ops, location_of(twin)};
  }

  Builder reverse(std::vector<Op*>& ops, const Twin& twin) {
    return {twins_.reverse_fn, ops, location_of(twin)};
  }

  LocationId location_of(const Twin& twin) {
    return twin.primal_op != nullptr ? twin.primal_op->location : twins_.primal_fn.location;
  }

  // Reserves an array with `writer`, and takes it before the reverse of `loop`. What is reserved
  // last is taken first.
  std::pair<Value*, Value*> make_block(const Twin& loop, Builder writer, const Type& element,
                                       const std::function<Values(Builder&, bool)>& sizes) {
    std::vector<Op*> taking;
    Builder reader = reverse(taking, loop);
    const auto make = [&](Builder& b, Opcode code, Value* tape) {
      Values operands{tape};
      extend(operands, sizes(b, code == Opcode::take));
      Op* op = b.op(code, operands, {dense_array(element, static_cast<int>(operands.size()) - 1)});
      op->number = next_slot_;
      return op->result();
    };
    const std::pair made(make(writer, Opcode::reserve, tape_.forward),
                         make(reader, Opcode::take, tape_.reverse));
    ++next_slot_;
    std::vector<Op*>& takes = twins_.before(*loop.skip);
    takes.insert(takes.begin(), taking.begin(), taking.end());
    return made;
  }

  void tape_in_block(Value* value, Twin& twin, const Twin& loop) {
    const auto [written, read] = make_block(loop, forward(twins_.before(*loop.primal_op), loop),
                                            value->type, [&](Builder& b, bool is_reverse) {
                                              const Op& op =
                                                  is_reverse ? *loop.reverse_op : *loop.primal_op;
                                              return Values{b.trip_count(op.low(), op.high())};
                                            });
    const auto iteration = [](Builder& b, const Op& op) {
      return Values{b.sub(op.index(), op.low())};
    };
    Builder end = forward(twin.primal->ops, twin);
    end.store(written, iteration(end, *loop.primal_op), value);
    Builder start = reverse(twin.prologue, twin);
    definitions_.replace(twins_.recall(value),
                         start.load(read, iteration(start, *loop.reverse_op)));
  }

  void tape_on_stack(const Values& values, Twin& twin) {
    Values operands{tape_.forward};
    extend(operands, values);
    forward(twin.primal->ops, twin).op(Opcode::push, operands)->number = next_slot_;
    Op* pop = reverse(twin.prologue, twin).op(Opcode::pop, {tape_.reverse}, types_of(values));
    pop->number = next_slot_++;
    definitions_.replace(twins_.recall(values), pop->results);
  }

  void take_snapshot(const Snapshot& snapshot, const Twin& loop) {
    Builder b = forward(twins_.after(*loop.primal_op), loop);
    const auto [written, read] =
        make_block(loop, b, snapshot.load->result()->type, [&](Builder&, bool is_reverse) {
          return is_reverse ? twins_.recall(snapshot.sizes) : snapshot.sizes;
        });
    copies_[&snapshot] = read;
    b.for_each_index(
        snapshot.sizes, [&, written = written](Builder& inside, const Values& indices) {
          Values operands{snapshot.load->operands.front()};
          for (std::size_t k = 0; k < indices.size(); ++k) {
            operands.push_back(inside.add(indices[k], snapshot.first[k]));
          }
          inside.store(written, indices, inside.copy(*snapshot.load, operands)->result());
        });
  }

  // `blocks` is the loop around `twin` whose values go in arrays, if there is one.
  void emit(Twin& twin, const Twin* blocks) {
    const TapeUse& use = uses_[&twin];
    if (is_loop_twin(twin) && !twin.is_sweep()) {
      blocks = twin.primal_op->is(Opcode::for_) && !use.needs_stack ? &twin : nullptr;
      const bool pops = blocks == nullptr && (use.needs_stack || use.has_values);
      if (pops) twin.skip->operands = {twins_.reverse_fn.boolean(true)};
      if (!pops && twin.is_order_free) twin.reverse_op->flags.remove(Flag::down);
    }
    if (blocks != nullptr) {
      for (Value* value : use.taped) tape_in_block(value, twin, *blocks);
    } else if (!use.taped.empty()) {
      tape_on_stack(use.taped, twin);
    }
    for (Twin* child : twin.children) emit(*child, blocks);
    for (const Snapshot* snapshot : use.snapshots) take_snapshot(*snapshot, twin);
  }

  void recompute(Value* value) {
    const Op& op = *value->op;
    Twin& twin = twins_.of(*value);
    Builder b = reverse(twin.prologue, twin);
    Value* again = nullptr;
    if (const Snapshot* snapshot = reloads_.snapshot(op)) {
      Values indices = twins_.recall(op.indices());
      for (std::size_t k = 0; k < indices.size(); ++k) {
        indices[k] = b.sub(indices[k], twins_.recall(snapshot->first[k]));
      }
      again = b.load(copies_.at(snapshot), indices);
    } else {
      again = b.copy(op, twins_.recall(op.operands))->result();
    }
    definitions_.replace(twins_.recall(value), again);
  }

  const Reloads& reloads_;
  Twins& twins_;
  TapeValues tape_;
  std::int64_t& next_slot_;
  std::unordered_map<const Twin*, TapeUse> uses_;
  std::unordered_map<const Snapshot*, Value*> copies_;
  Substitution definitions_;
};

}  // namespace

void emit_tape(const TapePlan& plan, const Reloads& reloads, Twins& twins, TapeValues tape,
               std::int64_t& next_slot) {
  TapeEmitter(reloads, twins, tape, next_slot).run(plan);
}

}  // namespace adjoin::ad
