// A chunk returns its float sums, which `parallel` adds up, and so their adjoints are known early
// enough to fuse the sweeps. It leaves any other reduction in an array, for a loop that follows.
#include "ir/analysis/concurrency.h"
#include "ir/analysis/reductions.h"
#include "ir/clone.h"
#include "ir/passes/note_replacement.h"
#include "ir/passes/tasks.h"
#include "ir/rewrite.h"

namespace adjoin::ir {
namespace {

// Enough that threads which finish early find more to do.
constexpr std::int64_t chunks_per_thread = 8;
// A loop that may stop has short chunks, unless there would be too many.
constexpr int log_of_short_chunk = 16;
constexpr std::int64_t most_chunks = 1 << 16;

// The load by which an iteration learns that another has failed (see lower_handlers).
const Op* stop_test(const Op& loop) {
  const auto found = std::ranges::find_if(loop.body().ops, [](const Op* op) {
    return op->is(Opcode::atomic_load) && op->has(Flag::cold);
  });
  return found != loop.body().ops.end() ? *found : nullptr;
}

Value* count_chunks(const Op& loop, Builder& b) {
  Value* threads = b.op(Opcode::threads, {}, {TypeKind::i64})->result();
  Value* wanted = b.select(b.binary(Opcode::eq, threads, b.integer(1)), threads,
                           b.mul(threads, b.integer(chunks_per_thread)));
  Value* trips = b.trip_count(loop.low(), loop.high());
  if (stop_test(loop) != nullptr) {
    Value* short_ones =
        b.binary(Opcode::shr, trips, b.integer(log_of_short_chunk), Flag::unsigned_);
    wanted =
        b.binary(Opcode::max, wanted, b.binary(Opcode::min, short_ones, b.integer(most_chunks)));
  }
  return b.select(b.binary(Opcode::lt, trips, wanted, Flag::unsigned_), trips, wanted);
}

// What a chunk starts from. Any value will do where joining it twice changes nothing.
Value* start_of(const Reduction& reduction, Value* initial, Function& fn) {
  const Type& type = initial->type;
  if (reduction.code == Opcode::mul)
    return type.is_float() ? fn.real(1, type) : fn.integer(1, type);
  const bool is_zero =
      !reduction.code || reduction.code == Opcode::add || reduction.code == Opcode::xor_;
  return is_zero ? fn.zero(type) : initial;
}

// `replaced` says which chunks changed a value that only some iterations replace.
Value* join_parts(const Reduction& reduction, Value* initial, Value* parts, Value* replaced,
                  Builder& b) {
  Op* loop = b.make_for(b.integer(0), b.dim(parts, 0), {initial});
  Builder inside = b.in(loop->body());
  Value* running = loop->carried(0);
  Value* part = loop->next(0) = inside.load(parts, Values{loop->index()});
  if (replaced != nullptr) {
    loop->next(0) = inside.select(inside.load(replaced, Values{loop->index()}), part, running);
  }
  if (!reduction.code) return loop->result();
  if (reduction.is_checked && *reduction.code <= Opcode::mul) {
    Value* wraps = inside.binary(overflow_test(*reduction.code), running, part);
    inside.check(inside.unary(Opcode::not_, wraps), failure::overflow, "integer overflow");
  }
  if (reduction.is_reversed) std::swap(running, part);
  loop->next(0) = inside.binary(*reduction.code, running, part);
  return loop->result();
}

// Gives the loop's results.
Values append_unless_stopped(Op& loop, Builder& b) {
  const Op* test = stop_test(loop);
  if (test == nullptr) {
    b.append(&loop);
    return loop.results;
  }
  Value* failed = b.copy(*test, test->operands)->result();
  Op* branch = b.make_if(b.binary(Opcode::eq, failed, b.integer(0)), types_of(loop.results));
  branch->regions = {{.ops = {&loop}, .yields = loop.results},
                     {.yields = {loop.operands.begin() + 2, loop.operands.end()}}};
  return branch->results;
}

class Outliner {
 public:
  Outliner(Module& module, Function& fn) : module_(module), fn_(fn) {}

