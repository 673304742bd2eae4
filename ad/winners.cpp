#include "ad/winners.h"

#include <ranges>
#include <set>

#include "ir/analysis/extremes.h"
#include "ir/clone.h"
#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

constexpr int most_repeated = 200;  // operations

class WinnerFinder {
 public:
  WinnerFinder(Function& fn, const Effects& effects)
      : fn_(fn),
        effects_(effects.in(fn)),
        uses_(find_uses(fn, Doomed::ignored)),
        op_count_(fn.op_count()),
        is_task_(effects.concurrency.runs_beside_others(fn)) {}

  void visit(Op& loop, Builder& b) {
    b.append(&loop);
    if (!loop.is(Opcode::for_) || loop.has(Flag::down) || effects_.nesting.is_doomed(loop)) return;
    // A chunk's own index shows which sums are private to it, and a winner's would not.
    if (is_task_ && effects_.nesting.loop(loop) == nullptr) return;
    std::vector<std::pair<Extreme, std::vector<const Op*>>> found;
    for (std::size_t k = 0; k < loop.results.size(); ++k) {
      std::optional<Extreme> extreme = find_extreme(uses_, loop, k);
      if (!extreme) continue;
      if (auto slice = slice_of(loop, extreme->candidate)) found.emplace_back(*extreme, *slice);
    }
    for (const auto& [extreme, slice] : found) rewrite(loop, extreme, slice, b);
  }

 private:
  // Whether it gives the same after the loop. Arithmetic that is done twice need not round alike,
  // so no condition or index may come from a float.
  [[nodiscard]] bool can_repeat(const Op& op, const Op& loop) const {
    if (op.id >= op_count_) return false;
    if (effects_.nesting.is_doomed(op)) return true;
    if (op.effect() == Effect::reads) return !effects_.is_written(op, effects_.nesting.span(loop));
    if (op.effect() > Effect::view) return op.is(Opcode::check) || op.effect() == Effect::nested;
    return op.operands.empty() || !op.operands.front()->type.is_float() ||
           op.result()->type.is_float();
  }

  // The operations of the loop's body that compute `value`, from nothing that the loop carries.
  std::optional<std::vector<const Op*>> slice_of(const Op& loop, const Value* value) const {
    std::set<const Value*> needed{value};
    std::vector<const Op*> slice;
    const auto is_needed = [&](const Value* each) { return needed.contains(each); };
    int size = 0;
    bool is_repeatable = true;
    for (Op* op : std::views::reverse(loop.body().ops)) {
      if (std::ranges::none_of(op->results, is_needed)) continue;
      slice.insert(slice.begin(), op);
      walk(*op, [&](const Op& inner) {
        is_repeatable &= ++size <= most_repeated && can_repeat(inner, loop);
        needed.insert(inner.operands.begin(), inner.operands.end());
        for (const Region& region : inner.regions) {
          needed.insert(region.yields.begin(), region.yields.end());
        }
      });
      if (!is_repeatable) return std::nullopt;
    }
    if (std::ranges::any_of(loop.body().arguments | std::views::drop(1), is_needed)) return {};
    return slice;
  }

  // While nothing has beaten the initial value, the winner's index is the loop's end.
  void rewrite(Op& loop, const Extreme& extreme, const std::vector<const Op*>& slice, Builder& b) {
    const std::size_t k = extreme.position;
    Builder inside = b.in(loop.body());
    Value* wins = extreme.wins != nullptr
                      ? extreme.wins
                      : inside.binary(extreme.is_maximum ? Opcode::gt : Opcode::lt,
                                      extreme.candidate, loop.carried(k));
    const std::size_t winner = add_carried(fn_, loop, loop.high());
    loop.next(winner) = inside.select(wins, loop.index(), loop.carried(winner));

    Value* best = loop.results[k];
    Op* again = b.make_if(b.binary(Opcode::ne, loop.results[winner], loop.high()), {best->type});
    Cloner cloner(fn_);
    cloner.map(loop.index(), loop.results[winner]);
    for (const Op* op : slice) again->body().ops.push_back(cloner.clone(*op));
    again->regions[0].yields = {cloner(extreme.candidate)};
    again->regions[1].yields = {loop.initial(k)};

    // The graft takes over the old result, so that no use of that has to change.
    loop.results[k] = fn_.make_result(&loop, best->type);
    loop.results.pop_back();
    Op* graft = b.op(Opcode::graft, {loop.results[k], again->result()});
    graft->results = {best};
    best->op = graft;
  }

  Function& fn_;
  const FunctionEffects& effects_;
  const ValueMap<std::vector<Use>> uses_;
  const std::size_t op_count_;
  const bool is_task_;
};

}  // namespace

void differentiate_winners(Function& fn, const Effects& effects) {
  WinnerFinder finder(fn, effects);
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) { finder.visit(op, b); });
}

}  // namespace adjoin::ad
