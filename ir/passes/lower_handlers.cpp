#include <map>
#include <set>
#include <string>

#include "ir/clone.h"
#include "ir/passes/lower.h"
#include "ir/rewrite.h"
#include "ir/segment.h"

namespace adjoin::ir {
namespace {

constexpr std::size_t error_value = 0;
constexpr std::size_t error_code = 1;

std::vector<Type> error_types() {
  std::vector<Type> types(error_size, TypeKind::i64);
  types[error_value] = TypeKind::any;
  return types;
}

Op* make_block(Builder& b, const std::vector<Type>& results) {
  Op* block = b.op(Opcode::block, {}, results);
  block->regions.emplace_back().yields = zeros(b.function(), results);
  return block;
}

void leave(Builder& b, Op* target, Values values) {
  b.op(Opcode::break_, std::move(values))->target = target;
}

// The twins of functions that return their errors, made on demand.
class CatchingTwins {
 public:
  explicit CatchingTwins(Module& module) : module_(module) {}

  std::string name_for(const std::string& callee) {
    auto [entry, is_new] = twins_.try_emplace(callee);
    if (is_new) {
      entry->second = &module_.add_function(callee + ".caught");
      pending.emplace_back(module_.find(callee), entry->second);
      names_.insert(entry->second->name);
    }
    return entry->second->name;
  }

  [[nodiscard]] bool is_twin(const std::string& name) const { return names_.contains(name); }

  std::vector<std::pair<const Function*, Function*>> pending;

 private:
  Module& module_;
  std::map<std::string, Function*> twins_;
  std::set<std::string> names_;
};

class HandlerLowering {
 public:
  HandlerLowering(Function& fn, CatchingTwins& twins) : fn_(fn), twins_(twins) {}

  void run() {
    lower(fn_.body, nullptr);
    substitution_.apply(fn_.body);
  }

  // Appends an error, with code 0 for none, to the function's results.
  void return_errors() {
    const Values no_error = zeros(fn_, error_types());
    walk(fn_.body, [&](Op& op) {
      if (op.is(Opcode::return_)) extend(op.operands, no_error);
    });
    Region body{.ops = std::exchange(fn_.body.ops, {}), .yields = fn_.body.yields};
    Builder b(fn_, fn_.body.ops, fn_.location);
    fn_.body.yields = zeros(fn_, types_of(body.yields));
    extend(body.yields, no_error);
    extend(fn_.body.yields, guard(b, body, Opcode::return_, nullptr));
  }

 private:
  // Emits `body` so that it ends by that exit, with its yields. The code that follows runs if it
  // fails, and gets the error.
  Values guard(Builder& b, Region& body, Opcode exit, Op* target) {
    Op* handler = make_block(b, error_types());
    lower(body, handler);
    const bool falls_through = !body.ends_in_exit();
    handler->body().ops = std::move(body.ops);
    if (falls_through) b.in(handler->body()).op(exit, body.yields)->target = target;
    return handler->results;
  }

  // `handler` is the block that a failure leaves, or null if the function does not catch it.
  void lower(Region& region, Op* handler) {
    rebuild(fn_, region, [&](Op& op, Builder& b) {
      if (op.is(Opcode::try_catch)) return lower_catch(op, b, handler);
      if (op.is(Opcode::try_finally)) return lower_finally(op, b, handler);
      if (op.has(Flag::parallel) && handler != nullptr) return lower_parallel(op, b, handler);
      for (Region& inner : op.regions) lower(inner, handler);
      if (op.is(Opcode::rethrow)) {
        op.code = Opcode::raise;
        op.operands = caught_.at(std::exchange(op.target, nullptr));
      }
      if (handler == nullptr) return b.append(&op);
      divert(op, b, handler);
    });
  }

