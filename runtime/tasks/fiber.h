// A stack on which a task's pullback runs, so that it can be set aside half way, and be taken up
// again by any thread.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <functional>

namespace adjoin::runtime {

class Fiber {
 public:
  // The fiber's own stack, or that of whoever resumed it. Only sanitizers need more than a context.
  struct Side {
    ucontext_t context{};
    void* name = nullptr;
    const void* bottom = nullptr;
    std::size_t size = 0;
    void* frames = nullptr;
  };

  // Throws ADJOIN_OUT_OF_MEMORY.
  Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // `body` must not throw. The last one must have ended.
  void assign(std::function<void()> body) { body_ = std::move(body); }
  // Runs until the body ends or suspends, and gives whether it ended.
  bool resume() noexcept;

  // These are called from the body.
  void suspend() noexcept;
  // Has `resume` run this, on its own stack.
  void run_outside(const std::function<void()>& work) noexcept;

  [[nodiscard]] std::uintptr_t stack_limit() const;
  std::uintptr_t outer_stack_limit = 0;  // of whoever resumed it

 private:
  static void serve(unsigned high, unsigned low);

  std::byte* stack_;
  Side inside_;
  Side outside_;
  std::function<void()> body_;
  const std::function<void()>* errand_ = nullptr;
};

}  // namespace adjoin::runtime
