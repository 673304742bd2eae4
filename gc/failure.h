// Why a call, or a request to a session, did not succeed.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "abi/adjoin.h"
#include "ir/error.h"

namespace adjoin::gc {

// Thrown within the runtime, but never through generated code or a hook.
struct Failure : std::exception {
  Failure(adjoin_status why, std::string text, void* raised = nullptr)
      : status(why), message(std::move(text)), value(raised) {}
  explicit Failure(const ir::Error& error);

  // The exception that is being handled, whatever its type.
  static Failure current() noexcept;

  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }

  adjoin_status status;
  std::string message;
  void* value;  // the object that the program or a hook raised
  std::int64_t code = 0;
  std::vector<ir::SourcePosition> trace;  // innermost first
  std::shared_ptr<void> value_owner;      // the heap in which `value` lives, if it is Adjoin's
};

}  // namespace adjoin::gc
