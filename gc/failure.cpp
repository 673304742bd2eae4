// Turns any exception into a Failure.
#include "gc/failure.h"

#include <new>

namespace adjoin::gc {
namespace {

adjoin_status status_of(ir::Fault fault) {
  switch (fault) {
    case ir::Fault::invalid_ir:
      return ADJOIN_INVALID_IR;
    case ir::Fault::invalid_activity:
      return ADJOIN_INVALID_ACTIVITY;
    case ir::Fault::unsupported:
      return ADJOIN_UNSUPPORTED;
    case ir::Fault::internal:
      break;
  }
  return ADJOIN_INTERNAL;
}

Failure describe_current() {
  try {
    throw;
  } catch (const Failure& failure) {
    return failure;
  } catch (const ir::Error& error) {
    return Failure(error);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return {ADJOIN_INTERNAL, std::string("a fault in Adjoin: ") + error.what()};
  }
}

}  // namespace

Failure::Failure(const ir::Error& error) : Failure(status_of(error.fault()), error.what()) {
  if (error.position().line > 0) trace.push_back(error.position());
}

Failure Failure::current() noexcept {
  // These two messages are short enough for a string to hold them without allocating.
  try {
    return describe_current();
  } catch (const std::bad_alloc&) {
    return {ADJOIN_OUT_OF_MEMORY, "out of memory"};
  } catch (...) {
    return {ADJOIN_INTERNAL, "unknown fault"};
  }
}

}  // namespace adjoin::gc
