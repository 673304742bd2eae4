#include "ir/analysis/loop_cost.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

constexpr double vector_lanes = 4;
constexpr double all_lanes = vector_lanes * vectors_in_lockstep;
constexpr double usual_count = 32;
constexpr double triangle_count = 10;

// In cycles.
constexpr double latency = 4;           // of an addition or a product
constexpr double loop_entry = 4;        // of a scalar loop; a vector loop has its remainders too
constexpr double across_lanes = 4;      // to add up the lanes of a vector
constexpr double scattered_access = 1;  // for each element that is not next to the last

double cost_of(const Op& op) {
  switch (op.code) {
    case Opcode::load:
    case Opcode::get:
      return 0.5;
    case Opcode::store:
      return 1;
    case Opcode::accumulate:
      return 1.5;
    case Opcode::div:
      return 4;
    case Opcode::primitive:
      return op.primitive->cost == Cost::call ? 20 : 2;
    default:
      if (op.effect() > Effect::view) return op.is(Opcode::check) ? 0.5 : 3;
      return op.result()->type.is_float() ? 0.4 : 0.1;
  }
}

}  // namespace

class LoopCosts::Tally {
 public:
  Tally(const LoopCosts& costs, Arrangement arrangement, const Lockstep* lockstep,
        std::span<const Row> packed = {})
      : costs_(costs), arrangement_(arrangement), lockstep_(lockstep), packed_(packed) {}

  // For each iteration of the loop in lockstep, if there is one.
  [[nodiscard]] double iteration(const Op& loop) const {
    const bool is_vector = arrangement_ != Arrangement::lanes && llvm_vectorises(loop);
    const double work = region(loop.body(), is_vector ? &loop : nullptr);
    const auto is_float = [](const Value* value) { return value->type.is_float(); };
    if (std::ranges::none_of(loop.results, is_float)) return work;
    return std::max(work, latency / width() / (is_vector ? 2 * vector_lanes : 1));
  }

 private:
  [[nodiscard]] double width() const {
    if (arrangement_ == Arrangement::plain) return 1;
    return arrangement_ == Arrangement::jammed ? jammed_copies : all_lanes;
  }

  [[nodiscard]] bool llvm_vectorises(const Op& loop) const {
    if (!is_innermost_for(loop)) return false;
    bool is_plain = true;
    walk(loop.body(),
         [&](const Op& op) { is_plain &= op.effect() <= Effect::writes || op.is(Opcode::if_); });
    for (std::size_t k = 0; k < loop.results.size(); ++k) {
      is_plain &= !loop.results[k]->type.is_float() || carried_sum(costs_.uses_, loop, k);
    }
    return is_plain;
  }

  [[nodiscard]] double count(const Op& loop) const {
    if (!loop.is(Opcode::for_)) return usual_count;
    const Linear length = costs_.forms_.form(loop.high()) - costs_.forms_.form(loop.low());
    if (length.is_constant()) return std::clamp(static_cast<double>(length.constant), 0.0, 64.0);
    const auto is_index = [](const Linear::Term& term) {
      const Op* source = term.first->op;
      return source != nullptr && source->is(Opcode::for_) && term.first == source->index();
    };
    return std::ranges::any_of(length.terms, is_index) ? triangle_count : usual_count;
  }

  // `vector` is the loop around it that LLVM vectorises, if there is one.
  [[nodiscard]] double region(const Region& body, const Op* vector) const {
    double total = 0;
    for (const Op* op : body.ops) {
      if (lockstep_ != nullptr && lockstep_->apart.contains(op)) {
        total += latency + Tally(costs_, Arrangement::plain, nullptr).nested(*op, nullptr, false);
      } else if (!op->regions.empty()) {
        total += nested(*op, vector, arrangement_ == Arrangement::plain && is_settled_);
      } else {
        total += single(*op, vector);
      }
    }
    return total;
  }

  [[nodiscard]] double nested(const Op& op, const Op* vector, bool is_settled) const {
    if (is_guard(op)) return 1 / width();
    Tally inner = *this;
    inner.is_settled_ = is_settled;
    if (!is_loop(op.code)) {
      return std::max(inner.region(op.regions[0], vector), inner.region(op.regions[1], vector));
    }
    double entry = loop_entry / width();
    if (arrangement_ != Arrangement::lanes && llvm_vectorises(op)) {
      entry = (2 * entry) + (across_lanes * static_cast<double>(op.results.size()));
    }
    const bool is_known = is_settled && costs_.settled_[&op] > 0;
    return entry + (count(op) * (is_known ? costs_.settled_[&op] : inner.iteration(op)));
  }

  // How many elements an access moves on by in each iteration of `loop`: 0, 1 or "more".
  [[nodiscard]] int stride_in(const Op& loop, const Op& access) const {
    int stride = 0;
    for (int axis = 0; Value* index : access.indices()) {
      const Linear form = costs_.forms_.form(index);
      const bool is_unit = axis++ == access.operands.front()->type.unit_axis();
      for (const auto& [atom, factor] : form.terms) {
        if (!costs_.nesting_.defines(loop, *atom)) continue;
        // A sum that might wrap is opaque, and most often moves with the index.
        const bool steps = atom == loop.index() || atom->op->code <= Opcode::sub;
        stride += is_unit && steps && (factor == 1 || factor == -1) ? 1 : 2;
      }
    }
    return stride;
  }

  [[nodiscard]] double single(const Op& op, const Op* vector) const {
    const double own = cost_of(op);
    const bool is_once =
        lockstep_ != nullptr &&
        (is_access(op) ? lockstep_->has_one_address(op) : lockstep_->are_uniform(op.operands));
    if (arrangement_ == Arrangement::lanes) {
      if (is_once) return (own + (op.is(Opcode::accumulate) ? across_lanes + 1 : 0)) / all_lanes;
      const auto has_it = [&](const Row& row) { return std::ranges::count(row.loads, &op) != 0; };
      if (!is_access(op) || lockstep_->is_adjacent(op) || std::ranges::any_of(packed_, has_it))
        return own / vector_lanes;
      return own + scattered_access;
    }
    double each = vector != nullptr ? own / vector_lanes : own;
    if (vector != nullptr && is_access(op)) {
      const int stride = stride_in(*vector, op);
      if (stride == 0) each = 0;
      const bool shares_line = lockstep_ != nullptr && lockstep_->is_adjacent(op);
      if (stride > 1) each = own + (shares_line ? 0 : scattered_access);
    }
    return is_once ? each / width() : each;
  }

  const LoopCosts& costs_;
  Arrangement arrangement_;
  const Lockstep* lockstep_;
  std::span<const Row> packed_;
  bool is_settled_ = true;  // inner loops are free to take their own best arrangement
};

double LoopCosts::of_iteration(const Op& loop, Arrangement arrangement, const Lockstep* lockstep,
                               std::span<const Row> packed) const {
  const double packing = static_cast<double>(packed.size()) * usual_count * scattered_access;
  return packing + Tally(*this, arrangement, lockstep, packed).iteration(loop);
}

}  // namespace adjoin::ir
