// Faults found while compiling, and the codes of those that a running program can raise.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace adjoin::ir {

// A place in the host's source. Lines and columns count from 1; 0 is unknown.
struct SourcePosition {
  std::string file;
  int line = 0;
  int column = 0;
};

enum class Fault : std::uint8_t { invalid_ir, invalid_activity, unsupported, internal };

// Thrown by the compiler, and turned into a status before it reaches the C ABI.
class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message, SourcePosition position = {})
      : std::runtime_error(message), fault_(fault), position_(std::move(position)) {}

  [[nodiscard]] Fault fault() const { return fault_; }
  [[nodiscard]] const SourcePosition& position() const { return position_; }

 private:
  Fault fault_;
  SourcePosition position_;
};

// The codes with which the IR's own operations fail. A host numbers its errors from 256.
namespace failure {
inline constexpr std::int64_t bounds = 1;
inline constexpr std::int64_t overflow = 2;
inline constexpr std::int64_t division = 3;
inline constexpr std::int64_t size = 4;
inline constexpr std::int64_t null = 5;
inline constexpr std::int64_t cast = 6;
inline constexpr std::int64_t host = 7;
inline constexpr std::int64_t no_method = 8;
}  // namespace failure

// How many scalars a failure's message can quote.
inline constexpr int max_message_values = 3;

// An error in flight is `raise`'s operands: its value, code, site and quoted words.
inline constexpr std::size_t error_size = 3 + max_message_values;

}  // namespace adjoin::ir
