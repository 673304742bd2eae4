#include <map>
#include <string>

#include "ir/passes/lower.h"
#include "ir/rewrite.h"
#include "ir/segment.h"

namespace adjoin::ir {
namespace {

// A tape becomes an object whose field "top" is its newest entry. An entry has a field "below", and
// one for each value, in a layout made for those types.
class TapeLowering {
 public:
  explicit TapeLowering(Module& module) : module_(module) {}

  void run(Function& fn) {
    Substitution substitution;
    retype(fn, fn.body.arguments);
    rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
      // The runtime can checkpoint only on tapes of its own.
      if (is_checkpointed_call(op)) forget_checkpointing(op);
      retype(fn, op.operands);
      retype(fn, op.results);
      for (Region& region : op.regions) {
        retype(fn, region.arguments);
        retype(fn, region.yields);
      }
      if (op.code >= Opcode::new_tape && op.code <= Opcode::take) {
        substitution.replace(op.results, lower(op, b));
      } else {
        b.append(&op);
      }
    });
    retype(fn, fn.body.yields);
    substitution.apply(fn.body);
  }

 private:
  Type declare(const std::string& first_field, const std::vector<Type>& types) {
    std::vector<Type> members{TypeKind::any};
    members.insert(members.end(), types.begin(), types.end());
    const Type record = Type::tuple(members);
    // The name must mean one layout in every module, so it spells out the content.
    std::string name = "tape." + first_field + ".";
    for (const unsigned char c : record.text()) {
      name += std::isalnum(c) != 0 ? std::string(1, static_cast<char>(c))
                                   : "_" + std::to_string(c) + "_";
    }
    Layout layout{.name = name, .size = record.size()};
    for (std::size_t k = 0; k < members.size(); ++k) {
      layout.fields.push_back(
          {k == 0 ? first_field : field_name(k - 1), members[k], record.member_offset(k)});
    }
    module_.layouts.emplace(name, layout);
    return Type::object(name);
  }

  static std::string field_name(std::size_t k) { return "v" + std::to_string(k); }

  Type lowered(const Type& type) {
    if (type.is(TypeKind::tape)) return declare("top", {});
    if (type.is(TypeKind::variable)) return Type::variable(lowered(type.element()));
    if (!type.is_aggregate()) return type;
    std::vector<Type> members;
    for (const Type& member : type.members()) members.push_back(lowered(member));
    return type.is(TypeKind::tuple) ? Type::tuple(members) : Type::union_of(members);
  }

  void retype(Function& fn, Values& values) {
    for (Value*& value : values) {
      if (value->type.is_scalar() || value->type.is_reference()) continue;
      if (value->is_constant()) {
        value = fn.zero(lowered(value->type));
      } else {
        value->type = lowered(value->type);
      }
    }
  }

  static Value* get(Builder& b, Value* object, const std::string& field, const Type& type) {
    Op* op = b.op(Opcode::get, {object}, {type});
    op->symbol = field;
    return op->result();
  }

  static void set(Builder& b, Value* object, const std::string& field, Value* value) {
    b.op(Opcode::set, {object, value})->symbol = field;
  }

  void push(Builder& b, Value* tape, const Values& values) {
    Value* entry = b.op(Opcode::new_, {}, {declare("below", types_of(values))})->result();
    set(b, entry, "below", get(b, tape, "top", TypeKind::any));
    for (std::size_t k = 0; k < values.size(); ++k) set(b, entry, field_name(k), values[k]);
    set(b, tape, "top", b.op(Opcode::cast, {entry}, {TypeKind::any})->result());
  }

  Values pop(Builder& b, Value* tape, const std::vector<Type>& types) {
    Value* top = get(b, tape, "top", TypeKind::any);
    Value* entry = b.op(Opcode::cast, {top}, {declare("below", types)})->result();
    set(b, tape, "top", get(b, entry, "below", TypeKind::any));
    Values values;
    for (std::size_t k = 0; k < types.size(); ++k) {
      values.push_back(get(b, entry, field_name(k), types[k]));
    }
    return values;
  }

  Values lower(const Op& op, Builder& b) {
    if (op.is(Opcode::new_tape)) return b.op(Opcode::new_, {}, {op.result()->type})->results;
    Value* tape = op.operands.front();
    const Values rest(op.operands.begin() + 1, op.operands.end());
    if (op.is(Opcode::push)) {
      push(b, tape, rest);
      return {};
    }
    if (!op.is(Opcode::reserve)) return pop(b, tape, types_of(op.results));
    const Values block = b.op(Opcode::alloc, rest, {op.result()->type}, Flag::zeroed)->results;
    push(b, tape, block);
    return block;
  }

  Module& module_;
};

}  // namespace

void lower_tapes(Module& module) {
  TapeLowering lowering(module);
  for (const auto& fn : module.functions) lowering.run(*fn);
}

}  // namespace adjoin::ir
