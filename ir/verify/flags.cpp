// Which flags each operation may have.
#include "ir/verify/typing.h"

namespace adjoin::ir {
namespace {

Flags flags_of(std::initializer_list<Flag> list) {
  Flags flags;
  for (const Flag flag : list) flags.add(flag);
  return flags;
}

}  // namespace

// clang-format off
Flags allowed_flags(const Op& op) {
  using enum Opcode;
  const bool on_floats = !op.operands.empty() && op.operands.front()->type.is_float();
  switch (op.code) {
    case add: case sub: case mul: case neg:
      return on_floats ? Flag::reassoc : flags_of({Flag::checked, Flag::exact});
    case div: case rem: return on_floats ? Flags() : flags_of({Flag::checked, Flag::unsigned_});
    case floordiv: case floormod: return Flag::checked;
    case shr: case lt: case le: case gt: case ge: return on_floats ? Flags() : Flag::unsigned_;
    case convert: return Flag::unsigned_;
    case alloc: return flags_of({Flag::ordered, Flag::zeroed, Flag::scoped, Flag::unchecked, Flag::derived});
    case new_: return flags_of({Flag::unchecked, Flag::derived});
    case reserve: return flags_of({Flag::zeroed, Flag::derived});
    case private_shadow: return Flag::derived;
    case ne: return on_floats ? Flag::derived : Flags();
    case autodiff: return flags_of({Flag::forward, Flag::reverse});
    case accumulate: return flags_of({Flag::wrap, Flag::unchecked, Flag::reassoc, Flag::shared});
    case load: case store: case pick: return flags_of({Flag::wrap, Flag::unchecked});
    case project: case slice: case cast: case get: case set: case elements: case watch:
    case reshape:
      return Flag::unchecked;
    case for_: return op.has(Flag::parallel) ? Flag::parallel : flags_of({Flag::down, Flag::cold, Flag::checkpointed});
    case while_: return Flag::checkpointed;
    case atomic_load: return flags_of({Flag::wrap, Flag::unchecked, Flag::relaxed, Flag::acquire, Flag::cold});
    case atomic_store: return flags_of({Flag::wrap, Flag::unchecked, Flag::relaxed, Flag::release});
    case atomic_exchange: case atomic_cas: case atomic_add: case atomic_sub: case atomic_max: case atomic_min:
      return flags_of({Flag::wrap, Flag::unchecked, Flag::relaxed, Flag::acquire, Flag::release});
    case lock: case trylock: case unlock:
      return op.has(Flag::host) ? Flag::host : flags_of({Flag::wrap, Flag::unchecked});
    case spawn: case wait: return flags_of({Flag::augmented, Flag::reverse});
    case parallel: return flags_of({Flag::augmented, Flag::reverse, Flag::ordered, Flag::shared});
    case if_: return Flag::linear;
    case cut: return Flag::reverse;
    case safepoint: return Flag::shared;
    case call:
      if (op.has(Flag::checkpointed)) return flags_of({Flag::checkpointed, Flag::automatic, Flag::host, Flag::reverse});
      return flags_of({Flag::passive, Flag::inactive, Flag::linear});
    case foreign: return flags_of({Flag::reads, Flag::checkpointed});
    case host: return flags_of({Flag::reads, Flag::watched, Flag::caught});
    case dynamic:
      return flags_of({Flag::caught, Flag::forward, Flag::augmented, Flag::reverse, Flag::watched,
                       Flag::shared});
    default: return {};
  }
}
// clang-format on

}  // namespace adjoin::ir
