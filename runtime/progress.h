// Tells the user, on the standard error, what the compiler is doing.
#pragma once

#include <string>
#include <thread>

#include "jit/stopwatch.h"

namespace adjoin::runtime {

// Says what happened, and then where the time went.
void explain(const std::string& story, const jit::Stopwatch& stopwatch);

// If it lives for over two seconds, and there is a terminal, says that `subject` is being compiled.
class SlowNotice {
 public:
  explicit SlowNotice(const std::string& subject);

 private:
  std::jthread watcher_;
};

}  // namespace adjoin::runtime
