#include "ad/batch.h"

#include <algorithm>
#include <ranges>

#include "ad/nested.h"
#include "ad/wide.h"
#include "ir/rewrite.h"
#include "ir/segment.h"

namespace adjoin::ad {

using namespace ir;

namespace {

using Positions = std::vector<std::size_t>;

// Lane 0 keeps the values that there were. What the other lanes add to a list goes at its end.
class Widening {
 public:
  struct Convention {
    Positions parameters;
    Positions results;
  };
  using Conventions = std::map<std::string, Convention>;

  Widening(Function& fn, const WideValues& wide, const Conventions& conventions, std::size_t width)
      : fn_(fn), wide_(wide), conventions_(conventions), width_(width) {}

  static Positions wide_among(const Values& values, const WideValues& wide) {
    Positions found;
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (wide(values[k])) found.push_back(k);
    }
    return found;
  }

  void run_on_callee() {
    const Convention& convention = conventions_.at(fn_.name);
    for (const std::size_t k : convention.parameters) {
      const Value* first = fn_.body.arguments[k];
      add_lanes(first, [&] { return fn_.add_parameter(first->type, first->name); });
    }
    visit(fn_.body);
    pass_lanes(fn_.body.yields, convention.results);
  }

  // Gives, for each new parameter, the position of the old one and its lane.
  std::vector<std::pair<std::size_t, std::size_t>> run_on_entry(const Batch::Lists& lists) {
    const auto parameters = spread(lists.parameters);
    const Values old = std::exchange(fn_.body.arguments, {});
    for (const auto& [k, lane] : parameters) {
      if (lane == 0) {
        fn_.body.arguments.push_back(old[k]);
      } else {
        others_[old[k]].push_back(fn_.add_parameter(old[k]->type, old[k]->name));
      }
    }
    visit(fn_.body);
    const Values results = std::exchange(fn_.body.yields, {});
    for (const auto& [k, lane] : spread(lists.results)) {
      fn_.body.yields.push_back(in_lane(results[k], lane));
    }
    return parameters;
  }

 private:
  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> spread(
      const std::vector<Batch::Item>& items) const {
    std::vector<std::pair<std::size_t, std::size_t>> all;
    std::size_t first = 0;
    for (const Batch::Item& item : items) {
      for (std::size_t lane = 0; lane < (item.is_wide ? width_ : 1); ++lane) {
        for (std::size_t k = 0; k < item.leaves; ++k) all.emplace_back(first + k, lane);
      }
      first += item.leaves;
    }
    return all;
  }

  Value* in_lane(Value* value, std::size_t lane) {
    return lane == 0 || !wide_(value) ? value : others_[value].at(lane - 1);
  }

  template <class Make>
  void add_lanes(const Value* value, const Make& make) {
    for (std::size_t lane = 1; lane < width_; ++lane) others_[value].push_back(make());
  }

  void pass_lanes(Values& list, const Positions& positions, std::size_t first = 0) {
    for (const std::size_t k : positions) {
      for (std::size_t lane = 1; lane < width_; ++lane) {
        list.push_back(in_lane(list[first + k], lane));
      }
    }
  }

  void add_results(Op& op, const Positions& positions) {
    for (const std::size_t k : positions) {
      const Value* first = op.results[k];
      add_lanes(first, [&] { return fn_.make_result(&op, first->type); });
      if (!op.activities.empty()) op.activities.append(width_ - 1, op.activities[k]);
    }
  }

  void visit(Region& region) {
    rebuild(fn_, region, [&](Op& op, Builder& b) {
      if (!op.regions.empty()) {
        visit_regions(op);
      } else if (op.is(Opcode::call)) {
        pass_lanes(op.operands, conventions_.at(op.symbol).parameters);
        add_results(op, conventions_.at(op.symbol).results);
      } else if (uses_slot(op.code)) {
        return visit_tape(op, b);
      } else if (wide_.repeats(op)) {
        return op.is(Opcode::ne) && op.has(Flag::derived) ? test_any(op, b) : repeat(op, b);
      }
      b.append(&op);
    });
  }

  void visit_regions(Op& op) {
    const Positions positions = wide_among(op.results, wide_);
    const std::size_t prefix = op.body().yields.size() - op.results.size();
    if (is_loop(op.code)) {
      const std::size_t argument_prefix = op.body().arguments.size() - op.results.size();
      pass_lanes(op.operands, positions, op.operands.size() - op.results.size());
      for (const std::size_t k : positions) {
        const Value* first = op.body().arguments[argument_prefix + k];
        add_lanes(first, [&] { return fn_.make_argument(&op, op.body(), first->type); });
      }
    }
    add_results(op, positions);
    for (Region& region : op.regions) {
      visit(region);
      pass_lanes(region.yields, positions, prefix);
    }
  }

  void visit_tape(Op& op, Builder& b) {
    Positions positions;
    const std::size_t count = op.is(Opcode::push) ? op.operands.size() - 1 : op.results.size();
    for (std::size_t k = 0; k < count; ++k) {
      if (wide_.in_slot(op.number, k)) positions.push_back(k);
    }
    op.number *= static_cast<std::int64_t>(width_);
    std::vector<Op*> ops{&op};
    if (op.is(Opcode::push)) {
      pass_lanes(op.operands, positions, 1);
    } else if (op.is(Opcode::pop)) {
      add_results(op, positions);
    } else if (!positions.empty()) {
      add_lanes(op.result(), [&] {
        Op* copy = Builder(fn_, ops).copy(op, op.operands);
        copy->number += std::ssize(ops) - 1;
        return copy->result();
      });
    }
    if (op.is(Opcode::take)) std::ranges::reverse(ops);
    for (Op* each : ops) b.append(each);
  }

