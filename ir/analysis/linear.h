// Integers as linear forms over opaque values: how indices and loop bounds are compared.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "ir/ir.h"

namespace adjoin::ir {

// Wide enough that arithmetic on 64-bit quantities never wraps.
using Wide = __int128;

struct Interval {
  Wide least = 0;
  Wide most = 0;

  static Interval of(const Type& integer);
  [[nodiscard]] bool is_within(const Interval& other) const {
    return least >= other.least && most <= other.most;
  }
};

// constant + the sum of coefficient * atom, in the mathematical integers.
class Linear {
 public:
  using Term = std::pair<Value*, Wide>;

  explicit Linear(Wide number = 0) : constant(number) {}
  static Linear atom(Value* value);

  Wide constant;
  std::vector<Term> terms;  // by the atoms' ids, with no zero coefficient

  [[nodiscard]] Wide coefficient(const Value* atom) const;
  [[nodiscard]] bool is_constant() const { return terms.empty(); }
  [[nodiscard]] Linear plus(const Linear& other, Wide times) const;
  // With `atom` replaced by a form.
  [[nodiscard]] Linear with(Value* atom, const Linear& form) const;

  Linear operator+(const Linear& other) const { return plus(other, 1); }
  Linear operator-(const Linear& other) const { return plus(other, -1); }
  Linear operator+(Wide number) const { return plus(Linear(number), 1); }
  Linear operator-(Wide number) const { return plus(Linear(number), -1); }
  bool operator==(const Linear&) const = default;

  // Computes it as an i64, wrapping.
  Value* emit(Builder& b) const;
};

// The form and the interval of each i64 in a function. A sum is opened up only if it is known not
// to wrap, so a form always equals its value.
class LinearForms {
 public:
  LinearForms() = default;
  explicit LinearForms(const Function& fn);

  // Takes in an operation whose operands have been, before its regions are.
  void add(const Op& op);

  [[nodiscard]] Linear form(Value* value) const;
  [[nodiscard]] Interval interval(const Value* value) const;
  [[nodiscard]] Interval interval(const Linear& form) const;

  // The exact result of add, sub or mul on these, if it is linear.
  [[nodiscard]] std::optional<Linear> combine(Opcode code, Value* a, Value* b) const;
  // Its interval, linear or not.
  [[nodiscard]] Interval combined_interval(Opcode code, Value* a, Value* b) const;

 private:
  [[nodiscard]] std::optional<Interval> interval_of(const Op& op) const;

  ValueMap<std::optional<Linear>> forms_;
  ValueMap<std::optional<Interval>> intervals_;
};

}  // namespace adjoin::ir
