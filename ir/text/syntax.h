// How an operation without regions is written: the one table that the parser and printer share.
#pragma once

#include <cstdint>

#include "ir/opcode.h"

namespace adjoin::ir::text {

// What `#k` stands for. A leaf may be left out.
enum class Hash : std::uint8_t { none, number, leaf };

// What comes before the operands: "symbol", @symbol or ^target.
enum class Head : std::uint8_t { none, string, global, label };

// `%a, %b`, or `(%a, %b)`, or `%array[%i, %j], %a`. A cell is the last, or `"field" %object, %a`.
enum class Operands : std::uint8_t { plain, parenthesised, indexed, cell };

struct Syntax {
  Hash hash = Hash::none;
  Head head = Head::none;
  Operands operands = Operands::plain;
};

// clang-format off
inline Syntax syntax_of(Opcode code) {
  using enum Opcode;
  if (is_atomic(code) || is_lock(code) || code == hold) return {Hash::leaf, Head::none, Operands::cell};
  switch (code) {
    case extract: case inject: case project: case dim: case pick: case slice: case shear:
    case transpose:
    case can_reshape: case push: case pop: case reserve: case take:
      return {Hash::number};
    case load: case store: case accumulate: return {Hash::leaf, Head::none, Operands::indexed};
    case watch: return {Hash::none, Head::none, Operands::indexed};
    case get: case set: return {Hash::leaf, Head::string};
    case isa: return {Hash::none, Head::global};
    case break_: case continue_: case rethrow: return {Hash::none, Head::label};
    case check: case fail: case site: return {Hash::number, Head::string};
    case unsupported: case check_shadow: case survey: case kernel: return {Hash::none, Head::string};
    case call: case with_pullback: case spawn: case parallel: case autodiff:
      return {Hash::none, Head::global, Operands::parenthesised};
    case dynamic: case host: case foreign: return {Hash::none, Head::string, Operands::parenthesised};
    case new_tape: return {Hash::leaf};
    default: return {};
  }
}
// clang-format on

}  // namespace adjoin::ir::text
