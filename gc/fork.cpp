// The mutexes have no common order, so a fork takes all of them or none, and tries again.
#include "gc/fork.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>

namespace adjoin::gc {
namespace {

struct Mutexes {
  Mutexes() { pthread_atfork(take_all, resume_parent, resume_child); }

  // Never destroyed: a host may release a session while the process exits.
  static Mutexes& get() {
    static auto* const all = new Mutexes;
    return *all;
  }

  static void take_all() {
    Mutexes& all = get();
    all.forking.lock();
    for (;; std::this_thread::sleep_for(std::chrono::microseconds(200))) {
      all.listing.lock();
      const auto busy = std::ranges::find_if_not(all.list, &std::shared_mutex::try_lock);
      if (busy == all.list.end()) return;
      std::ranges::for_each(all.list.begin(), busy, &std::shared_mutex::unlock);
      all.listing.unlock();
    }
  }

  static void resume_parent() {
    std::ranges::for_each(get().list, &std::shared_mutex::unlock);
    get().listing.unlock();
    get().forking.unlock();
  }

  // A shared mutex knows its holder and its waiters, and the child's thread is neither.
  static void resume_child() {
    for (std::shared_mutex* each : get().list) std::construct_at(each);
    get().listing.unlock();
    get().forking.unlock();
  }

  std::mutex forking;
  std::mutex listing;
  std::list<std::shared_mutex*> list;
};

}  // namespace

SessionMutex::SessionMutex() {
  Mutexes& all = Mutexes::get();
  const std::scoped_lock lock(all.listing);
  place_ = all.list.insert(all.list.end(), this);
}

SessionMutex::~SessionMutex() {
  Mutexes& all = Mutexes::get();
  const std::scoped_lock lock(all.listing);
  all.list.erase(place_);
}

void give_way_to_fork() { const std::scoped_lock lock(Mutexes::get().forking); }

}  // namespace adjoin::gc