  Values error_of(const Op& op, Builder& b) {
    Op* site = b.op(Opcode::site, {}, {TypeKind::i64});
    site->number = op.number;
    site->symbol = op.symbol;
    Values error{fn_.zero(TypeKind::any), b.integer(op.number), site->result()};
    for (Value* operand : std::span(op.operands).subspan(op.is(Opcode::check) ? 1 : 0)) {
      if (operand->type.is(TypeKind::any)) {
        error[error_value] = operand;
      } else if (operand->type.is_float()) {
        Value* number = b.unary(Opcode::stop_gradient, operand);
        error.push_back(b.op(Opcode::bitcast, {number}, {TypeKind::i64})->result());
      } else {
        error.push_back(operand);
      }
    }
    error.resize(error_size, b.integer(0));
    return error;
  }

  // A segment cannot give an error besides its state. Only an inner gradient has one this early.
  static void give_up_checkpointing(Op& call, Builder& b) {
    const bool was_asked_for = !call.has(Flag::automatic) && !call.has(Flag::reverse);
    b.when(b.function().boolean(was_asked_for), [](Builder& reached) {
      reached.op(Opcode::unsupported, {})->symbol =
          "cannot checkpoint this loop, because its gradient is taken inside a `try`. Move the "
          "`try` into the function that is differentiated, or out of the compiled code";
    });
    forget_checkpointing(call);
  }

  void divert(Op& op, Builder& b, Op* handler) {
    switch (op.code) {
      case Opcode::check:
        return b.when(b.unary(Opcode::not_, op.operands.front()),
                      [&](Builder& failed) { leave(failed, handler, error_of(op, failed)); });
      case Opcode::fail:
        return leave(b, handler, error_of(op, b));
      case Opcode::raise:
        return leave(b, handler, op.operands);
      case Opcode::call:
        if (twins_.is_twin(op.symbol)) return b.append(&op);
        if (op.has(Flag::checkpointed)) give_up_checkpointing(op, b);
        op.symbol = twins_.name_for(op.symbol);
        break;
      case Opcode::dynamic:
      case Opcode::host:
        if (op.has(Flag::caught)) return b.append(&op);
        op.flags.add(Flag::caught);
        break;
      default:
        return b.append(&op);
    }
    b.append(&op);
    Values error;
    for (const Type& type : error_types()) error.push_back(fn_.make_result(&op, type));
    b.when(b.binary(Opcode::ne, error[error_code], b.integer(0)),
           [&](Builder& failed) { leave(failed, handler, error); });
  }

  void lower_catch(Op& op, Builder& b, Op* handler) {
    Op* done = make_block(b, types_of(op.results));
    Builder inside = b.in(done->body());
    const Values error = guard(inside, op.regions[0], Opcode::break_, done);
    Region& recovery = op.regions[1];
    caught_[&op] = error;
    Values given = error;  // A handler takes the code first, and may stop after the value.
    std::swap(given[error_code], given[error_value]);
    substitution_.replace(recovery.arguments, given);
    lower(recovery, handler);
    for (Op* step : recovery.ops) inside.append(step);
    done->body().yields = recovery.yields;
    substitution_.replace(op.results, done->results);
  }

