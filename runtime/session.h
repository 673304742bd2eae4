// All the state that outlives a call.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "abi/adjoin.h"
#include "ad/pipeline.h"
#include "gc/heap.h"
#include "gc/host_collector.h"
#include "gc/stack.h"
#include "runtime/cache.h"
#include "runtime/dispatch.h"
#include "runtime/functions.h"
#include "runtime/tasks/scheduler.h"

namespace adjoin::runtime {

// Methods, thunks, tapes and heaps each hold their session, and it holds none of them.
class Session : public std::enable_shared_from_this<Session> {
 public:
  // Throws ADJOIN_MISUSE if the options contradict each other.
  explicit Session(const adjoin_session_options& options);

  [[nodiscard]] bool has_collector() const { return hooks.allocate != nullptr; }
  [[nodiscard]] gc::Meter tape_meter() const { return {hooks.tape_bytes, data}; }
  std::shared_ptr<gc::Heap> make_heap();

  const adjoin_hooks hooks;
  void* const data;
  const gc::Movement movement;
  gc::Pool pool;
  gc::TypeTable types;
  FunctionTable functions;
  std::optional<gc::HostCollector> collector;
  Cache cache;
  Dispatcher dispatcher;
  Scheduler scheduler;
  // Only tests change it, before anything is compiled. It is no part of the cache's keys.
  ad::Options passes;
};

// Reads one of the ABI's structs that start with their size, as an older or a newer host laid it
// out. What it lacks is zero, as is all of a null one.
template <class T>
T read_sized(const T* given, const char* name) {
  T copy{};
  if (given == nullptr) return copy;
  if (given->size < sizeof(given->size)) {
    throw gc::Failure(ADJOIN_MISUSE,
                      std::string("set the `size` of an ") + name + " to its sizeof");
  }
  const std::string_view bytes(reinterpret_cast<const char*>(given), given->size);
  if (bytes.size() > sizeof(T) &&
      bytes.find_first_not_of('\0', sizeof(T)) != std::string_view::npos) {
    throw gc::Failure(ADJOIN_MISUSE,
                      std::string("the ") + name +
                          " sets a field that this version lacks, or its `size` is wrong");
  }
  std::memcpy(&copy, given, std::min(given->size, sizeof(T)));
  return copy;
}

}  // namespace adjoin::runtime
