// A thunk is a view of the session's cache: it owns no code.
#include "runtime/thunk.h"

#include <utility>

#include "runtime/native_stack.h"
#include "runtime/session.h"

namespace adjoin::runtime {
namespace {

// An object exports a Run function and then an entry point, for each pass.
std::size_t first_export(Pass pass) { return pass == Pass::first ? 0 : 2; }

std::shared_ptr<const Interface> checked_interface(const Method& method,
                                                   const ad::Signature& signature, Pass pass) {
  std::shared_ptr<const Interface> interface;
  with_stack(stack_for_parsing, [&] {  // types nest as deeply as regions
    check_signature(method, signature);
    interface = std::make_shared<Interface>(method, signature, pass);
  });
  return interface;
}

}  // namespace

void check_signature(const Method& method, const ad::Signature& signature) {
  method.positions->relocating(
      [&] { ad::check_signature(method.module, *method.function, signature); });
}

Thunk::Thunk(std::shared_ptr<const Method> of, ad::Signature signature, Pass pass)
    : method(std::move(of)),
      interface(checked_interface(*method, signature, pass)),
      signature_(std::move(signature)),
      unshared_(&method->session->cache.find(*method, {signature_}, nullptr)),
      variants_{unshared_, nullptr, nullptr} {}

const Code& Thunk::code(ad::Sharing sharing, void* host) const {
  std::atomic<const Code*>& variant = variants_[static_cast<std::size_t>(sharing)];
  if (variant == nullptr) {
    variant = &method->session->cache.find(*method, {signature_, sharing}, host);
  }
  return *variant;
}

adjoin_entry Thunk::entry() const {
  return reinterpret_cast<adjoin_entry>(unshared_->exports[first_export(interface->pass) + 1]);
}

jit::Run Thunk::run_function(const Code& variant) const {
  return reinterpret_cast<jit::Run>(variant.exports[first_export(interface->pass)]);
}

}  // namespace adjoin::runtime
