// Makes a failing program small enough to read.
#include "tests/property/shrink.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <vector>

#include "ir/text/print.h"
#include "tests/support/modules.h"

namespace adjoin::testing {
namespace {

using namespace ir;

constexpr int max_attempts = 4000;

// What takes the place of an operation's results.
enum class Edit : std::uint8_t {
  constants,
  first_operand,
  last_operand,
  first_region,
  last_region
};

struct Place {
  Function* fn = nullptr;
  Region* region = nullptr;
  Op* op = nullptr;
};

// Later operations come first, since nothing uses them, and each before those nested in it.
void list_places(Function& fn, Region& region, std::vector<Place>& places) {
  for (Op* op : std::views::reverse(region.ops)) {
    places.push_back({&fn, &region, op});
    for (Region& inner : op->regions) list_places(fn, inner, places);
  }
}

void replace_uses(Region& region, Value* old_value, Value* new_value) {
  std::ranges::replace(region.yields, old_value, new_value);
  for (Op* op : region.ops) {
    std::ranges::replace(op->operands, old_value, new_value);
    for (Region& inner : op->regions) replace_uses(inner, old_value, new_value);
  }
}

// Puts a region's operations in place of the one that holds it: one iteration, for a loop.
bool unwrap(const Place& place, Region& inner) {
  const Op& op = *place.op;
  if (inner.ends_in_exit() || inner.yields.size() < op.results.size()) return false;
  if (!is_loop(op.code) && !inner.arguments.empty()) return false;
  if (op.is(Opcode::for_)) replace_uses(inner, op.index(), op.low());
  for (std::size_t k = 0; is_loop(op.code) && k < op.results.size(); ++k) {
    replace_uses(inner, op.carried(k), op.initial(k));
  }
  const auto yields = std::span(inner.yields).last(op.results.size());
  for (std::size_t k = 0; k < yields.size(); ++k) {
    replace_uses(*place.region, op.results[k], yields[k]);
  }
  std::vector<Op*>& ops = place.region->ops;
  ops.insert(std::ranges::find(ops, &op), inner.ops.begin(), inner.ops.end());
  return true;
}

Value* stand_in(const Place& place, const Type& type, Edit edit) {
  if (edit == Edit::constants) {
    return type.is_float() ? place.fn->real(0.75, type) : place.fn->zero(type);
  }
  Values alike;
  std::ranges::copy_if(place.op->operands, std::back_inserter(alike),
                       [&](const Value* operand) { return operand->type == type; });
  if (alike.size() < (edit == Edit::first_operand ? 1U : 2U)) return nullptr;
  return edit == Edit::first_operand ? alike.front() : alike.back();
}

bool apply(const Place& place, Edit edit) {
  Op& op = *place.op;
  if (edit >= Edit::first_region) {
    const std::size_t k = edit == Edit::first_region ? 0 : 1;
    if (k >= op.regions.size() || !unwrap(place, op.regions[k])) return false;
  } else {
    if (op.results.empty() && edit != Edit::constants) return false;
    for (Value* result : op.results) {
      Value* other = stand_in(place, result->type, edit);
      if (other == nullptr) return false;
      replace_uses(*place.region, result, other);
    }
  }
  std::erase(place.region->ops, &op);
  return true;
}

// Drops the helpers that are no longer called. Methods are found by name, so they stay.
void drop_unused_functions(Module& module) {
  std::vector<Function*> entries{module.find("main")};
  for (const auto& caller : module.functions) {
    walk(caller->body, [&](const Op& op) {
      if (!op.is(Opcode::dynamic)) return;
      for (const auto& fn : module.functions) {
        if (fn->name.starts_with(op.symbol + ".")) entries.push_back(fn.get());
      }
    });
  }
  module.keep_reachable(entries);
}

}  // namespace

std::string shrink(const std::string& text, const std::function<bool(const Module&)>& still_fails) {
  std::string smallest = text;
  int attempts = 0;
  bool has_shrunk = true;
  // Gives nothing once `position` is past the last operation.
  const auto attempt = [&](std::size_t position, Edit edit) -> std::optional<bool> {
    Module module = load(smallest);
    std::vector<Place> places;
    for (const auto& fn : std::views::reverse(module.functions)) {
      list_places(*fn, fn->body, places);
    }
    if (position >= places.size() || attempts >= max_attempts) return std::nullopt;
    if (!apply(places[position], edit)) return false;
    drop_unused_functions(module);
    const std::string smaller = print(module);
    if (smaller == smallest || !complaint(smaller).empty()) return false;
    ++attempts;
    if (!still_fails(load(smaller))) return false;
    has_shrunk = has_shrunk || smaller.size() < smallest.size();
    smallest = smaller;
    return true;
  };
  while (std::exchange(has_shrunk, false)) {
    for (const Edit edit : {Edit::constants, Edit::first_region, Edit::last_region,
                            Edit::first_operand, Edit::last_operand}) {
      std::size_t position = 0;
      while (const auto removed = attempt(position, edit)) position += *removed ? 0 : 1;
    }
  }
  return smallest;
}

}  // namespace adjoin::testing
