#include "ir/opcode.h"

#include <array>
#include <cstddef>

namespace adjoin::ir {
namespace {

#define ADJOIN_NAME(enumerator, name, ...) std::string_view(name),
#define ADJOIN_EFFECT(enumerator, name, effect) Effect::effect,
constexpr std::array opcode_names{ADJOIN_OPCODES(ADJOIN_NAME)};
constexpr std::array opcode_effects{ADJOIN_OPCODES(ADJOIN_EFFECT)};
constexpr std::array flag_names{ADJOIN_FLAGS(ADJOIN_NAME)};

template <class Enum, std::size_t size>
std::optional<Enum> find(const std::array<std::string_view, size>& names, std::string_view name) {
  for (std::size_t k = 0; k < size; ++k) {
    if (names[k] == name) return static_cast<Enum>(k);
  }
  return std::nullopt;
}

}  // namespace

std::string_view name_of(Opcode code) { return opcode_names[static_cast<std::size_t>(code)]; }
std::string_view name_of(Flag flag) { return flag_names[static_cast<std::size_t>(flag)]; }
Effect effect_of(Opcode code) { return opcode_effects[static_cast<std::size_t>(code)]; }

std::optional<Opcode> find_opcode(std::string_view name) {
  return find<Opcode>(opcode_names, name);
}

std::optional<Flag> find_flag(std::string_view name) { return find<Flag>(flag_names, name); }

}  // namespace adjoin::ir
