#include "ir/passes/lower.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

Type content_of(const Type& type) { return type.is(TypeKind::variable) ? type.element() : type; }

// Where a member's leaves start among those of its tuple or union.
std::size_t first_leaf(const Type& type, std::int64_t member) {
  std::size_t count = type.is(TypeKind::union_) ? 1 : 0;
  for (std::int64_t k = 0; k < member; ++k) count += leaves(type.members()[k]).size();
  return count;
}

class Flattening {
 public:
  explicit Flattening(Function& fn) : fn_(fn) {}

  void visit(Region& region, Op* owner) {
    for (Value* argument : std::exchange(region.arguments, {})) {
      define(argument, region.arguments,
             [&](const Type& type) { return fn_.make_argument(owner, region, type); });
    }
    rebuild(fn_, region, [&](Op& op, Builder& b) { visit(op, b); });
    region.yields = parts(region.yields);
  }

 private:
  // Puts a definition back in its list: as it is, or as new leaves that `make` appends.
  template <class Make>
  void define(Value* value, Values& list, const Make& make) {
    if (!value->type.is_aggregate()) return list.push_back(value);
    Values& made = parts_[value].emplace();
    for (const Leaf& leaf : leaves(value->type)) {
      made.push_back(make(leaf.type));
      made.back()->name = value->name;
    }
  }

  Values parts(Value* value) {
    if (const std::optional<Values>& known = parts_[value]) return *known;
    if (!value->type.is_aggregate()) return {value};
    Values made;
    for (const Leaf& leaf : leaves(value->type)) made.push_back(fn_.zero(leaf.type));
    return made;
  }

  Values parts(const Values& values) {
    Values all;
    for (Value* value : values) extend(all, parts(value));
    return all;
  }

  void visit(Op& op, Builder& b) {
    if (op.code >= Opcode::tuple && op.code <= Opcode::project) {
      parts_[op.result()] = construct(op, b);
      return;
    }
    const Value* moved = op.results.empty() ? nullptr : op.result();
    if (op.is(Opcode::store) || op.is(Opcode::set) || op.is(Opcode::write)) {
      moved = op.operands.back();
    }
    const bool by_leaf = op.is(Opcode::select) || op.effect() == Effect::reads ||
                         op.effect() == Effect::writes ||
                         (op.code >= Opcode::var && op.code <= Opcode::write);
    if (by_leaf && moved != nullptr && content_of(moved->type).is_aggregate()) {
      return repeat_for_leaves(op, leaves(content_of(moved->type)), b);
    }
    op.operands = parts(op.operands);
    for (Region& inner : op.regions) visit(inner, &op);
    for (Value* result : std::exchange(op.results, {})) {
      define(result, op.results, [&](const Type& type) { return fn_.make_result(&op, type); });
    }
    b.append(&op);
  }

  Values construct(const Op& op, Builder& b) {
    Values given = parts(op.operands);
    if (op.is(Opcode::tuple)) return given;
    if (op.is(Opcode::tag)) return {b.convert(given.front(), TypeKind::i64, Flag::unsigned_)};
    const Type& result = op.result()->type;
    if (op.is(Opcode::inject)) {
      Values all = parts(fn_.zero(result));
      all.front() = fn_.integer(op.number, TypeKind::i8);
      std::ranges::copy(given, std::span(all).subspan(first_leaf(result, op.number)).begin());
      return all;
    }
    const auto member = std::span(given).subspan(first_leaf(op.operands[0]->type, op.number),
                                                 leaves(result).size());
    return {member.begin(), member.end()};
  }

  void repeat_for_leaves(const Op& op, const std::vector<Leaf>& all, Builder& b) {
    std::vector<Values> operands;
    for (Value* operand : op.operands) operands.push_back(parts(operand));
    Values results;
    for (std::size_t k = 0; k < all.size(); ++k) {
      Values chosen;
      for (std::size_t n = 0; n < operands.size(); ++n) {
        chosen.push_back(operands[n][content_of(op.operands[n]->type).is_aggregate() ? k : 0]);
      }
      Op* part = b.copy(op, chosen);
      if (op.effect() == Effect::reads || op.effect() == Effect::writes)
        part->leaf = static_cast<int>(k);
      if (op.results.empty()) continue;
      part->result()->type = op.is(Opcode::var) ? Type::variable(all[k].type) : all[k].type;
      results.push_back(part->result());
    }
    if (!op.results.empty()) parts_[op.result()] = results;
  }

  Function& fn_;
  ValueMap<std::optional<Values>> parts_;
};

}  // namespace

void flatten_aggregates(Function& fn) { Flattening(fn).visit(fn.body, nullptr); }

}  // namespace adjoin::ir
