#include <map>
#include <set>

#include "ir/analysis/linear.h"
#include "ir/analysis/movable_sums.h"
#include "ir/passes/vectorise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

constexpr std::int64_t margin = 8;  // elements of a scratch array before the first term, at least
constexpr Wide widest_gather = margin / 2;

// The sums that reach the same elements a few iterations apart, by how many each is ahead.
using Trail = std::multimap<Wide, Op*>;

class Splitter {
 public:
  Splitter(Op& loop, const LinearForms& forms, Builder& b)
      : loop_(loop), facts_(loop), forms_(forms), b_(b) {}

  void run() {
    std::vector<Trail> trails = find_trails();
    std::vector<bool> are_dense;
    for (Trail& trail : trails) {
      are_dense.push_back(is_dense(trail));
      trail.erase(best_kept(trail));
      for (const auto& [shift, op] : trail) write_down(*op);
    }
    b_.append(&loop_);
    for (std::size_t k = 0; k < trails.size(); ++k) {
      if (are_dense[k]) {
        gather(trails[k]);
        continue;
      }
      for (const auto& [shift, op] : trails[k]) gather({{shift, op}});
    }
  }

 private:
  std::vector<Trail> find_trails() {
    std::vector<Trail> trails;
    for (Op* op : loop_.body().ops) {
      if (!facts_.always_ends || !is_movable_sum(*op) || !has_linear_address(*op)) continue;
      const auto joins = [&](Trail& trail) {
        const auto [shift, other] = *trail.begin();
        const std::optional<Wide> lead = lead_over(*op, *other);
        if (lead) trail.emplace(shift + *lead, op);
        return lead.has_value();
      };
      if (std::ranges::none_of(trails, joins)) trails.push_back({{0, op}});
    }
    std::erase_if(trails, [](const Trail& t) { return t.begin()->first == t.rbegin()->first; });
    return trails;
  }

  bool has_linear_address(const Op& op) {
    if (facts_.defined.contains(op.operands.front())) return false;
    return std::ranges::all_of(op.indices(), [&](Value* index) {
      return std::ranges::all_of(forms_.form(index).terms, [&](const Linear::Term& term) {
        return term.first == loop_.index() || !facts_.defined.contains(term.first);
      });
    });
  }

  // In how many iterations `other` reaches the element that `op` is at, if it does.
  std::optional<Wide> lead_over(const Op& op, const Op& other) {
    if (op.operands[0] != other.operands[0] || op.leaf != other.leaf) return std::nullopt;
    std::optional<Wide> lead;
    for (std::size_t axis = 0; axis < op.indices().size(); ++axis) {
      const Linear own = forms_.form(op.indices()[axis]);
      const Linear gap = own - forms_.form(other.indices()[axis]);
      const Wide step = own.coefficient(loop_.index());
      if (step == 0 && gap == Linear()) continue;
      if (!gap.is_constant() || step == 0 || gap.constant % step != 0) return std::nullopt;
      if (lead && *lead != gap.constant / step) return std::nullopt;
      lead = gap.constant / step;
    }
    return lead;
  }

  // Whether one loop can add them all, and touch no element that they would not.
  static bool is_dense(const Trail& trail) {
    std::set<Wide> shifts;
    for (const auto& [shift, op] : trail) shifts.insert(shift);
    const Wide width = *shifts.rbegin() - *shifts.begin();
    return width <= widest_gather && width + 1 == std::ssize(shifts);
  }

  // The shift that leaves the fewest terms to write down, and of those the nearest to the middle.
  static Wide best_kept(const Trail& trail) {
    const Wide ends = trail.begin()->first + trail.rbegin()->first;
    const auto cost = [&](const Trail::value_type& kept) {
      std::set<const Value*> terms;
      for (const auto& [shift, op] : trail) {
        if (shift != kept.first) terms.insert(op->operands.back());
      }
      return std::pair(terms.size(), std::max((2 * kept.first) - ends, ends - (2 * kept.first)));
    };
    return std::ranges::min_element(trail, {}, cost)->first;
  }

  // Of an iteration's term in a scratch array. It is aligned as the loop's own index is.
  Value* position(Builder& b, Value* index, Wide shift) {
    const Value* low = loop_.low();
    const std::int64_t offset = margin + (low->is_constant() ? low->integer & (margin - 1) : 0);
    return b.add(b.sub(index, loop_.low()), b.integer(offset + static_cast<std::int64_t>(shift)));
  }

  // Takes a sum out of the loop, which stores its terms instead, between zeros.
  void write_down(Op& op) {
    std::erase(loop_.body().ops, &op);
    Value* term = op.operands.back();
    Value*& terms = scratch_[term];
    if (terms != nullptr) return;
    Value* end = b_.binary(Opcode::max, loop_.high(), loop_.low());
    terms =
        b_.op(Opcode::alloc, {position(b_, end, margin)}, {dense_array(term->type, 1)})->result();
    Value* nothing = b_.function().real(-0.0, term->type);
    for (Wide k = 0; k < widest_gather; ++k) {
      b_.store(terms, Values{position(b_, loop_.low(), -1 - k)}, nothing);
      b_.store(terms, Values{position(b_, end, k)}, nothing);
    }
    Builder inside = b_.in(loop_.body());
    inside.store(terms, Values{position(inside, loop_.index(), 0)}, term);
  }

  // Follows the last of the sums, and adds with it what the others had for the same element.
  void gather(const Trail& trail) {
    const auto [least, last] = *trail.begin();
    Value* width = b_.integer(static_cast<std::int64_t>(trail.rbegin()->first - least));
    Value* end = b_.select(b_.binary(Opcode::lt, loop_.low(), loop_.high()),
                           b_.add(loop_.high(), width), loop_.low());
    Op* loop = b_.make_for(loop_.low(), end);
    loop->number = loop_.number;
    Builder inside = b_.in(loop->body());
    Values operands{last->operands.front()};
    for (Value* index : last->indices()) {
      const Linear form = forms_.form(index).with(loop_.index(), Linear::atom(loop->index()));
      operands.push_back(form.emit(inside));
    }
    Value* sum = nullptr;
    for (const auto& [shift, op] : trail) {
      Value* term = inside.load(scratch_.at(op->operands.back()),
                                Values{position(inside, loop->index(), least - shift)});
      sum = sum == nullptr ? term : inside.add(sum, term);
    }
    operands.push_back(sum);
    inside.copy(*last, operands);
  }

  Op& loop_;
  LoopFacts facts_;
  const LinearForms& forms_;
  Builder& b_;
  std::map<const Value*, Value*> scratch_;
};

}  // namespace

void split_accumulates(Function& fn) {
  const LinearForms forms(fn);
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    if (!is_innermost_for(op)) return b.append(&op);
    Splitter(op, forms, b).run();
  });
}

}  // namespace adjoin::ir