  void run() {
    classify();
    visit(fn_.body);
    substitution_.apply(fn_.body);
  }

 private:
  // Nested loops are held to the same rule as the outermost, though they will run serially.
  void classify() {
    const auto uses = find_uses(fn_, Doomed::counted);
    rebuild_all(fn_, fn_.body, [&](Op& loop, Builder& b) {
      for (std::size_t k = 0; loop.has(Flag::parallel) && k < loop.results.size(); ++k) {
        const Op* obstacle =
            reductions_[&loop].emplace_back(find_reduction(uses, loop, k)).obstacle;
        if (obstacle == nullptr) continue;
        loop.flags.remove(Flag::parallel);
        b.location = obstacle->location != 0 ? obstacle->location : loop.location;
        b.when(b.binary(Opcode::lt, loop.low(), loop.high()), [](Builder& reached) {
          reached.op(Opcode::unsupported, {})->symbol =
              "a parallel loop cannot carry a variable from one iteration to the next, unless it "
              "is only summed or multiplied into, or is a running max or min. Make the loop "
              "serial, or keep the value in an array and update it under a lock";
        });
      }
      b.append(&loop);
    });
  }

  void visit(Region& region) {
    rebuild(fn_, region, [&](Op& op, Builder& b) {
      if (op.has(Flag::parallel)) return outline(op, b);
      for (Region& inner : op.regions) visit(inner);
      b.append(&op);
    });
  }

  void outline(Op& loop, Builder& b) {
    walk(loop, [](Op& op) { op.flags.remove(Flag::parallel); });
    const std::vector<Reduction>& reductions = reductions_[&loop];
    Value* count = count_chunks(loop, b);
    const Values initial(loop.operands.begin() + 2, loop.operands.end());
    Values parts(initial.size());
    Values replaced(initial.size());
    const auto make_parts = [&](const Type& type) {
      return b.op(Opcode::alloc, {count}, {dense_array(type, 1)})->result();
    };
    for (std::size_t k = 0; k < initial.size(); ++k) {
      const Type& type = initial[k]->type;
      if (!reductions[k].unchanged.empty()) {
        note_replacement(fn_, loop, reductions[k].unchanged);
        replaced[k] = parts.emplace_back(make_parts(TypeKind::boolean));
      }
      loop.initial(k) = start_of(reductions[k], initial[k], fn_);
      if (type.is_float() && reductions[k].code == Opcode::add) continue;
      parts[k] = make_parts(type);
    }

    Op* launch = b.op(Opcode::parallel, {loop.low(), loop.high(), count, b.integer(0)});
    launch->symbol = make_chunk_function(loop, parts, launch->operands).name;
    for (std::size_t k = 0; k < initial.size(); ++k) {
      substitution_.replace(loop.results[k],
                            parts[k] != nullptr
                                ? join_parts(reductions[k], initial[k], parts[k], replaced[k], b)
                                : b.add(initial[k], fn_.make_result(launch, initial[k]->type)));
    }
  }

  // Appends what it captures to `operands`.
  Function& make_chunk_function(Op& loop, const Values& parts, Values& operands) {
    Function& callee = module_.add_function(fn_.name + ".chunk");
    for (const char* name : {"low", "high", "chunk", "slot"}) {
      callee.add_parameter(TypeKind::i64, name);
    }
    loop.operands[0] = loop.operands[1] = fn_.integer(0);
    Region whole_loop{.ops = {&loop}, .yields = parts};
    std::erase(whole_loop.yields, nullptr);
    Cloner cloner(callee);
    for (Value* value : free_values(whole_loop)) {
      operands.push_back(value);
      cloner.map(value, callee.add_parameter(value->type, value->name));
    }
    Builder b(callee, callee.body.ops, loop.location);
    Op* copy = cloner.clone(loop);
    std::copy_n(callee.body.arguments.begin(), 2, copy->operands.begin());
    const Values results = append_unless_stopped(*copy, b);
    for (std::size_t k = 0; k < parts.size(); ++k) {
      if (parts[k] == nullptr) {
        callee.body.yields.push_back(results[k]);
      } else {
        b.store(cloner(parts[k]), Values{callee.body.arguments[chunk::number]}, results[k]);
      }
    }
    callee.location = loop.location;
    return callee;
  }

