// Keeps a session usable in the child of a `fork`, whatever the parent's other threads were doing.
#pragma once

#include <list>
#include <mutex>
#include <shared_mutex>

namespace adjoin::gc {

// For what outlives a call. `fork` waits for a moment at which none of these is held.
class SessionMutex : public std::shared_mutex {
 public:
  SessionMutex();
  SessionMutex(const SessionMutex&) = delete;
  SessionMutex& operator=(const SessionMutex&) = delete;
  ~SessionMutex();

 private:
  std::list<std::shared_mutex*>::iterator place_;
};

// Call it, with none of them held, before holding one for long. Or else that moment may never come.
void give_way_to_fork();

}  // namespace adjoin::gc
