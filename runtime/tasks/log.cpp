#include "runtime/tasks/log.h"

namespace adjoin::runtime {

TaskRecord& TaskLog::add(std::int64_t id, std::int64_t chunks, gc::Pool& pool,
                         const gc::Meter& meter) {
  const std::scoped_lock lock(mutex_);
  TaskRecord& record = records_[id];
  for (std::int64_t k = 0; k < chunks; ++k) record.chunks.emplace_back(pool, meter);
  return record;
}

TaskRecord* TaskLog::find(std::int64_t id) {
  const std::scoped_lock lock(mutex_);
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : &found->second;
}

// Freeing a tape calls a hook, so it waits until the mutex is free.
void TaskLog::erase(std::int64_t id) {
  std::unique_lock lock(mutex_);
  const auto record = records_.extract(id);
  lock.unlock();
}

void TaskLog::trace(gc::Tracer& tracer) const {
  for (const auto& [id, record] : records_) {
    for (const TaskRecord::Chunk& chunk : record.chunks) chunk.tape.trace(tracer);
  }
}

}  // namespace adjoin::runtime
