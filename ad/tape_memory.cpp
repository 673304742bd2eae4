#include "ad/tape_memory.h"

#include <algorithm>

#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

// Chunks double in size, since most tapes are short.
constexpr std::int64_t longest_chunk = 4096;

bool is_float(const Value* value) { return value->type.is_float(); }

class TapeMoving {
 public:
  explicit TapeMoving(const Module& module) {
    for (const auto& fn : module.functions) {
      walk(fn->body, [&](const Op& op) {
        if (op.code < Opcode::push || op.code > Opcode::take) return;
        cursor_slot_ = std::max(cursor_slot_, op.number + 1);
        has_chunks_ |= std::ranges::any_of(op.is(Opcode::pop) ? op.results : op.operands, is_float);
      });
    }
  }

  void run(Function& fn) {
    Substitution substitution;
    rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
      if (op.code < Opcode::new_tape || op.code > Opcode::take) return b.append(&op);
      if (op.is(Opcode::new_tape)) {
        ++op.leaf;
        b.append(&op);
        return put_cursor(b, op.result(), {fn.zero(chunk_), b.integer(0)});
      }
      Values cursor = take_cursor(b, op.operands.front());
      const bool pushes = op.is(Opcode::push) || op.is(Opcode::reserve);
      substitution.replace(op.results, pushes ? push(op, b, cursor) : pop(op, b));
      put_cursor(b, op.operands.front(), cursor);
    });
    substitution.apply(fn.body);
  }

 private:
  Values take_cursor(Builder& b, Value* tape) {
    if (!has_chunks_) return {};
    Op* op = b.op(Opcode::pop, {tape}, {chunk_, TypeKind::i64});
    op->number = cursor_slot_;
    return op->results;
  }

  void put_cursor(Builder& b, Value* tape, const Values& cursor) const {
    if (has_chunks_) b.op(Opcode::push, {tape, cursor[0], cursor[1]})->number = cursor_slot_;
  }

  Values make_room(Builder& b, const Values& cursor, Value* count) {
    Value* size = b.dim(cursor[0], 0);
    Op* choice = b.make_if(b.binary(Opcode::gt, b.add(cursor[1], count), size), types_of(cursor));
    Builder full = b.in(choice->body());
    Value* doubled = full.binary(Opcode::min, full.add(size, size), b.integer(longest_chunk));
    Op* made = full.op(Opcode::alloc, {full.add(doubled, count)}, {chunk_});
    choice->regions[0].yields = {made->result(), b.integer(0)};
    choice->regions[1].yields = cursor;
    return choice->results;
  }

  Values push(const Op& op, Builder& b, Values& cursor) {
    Values given(op.operands.begin() + 1, op.operands.end());
    Values results;
    if (op.is(Opcode::reserve)) {
      given = results = b.op(Opcode::alloc, given, types_of(op.results), op.flags)->results;
    }
    Values kept{op.operands.front()};
    std::ranges::remove_copy_if(given, std::back_inserter(kept), is_float);
    if (const std::int64_t count = std::ranges::count_if(given, is_float); count > 0) {
      cursor = make_room(b, cursor, b.integer(count));
      extend(kept, cursor);
      for (Value* value : given) {
        if (!is_float(value)) continue;
        b.store(cursor[0], Values{cursor[1]}, b.convert(value, TypeKind::f64));
        cursor[1] = b.add(cursor[1], b.integer(1));
      }
    }
    b.op(Opcode::push, kept)->number = op.number;
    return results;
  }

  Values pop(const Op& op, Builder& b) {
    std::vector<Type> types = types_of(op.results);
    if (std::erase_if(types, [](const Type& type) { return type.is_float(); }) > 0) {
      types.insert(types.end(), {chunk_, TypeKind::i64});
    }
    Op* kept = b.op(Opcode::pop, {op.operands.front()}, types);
    kept->number = op.number;
    Values results;
    std::int64_t floats = 0;
    for (auto next = kept->results.begin(); const Value* result : op.results) {
      if (!is_float(result)) {
        results.push_back(*next++);
        continue;
      }
      Value* index = b.add(kept->results.back(), b.integer(floats++));
      results.push_back(b.convert(b.load(kept->results.end()[-2], Values{index}), result->type));
    }
    return results;
  }

  Type chunk_ = dense_array(TypeKind::f64, 1);
  std::int64_t cursor_slot_ = 0;
  bool has_chunks_ = false;
};

}  // namespace

void move_tapes_to_memory(Module& module) {
  TapeMoving moving(module);
  for (const auto& fn : module.functions) moving.run(*fn);
}

}  // namespace adjoin::ad
