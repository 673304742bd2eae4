#include "jit/lower/lower.h"

#include "jit/fragile.h"
#include "jit/lower/boundary.h"
#include "jit/lower/lines.h"
#include "jit/lower/operations.h"
#include "jit/lower/regions.h"

namespace adjoin::jit {

Object lower(const ad::Program& program, const Options& options,
             std::span<const Boundary> boundaries, llvm::Module& module, Lines* lines) {
  Object object;
  const Fragile<Unit> held(program.module, options, module, object);
  Unit& unit = *held;
  unit.lines = lines;
  for (const auto& fn : program.module.functions) {
    if (lines != nullptr) lines->start_function(unit.builder, *unit.function(fn->name), *fn);
    Emitter emitter(unit, *fn);
    check_stack_depth(emitter, *fn);
    RegionLowering(emitter, program.loops).lower(fn->body);
    emitter.finish(fn->body.yields);
  }
  for (const Boundary& boundary : boundaries) lower_boundary(unit, boundary);
  if (boundaries.empty()) {
    unit.export_function(unit.function(program.entry));
    if (!program.pullback.empty()) unit.export_function(unit.function(program.pullback));
  }
  if (lines != nullptr) lines->finish();
  return object;
}

}  // namespace adjoin::jit
