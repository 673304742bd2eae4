// The encoding that cache entries and bundles share, and the envelope that proves them whole.
// docs/cache.md specifies both.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "runtime/key.h"

namespace adjoin::runtime::store {

// Bytes are not what they should be. The message follows "it", as in "is truncated".
class Damaged : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void malformed();

class Writer {
 public:
  void number(std::uint64_t value);
  void text(std::string_view value);
  void key(const Key& value);

  std::string bytes;
};

// Each function throws Damaged rather than read past the end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : left_(bytes) {}

  std::uint64_t number(std::uint64_t most = UINT64_MAX);
  // Of things that take a byte or more each, so it is safe to allocate that many.
  std::size_t count() { return number(left_.size()); }
  std::string_view text() { return take(count()); }
  Key key();
  void expect_end() const;

 private:
  std::string_view take(std::size_t size);

  std::string_view left_;
};

struct Format {
  std::string_view magic;  // eight bytes
  std::uint64_t version;
  std::string_view name;  // for errors, such as "a bundle"
};

std::string seal(const Format& format, std::string_view body);
// Gives the body, or throws Damaged.
std::string_view unseal(const Format& format, std::string_view sealed);

}  // namespace adjoin::runtime::store