  Module& module_;
  Function& fn_;
  OpMap<std::vector<Reduction>> reductions_;
  Substitution substitution_;
};

void wait_for_children(Function& fn) {
  const std::vector<Op*> ops = std::exchange(fn.body.ops, {});
  Builder b(fn, fn.body.ops, fn.location);
  Value* earlier = b.op(Opcode::children, {}, {TypeKind::i64})->result();
  for (Op* op : ops) b.append(op);
  Region& body = b.make_while()->body();
  Builder inside = b.in(body);
  Value* task = inside.op(Opcode::child, {earlier}, {TypeKind::i64})->result();
  inside.op(Opcode::wait, {task});
  body.yields.front() = inside.binary(Opcode::ne, task, b.integer(0));
}

}  // namespace

void outline_tasks(Module& module, const Boundary& boundary) {
  const std::size_t count = module.functions.size();
  for (std::size_t k = 0; k < count; ++k) {
    Function& fn = *module.functions[k];
    bool is_parallel = false;
    walk(fn.body, [&](const Op& op) { is_parallel |= op.has(Flag::parallel); });
    if (is_parallel) Outliner(module, fn).run();
  }
  const FunctionSet spawners =
      that_reach(module, [](const Op& op) { return op.is(Opcode::spawn); });
  const FunctionSet lockers =
      that_reach(module, [](const Op& op) { return is_lock(op.code) || op.is(Opcode::dynamic); });
  const FunctionSet tasks = launched_functions(module);
  for (const auto& fn : module.functions) {
    const bool is_task = tasks.contains(fn.get());
    const bool waits =
        spawners.contains(fn.get()) && (is_task || fn.get() == boundary.entries.front());
    if (fn->body.ends_in_exit()) continue;
    // A method that is called dynamically may take a lock for its caller.
    if (lockers.contains(fn.get()) && (is_task || (waits && !boundary.is_open))) {
      Builder(*fn, fn->body.ops, fn->location).op(Opcode::unlock_all, {});
    }
    if (waits) wait_for_children(*fn);
  }
}

void separate_chunks(Module& module) {
  FunctionSet taken;
  for (std::size_t k = 0; k < module.functions.size(); ++k) {
    walk(module.functions[k]->body, [&](Op& op) {
      const Function* chunk = op.is(Opcode::parallel) ? module.find(op.symbol) : nullptr;
      if (chunk == nullptr || taken.insert(chunk).second) return;
      Function& copy = module.add_function(chunk->name);
      clone_into(*chunk, copy);
      copy.is_passive = chunk->is_passive;
      op.symbol = copy.name;
    });
  }
}

void flag_shared_calls(Module& module, const Boundary& boundary) {
  const Origins origins(module, boundary);
  const Concurrency concurrency(module, origins, boundary);
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](Op& op) {
      if (op.is(Opcode::dynamic) && concurrency.runs_beside_others(*fn)) op.flags.add(Flag::shared);
    });
  }
}

void flag_tasks(Module& module) {
  const FunctionSet ordered = that_reach(module, may_wait);
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](Op& op) {
      if (op.is(Opcode::safepoint)) op.flags.add(Flag::shared);
      if (op.is(Opcode::parallel) && ordered.contains(module.find(op.symbol))) {
        op.flags.add(Flag::ordered);
      }
    });
  }
}

}  // namespace adjoin::ir
