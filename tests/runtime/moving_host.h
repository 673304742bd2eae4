// A host whose collector moves every object in every hook that may collect, and poisons the place
// where it was. Any one of those hooks can be made to fail.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "tests/runtime/client.h"

namespace adjoin::testing {

class MovingHost {
 public:
  // Where an object, or each element of an array, keeps its references.
  struct Kind {
    std::size_t size = 0;
    std::vector<std::size_t> pointers;
    std::vector<std::size_t> arrays;
  };

  MovingHost();
  MovingHost(const MovingHost&) = delete;
  MovingHost& operator=(const MovingHost&) = delete;
  ~MovingHost();

  void bind(const std::string& name, Kind kind);
  // The host's own roots, which keep their addresses.
  void*& hold(void* object = nullptr) { return held_.emplace_back(object); }
  Array<1>& hold(const Array<1>& array) { return held_arrays_.emplace_back(array); }
  void*& make(const std::string& name);
  Array<1>& make_doubles(const std::vector<double>& items);
  void let_go();

  void collect();
  [[nodiscard]] std::size_t objects() const { return blocks_.size(); }
  [[nodiscard]] adjoin_call call(std::uint64_t flags = 0) { return {.flags = flags, .host = this}; }

  std::set<adjoin_roots*> roots;
  std::set<adjoin_tape*> traced_tapes;
  std::set<void*> barrier_parents;  // since the last collection
  std::int64_t tape_bytes = 0;
  int hooks_until_failure = -1;
  std::function<bool(const std::string& name, void* const* arguments, void* result)> on_call;
  std::function<std::string(const std::string& name, const std::vector<std::string>& types)>
      on_resolve;
  Session session;

 private:
  struct Header;

  static adjoin_hooks hooks();
  static Header& header_of(const void* object);
  void* allocate(const std::string& name, std::size_t bytes);
  bool interrupt();
  void move(void*& object);
  void move(Array<0>& array);
  void check_barriers() const;

  std::map<std::string, Kind> kinds_;
  std::deque<void*> held_;
  std::deque<Array<1>> held_arrays_;
  std::vector<Header*> blocks_;
  std::deque<Header*> poisoned_;
};

}  // namespace adjoin::testing
