// A bundle's content, and its form as bytes, which every later release must read (docs/cache.md).
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "abi/adjoin.h"
#include "runtime/store/origin.h"

namespace adjoin::runtime::store {

struct Bundle {
  // What adjoin_method_create and adjoin_thunk_create take. It is in the C ABI's terms, because
  // those do not change.
  struct Recipe {
    std::size_t text = 0;  // in `texts`
    std::string source_name;
    std::string function;
    adjoin_mode mode = ADJOIN_PRIMAL;
    std::uint32_t flags = 0;
    std::size_t width = 0;  // 0 unless it is a batch
    std::uint64_t tape_budget = 0;
    std::vector<adjoin_activity> arguments;
    std::vector<adjoin_activity> results;
    std::vector<std::uint8_t> unmodified;  // for each argument
  };
  struct Item {
    std::string name;
    std::string data;
    std::optional<Recipe> recipe;
  };
  struct Code {
    Origin origin;
    std::string bytes;  // see compiled.h
  };

  // Throws Damaged.
  static Bundle read(std::string_view sealed);
  [[nodiscard]] std::string write() const;

  std::vector<std::string> texts;
  std::vector<Item> items;
  std::multimap<Key, Code> code;
};

}  // namespace adjoin::runtime::store
