// A method under one signature, with a variant of its code for each kind of sharing.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "runtime/cache.h"
#include "runtime/interface.h"

namespace adjoin::runtime {

class Thunk {
 public:
  // Compiles the variant for arguments that share nothing. Throws ir::Error or gc::Failure.
  Thunk(std::shared_ptr<const Method> of, ad::Signature signature, Pass pass);

  // Compiles the others when they are first needed. `host` is for the blocking hooks.
  const Code& code(ad::Sharing sharing, void* host) const;
  // Those that have been needed so far.
  [[nodiscard]] std::vector<const Code*> variants() const;
  [[nodiscard]] const Code* variant_if_needed(ad::Sharing sharing) const {
    return variants_[static_cast<std::size_t>(sharing)];
  }
  [[nodiscard]] const ad::Signature& signature() const { return signature_; }
  // The same for both thunks of a split signature, and for any method with the same content.
  [[nodiscard]] const Key& key() const { return unshared_->key; }
  // Whether primal memory that the method's parameter reaches may be written.
  [[nodiscard]] const std::vector<bool>& writes() const { return unshared_->compiled->writes; }

  [[nodiscard]] adjoin_entry entry() const;
  [[nodiscard]] jit::Run run_function(const Code& variant) const;

  const std::shared_ptr<const Method> method;
  const std::shared_ptr<const Interface> interface;

 private:
  ad::Signature signature_;
  std::shared_ptr<const Code> unshared_;
  mutable std::array<std::atomic<const Code*>, 3> variants_;
  // Each is set once, by the thread that set its variant.
  mutable std::array<std::shared_ptr<const Code>, 3> held_;
};

// Throws ir::Error unless the signature suits the method.
void check_signature(const Method& method, const ad::Signature& signature);

}  // namespace adjoin::runtime
