// What a program should do: its arguments, and its run on the interpreter's dual numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tests/property/engine.h"
#include "tests/property/program.h"
#include "tests/support/inventory.h"

namespace adjoin::testing {

using Vector = std::vector<double>;

inline constexpr int directions = 3;

inline double tolerance_of(const Program& program) { return program.has_f32 ? 2e-3 : 1e-8; }

// Fresh arguments for one run. Every world of a program is the same.
struct World {
  // The oracle takes a constant that shares an active argument's memory for a copy of it.
  World(const Program& program, const ir::Module& module, bool is_oracle);

  // Puts together a value whose leaves start at a cell of `active`.
  Datum gather(const ir::Type& type, std::size_t start, Datum* Cell::* side) {
    return heap.assemble(type, {active.cells()[start].*side, ir::interpreter::leaf_count(type)});
  }

  Heap heap;
  Host host;
  TypedData arguments;
  Data shadows;
  Inventory memory;
  Inventory active;
  std::vector<std::size_t> starts;  // of each active argument's leaves in `active`
  std::vector<bool> is_input;       // for each cell of `active` on entry
  std::vector<bool> is_by_value;
};

// One of the program's tangents, with an entry for each cell of World::active on entry.
Vector direction(const Program& program, const World& world, int number);

struct Expectation {
  std::optional<ir::interpreter::Failure> failure;
  std::string host_log;
  Snapshot memory;
  Vector tangents;                         // Jv, for each cell of World::active on exit
  std::vector<std::size_t> result_starts;  // of each result's leaves among those
  double result_tangent = 0;
};

// Runs along that direction, after moving each float by about `nudge` of itself.
Expectation run_oracle(const Program& program, const ir::Module& module, int number,
                       double nudge = 0);

enum class Behaviour : std::uint8_t {
  wild,  // too long, or its numbers too large, for a comparison to mean anything
  fails,
  flat,  // its result does not depend on its active arguments
  varies,
};

Behaviour behaviour_of(const Program& program, const ir::Module& module);

// Whether a change in the arguments' last digits moves the results by more than a test tolerates,
// as it does near a tie or a branch's edge. Rounding could then explain a difference.
bool is_ill_conditioned(const Program& program, const ir::Module& module);

}  // namespace adjoin::testing
