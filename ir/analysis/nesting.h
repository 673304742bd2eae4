// Where each operation stands: in which region, and at what position in the function's text.
#pragma once

#include "ir/ir.h"

namespace adjoin::ir {

// A run of positions, both ends included.
struct Span {
  int first = 0;
  int last = 0;
};

// A snapshot: it knows nothing of operations that are added or moved later.
class Nesting {
 public:
  explicit Nesting(Function& fn);

  [[nodiscard]] Region* region(const Op& op) const { return places_[&op].region; }
  [[nodiscard]] Op* parent(const Op& op) const { return places_[&op].parent; }
  // The innermost loop around `op`, or null.
  [[nodiscard]] Op* loop(const Op& op) const { return places_[&op].loop; }
  // The operation's own position, and that of the last one nested in it.
  [[nodiscard]] Span span(const Op& op) const { return places_[&op].span; }
  [[nodiscard]] int position(const Op& op) const { return span(op).first; }
  [[nodiscard]] int end() const { return count_; }
  // Whether it is in a branch or loop that can only end by failing.
  [[nodiscard]] bool is_doomed(const Op& op) const { return places_[&op].is_doomed; }

  // Of a value that is not a constant.
  [[nodiscard]] Region* region(const Value& value) const;

  [[nodiscard]] bool contains(const Op& outer, const Op& inner) const {
    return position(inner) > position(outer) && position(inner) <= span(outer).last;
  }
  // Whether the value is defined in one of the operation's regions, at any depth.
  [[nodiscard]] bool defines(const Op& outer, const Value& value) const;

 private:
  struct Place {
    Region* region = nullptr;
    Op* parent = nullptr;
    Op* loop = nullptr;
    Span span;
    bool is_doomed = false;
  };

  void visit(const Place& place);

  Region* body_;
  OpMap<Place> places_;
  int count_ = 0;
};

}  // namespace adjoin::ir
