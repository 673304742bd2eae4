// How a collector finds, and updates, the references that Adjoin holds.
#pragma once

#include <cstddef>
#include <cstdint>

// What the host holds of a Roots.
struct adjoin_roots {};

namespace adjoin::gc {

struct Record;

// An address, and the object that keeps it valid. An array value starts with one.
struct Reference {
  void* owner = nullptr;
  std::byte* data = nullptr;

  static Reference to_object(void* object) { return {object, static_cast<std::byte*>(object)}; }
};

using Visit = void (*)(void** slot, void* data);

// Shows slots to a collector's visitor, and keeps derived addresses in step with their owners.
class Tracer {
 public:
  Tracer(Visit visit, void* data, bool elements_move)
      : visit_(visit), data_(data), elements_move_(elements_move) {}

  void trace(void*& object);
  void trace(Reference& reference);
  void trace(const Record& record, std::byte* value);

  // How many of the slots seen so far have changed.
  [[nodiscard]] std::size_t moves() const { return moves_; }

 private:
  Visit visit_;
  void* data_;
  bool elements_move_;
  std::size_t moves_ = 0;
};

// All the references of one call or one tape.
class Roots : public adjoin_roots {
 public:
  explicit Roots(bool elements_move) : elements_move_(elements_move) {}
  Roots(const Roots&) = delete;
  Roots& operator=(const Roots&) = delete;
  virtual ~Roots() = default;

  void visit_all(Visit visit, void* data) {
    Tracer tracer(visit, data, elements_move_);
    trace(tracer);
  }

 private:
  virtual void trace(Tracer& tracer) = 0;

  bool elements_move_;
};

// The references of one activation of a generated function. Its slots follow it in memory.
struct RootFrame {
  RootFrame* caller;
  std::int64_t count;

  Reference* slots() { return reinterpret_cast<Reference*>(this + 1); }
};

}  // namespace adjoin::gc
