// gdb's JIT interface: it stops in a function of a known name, and reads a list of objects.
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>

#include <mutex>
#include <utility>

#include "jit/tools/tools.h"

// This library's own copy of LLVM defines them, and does not use them.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" jit_descriptor __jit_debug_descriptor;
extern "C" void __jit_debug_register_code();
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace adjoin::jit {
namespace {

class GdbEntry {
 public:
  explicit GdbEntry(std::string object)
      : object_(std::move(object)),
        entry_{.symfile_addr = object_.data(), .symfile_size = object_.size()} {
    const std::scoped_lock lock(list_mutex);
    entry_.next_entry = std::exchange(__jit_debug_descriptor.first_entry, &entry_);
    if (entry_.next_entry != nullptr) entry_.next_entry->prev_entry = &entry_;
    notify(JIT_REGISTER_FN);
  }
  GdbEntry(const GdbEntry&) = delete;
  GdbEntry& operator=(const GdbEntry&) = delete;

  ~GdbEntry() {
    const std::scoped_lock lock(list_mutex);
    jit_code_entry* previous = entry_.prev_entry;
    (previous != nullptr ? previous->next_entry : __jit_debug_descriptor.first_entry) =
        entry_.next_entry;
    if (entry_.next_entry != nullptr) entry_.next_entry->prev_entry = previous;
    notify(JIT_UNREGISTER_FN);
  }

 private:
  void notify(jit_actions_t action) {
    __jit_debug_descriptor.action_flag = action;
    __jit_debug_descriptor.relevant_entry = &entry_;
    __jit_debug_register_code();
  }

  static inline std::mutex list_mutex;
  std::string object_;
  jit_code_entry entry_;
};

}  // namespace

std::shared_ptr<void> show_to_gdb(std::string placed) {
  return std::make_shared<GdbEntry>(std::move(placed));
}

}  // namespace adjoin::jit
