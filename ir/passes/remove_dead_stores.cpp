#include <algorithm>

#include "ir/analysis/independence.h"
#include "ir/passes/optimise.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

constexpr std::size_t max_readers_examined = 16;

}  // namespace

void remove_dead_stores(Function& fn, const Effects& effects) {
  const FunctionEffects& own = effects.in(fn);
  const Nesting& nesting = own.nesting;
  const LinearForms forms(fn);
  const Independence independence(effects, fn, forms);
  // The table of readers leaves out the code that can only fail.
  ValueMap<int> last_doomed_read;
  walk(fn.body, [&](const Op& op) {
    if (is_access(op) && nesting.is_doomed(op)) {
      last_doomed_read[op.operands.front()] = nesting.position(op);
    }
  });
  const auto is_dead = [&](const Op& store) {
    const Value* array = store.operands.front();
    const Op* allocation = array->defined_by(Opcode::alloc);
    if (allocation == nullptr || nesting.is_doomed(store) || last_doomed_read[array] != 0 ||
        !effects.is_confined(effects.origins.of(array).front())) {
      return false;
    }
    const PlaceId place = effects.origins.touched(store).front();
    if (!own.readers(place, {nesting.position(store) + 1, nesting.end()}).empty()) return false;
    for (const Op* loop = nesting.loop(store);
         loop != nullptr && !nesting.contains(*loop, *allocation); loop = nesting.loop(*loop)) {
      const auto readers = own.readers(place, nesting.span(*loop));
      const auto is_apart = [&](const Op* reader) {
        return loop->is(Opcode::for_) && independence.are_apart(*loop, store, *reader);
      };
      if (readers.size() > max_readers_examined || !std::ranges::all_of(readers, is_apart)) {
        return false;
      }
    }
    return true;
  };
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    if (!op.is(Opcode::store) || !is_dead(op)) b.append(&op);
  });
}

}  // namespace adjoin::ir
