// The lists of arguments and results that adjoin_thunk_call documents, for one thunk.
//
// During a call they all lie in one frame, each starting on a word: the arguments and then the
// results. Being copies, they can be traced and updated without touching the caller's memory.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ad/pipeline.h"
#include "gc/types.h"
#include "jit/compile.h"
#include "runtime/method.h"

namespace adjoin::runtime {

// Which thunk of a signature. Only split mode has a pullback.
enum class Pass : std::uint8_t { first, pullback };

class Interface {
 public:
  enum class Role : std::uint8_t { primal, shadow, seed, tape, result };

  struct Item {
    ir::Type type;
    Role role = Role::primal;
    std::size_t parameter = 0;  // of the method, for a primal or a shadow
    std::size_t lane = 0;       // of a shadow
    std::int64_t offset = 0;
    gc::Record record;
  };

  // The signature has been checked.
  Interface(const Method& method, const ad::Signature& signature, Pass pass);

  [[nodiscard]] jit::Boundary boundary(const ad::Program& program) const;
  [[nodiscard]] const Item* tape() const;

  Pass pass;
  ad::Mode mode;
  std::size_t width;
  std::vector<Item> arguments;
  std::vector<Item> results;
  std::vector<std::string> names;  // of the method's parameters, for errors
  gc::Record frame;
  gc::Record shadows;  // those references in the frame which a pullback must be given again
  bool needs_heap = false;

 private:
  void list(const ir::Function& fn, const ad::Signature& signature);
  void lay_out(gc::TypeTable& types);
};

// Whether such a value holds objects, or arrays of references.
bool lives_in_heap(const gc::Record& record);

}  // namespace adjoin::runtime
