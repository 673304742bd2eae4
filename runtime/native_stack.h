// The machine's stack. Hosts call from threads and tasks whose stacks may be small.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace adjoin::runtime {

// Enough for the most deeply nested IR that the parser accepts.
inline constexpr std::size_t stack_for_parsing = std::size_t{6} << 20;
inline constexpr std::size_t stack_for_compiling = std::size_t{128} << 20;

// The address below which generated code makes no more calls. It leaves room for the runtime and
// for hooks. `lowest` is adjoin_call's stack_limit.
std::uintptr_t stack_limit(const void* lowest);

// Runs `work` with that much stack, on another thread if need be, and passes on its exception.
// So `work` must call no hook.
void with_stack(std::size_t bytes, const std::function<void()>& work);

}  // namespace adjoin::runtime
