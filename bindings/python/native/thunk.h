// Owners of Adjoin's handles, and the call of a thunk with Python values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "session.h"

namespace adjoin::python {

struct Method {
  Handle<adjoin_method, adjoin_method_release> handle;
};

struct Tape {
  Handle<adjoin_tape, adjoin_tape_drop> handle;
};

struct Heap {
  Handle<adjoin_heap, adjoin_heap_release> handle;
};

// The count that a returned array holds on its memory.
struct Owner {
  Handle<void, adjoin_array_release> handle;
};

class Thunk {
 public:
  // `arguments` and `results` have a format for each value of adjoin_thunk_call's lists: one of the
  // `struct` module's letters, "T" for a tape, or "A" and a rank for an array.
  Thunk(const Method& method, int mode, std::uint32_t flags, std::uint64_t tape_budget,
        std::size_t width, const std::vector<int>& activities,
        const std::vector<int>& result_activities, const std::vector<std::string>& arguments,
        const std::vector<std::string>& results);

  // What a call has besides its arguments.
  struct Surroundings {
    const Heap* heap = nullptr;
    std::uint64_t flags = 0;
    Locks* locks = nullptr;
    PyObject* interpreter = nullptr;
  };

  // The spans have the lengths of the constructor's lists.
  void run(std::span<PyObject* const> arguments, const Surroundings& around,
           std::span<nb::object> results) const;

  [[nodiscard]] nb::list call(const nb::list& arguments, const Heap* heap, std::uint64_t flags,
                              nb::handle locks, nb::handle interpreter) const;

  [[nodiscard]] nb::bytes explain() const;

  [[nodiscard]] std::size_t argument_count() const { return argument_count_; }
  [[nodiscard]] std::size_t result_count() const { return slots_.size() - argument_count_; }

  [[nodiscard]] const adjoin_thunk* handle() const { return handle_.get(); }

  // Where a value lies among the words of a call's frame.
  struct Slot {
    char format;
    std::size_t rank;
    std::size_t offset;
  };

 private:
  void add_slots(const std::vector<std::string>& formats);

  Handle<adjoin_thunk, adjoin_thunk_release> handle_;
  std::vector<Slot> slots_;  // the arguments, then the results
  std::size_t argument_count_;
  std::size_t words_ = 0;
};

}  // namespace adjoin::python
