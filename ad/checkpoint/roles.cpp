// Decides what a checkpoint has to copy.
//
// An operand is *state* if it reaches memory that the loop writes, or the loop hands on something
// else in its place, or it shares memory with one that is state. So the state is closed: nothing
// else leads into it or out of it, and a copy of it keeps every alias that matters.
#include <algorithm>
#include <map>

#include "ad/checkpoint/checkpoint.h"
#include "ad/reload.h"
#include "ir/segment.h"

namespace adjoin::ad {

using namespace ir;

namespace {

using Marks = std::vector<bool>;  // for each root

char role_alone(const Primal& caller, const Op& call, const Type& type, const Marks& reached) {
  std::vector<PlaceId> places;
  for (RootId root = 0; root < reached.size(); ++root) {
    const std::vector<PlaceId>& own = caller.origins.roots()[root].places;
    if (reached[root]) places.insert(places.end(), own.begin(), own.end());
  }
  const Span span = caller.nesting.span(call);
  if (std::ranges::any_of(places, [&](PlaceId p) { return caller.effects.is_written(p, span); })) {
    return role::state;
  }
  if (stays_the_same(caller, FusionPlan(), call, places)) return role::kept;
  // Later code may also change what a shadow refers to, so only plain numbers are saved alone.
  return type.is(TypeKind::array) && !holds_references(type.element()) ? role::saved : role::state;
}

bool meet(const Marks& a, const Marks& b) {
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (a[k] && b[k]) return true;
  }
  return false;
}

void assign(const Primal& caller, Op& call, const Function& segment) {
  std::string& roles = call.activities;
  std::vector<Marks> reached(roles.size(), Marks(caller.origins.roots().size()));
  std::vector<std::size_t> pending;
  for (std::size_t k = 0; k < roles.size(); ++k) {
    const Value* parameter = segment.body.arguments[k];
    if (!parameter->type.is_reference()) continue;
    caller.origins.mark_reachable(caller.origins.of(parameter), reached[k]);
    roles[k] = segment.body.yields[k] != parameter
                   ? role::state
                   : role_alone(caller, call, parameter->type, reached[k]);
    if (roles[k] == role::state) pending.push_back(k);
  }
  for (std::size_t next = 0; next < pending.size(); ++next) {
    for (std::size_t k = 0; k < roles.size(); ++k) {
      if (roles[k] == role::state || !meet(reached[k], reached[pending[next]])) continue;
      roles[k] = role::state;
      pending.push_back(k);
    }
  }
}

}  // namespace

void assign_roles(std::deque<Primal>& primals) {
  std::map<std::string, Primal*> by_name;
  for (Primal& primal : primals) by_name[primal.fn.name] = &primal;
  std::vector<std::pair<Primal*, Op*>> calls;
  for (Primal& primal : primals) {
    walk(primal.fn.body, [&](Op& op) {
      if (!is_checkpointed_call(op)) return;
      Primal* segment = by_name.at(op.symbol);
      segment->launch = &op;
      segment->launcher = &primal;
      calls.emplace_back(segment, &op);
    });
  }
  for (const auto& [segment, call] : calls) assign(*segment->launcher, *call, segment->fn);
}

}  // namespace adjoin::ad
