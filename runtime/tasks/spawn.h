// Runs `spawn` and `wait`. In reverse they trade places: undoing the last wait for a task starts
// its pullback, and undoing its spawn waits for that. Each leaves any failure in the call.
#pragma once

#include "runtime/tasks/frame.h"

namespace adjoin::runtime {

void spawn_task(Call& call, jit::Run body, const TaskFrame& frame, jit::Run pullback,
                std::int64_t pullback_bytes) noexcept;
void wait_for_task(Call& call, std::int64_t id, bool is_recorded) noexcept;

void undo_wait(Call& call, std::int64_t id) noexcept;
void undo_spawn(Call& call, const TaskFrame& frame) noexcept;

}  // namespace adjoin::runtime
