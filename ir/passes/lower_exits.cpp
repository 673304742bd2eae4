// A *jump* is a break or a continue; a return is first made a break of a block around the body.
// A jump becomes a write of its number to an *exit variable*, and the code that it skips goes under
// a test of that variable. The values that it carries go through variables too.
#include <algorithm>
#include <limits>

#include "ir/passes/lower.h"
#include "ir/passes/repair_scopes.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// Skipped code nests under its test up to this depth, which keeps its values in plain SSA. Past it
// the tests follow one another, so that a thousand guard clauses do not nest a thousand deep.
constexpr int max_exit_nesting = 48;

constexpr int nowhere = std::numeric_limits<int>::max();

bool is_jump(const Op& op) { return op.is(Opcode::break_) || op.is(Opcode::continue_); }

struct Jumps {
  int level = 0;        // how many loops and blocks are around the operation
  int reach = nowhere;  // the least level of a target of the jumps in it
  bool is_broken = false;
  bool is_continued = false;
  Values variables;  // of a target: its results
  Value* again = nullptr;

  [[nodiscard]] bool leaves() const { return reach < level; }
};

class ExitLowering {
 public:
  explicit ExitLowering(Function& fn) : fn_(fn) {}

  void run() {
    make_returns_breaks();
    survey(fn_.body, 0);
    lower(fn_.body, nullptr, 0);
    substitution_.apply(fn_.body);
    repair_scopes(fn_);
  }

 private:
  void make_returns_breaks() {
    std::vector<Op*> returns;
    walk(fn_.body, [&](Op& op) {
      if (op.is(Opcode::return_)) returns.push_back(&op);
    });
    if (returns.empty()) return;
    Region body{.ops = std::exchange(fn_.body.ops, {}), .yields = fn_.body.yields};
    Op* block = Builder(fn_, fn_.body.ops, fn_.location).op(Opcode::block, {}, fn_.result_types());
    block->regions.push_back(std::move(body));
    fn_.body.yields = block->results;
    for (Op* op : returns) {
      op->code = Opcode::break_;
      op->target = block;
    }
  }

  int survey(const Region& region, int level) {
    int reach = nowhere;
    for (const Op* op : region.ops) {
      Jumps& jumps = jumps_[op];
      jumps.level = level;
      if (is_jump(*op)) {
        Jumps& target = jumps_[op->target];
        (op->is(Opcode::break_) ? target.is_broken : target.is_continued) = true;
        jumps.reach = target.level;
      }
      for (const Region& inner : op->regions) {
        jumps.reach = std::min(jumps.reach, survey(inner, op->is(Opcode::if_) ? level : level + 1));
      }
      reach = std::min(reach, jumps.reach);
    }
    return reach;
  }

  Value* number(const Op& target, Opcode jump) {
    return fn_.integer((std::int64_t{2} * target.id) + (jump == Opcode::break_ ? 1 : 2));
  }

  static Value* is_running(Builder& b, Value* exit) {
    return b.binary(Opcode::eq, b.read(exit), b.integer(0));
  }

  // Ends the jump with that number, and lets any other go on.
  static void arrive(Builder& b, Value* exit, Value* number) {
    Value* taken = b.read(exit);
    b.write(exit, b.select(b.binary(Opcode::eq, taken, number), b.integer(0), taken));
  }

  // The branch of an `if` that is the only way on to what follows it, if there is one.
  Region* only_way_on(Op& op) {
    if (!op.is(Opcode::if_) || !op.results.empty()) return nullptr;
    for (const int side : {0, 1}) {
      Region& other = op.regions[1 - side];
      const bool jumps = std::ranges::any_of(other.ops, [&](Op* o) { return jumps_[o].leaves(); });
      if (op.regions[side].ends_in_exit() && !other.ends_in_exit() && !jumps) return &other;
    }
    return nullptr;
  }

  void lower(Region& region, Value* exit, int depth) {
    const std::vector<Op*> ops = std::exchange(region.ops, {});
    Region* into = &region;
    int nested = depth;
    for (Op* op : ops) {
      Builder b(fn_, into->ops, op->location);
      Region* way_on = only_way_on(*op);
      lower(*op, b, exit, nested + 1);
      if (!jumps_[op].leaves() || op == ops.back()) continue;
      if (++nested > max_exit_nesting) {
        b = b.in(region);
        way_on = nullptr;
        nested = depth + 1;
      }
      into = way_on != nullptr ? way_on : &b.make_if(is_running(b, exit))->body();
    }
  }

