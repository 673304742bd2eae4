#include "ir/analysis/effects.h"

#include <algorithm>

#include "ir/analysis/guarded.h"
#include "ir/analysis/uses.h"
#include "ir/segment.h"
#include "ir/ties.h"

namespace adjoin::ir {
namespace {

constexpr std::size_t max_writers_examined = 32;
constexpr std::size_t max_pairs_assumed = 64;

bool reads_memory(const Op& access) { return loads(access) || access.is(Opcode::accumulate); }

bool is_barrier(const Op& op) { return may_wait(op) || acquires(op) || releases(op); }

}  // namespace

Effects::Effects(const Module& module, const Boundary& boundary)
    : origins(module, boundary),
      concurrency(module, origins, boundary),
      module_(module),
      is_written_(origins.places().size()),
      is_volatile_(origins.places().size()),
      is_confined_(origins.roots().size()),
      may_repeat_(origins.roots().size()) {
  find_confined();
  find_repeating();
  summarise();
  find_volatile(boundary);
  for (const auto& fn : module.functions) {
    functions_[fn.get()] = std::make_unique<FunctionEffects>(*this, *fn);
  }
  compare_chunk_parameters();
  compare_segment_parameters();
}

Effects::~Effects() = default;

const Summary& Effects::summary(const Op& call) const {
  return summaries_.at(module_.find(call.symbol));
}

// Only `parallel` operations run a chunk, so what holds at each of them holds inside it.
void Effects::compare_chunk_parameters() {
  decltype(are_distinct_) found;
  for (const auto& fn : module_.functions) {
    walk(fn->body, [&](const Op& op) {
      if (!op.is(Opcode::parallel)) return;
      std::vector<std::pair<const Value*, const Value*>> earlier;
      for_each_handover(module_, op, [&](const Value* given, const Value* taken) {
        if (taken->op != nullptr || !taken->type.is_reference()) return;
        const Roots& roots = origins.of(taken);
        for (const auto& [other_given, other] : earlier) {
          if (std::ranges::find_first_of(roots, origins.of(other)) == roots.end()) continue;
          bool& always = found.emplace(std::minmax(taken, other), true).first->second;
          always = always && in(*fn).are_distinct(given, other_given);
        }
        earlier.emplace_back(given, taken);
      });
    });
  }
  are_distinct_ = std::move(found);
}

// A segment starts on its call's operands, and goes on with its own results. So every pair is
// assumed to differ, until those two refute no more of them.
void Effects::compare_segment_parameters() {
  struct Pair {
    const Function* caller;
    const Op* call;
    const Function* segment;
    std::size_t a, b;  // positions from the end
  };
  const auto at = [](const Values& list, std::size_t k) -> const Value* {
    return list[list.size() - k];
  };
  const auto claim = [&](const Pair& pair) -> bool& {
    const Values& parameters = pair.segment->body.arguments;
    return are_distinct_[std::minmax({at(parameters, pair.a), at(parameters, pair.b)})];
  };
  std::vector<Pair> pairs;
  for (const auto& fn : module_.functions) {
    walk(fn->body, [&](const Op& op) {
      if (!is_checkpointed_call(op)) return;
      for (std::size_t a = 1; a <= op.results.size(); ++a) {
        for (std::size_t b = 1; b < a && at(op.results, a)->type.is_reference(); ++b) {
          if (!at(op.results, b)->type.is_reference()) continue;
          pairs.push_back({fn.get(), &op, module_.find(op.symbol), a, b});
          claim(pairs.back()) = true;
        }
      }
    });
  }
  for (bool changed = true; std::exchange(changed, false);) {
    for (const Pair& pair : pairs) {
      const auto differ = [&](const Function* fn, const Values& list) {
        return in(*fn).are_distinct(at(list, pair.a), at(list, pair.b));
      };
      if (!claim(pair) || (differ(pair.caller, pair.call->operands) &&
                           differ(pair.segment, pair.segment->body.yields)))
        continue;
      claim(pair) = false;
      changed = true;
    }
  }
}

bool Effects::are_distinct_parameters(const Value* a, const Value* b) const {
  const auto found = are_distinct_.find(std::minmax(a, b));
  return found != are_distinct_.end() && found->second;
}

void Effects::find_confined() {
  for (RootId root = 0; root < is_confined_.size(); ++root) {
    const Op* allocation = origins.roots()[root].allocation;
    is_confined_[root] = allocation != nullptr && allocation->is(Opcode::alloc) &&
                         !holds_references(allocation->result()->type.element()) &&
                         origins.of(allocation->result()) == Roots{root};
  }
  const auto release = [&](std::span<Value* const> values) {
    for (const Value* value : values) {
      if (value->defined_by(Opcode::alloc) != nullptr) is_confined_[origins.of(value)[0]] = false;
    }
  };
  for (const auto& fn : module_.functions) {
    release(fn->body.yields);
    walk(fn->body, [&](const Op& op) {
      const bool is_direct = is_access(op) || op.is(Opcode::dim) || op.is(Opcode::watch);
      release(std::span(op.operands).subspan(is_direct ? 1 : 0));
      for (const Region& region : op.regions) release(region.yields);
    });
  }
}

// An argument that overlaps itself is in the world.
void Effects::find_repeating() {
  may_repeat_[world] = true;
  for (const auto& fn : module_.functions) {
    walk(fn->body, [&](const Op& op) {
      if (!op.is(Opcode::slice)) return;
      const Value* step = op.operands.back();
      if (step->is_constant() && !step->is_constant(0)) return;
      for (const RootId root : origins.of(op.result())) may_repeat_[root] = true;
    });
  }
}

void Effects::summarise() {
  std::map<const Function*, std::set<const Function*>> callers;
  std::vector<const Function*> pending;
  for (const auto& fn : module_.functions) {
    Summary& own = summaries_[fn.get()];
    pending.push_back(fn.get());
    walk(fn->body, [&](const Op& op) {
      if (has_callee(op.code)) callers[module_.find(op.symbol)].insert(fn.get());
      own.runs_unseen_code |= ir::writes_world(op);
      own.ties_memory |= ties_memory(op);
      if (op.is(Opcode::foreign) || op.is(Opcode::host)) {
        for (const PlaceId place : origins.touched(op)) {
          own.reads.insert(place);
          if (writes_foreign(op)) is_written_[*own.writes.insert(place).first] = true;
        }
      }
      for_each_kernel_place(origins, op, [&](PlaceId place, Role role) {
        own.reads.insert(place);
        if (is_written(role)) is_written_[*own.writes.insert(place).first] = true;
      });
      own.has_barrier |= is_barrier(op);
      own.is_ordered |= takes_turns(op);
      if (!is_access_or_atomic(op)) return;
      for (const PlaceId place : origins.touched(op)) {
        if (stores(op)) is_written_[place] = true;
        if (is_confined_[origins.places()[place].root]) continue;
        if (stores(op)) own.writes.insert(place);
        if (reads_memory(op)) own.reads.insert(place);
      }
    });
    writes_world_ |= own.runs_unseen_code;
  }
  if (writes_world_) {
    for (const PlaceId place : origins.roots()[world].places) is_written_[place] = true;
  }
  const auto size = [](const Summary& summary) {
    return std::tuple(summary.reads.size() + summary.writes.size(), summary.runs_unseen_code,
                      summary.ties_memory, summary.has_barrier, summary.is_ordered);
  };
  while (!pending.empty()) {
    const Function* callee = pending.back();
    pending.pop_back();
    const Summary& inner = summaries_[callee];
    for (const Function* caller : callers[callee]) {
      if (caller == callee) continue;
      Summary& outer = summaries_[caller];
      const auto before = size(outer);
      outer.reads.insert(inner.reads.begin(), inner.reads.end());
      outer.writes.insert(inner.writes.begin(), inner.writes.end());
      outer.runs_unseen_code |= inner.runs_unseen_code;
      outer.ties_memory |= inner.ties_memory;
      outer.has_barrier |= inner.has_barrier;
      outer.is_ordered |= inner.is_ordered;
      if (size(outer) != before) pending.push_back(caller);
    }
  }
}

void Effects::find_volatile(const Boundary& boundary) {
  if (std::ranges::none_of(summaries_, [](const auto& each) { return each.second.has_barrier; })) {
    return;
  }
  // What a parallel loop shares is known only once it is a function.
  const bool shares_all =
      !that_reach(module_, [](const Op& op) { return op.has(Flag::parallel); }).empty();
  for (PlaceId place = 0; place < is_volatile_.size(); ++place) {
    const RootId root = origins.places()[place].root;
    is_volatile_[place] = (is_written_[place] && (shares_all || concurrency.is_shared(root))) ||
                          (root == world && boundary.is_shared);
  }
  for_each_guarded(module_, [&](const Op& op) {
    const auto note = [&](const auto& places) {
      for (const PlaceId place : places) {
        if (origins.roots()[origins.places()[place].root].is_visible) is_volatile_[place] = true;
      }
    };
    if (has_callee(op.code)) note(summary(op).reads);
    for_each_kernel_place(origins, op, [&](PlaceId place, Role) { note(std::array{place}); });
    if (is_access(op)) note(origins.touched(op));
  });
}

FunctionEffects::FunctionEffects(const Effects& module, Function& fn)
    : nesting(fn), module_(module), origins_(module.origins) {
  walk(fn.body, [&](const Op& op) {
    if (nesting.is_doomed(op)) return;
    if (writes_world(op)) unseen_.push_back(&op);
    for_each_kernel_place(origins_, op, [&](PlaceId place, Role role) {
      readers_[place].push_back(&op);
      if (ir::is_written(role)) writers_[place].push_back(&op);
    });
    if (is_barrier(op) || (has_callee(op.code) && module.summary(op).has_barrier)) {
      barriers_.push_back(&op);
    }
    if (has_callee(op.code)) {
      const Summary& summary = module.summary(op);
      for (const PlaceId place : summary.reads) readers_[place].push_back(&op);
      for (const PlaceId place : summary.writes) writers_[place].push_back(&op);
      if (summary.runs_unseen_code) unseen_.push_back(&op);
    } else if (op.is(Opcode::foreign) || op.is(Opcode::host)) {
      for (const PlaceId place : origins_.touched(op)) {
        readers_[place].push_back(&op);
        if (writes_foreign(op)) writers_[place].push_back(&op);
      }
    } else if (is_access_or_atomic(op)) {
      for (const PlaceId place : origins_.touched(op)) {
        if (reads_memory(op)) readers_[place].push_back(&op);
        if (stores(op)) writers_[place].push_back(&op);
      }
    }
  });
}

std::span<const Op* const> FunctionEffects::within(const Ops& ops, Span span) const {
  const auto position = [&](const Op* op) { return nesting.position(*op); };
  const auto first = std::ranges::lower_bound(ops, span.first, {}, position);
  return {first, std::ranges::upper_bound(first, ops.end(), span.last, {}, position)};
}

std::span<const Op* const> FunctionEffects::writers(PlaceId place, Span span) const {
  const auto found = writers_.find(place);
  return found == writers_.end() ? std::span<const Op* const>() : within(found->second, span);
}

std::span<const Op* const> FunctionEffects::readers(PlaceId place, Span span) const {
  const auto found = readers_.find(place);
  return found == readers_.end() ? std::span<const Op* const>() : within(found->second, span);
}

bool FunctionEffects::is_written_by_others(PlaceId place, Span span) const {
  return (origins_.places()[place].root == world && !within(unseen_, span).empty()) ||
         (module_.is_volatile(place) && !within(barriers_, span).empty());
}

bool FunctionEffects::is_written(PlaceId place, Span span) const {
  return is_written_by_others(place, span) || !writers(place, span).empty();
}

bool FunctionEffects::is_written(const Op& access, Span span) const {
  return std::ranges::any_of(origins_.touched(access),
                             [&](PlaceId place) { return is_written(place, span); });
}

bool FunctionEffects::is_written_during(const Op& access, const Op& scope) const {
  const Span span = nesting.span(scope);
  for (const PlaceId place : origins_.touched(access)) {
    if (is_written_by_others(place, span)) return true;
    const auto candidates = writers(place, span);
    if (candidates.size() > max_writers_examined) return true;
    for (const Op* writer : candidates) {
      if (!is_access(*writer) || may_share(access, *writer, scope)) return true;
    }
  }
  return false;
}

bool FunctionEffects::may_share(const Op& access, const Op& other, const Op& scope) const {
  const std::vector<PlaceId>& places = origins_.touched(access);
  if (std::ranges::find_first_of(places, origins_.touched(other)) == places.end()) return false;
  const Value* a = access.operands.front();
  const Value* b = other.operands.front();
  return nesting.defines(scope, *a) || nesting.defines(scope, *b) || !are_distinct(a, b);
}

bool FunctionEffects::are_distinct(const Value* a, const Value* b) const {
  Pairs assumed;
  return are_distinct(a, b, assumed);
}

// By induction: a pair that is met again may be taken to be distinct.
bool FunctionEffects::are_distinct(const Value* a, const Value* b, Pairs& assumed) const {
  if (a == b) return false;
  const Roots& roots = origins_.of(a);
  const auto is_shared = [&](RootId root) { return std::ranges::binary_search(roots, root); };
  if (std::ranges::none_of(origins_.of(b), is_shared)) return true;
  if (module_.are_distinct_parameters(a, b)) return true;
  // Memory that was just allocated is not what an earlier value refers to.
  for (const auto& [fresh, older] : {std::pair(a, b), std::pair(b, a)}) {
    if (fresh->op == nullptr || fresh->op->effect() != Effect::allocates) continue;
    if (older->op == nullptr || nesting.position(*older->op) < nesting.position(*fresh->op)) {
      return older->op == nullptr || older->kind == ValueKind::argument ||
             !nesting.contains(*older->op, *fresh->op);
    }
  }
  if (a->op == nullptr || a->op != b->op || a->kind != b->kind) return false;
  if (!assumed.insert(std::minmax(a, b)).second) return true;
  const Values from_a = merged_values(*a);
  const Values from_b = merged_values(*b);
  if (from_a.empty() || assumed.size() > max_pairs_assumed) return false;
  for (std::size_t k = 0; k < from_a.size(); ++k) {
    if (!are_distinct(from_a[k], from_b[k], assumed)) return false;
  }
  return true;
}

Span FunctionEffects::between(const Op& from, const Op& to) const {
  Span span{nesting.position(from) + 1, nesting.position(to) - 1};
  for (const Op* loop = nesting.loop(to); loop != nullptr && !nesting.contains(*loop, from);
       loop = nesting.loop(*loop)) {
    span.last = nesting.span(*loop).last;
  }
  return span;
}

}  // namespace adjoin::ir
