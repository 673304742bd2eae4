// What the host and C functions gave a checkpointed loop, so that a replay need not call them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "gc/image.h"
#include "gc/zero_shadows.h"
#include "jit/contract.h"

namespace adjoin::runtime {
class Call;
}

namespace adjoin::runtime::checkpoint {

// What one call gave. `references` are the slots within `result`.
struct Outcome {
  std::span<std::byte> result;
  std::span<const gc::Slot> references;
  bool may_fail = false;  // and the program go on
  bool succeeded = true;
  void* raised = nullptr;
};

class Journal {
 public:
  struct Position {
    std::size_t bytes = 0;
    std::size_t images = 0;
    std::size_t errors = 0;
  };

  void write(Call& call, const Outcome& outcome);
  // Reads at `position`, and moves that on. May collect.
  void read(Call& call, Outcome& outcome);

  [[nodiscard]] std::int64_t bytes() const { return std::ssize(bytes_) + image_bytes_; }
  void trace(gc::Tracer& tracer);

  Position position;

 private:
  std::deque<std::byte> bytes_;
  std::deque<gc::Image> images_;  // of the results that hold references
  std::int64_t image_bytes_ = 0;
  std::vector<void*> errors_;
};

// A run of blocks whose tape will be thrown away. The call points to the innermost.
struct Stretch {
  // Whether its states, or an outer stretch's, are checked against those of another run.
  [[nodiscard]] bool is_compared() const {
    return journal != nullptr || (outer != nullptr && outer->is_compared());
  }

  Stretch* outer = nullptr;
  Journal* journal = nullptr;  // null if the loop makes no such calls
  bool replays = false;
  std::optional<gc::ZeroShadows>* private_shadows = nullptr;  // of this block alone
  std::vector<std::int64_t>* launches = nullptr;              // the records of its parallel loops
};

// If a replay is under way, fills in the outcome of the call that the program has come to, and
// gives true. Otherwise the caller makes the call, and has it remembered.
bool recall(Call& call, Outcome& outcome);
void remember(Call& call, const Outcome& outcome);

// Throws the error for a replay that did not do what the forward sweep did.
[[noreturn]] void diverged();

}  // namespace adjoin::runtime::checkpoint
