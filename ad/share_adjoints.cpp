// Whether an array is worth copying is known only at run time. So a function that is given copies
// has a twin whose sums stay atomic, which runs when any of them was not made.
#include "ad/share_adjoints.h"

#include <algorithm>
#include <map>
#include <set>

#include "ad/thread_copies.h"
#include "ir/analysis/bands.h"
#include "ir/analysis/effects.h"
#include "ir/clone.h"
#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

// The shared sums that may touch the same memory.
struct SharedGroup {
  std::vector<Op*> sums;
  std::set<PlaceId> places;
};

class Launch {
 public:
  Launch(Module& module, const Effects& effects, Op& op, Builder& b)
      : module_(module),
        effects_(effects),
        op_(op),
        chunk_(*module.find(op.symbol)),
        bands_(chunk_),
        b_(b),
        first_(op.operands.front()->type.is(TypeKind::tape) ? 1 : 0),
        takes_turns_(effects.summary(op).is_ordered || effects.summary(op).runs_unseen_code) {}

  void run() {
    std::vector<Op*> to_copy;
    for (const SharedGroup& group : find_groups()) {
      if (!is_alone(group, false)) continue;
      if (keep_apart(group)) {
        for (Op* sum : group.sums) sum->flags.remove(Flag::shared);
      } else if (is_alone(group, true) && std::ranges::all_of(group.sums, [&](const Op* sum) {
                   return bands_.is_captured(sum->operands[0]) && can_copy(sum->operands[0]->type);
                 })) {
        to_copy.insert(to_copy.end(), group.sums.begin(), group.sums.end());
      }
    }
    to_copy.empty() ? b_.append(&op_) : run_on_copies(to_copy);
  }

 private:
  Value*& operand(std::size_t k) { return op_.operands[first_ + k]; }
  Value* trips() { return b_.trip_count(operand(chunk::low), operand(chunk::high)); }

  std::vector<SharedGroup> find_groups() {
    std::vector<SharedGroup> groups;
    walk(chunk_.body, [&](Op& op) {
      if (!op.is(Opcode::accumulate) || !op.has(Flag::shared)) return;
      const std::vector<PlaceId>& places = effects_.origins.touched(op);
      SharedGroup joined{.places = {places.begin(), places.end()}};
      std::erase_if(groups, [&](SharedGroup& other) {
        if (std::ranges::none_of(places, [&](PlaceId p) { return other.places.contains(p); })) {
          return false;
        }
        joined.sums.insert(joined.sums.end(), other.sums.begin(), other.sums.end());
        joined.places.merge(other.places);
        return true;
      });
      joined.sums.push_back(&op);
      groups.push_back(std::move(joined));
    });
    return groups;
  }

  // Whether no call or atomic touches the group's memory; and if `wholly`, no other access either.
  bool is_alone(const SharedGroup& group, bool wholly) {
    const FunctionEffects& own = effects_.in(chunk_);
    const auto is_harmless = [&](const Op* op) {
      return wholly ? op->is(Opcode::accumulate) && op->has(Flag::shared) : is_access(*op);
    };
    return std::ranges::all_of(group.places, [&](PlaceId place) {
      const bool is_hidden =
          effects_.origins.places()[place].root == world && effects_.summary(op_).runs_unseen_code;
      const Span all{0, own.nesting.end()};
      return !is_hidden && std::ranges::all_of(own.readers(place, all), is_harmless) &&
             std::ranges::all_of(own.writers(place, all), is_harmless);
    });
  }

  // The launcher's value for one that the function captures.
  Value* outside(const Value* captured) {
    if (const Op* size = captured->defined_by(Opcode::dim)) {
      return b_.dim(outside(size->operands.front()), static_cast<int>(size->number));
    }
    const Values& parameters = chunk_.body.arguments;
    return op_.operands[std::ranges::find(parameters, captured) - parameters.begin()];
  }

  // The chunk's own index stands for the middle of the loop.
  Value* outside(const Linear& form) {
    Value* sum = b_.integer(static_cast<std::int64_t>(form.constant));
    for (const auto& [atom, factor] : form.terms) {
      Value* value =
          bands_.is_captured(atom)
              ? outside(atom)
              : b_.add(operand(chunk::low), b_.binary(Opcode::shr, trips(), b_.integer(1)));
      sum = b_.add(sum, b_.mul(value, b_.integer(static_cast<std::int64_t>(factor))));
    }
    return sum;
  }

  Value* width(const std::vector<Band>& bands, Range Band::* range) {
    Value* least = outside((bands.front().*range).first);
    Value* most = least;
    for (const Band& band : bands) {
      least = b_.binary(Opcode::min, least, outside((band.*range).first));
      most = b_.binary(Opcode::max, most, outside((band.*range).last));
    }
    return b_.sub(most, least);
  }