  void lower(Op& op, Builder& b, Value* exit, int depth) {
    const Jumps& jumps = jumps_[&op];
    if (is_jump(op)) {
      const Jumps& target = jumps_[op.target];
      for (std::size_t k = 0; k < op.operands.size(); ++k) {
        b.write(target.variables[k], op.operands[k]);
      }
      b.write(exit, number(*op.target, op.code));
    } else if (op.is(Opcode::block)) {
      lower_block(op, b, exit, depth);
    } else if (is_loop(op.code) && jumps.reach <= jumps.level) {
      lower_loop(op, b, exit, depth);
    } else {
      for (Region& inner : op.regions) lower(inner, exit, depth);
      b.append(&op);
    }
  }

  // Makes the end of a target's body write its variables, as a jump does.
  void write_yields(Op& op, Builder& b) {
    const Jumps& jumps = jumps_[&op];
    if (op.body().ends_in_exit()) return;
    Builder end = b.in(op.body());
    for (std::size_t k = 0; k < op.results.size(); ++k) end.write(jumps.variables[k], op.next(k));
    if (op.is(Opcode::while_)) end.write(jumps.again, op.body().yields.front());
  }

  void read_results(const Op& op, Builder& b) {
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      substitution_.replace(op.results[k], b.read(jumps_[&op].variables[k]));
    }
  }

  void lower_block(Op& op, Builder& b, Value* exit, int depth) {
    Jumps& jumps = jumps_[&op];
    for (const Value* result : op.results) jumps.variables.push_back(b.var(fn_.zero(result->type)));
    if (!jumps.leaves()) exit = b.var(b.integer(0));
    write_yields(op, b);
    lower(op.body(), exit, depth);
    // It stays a region, since it may end in a failure. Simplifying opens it.
    b.make_if(fn_.boolean(true))->body().ops = std::move(op.body().ops);
    if (jumps.leaves() && jumps.is_broken) arrive(b, exit, number(op, Opcode::break_));
    read_results(op, b);
  }

  void lower_loop(Op& op, Builder& b, Value* exit, int depth) {
    Jumps& jumps = jumps_[&op];
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      jumps.variables.push_back(b.var(op.initial(k)));
    }
    const bool is_counted = op.is(Opcode::for_);
    const bool stays_counted = is_counted && !jumps.is_broken && !jumps.leaves();
    Op* loop = stays_counted ? b.make_for(op.low(), op.high()) : start_while(op, b);
    if (stays_counted) loop->flags = op.flags;
    if (op.has(Flag::checkpointed)) loop->flags.add(Flag::checkpointed);
    if (is_counted) substitution_.replace(op.index(), loop->body().arguments.front());

    Builder inside = b.in(loop->body());
    if (jumps.leaves()) {
      inside.write(exit,
                   b.integer(0));  // It is 0 already, but saying so keeps it from being carried.
    } else {
      exit = inside.var(b.integer(0));
    }
    jumps.again = inside.var(fn_.boolean(true));
    for (std::size_t k = 0; k < op.results.size(); ++k) {
      substitution_.replace(op.carried(k), inside.read(jumps.variables[k]));
    }
    write_yields(op, b);
    lower(op.body(), exit, depth + 2);
    inside.make_if(fn_.boolean(true))->body().ops = std::move(op.body().ops);

    if (!stays_counted) {
      if (jumps.is_continued) arrive(inside, exit, number(op, Opcode::continue_));
      Value* more = is_counted ? step(op, *loop, inside) : inside.read(jumps.again);
      loop->body().yields.front() = inside.binary(Opcode::and_, is_running(inside, exit), more);
    }
    if (jumps.leaves() && jumps.is_broken) arrive(b, exit, number(op, Opcode::break_));
    read_results(op, b);
  }

  // A `for` that can stop early becomes a `while` that carries its index.
  static Op* start_while(const Op& op, Builder& b) {
    if (op.is(Opcode::while_)) return b.make_while();
    Builder entered = b.in(b.make_if(b.binary(Opcode::lt, op.low(), op.high()))->body());
    return entered.make_while(
        {op.has(Flag::down) ? entered.sub(op.high(), b.integer(1)) : op.low()});
  }

  // Advances that index, and gives whether any is left.
  static Value* step(const Op& op, Op& loop, Builder& b) {
    const bool down = op.has(Flag::down);
    Value* index = loop.carried(0);
    loop.next(0) = b.add(index, b.integer(down ? -1 : 1));
    return down ? b.binary(Opcode::gt, index, op.low())
                : b.binary(Opcode::lt, loop.next(0), op.high());
  }

  Function& fn_;
  OpMap<Jumps> jumps_;
  Substitution substitution_;
};

}  // namespace

void lower_exits(Function& fn) { ExitLowering(fn).run(); }

}  // namespace adjoin::ir
