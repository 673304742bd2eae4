// What the forward sweep notes of its tasks, for the reverse one.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "gc/tape.h"
#include "jit/contract.h"

namespace adjoin::runtime {

// A parallel loop, or a spawned task, which is like a loop of one chunk.
struct TaskRecord {
  struct Chunk {
    Chunk(gc::Pool& pool, const gc::Meter& meter) : tape(pool, meter) {}

    // On a cache line of its own, since generated code moves its cursors.
    alignas(gc::cache_line) gc::Tape tape;
    std::int64_t ended = 0;  // later chunks have greater numbers
  };
  std::deque<Chunk> chunks;

  bool takes_turns = false;  // of a loop: its chunks made cuts, or spawned or waited

  // Of a spawned task.
  jit::Run pullback = nullptr;
  std::vector<std::byte> pullback_frame;
  std::atomic<std::int64_t> waits = 0;
};

// Any of the call's tasks may use it.
class TaskLog {
 public:
  TaskRecord& add(std::int64_t id, std::int64_t chunks, gc::Pool& pool, const gc::Meter& meter);
  TaskRecord* find(std::int64_t id);
  void erase(std::int64_t id);
  void trace(gc::Tracer& tracer) const;

  std::atomic<bool> is_serial = false;  // no two pullbacks may run at once
  alignas(gc::cache_line) std::atomic<std::int64_t> stamps = 0;
  std::atomic<std::int64_t> endings = 0;

 private:
  alignas(gc::cache_line) std::mutex mutex_;
  std::map<std::int64_t, TaskRecord> records_;
};

}  // namespace adjoin::runtime
