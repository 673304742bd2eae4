// Between the C ABI's descriptions of signatures, types and bytes, and the compiler's. All throw.
#pragma once

#include <string_view>

#include "abi/adjoin.h"
#include "ad/signature.h"
#include "runtime/method.h"
#include "runtime/store/bundle.h"

namespace adjoin::abi {

// Checks its form and its counts, but not that the activities suit their types.
ad::Signature to_signature(const runtime::Method& method, const adjoin_signature& given);
// The way back, with only the signature's fields filled in.
runtime::store::Bundle::Recipe to_recipe(const ad::Signature& signature);

// A type that a host can hold, as the IR spells it.
ir::Type to_type(const char* text);

// The parameter of that name may be null only if `size` is 0.
std::string_view bytes_at(const void* bytes, std::size_t size, const char* name);
// For adjoin_text_free. A zero byte follows it.
char* copy_for_host(std::string_view bytes);

}  // namespace adjoin::abi
