// adjoin.h: errors.
#include "abi/adjoin.h"
#include "runtime/handles.h"

using adjoin::runtime::is_valid;

adjoin_status adjoin_error_status(const adjoin_error* error) {
  return is_valid(error) ? error->failure.status : ADJOIN_OK;
}

const char* adjoin_error_message(const adjoin_error* error) {
  return is_valid(error) ? error->failure.what() : "";
}

int64_t adjoin_error_code(const adjoin_error* error) {
  return is_valid(error) ? error->failure.code : 0;
}

const adjoin_location* adjoin_error_location(const adjoin_error* error, size_t depth) {
  return is_valid(error) && depth < error->locations.size() ? &error->locations[depth] : nullptr;
}

void* adjoin_error_value(const adjoin_error* error) {
  return is_valid(error) ? error->failure.value : nullptr;
}

void adjoin_error_free(adjoin_error* error) { adjoin::runtime::free_error(error); }
