// A thunk shares its code with the session's cache, which cannot unload it meanwhile.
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
      unshared_(method->session->cache.find(*method, {signature_}, nullptr)),
      variants_{unshared_.get(), nullptr, nullptr} {}

const Code& Thunk::code(ad::Sharing sharing, void* host) const {
  const auto k = static_cast<std::size_t>(sharing);
  if (variants_[k] == nullptr) {
    auto found = method->session->cache.find(*method, {signature_, sharing}, host);
    const Code* none = nullptr;
    if (variants_[k].compare_exchange_strong(none, found.get())) held_[k] = std::move(found);
  }
  return *variants_[k];
}

std::vector<const Code*> Thunk::variants() const {
  std::vector<const Code*> found(variants_.begin(), variants_.end());
  std::erase(found, nullptr);
  return found;
}

adjoin_entry Thunk::entry() const {
  return reinterpret_cast<adjoin_entry>(
      unshared_->library.exports[first_export(interface->pass) + 1]);
}

jit::Run Thunk::run_function(const Code& variant) const {
  return reinterpret_cast<jit::Run>(variant.library.exports[first_export(interface->pass)]);
}

}  // namespace adjoin::runtime
