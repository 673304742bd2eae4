// One running call, as the interpreter's own files see it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/interpreter/interpreter.h"

namespace adjoin::ir::interpreter {

// A Failure travels as a C++ exception, until a handler or `interpret` catches it.
class Frame {
 public:
  Frame(const Module& owner, const Function& fn, Heap& memory, const Environment& outside)
      : module(owner), heap(memory), environment(outside), values_(fn.value_count()) {}

  const Module& module;
  Heap& heap;
  const Environment& environment;
  std::vector<Buffer*> scoped;          // to be freed as their regions end
  std::map<const Op*, Failure> caught;  // by each `try`, for `rethrow`

  [[nodiscard]] Datum get(const Value* value) const {
    if (value->is_constant()) return {.integer = value->integer, .real = value->real};
    return values_[value->id];
  }

  [[nodiscard]] Data get(std::span<Value* const> values) const {
    Data data;
    data.reserve(values.size());
    for (const Value* value : values) data.push_back(get(value));
    return data;
  }

  [[nodiscard]] Indices integers(std::span<Value* const> values) const {
    Indices numbers;
    for (const Value* value : values) numbers.push_back(get(value).integer);
    return numbers;
  }

  [[nodiscard]] Datum operand(const Op& op, std::size_t k) const { return get(op.operands[k]); }

  void set(const Value* value, const Datum& datum) { values_[value->id] = datum; }
  void set(const Values& values, std::span<const Datum> data) {
    for (std::size_t k = 0; k < values.size(); ++k) set(values[k], data[k]);
  }

  [[noreturn]] void stop(const Op& op, Cause cause, const std::string& message) const;
  [[noreturn]] void fail(const Op& op, std::int64_t code, const std::string& message) const;
  // The program has broken a promise.
  [[noreturn]] void fault(const Op& op, const std::string& message) const;
  // One of the operation's own checks does not hold: a failure, or a fault if it is `.unchecked`.
  [[noreturn]] void violate(const Op& op, std::int64_t code, const std::string& message) const;

 private:
  Data values_;
};

// Each of these runs one family of operations.
Datum run_arithmetic(const Frame& frame, const Op& op);  // those that is_scalar_operation
Datum run_aggregate(Frame& frame, const Op& op);
void run_access(Frame& frame, const Op& op);
void run_atomic(Frame& frame, const Op& op);
void run_lock(Frame& frame, const Op& op);
void run_wait(Frame& frame, const Op& op);
Datum run_view(Frame& frame, const Op& op);
Datum run_allocation(Frame& frame, const Op& op);
void run_kernel(Frame& frame, const Op& op);
void run_tape(Frame& frame, const Op& op);

}  // namespace adjoin::ir::interpreter