  Op* copy_for(const Op& op, std::size_t lane, Builder& b) {
    Values operands;
    for (Value* operand : op.operands) operands.push_back(in_lane(operand, lane));
    return b.copy(op, operands);
  }

  void repeat(Op& op, Builder& b) {
    b.append(&op);
    const Op* last = &op;
    for (std::size_t lane = 1; lane < width_; ++lane) {
      Op* copy = copy_for(op, lane, b);
      // Memory has one private shadow, which has one in its turn.
      if (op.is(Opcode::private_shadow)) copy->operands = last->results;
      for (std::size_t k = 0; k < op.results.size(); ++k) {
        others_[op.results[k]].push_back(copy->results[k]);
      }
      last = copy;
    }
  }

  // Work is skipped only if no lane needs it.
  void test_any(Op& op, Builder& b) {
    Value* any = copy_for(op, 0, b)->result();
    for (std::size_t lane = 1; lane + 1 < width_; ++lane) {
      any = b.binary(Opcode::or_, any, copy_for(op, lane, b)->result());
    }
    op.operands = {any, copy_for(op, width_ - 1, b)->result()};
    op.code = Opcode::or_;
    op.flags = {};
    b.append(&op);
  }

  Function& fn_;
  const WideValues& wide_;
  const Conventions& conventions_;
  std::size_t width_;
  ValueMap<Values> others_;  // lanes 1 and up
};

}  // namespace

Batch::Batch(const Function& method, const Signature& signature) : width_(signature.width) {
  if (width_ == 1) return;
  const bool is_split = signature.mode == Mode::split;
  entries_.resize(is_split ? 2 : 1);
  Lists& first = entries_.front();
  Lists& last = entries_.back();
  if (is_split) first.parameters = last.parameters = {{.leaves = 1}};
  const auto add = [](std::vector<Item>& items, const Value* value, bool with_shadow) {
    items.push_back({leaves(value->type).size(), false});
    if (with_shadow) items.push_back({items.back().leaves, true});
  };
  const Region& body = method.body;
  for (std::size_t k = 0; k < body.arguments.size(); ++k) {
    add(first.parameters, body.arguments[k], has_shadow(signature.arguments[k]));
  }
  for (std::size_t k = 0; k < body.yields.size(); ++k) {
    add(first.results, body.yields[k], has_shadow(signature.results[k]));
    if (!is_by_value(signature.results[k])) continue;
    last.parameters.push_back({leaves(body.yields[k]->type).size(), true});
  }
  for (std::size_t k = 0; k < body.arguments.size(); ++k) {
    if (!is_by_value(signature.arguments[k])) continue;
    last.results.push_back({leaves(body.arguments[k]->type).size(), true});
  }
}

void Batch::widen(Module& module, Boundary& boundary) const {
  const auto collect = [](std::span<Value* const> rest, const std::vector<Item>& items,
                          Values& to) {
    for (const Item& item : items) {
      if (item.is_wide) std::ranges::copy(rest.first(item.leaves), std::back_inserter(to));
      rest = rest.subspan(item.leaves);
    }
  };
  Values sources;
  Values sinks;
  for (std::size_t k = 0; k < entries_.size(); ++k) {
    collect(boundary.entries[k]->body.arguments, entries_[k].parameters, sources);
    collect(boundary.entries[k]->body.yields, entries_[k].results, sinks);
  }
  const WideValues wide(module, boundary, sources, sinks);
  Widening::Conventions conventions;
  for (const auto& fn : module.functions) {
    conventions[fn->name] = {Widening::wide_among(fn->body.arguments, wide),
                             Widening::wide_among(fn->body.yields, wide)};
  }
  for (const std::string& name : find_segments(module)) {
    keep_state_alike(*module.find(name), conventions[name].parameters, conventions[name].results);
  }
  for (const auto& fn : module.functions) {
    Widening widening(*fn, wide, conventions, width_);
    const auto entry = std::ranges::find(boundary.entries, fn.get());
    if (entry == boundary.entries.end()) {
      widening.run_on_callee();
      continue;
    }
    const auto parameters = widening.run_on_entry(entries_[entry - boundary.entries.begin()]);
    if (entry != boundary.entries.begin()) continue;
    // Each lane's shadow is an argument of its own.
    const std::vector<int> old = std::exchange(boundary.arguments, {});
    for (const auto& [k, lane] : parameters) {
      const int shift = static_cast<int>(lane) * boundary.first_shadow;
      boundary.arguments.push_back(old[k] == no_argument ? no_argument : old[k] + shift);
    }
  }
}

void refuse_in_batch(Function& fn) {
  refuse_all(
      fn, [](const Op& op) { return op.is(Opcode::dynamic); },
      "cannot compute a batch of derivatives through a dynamic call. Make the call static, or "
      "compute them one at a time");
  run_serially(fn,
               "cannot compute a batch of derivatives through a task. Call the function, or "
               "compute them one at a time");
}

}  // namespace adjoin::ad
