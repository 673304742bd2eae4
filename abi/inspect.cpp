// adjoin.h: listings. They go through the same steps as a thunk, but nothing is linked or cached.
#include <algorithm>
#include <cstdlib>
#include <string>

#include "abi/adjoin.h"
#include "abi/convert.h"
#include "ir/text/print.h"
#include "jit/compile.h"
#include "runtime/cache.h"
#include "runtime/explain/explain.h"
#include "runtime/handles.h"
#include "runtime/native_stack.h"
#include "runtime/thunk.h"

namespace adjoin::abi {
namespace {

// A method's module has only stand-ins for its locations.
constexpr ir::PrintOptions without_locations{.locations = false};

std::string activity_and_type(const ir::Module& module, const ir::Type& type) {
  bool by_value = false;
  bool by_reference = false;
  for (const ir::Leaf& leaf : ir::leaves(type)) {
    by_value |= leaf.type.is_float();
    by_reference |= leaf.type.is_reference() && module.is_differentiable(leaf.type);
  }
  if (by_value) return (by_reference ? "mixed " : "active ") + type.text();
  return (by_reference ? "duplicated " : "const ") + type.text();
}

std::string list_interface(const runtime::Method& method) {
  std::string text = "@" + method.function->name + "\n";
  for (const ir::Value* parameter : method.function->body.arguments) {
    text += "%" + parameter->name + " " + activity_and_type(method.module, parameter->type) + "\n";
  }
  for (const ir::Type& type : method.function->result_types()) {
    text += "-> " + activity_and_type(method.module, type) + "\n";
  }
  return text;
}

std::string list_core(ad::Program& program) {
  // Whoever reads it back takes the first function by default.
  auto& functions = program.module.functions;
  const auto entry = std::ranges::find(functions, program.entry, &ir::Function::name);
  std::rotate(functions.begin(), entry, entry + 1);
  return ir::print(program.module, without_locations);
}

std::string list(const runtime::Method& method, adjoin_listing listing,
                 const adjoin_signature* signature) {
  if (listing == ADJOIN_LIST_INTERFACE) return list_interface(method);
  if (listing == ADJOIN_LIST_SOURCE) return ir::print(method.module, without_locations);
  if (listing > ADJOIN_LIST_ASSEMBLY) throw gc::Failure(ADJOIN_MISUSE, "there is no such listing");

  const runtime::Request request{to_signature(method, runtime::required(signature, "signature"))};
  runtime::check_signature(method, request.signature);
  ad::Program program = runtime::prepare(method, request);
  if (listing == ADJOIN_LIST_CORE) return list_core(program);
  const auto form = listing == ADJOIN_LIST_LLVM ? jit::Listing::llvm : jit::Listing::assembly;
  return method.positions->relocating(
      [&] { return jit::listing(program, runtime::jit_options(method, request), form); });
}

}  // namespace
}  // namespace adjoin::abi

adjoin_status adjoin_method_list(const adjoin_method* method, adjoin_listing listing,
                                 const adjoin_signature* signature, char** text,
                                 adjoin_error** error) {
  namespace runtime = adjoin::runtime;
  return runtime::guarded(error, [&] {
    char*& result = runtime::required(text, "text");
    const runtime::Method& instance = *runtime::required(method, "method").method;
    std::string listed;
    runtime::with_stack(runtime::stack_for_compiling,
                        [&] { listed = adjoin::abi::list(instance, listing, signature); });
    result = adjoin::abi::copy_for_host(listed);
  });
}

adjoin_status adjoin_thunk_explain(const adjoin_thunk* thunk, char** text, adjoin_error** error) {
  namespace runtime = adjoin::runtime;
  return runtime::guarded(error, [&] {
    char*& result = runtime::required(text, "text");
    const runtime::Thunk& instance = *runtime::required(thunk, "thunk").thunk;
    std::string words;
    runtime::with_stack(runtime::stack_for_compiling,
                        [&] { words = runtime::explain_thunk(instance); });
    result = adjoin::abi::copy_for_host(words);
  });
}

void adjoin_text_free(char* text) { std::free(text); }
