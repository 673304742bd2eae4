// Makes error objects, even when there is no memory for one.
#include "runtime/handles.h"

#include <new>

namespace adjoin::runtime {
namespace {

// Shared by all who get it, and never changed.
adjoin_error* error_without_memory() {
  static adjoin_error error{.failure = {ADJOIN_OUT_OF_MEMORY, "out of memory"}};
  return &error;
}

}  // namespace

adjoin_status report(std::optional<gc::Failure> failure, adjoin_error** error) noexcept {
  if (error != nullptr) *error = nullptr;
  if (!failure) return ADJOIN_OK;
  if (error == nullptr) return failure->status;
  try {
    auto made = std::make_unique<adjoin_error>(adjoin_error{.failure = std::move(*failure)});
    for (const ir::SourcePosition& position : made->failure.trace) {
      made->locations.push_back({position.file.c_str(), position.line, position.column});
    }
    *error = made.release();
  } catch (const std::bad_alloc&) {
    *error = error_without_memory();
  }
  return (*error)->failure.status;
}

void free_error(adjoin_error* error) noexcept {
  if (error != error_without_memory()) release(error);
}

}  // namespace adjoin::runtime