  // No exit may leave a parallel loop. So the first iteration to fail leaves its error in memory,
  // later ones do nothing, and the handler is entered after the loop. `.cold` marks that test for
  // outline_tasks, which makes it once more before each chunk.
  void lower_parallel(Op& loop, Builder& b, Op* handler) {
    const auto make = [&](TypeKind type, std::int64_t size) {
      return b.op(Opcode::alloc, {b.integer(size)}, {dense_array(type, 1)}, Flag::zeroed)->result();
    };
    Value* words = make(TypeKind::i64, error_size);
    Value* value = make(TypeKind::any, 1);
    // The word that the error's value does not need is the flag.
    const auto flag = [&](Builder& at, Opcode code, const Values& stored) {
      Op* op = at.op(code, {words, b.integer(error_value)}, {TypeKind::i64}, Flag::relaxed);
      op->flags.add(Flag::unchecked);
      extend(op->operands, stored);
      return at.binary(Opcode::eq, op->result(), b.integer(0));
    };
    const auto home = [&](std::size_t k) { return k == error_value ? value : words; };
    const auto index = [&](std::size_t k) {
      return Values{b.integer(static_cast<std::int64_t>(k))};
    };

    Region body{.ops = std::exchange(loop.body().ops, {})};
    const bool falls_through = !body.ends_in_exit();
    Builder inside = b.in(loop.body());
    for (std::size_t k = 0; k < loop.results.size(); ++k) {
      Value* variable = inside.var(loop.carried(k));
      if (falls_through) b.in(body).write(variable, loop.next(k));
      loop.next(k) = variable;
    }
    Value* goes_on = flag(inside, Opcode::atomic_load, {});
    goes_on->op->operands.front()->op->flags.add(Flag::cold);
    inside.when(goes_on, [&](Builder& running) {
      Op* done = make_block(running, {});
      Builder failed = b.in(done->body());
      const Values error = guard(failed, body, Opcode::break_, done);
      failed.when(flag(failed, Opcode::atomic_exchange, {b.integer(1)}), [&](Builder& first) {
        for (std::size_t k = 0; k < error_size; ++k) first.store(home(k), index(k), error[k]);
      });
    });
    for (Value*& next : loop.body().yields) next = inside.read(next);
    b.append(&loop);
    b.when(b.unary(Opcode::not_, flag(b, Opcode::atomic_load, {})), [&](Builder& failed) {
      Values error;
      for (std::size_t k = 0; k < error_size; ++k) error.push_back(failed.load(home(k), index(k)));
      leave(failed, handler, error);
    });
  }

  // Every way out of the body is noted in variables, and taken after the one copy of the cleanup.
  void lower_finally(Op& op, Builder& b, Op* handler) {
    Region attempt;
    Builder aside = b.in(attempt);
    Op* done = make_block(aside, types_of(op.results));
    Builder inside = b.in(done->body());
    inside.op(Opcode::raise, guard(inside, op.regions[0], Opcode::break_, done));

    std::set<const Op*> inner;
    walk(*done, [&](const Op& nested) { inner.insert(&nested); });
    Value* way = b.var(b.integer(0));
    std::int64_t ways = 0;
    Region resume;
    Builder later = b.in(resume);
    rebuild_all(fn_, done->body(), [&](Op& exit, Builder& here) {
      const bool jumps_out = exit.target != nullptr && !inner.contains(exit.target);
      if (!jumps_out && !exit.is(Opcode::return_) && !exit.is(Opcode::raise)) {
        return here.append(&exit);
      }
      Value* number = b.integer(++ways);
      here.write(way, number);
      later.when(later.binary(Opcode::eq, later.read(way), number), [&](Builder& taken) {
        for (Value*& operand : exit.operands) {
          Value* saved = b.var(fn_.zero(operand->type));
          here.write(saved, operand);
          operand = taken.read(saved);
        }
        taken.append(&exit);
      });
      leave(here, done, zeros(fn_, types_of(done->results)));
    });
    b.append(done);
    substitution_.replace(op.results, done->results);

    Op* cleanup = make_block(b, {});
    cleanup->body().ops = std::move(op.regions[1].ops);
    lower(cleanup->body(), handler);
    lower(resume, handler);
    for (Op* step : resume.ops) b.append(step);
  }

  Function& fn_;
  CatchingTwins& twins_;
  Substitution substitution_;
  std::map<const Op*, Values> caught_;
};

}  // namespace

void lower_handlers(Module& module, Function* returns_errors) {
  CatchingTwins twins(module);
  const std::size_t count = module.functions.size();
  for (std::size_t k = 0; k < count; ++k) HandlerLowering(*module.functions[k], twins).run();
  if (returns_errors != nullptr) HandlerLowering(*returns_errors, twins).return_errors();
  while (!twins.pending.empty()) {
    const auto [original, twin] = twins.pending.back();
    twins.pending.pop_back();
    clone_into(*original, *twin);
    HandlerLowering(*twin, twins).return_errors();
  }
}

}  // namespace adjoin::ir
