// Finds an earlier operation that does the same thing, among those that dominate the present one.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/ir.h"

namespace adjoin::ir {

// What tells operations apart.
struct OpKey {
  Opcode code = Opcode::add;
  std::uint32_t flags = 0;
  std::int64_t number = 0;
  const Primitive* primitive = nullptr;
  std::string symbol;
  Values operands;
  Type type;

  bool operator==(const OpKey&) const = default;
};

class ScopedTable {
 public:
  [[nodiscard]] Op* find(const OpKey& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : found->second;
  }
  void set(const OpKey& key, Op* op) {
    Op*& entry = entries_[key];
    undo_.emplace_back(&entry, std::exchange(entry, op));
  }

  [[nodiscard]] std::size_t mark() const { return undo_.size(); }
  void forget_since(std::size_t mark) {
    for (; undo_.size() > mark; undo_.pop_back()) *undo_.back().first = undo_.back().second;
  }

 private:
  struct Hash {
    std::size_t operator()(const OpKey& key) const {
      std::size_t hash = std::hash<std::string>()(key.symbol) + static_cast<std::size_t>(key.code);
      hash = (hash * 131) + static_cast<std::size_t>(key.number);
      for (const Value* operand : key.operands) hash = (hash * 1000003) + operand->id;
      return hash;
    }
  };

  std::unordered_map<OpKey, Op*, Hash> entries_;
  std::vector<std::pair<Op**, Op*>> undo_;
};

}  // namespace adjoin::ir
