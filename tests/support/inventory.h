// Lists every leaf that some values reach, in an order that depends only on their structure, so
// that the memory of two runs can be compared cell by cell.
#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/interpreter/heap.h"

namespace adjoin::testing {

struct Cell {
  ir::Type type;
  ir::interpreter::Datum* primal = nullptr;
  ir::interpreter::Datum* shadow = nullptr;  // null if it has none
};

// What an inventory's cells held at one time.
struct Snapshot {
  std::string structure;  // shapes, layouts, sharing and integers
  std::vector<double> reals;
  std::vector<double> tangents;
};

class Inventory {
 public:
  Inventory() = default;
  Inventory(const Inventory&) = delete;
  Inventory& operator=(const Inventory&) = delete;

  // Lists copies of the value's own leaves, and then the memory that they reach.
  void add(const ir::Type& type, const ir::interpreter::Datum& primal,
           const ir::interpreter::Datum* shadow = nullptr);
  // Lists memory that the cells have come to reach since.
  void refresh() { follow(0); }

  [[nodiscard]] const std::vector<Cell>& cells() const { return cells_; }
  [[nodiscard]] Snapshot snapshot() const;

 private:
  void list(const ir::Type& type, ir::interpreter::Datum* primal, ir::interpreter::Datum* shadow);
  void follow(std::size_t first);
  void follow_array(const ir::interpreter::Array* primal, const ir::interpreter::Array* shadow);
  void follow_object(ir::interpreter::Object& primal, ir::interpreter::Object* shadow);

  std::vector<Cell> cells_;
  std::unordered_map<const ir::interpreter::Datum*, std::size_t> places_;
  std::deque<ir::interpreter::Data> copies_;
  std::string routes_;  // which cells each reference led to
};

// Whether two numbers agree to `tolerance`, as a fraction of their size or of 1. NaN matches NaN.
bool is_close(double a, double b, double tolerance);

// The first difference in structure or in the floats' values, or "" if there is none.
std::string difference(const Snapshot& found, const Snapshot& expected, double tolerance);

}  // namespace adjoin::testing