  // Widens the halo, if that is enough.
  bool keep_apart(const SharedGroup& group) {
    const std::vector<const Op*> sums(group.sums.begin(), group.sums.end());
    if (!effects_.concurrency.are_aligned(sums)) return false;
    const std::vector<Band> bands = bands_.find(sums);
    if (are_apart(bands)) return true;
    // Rounds would be one more order, which may contradict that of the cuts.
    if (bands.empty() || takes_turns_) return false;
    Value* stride = outside(bands.front().stride);
    stride = b_.binary(Opcode::max, stride, b_.unary(Opcode::neg, stride));
    Value* reach =
        b_.add(b_.binary(Opcode::div, width(bands, &Band::columns), stride, Flag::unsigned_),
               width(bands, &Band::rows));
    Value* is_known = b_.binary(Opcode::and_, b_.binary(Opcode::gt, stride, b_.integer(0)),
                                b_.binary(Opcode::ge, reach, b_.integer(0)));
    Value*& halo = operand(chunk::halo);
    halo = b_.binary(Opcode::max, halo, b_.select(is_known, reach, trips()));
    return true;
  }

  // About how often a sum runs. A loop whose length is not known counts once.
  Value* work_of(const Op& sum) {
    Value* work = b_.convert(trips(), TypeKind::f64);
    for (const Op* loop = bands_.nesting.loop(sum); loop != nullptr;
         loop = bands_.nesting.loop(*loop)) {
      if (!loop->is(Opcode::for_) || bands_.is_own_loop(*loop)) continue;
      const std::optional<Range> length =
          bands_.range_of(bands_.forms.form(loop->high()) - bands_.forms.form(loop->low()));
      if (length) work = b_.mul(work, b_.convert(outside(length->last), TypeKind::f64));
    }
    return work;
  }

  void run_on_copies(const std::vector<Op*>& sums) {
    Value* slots = operand(chunk::count);
    if (!takes_turns_) {
      slots = b_.binary(Opcode::min, slots, b_.op(Opcode::threads, {}, {TypeKind::i64})->result());
    }
    const auto by_id = [](const Value* a, const Value* b) { return a->id < b->id; };
    std::map<Value*, Value*, decltype(by_id)> work;
    for (const Op* sum : sums) {
      Value* more = work_of(*sum);
      const auto [entry, is_new] = work.try_emplace(sum->operands.front(), more);
      if (!is_new) entry->second = b_.add(entry->second, more);
    }

    std::vector<ThreadCopies> all;
    std::vector<Op*> prologue;
    Builder start(chunk_, prologue, chunk_.location);
    Value* are_made = b_.function().boolean(true);
    for (const auto& [array, amount] : work) {
      const ThreadCopies& copies = all.emplace_back(outside(array), slots, amount, b_);
      are_made = b_.binary(Opcode::and_, are_made, copies.are_made);
      op_.operands.insert(op_.operands.begin() + std::ssize(chunk_.body.arguments), copies.arrays);
      Value* own = ThreadCopies::choose(array, chunk_.add_parameter(copies.arrays->type, "copies"),
                                        chunk_.body.arguments[first_ + chunk::slot], start);
      for (Op* sum : sums) std::ranges::replace(sum->operands, array, own);
    }
    chunk_.body.ops.insert(chunk_.body.ops.begin(), prologue.begin(), prologue.end());

    Op* otherwise = Cloner(b_.function()).clone(op_);
    otherwise->symbol = make_atomic_twin().name;
    for (Op* sum : sums) sum->flags.remove(Flag::shared);
    Op* choice = b_.make_if(are_made);
    hand_over_results(b_.function(), op_, *choice);
    choice->regions = {{.ops = {&op_}, .yields = op_.results},
                       {.ops = {otherwise}, .yields = otherwise->results}};
    for (const ThreadCopies& copies : all) copies.merge(b_);
  }

  Function& make_atomic_twin() {
    Function& twin = module_.add_function(chunk_.name + ".atomic");
    clone_into(chunk_, twin);
    walk(twin.body, [](Op& loop) {
      if (!is_innermost_for(loop)) return;
      walk(loop.body(), [&](const Op& op) {
        if (op.has(Flag::shared)) loop.flags.add(Flag::cold);
      });
    });
    return twin;
  }

  Module& module_;
  const Effects& effects_;
  Op& op_;
  Function& chunk_;
  const Bands bands_;
  Builder& b_;
  std::size_t first_;  // operand, after any tape
  bool takes_turns_;   // so each chunk has a slot of its own
};

}  // namespace

void share_adjoints(Module& module, const Boundary& boundary) {
  const Effects effects(module, boundary);
  const std::size_t count = module.functions.size();
  for (std::size_t k = 0; k < count; ++k) {
    Function& fn = *module.functions[k];
    if (effects.concurrency.runs_beside_others(fn)) continue;
    rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
      op.is(Opcode::parallel) ? Launch(module, effects, op, b).run() : b.append(&op);
    });
  }
}

}  // namespace adjoin::ad
