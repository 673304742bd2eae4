#include "rules/library/library.h"

#include <algorithm>

namespace adjoin::rules {

const ir::Primitive* find_library_operation(std::string_view name) {
  for (const auto table : {complex_operations(), dense_operations(), indexed_operations()}) {
    const auto found = std::ranges::find(table, name, &ir::Primitive::name);
    if (found != table.end()) return &*found;
  }
  return nullptr;
}

}  // namespace adjoin::rules
