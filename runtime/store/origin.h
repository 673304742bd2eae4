// All that compiled code depends on besides the method and the request.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/key.h"
#include "runtime/store/bytes.h"

namespace adjoin::runtime::store {

struct Origin {
  // Of this process, and a session with these hooks.
  static Origin here(std::uint64_t hooks);
  static Origin read(Reader& reader);
  void write(Writer& writer) const;

  // How `other` differs, such as "by another build of Adjoin".
  [[nodiscard]] std::string difference(const Origin& other) const;
  bool operator==(const Origin&) const = default;

  Key build;                // which covers the passes, the rules and LLVM
  Key machine;              // the CPU's features, and the vector math found
  std::uint64_t hooks = 0;  // a bit for each that changes code
};

}  // namespace adjoin::runtime::store
