// Which memory each reference can point to, over a whole module.
//
// Memory is divided into *roots*: one for each allocation in the text, and one for each route into
// an argument. A *place* is a root's numbers in one field or in its elements, or its references
// there. References with no root in common never alias. Calls are followed without regard to their
// context, so that a callee is analysed, and later differentiated, once.
//
// Code that we cannot see (the host's, or behind a dynamic call) can do anything with what it
// reaches. If there is any, all memory that leaves plain SSA values becomes one root, the *world*.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/ir.h"
#include "ir/kernel/kernel.h"

namespace adjoin::ir {

using RootId = std::uint32_t;
using PlaceId = std::uint32_t;
using Roots = std::vector<RootId>;  // sorted

inline constexpr RootId world = 0;
inline constexpr int no_argument = -1;

// What is known of the module's callers.
struct Boundary {
  std::vector<Function*> entries;
  // For each parameter of the first entry, the argument that it is a leaf of.
  std::vector<int> arguments;
  int first_shadow = std::numeric_limits<int>::max();  // the arguments from here on are shadows
  bool may_overlap = false;                            // the arguments are all in the world
  bool is_open = false;                                // the caller is code that we cannot see
  bool is_shared = false;                              // and it runs beside other tasks
};

struct Root {
  int argument = no_argument;  // that leads to it
  Op* allocation = nullptr;    // that makes it
  bool is_visible = false;     // the caller can reach it
  bool is_shadow = false;      // it belongs to such an argument
  bool is_stored = false;      // a reference to it is put in memory
  bool is_taped = false;
  std::vector<PlaceId> places;
};

struct Place {
  RootId root = world;
  Roots contents;  // if it holds references
};

class Origins {
 public:
  Origins(const Module& module, const Boundary& boundary);

  [[nodiscard]] const Roots& of(const Value* reference) const;
  // The places that an access or an atomic can touch.
  [[nodiscard]] const std::vector<PlaceId>& touched(const Op& access) const;
  // The places of the elements of an array that a kernel takes.
  [[nodiscard]] const std::vector<PlaceId>& numbers(const Value* array) const;
  // Marks `from`, and all roots that can be reached through them.
  void mark_reachable(const Roots& from, std::vector<bool>& marks) const;

  [[nodiscard]] const std::vector<Root>& roots() const { return roots_; }
  [[nodiscard]] const std::vector<Place>& places() const { return places_; }
  // Whether unseen code runs, or called us.
  [[nodiscard]] bool is_open() const { return is_open_; }

 private:
  class Solver;

  std::vector<Root> roots_;
  std::vector<Place> places_;
  std::unordered_map<const Value*, Roots> origins_;
  std::unordered_map<const Op*, std::vector<PlaceId>> touched_;
  std::unordered_map<const Value*, std::vector<PlaceId>> numbers_;
  bool is_open_ = false;
};

inline bool is_access(const Op& op) {
  return op.effect() == Effect::reads || op.effect() == Effect::writes;
}

inline bool is_access_or_atomic(const Op& op) { return is_access(op) || is_atomic(op.code); }

// Of an access or an atomic: whether it gives what the memory held, and whether it changes that.
inline bool loads(const Op& access) { return !access.results.empty(); }
inline bool stores(const Op& access) {
  return access.effect() != Effect::reads && !access.is(Opcode::atomic_load);
}

// The value that one stores, or else loads.
inline Value* moved_value(const Op& access) {
  return stores(access) ? access.operands.back() : access.result();
}

// Calls visit(place, role) for all that `op` touches, if it is a kernel.
template <class Visit>
void for_each_kernel_place(const Origins& origins, const Op& op, const Visit& visit) {
  if (!op.is(Opcode::kernel)) return;
  const Kernel kernel = Kernel::of(op.symbol);
  for (std::size_t k = 0; k < kernel.arity(); ++k) {
    for (const PlaceId place : origins.numbers(op.operands[k])) visit(place, kernel.role(k));
  }
}

// Whether it runs code that we cannot see, which may write any memory in the world.
inline bool writes_world(const Op& op) {
  return op.is(Opcode::dynamic) || (op.is(Opcode::host) && !op.has(Flag::reads));
}

// A C function touches the arrays that it is given, and nothing else.
inline bool writes_foreign(const Op& op) { return op.is(Opcode::foreign) && !op.has(Flag::reads); }

// Calls visit(from, to) for each value that `op` only hands on: through a branch, a loop or a call.
template <class Visit>
void for_each_handover(const Module& module, const Op& op, const Visit& visit) {
  if (has_callee(op.code)) {
    const Region& callee = module.find(op.symbol)->body;
    for (std::size_t k = 0; Value* parameter : callee.arguments) visit(op.operands[k++], parameter);
    for (std::size_t k = 0; Value* yielded : callee.yields) visit(yielded, op.results[k++]);
    // A segment may be run again on its own results.
    for (std::size_t k = 1; op.has(Flag::checkpointed) && k <= callee.yields.size(); ++k) {
      visit(callee.yields.end()[-static_cast<std::ptrdiff_t>(k)],
            callee.arguments.end()[-static_cast<std::ptrdiff_t>(k)]);
    }
    return;
  }
  for (std::size_t k = 0; !op.regions.empty() && k < op.results.size(); ++k) {
    if (!is_loop(op.code)) {
      for (const Region& region : op.regions) visit(region.yields[k], op.results[k]);
      continue;
    }
    for (Value* source : {op.initial(k), op.next(k)}) {
      visit(source, op.carried(k));
      visit(source, op.results[k]);
    }
  }
}

}  // namespace adjoin::ir
