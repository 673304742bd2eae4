// Interprets control: regions, exits, failures and calls.
#include "ir/interpreter/interpreter.h"

#include <bit>
#include <map>
#include <sstream>
#include <string_view>
#include <utility>

#include "ir/evaluate.h"
#include "ir/interpreter/frame.h"
#include "ir/verify/typing.h"

namespace adjoin::ir::interpreter {
namespace {

constexpr int max_depth = 2500;  // of regions, over all running calls

// How a region ended: by yielding its values, or by an exit that carries them.
struct Ending {
  const Op* exit = nullptr;
  Data values;
};

Datum truth(bool holds) { return {.integer = holds ? 1 : 0}; }

// Puts `words`, the bits of an i64 or an f64 each, in place of the placeholders.
std::string format_message(std::string_view message, const Indices& words) {
  std::ostringstream out;
  for (auto word = words.begin(); !message.empty();) {
    const bool is_float = message.starts_with("{f}");
    if (word == words.end() || !(is_float || message.starts_with("{}"))) {
      out << message.front();
      message.remove_prefix(1);
      continue;
    }
    if (is_float) out << std::bit_cast<double>(*word);
    if (!is_float) out << *word;
    ++word;
    message.remove_prefix(is_float ? 3 : 2);
  }
  return out.str();
}

[[noreturn]] void propagate(Failure failure) { throw std::move(failure); }

[[noreturn]] void throw_failure(const Frame& frame, const Op& op) {
  Failure failure{.code = op.number, .position = frame.module.position(op.location)};
  Indices words;
  for (const Value* operand : std::span(op.operands).subspan(op.is(Opcode::check) ? 1 : 0)) {
    const Datum datum = frame.get(operand);
    if (operand->type.is(TypeKind::any)) failure.value = datum;
    words.push_back(operand->type.is_float() ? std::bit_cast<std::int64_t>(datum.real)
                                             : datum.integer);
  }
  failure.message = format_message(op.symbol, words);
  propagate(std::move(failure));
}

constexpr std::int64_t thread_count = 2;

template <class Run>
void for_each_chunk(const Op& op, Data arguments, const Run& run) {
  const auto own = std::span(arguments).subspan(op.operands[0]->type.is(TypeKind::tape) ? 1 : 0);
  const std::int64_t low = own[chunk::low].integer;
  const std::int64_t length = own[chunk::high].integer - low;
  const std::int64_t count = own[chunk::count].integer;
  for (std::int64_t turn = 0; turn < count; ++turn) {
    const std::int64_t k = op.has(Flag::reverse) ? count - 1 - turn : turn;
    own[chunk::low].integer = low + (length * k / count);
    own[chunk::high].integer = low + (length * (k + 1) / count);
    own[chunk::number].integer = k;
    own[chunk::slot].integer = k % thread_count;
    run(arguments);
  }
}

class Interpreter {
 public:
  Interpreter(const Module& module, Heap& heap, const Environment& environment)
      : module_(module), heap_(heap), environment_(environment) {}

  Data call(const Function& fn, const Data& arguments, int depth) {
    Frame frame(module_, fn, heap_, environment_);
    return run_region(frame, fn.body, arguments, depth).values;
  }

 private:
  void step(const Frame& frame, const Op& op) {
    if (++steps_ > environment_.max_steps) frame.stop(op, Cause::exhausted, "too many steps");
  }

  Ending run_region(Frame& frame, const Region& region, const Data& arguments, int depth) {
    const std::size_t outer = frame.scoped.size();
    frame.set(region.arguments, arguments);
    Ending ending;
    for (const Op* op : region.ops) {
      step(frame, *op);
      if (depth > max_depth) frame.stop(*op, Cause::exhausted, "the stack is full");
      if (op->effect() == Effect::exits) {
        ending = run_exit(frame, *op);
      } else if (op->effect() == Effect::nested) {
        ending = run_nested(frame, *op, depth + 1);
        if (ending.exit == nullptr) frame.set(op->results, ending.values);
      } else if (op->is(Opcode::call)) {
        run_call(frame, *op, depth + 1);
      } else if (is_launch(op->code)) {
        run_launch(frame, *op, depth + 1);
      } else {
        run_plain(frame, *op);
      }
      if (ending.exit != nullptr) break;
    }
    if (ending.exit == nullptr) ending.values = frame.get(region.yields);
    for (; frame.scoped.size() > outer; frame.scoped.pop_back()) frame.scoped.back()->freed = true;
    return ending;
  }

  void run_call(Frame& frame, const Op& op, int depth) {
    try {
      frame.set(op.results, call(*module_.find(op.symbol), frame.get(op.operands), depth));
    } catch (Failure& failure) {
      // The library's functions have no lines of their own.
      if (failure.position.line == 0) failure.position = module_.position(op.location);
      throw;
    }
  }

  // Tasks run at once and in turn, all on their parent's tape, and are reversed in the opposite
  // order.
  void run_launch(Frame& frame, const Op& op, int depth) {
    const Function& callee = *module_.find(op.symbol);
    const Data operands = frame.get(op.operands);
    Data results(op.results.size());
    const auto run = [&](const Data& arguments) {
      Data parts;
      try {
        parts = call(callee, arguments, depth);
      } catch (Failure& failure) {
        if (op.is(Opcode::spawn) && failure.cause == Cause::program) failure.cause = Cause::task;
        throw;
      }
      if (op.is(Opcode::spawn) && !op.has(Flag::reverse) && !parts.empty()) {
        const Datum box = heap_.make_array(op.result()->type.members()[1], {});
        std::ranges::copy(leaves_of(callee.body.yields[0]->type, parts[0]),
                          box.array->element({}).begin());
        results[0] = heap_.assemble(op.result()->type, Data{{}, box});
        return;
      }
      for (std::size_t k = 0; k < parts.size(); ++k) {
        results[k].real += parts[k].real;
        results[k].tangent += parts[k].tangent;
      }
    };
    if (op.is(Opcode::spawn)) run(operands);
    if (op.is(Opcode::parallel)) for_each_chunk(op, operands, run);
    frame.set(op.results, results);
  }

  Ending run_nested(Frame& frame, const Op& op, int depth) {
    if (is_loop(op.code)) return run_loop(frame, op, depth);
    if (op.is(Opcode::try_catch) || op.is(Opcode::try_finally)) return run_try(frame, op, depth);
    const bool otherwise = op.is(Opcode::if_) && frame.operand(op, 0).integer == 0;
    Ending ending = run_region(frame, op.regions[otherwise ? 1 : 0], {}, depth);
    if (ending.exit != nullptr && ending.exit->target == &op) ending.exit = nullptr;
    return ending;
  }

  Ending run_loop(Frame& frame, const Op& op, int depth) {
    const bool counted = op.is(Opcode::for_);
    std::int64_t low = counted ? frame.get(op.low()).integer : 0;
    std::int64_t high = counted ? frame.get(op.high()).integer : 0;
    Data carried = frame.get(std::span(op.operands).last(op.results.size()));
    for (bool again = true; counted ? low < high : again;) {
      step(frame, op);
      if (counted) carried.insert(carried.begin(), {op.has(Flag::down) ? --high : low++});
      Ending ending = run_region(frame, op.body(), carried, depth);
      if (ending.exit != nullptr && ending.exit->target != &op) return ending;
      carried = std::move(ending.values);
      if (ending.exit != nullptr && ending.exit->is(Opcode::break_)) break;
      if (ending.exit == nullptr && !counted) {
        again = carried.front().integer != 0;
        carried.erase(carried.begin());
      }
    }
    return {.values = std::move(carried)};
  }

  Ending run_try(Frame& frame, const Op& op, int depth) {
    Ending ending;
    std::optional<Failure> caught;
    try {
      ending = run_region(frame, op.body(), {}, depth);
    } catch (const Failure& failure) {
      if (failure.cause != Cause::program) throw;
      caught = failure;
    }
    if (op.is(Opcode::try_catch)) {
      if (!caught) return ending;
      frame.caught[&op] = *caught;
      const Data error{
          {caught->code}, caught->value, add_site({caught->message, caught->position}), {}, {}, {}};
      return run_region(frame, op.regions[1], error, depth);
    }
    Ending cleanup = run_region(frame, op.regions[1], {}, depth);
    if (cleanup.exit != nullptr) return cleanup;
    if (caught) propagate(*caught);
    return ending;
  }

  Ending run_exit(const Frame& frame, const Op& op) {
    if (op.is(Opcode::fail)) throw_failure(frame, op);
    if (op.is(Opcode::unsupported)) frame.stop(op, Cause::unsupported, op.symbol);
    if (op.is(Opcode::unreachable)) frame.fault(op, "was reached");
    if (op.is(Opcode::rethrow)) propagate(frame.caught.at(op.target));
    if (op.is(Opcode::raise)) throw_raised(frame, op);
    return {&op, frame.get(op.operands)};
  }

  [[noreturn]] void throw_raised(const Frame& frame, const Op& op) const {
    const std::int64_t site = frame.operand(op, 2).integer;
    if (site < 1 || site > std::ssize(heap_.sites)) frame.fault(op, "names no site");
    Failure failure{.position = heap_.sites[site - 1].position};
    failure.value = frame.operand(op, 0);
    failure.code = frame.operand(op, 1).integer;
    if (failure.code <= 0) frame.fault(op, "has no error to raise");
    failure.message = format_message(heap_.sites[site - 1].message,
                                     frame.integers(std::span(op.operands).subspan(3)));
    propagate(std::move(failure));
  }

  Datum add_site(Site site) {
    heap_.sites.push_back(std::move(site));
    return {.integer = std::ssize(heap_.sites)};
  }

  Datum site_of(const Op& op) {
    Datum& site = site_numbers_[&op];
    if (site.integer == 0) {
      site = add_site({.message = op.symbol, .position = module_.position(op.location)});
    }
    return site;
  }

  void run_foreign(Frame& frame, const Op& op) {
    const bool runs_ir = op.is(Opcode::dynamic) || op.is(Opcode::autodiff);
    const auto& callback = runs_ir ? environment_.dynamic : environment_.host;
    if (!callback) frame.fault(op, "has nothing in the environment to run it");
    Outcome outcome = callback(op, frame.get(op.operands));
    const bool catches = op.has(Flag::caught);
    if (outcome.failure && (!catches || outcome.failure->cause != Cause::program)) {
      propagate(*outcome.failure);
    }
    Data& results = outcome.results;
    if (outcome.failure) results.assign(op.results.size() - caught_results, {});
    if (catches && results.size() < op.results.size()) {
      Data error(caught_results);
      if (const auto& failure = outcome.failure) {
        error = {failure->value,
                 {failure->code},
                 add_site({failure->message, failure->position}),
                 {},
                 {},
                 {}};
      }
      // The error comes before any shadows, of which its value's is the last.
      const auto place = op.is(Opcode::dynamic) ? results.begin() + 1 : results.end();
      results.insert(place, error.begin(), error.end());
      if (results.size() + 1 == op.results.size()) results.emplace_back();
    }
    if (results.size() != op.results.size()) frame.fault(op, "got the wrong number of results");
    frame.set(op.results, results);
  }

  void run_make_zero(Frame& frame, const Op& op) {
    Heap::Copies copies;
    for (std::size_t k = 0; k < op.operands.size(); ++k) {
      const Type& type = op.operands[k]->type;
      Data parts = leaves_of(type, frame.operand(op, k));
      for (Datum& part : parts) part = heap_.make_zero(part, copies);
      frame.set(op.results[k], heap_.assemble(type, parts));
    }
  }

  // clang-format off
  void run_plain(Frame& frame, const Op& op) {
    using enum Opcode;
    switch (op.code) {
      case load: case store: case accumulate: case get: case set: run_access(frame, op); break;
      case push: case pop: case reserve: case take: run_tape(frame, op); break;
      case host: case dynamic: case foreign: case autodiff: run_foreign(frame, op); break;
      case kernel: run_kernel(frame, op); break;
      case make_zero: run_make_zero(frame, op); break;
      case write: frame.set(op.operands[0], frame.operand(op, 1)); break;
      case check: if (frame.operand(op, 0).integer == 0) throw_failure(frame, op); break;
      case checkpoint: case watch: case safepoint: case check_shadow: case hold: case unhold: case alone: case unlock_all:
        break;  // they concern the runtime alone
      case cut: case children: case child: frame.set(op.results, Data(1)); break;
      case threads: frame.set(op.result(), {thread_count}); break;
      case wait: run_wait(frame, op); break;
      case lock: case trylock: case unlock: run_lock(frame, op); break;
      case atomic_load: case atomic_store: case atomic_exchange: case atomic_cas:
      case atomic_add: case atomic_sub: case atomic_max: case atomic_min: run_atomic(frame, op); break;
      default: frame.set(op.result(), compute(frame, op));
    }
  }

  Datum compute(Frame& frame, const Op& op) {
    using enum Opcode;
    const Datum first = op.operands.empty() ? Datum() : frame.operand(op, 0);
    switch (op.code) {
      case select: return frame.operand(op, first.integer != 0 ? 1 : 2);
      case var: case read: return first;
      case tuple: case extract: case inject: case tag: case project: return run_aggregate(frame, op);
      case alloc: case new_: return run_allocation(frame, op);
      case dim: case pick: case slice: case shear: case transpose: case cast: case elements:
        return run_view(frame, op);
      case reshape: case can_reshape: return run_view(frame, op);
      case is_null: return truth(!first.object && !(first.array && first.array->buffer));
      case isa: return truth(first.object && first.object->layout->name == op.symbol);
      case site: return site_of(op);
      case survey: return truth(true);  // the cautious answer is never wrong
      case new_tape: return heap_.make_tape();
      case private_shadow: return heap_.private_shadow(first);
      default: break;
    }
    if (is_scalar_operation(op)) return run_arithmetic(frame, op);
    if (!op.is(eq) && !op.is(ne)) frame.fault(op, "cannot be interpreted");
    const Datum second = frame.operand(op, 1);
    const auto start = [](const Array* a) { return a != nullptr ? std::pair(a->buffer, a->offset) : std::pair<Buffer*, std::int64_t>(); };
    return truth((first.object == second.object && start(first.array) == start(second.array)) == op.is(eq));
  }
  // clang-format on

  const Module& module_;
  Heap& heap_;
  const Environment& environment_;
  std::int64_t steps_ = 0;
  std::map<const Op*, Datum> site_numbers_;
};

}  // namespace

void Frame::stop(const Op& op, Cause cause, const std::string& message) const {
  throw Failure{.cause = cause, .message = message, .position = module.position(op.location)};
}

void Frame::fail(const Op& op, std::int64_t code, const std::string& message) const {
  throw Failure{.code = code, .message = message, .position = module.position(op.location)};
}

void Frame::fault(const Op& op, const std::string& message) const {
  const std::string of = op.operands.empty() ? "" : " of " + describe(*op.operands[0]);
  throw Error(Fault::internal, describe(op) + of + " " + message, module.position(op.location));
}

void Frame::violate(const Op& op, std::int64_t code, const std::string& message) const {
  if (op.has(Flag::unchecked)) fault(op, "is unchecked, but " + message);
  fail(op, code, message);
}

Outcome interpret(const Module& module, const std::string& function, const Data& arguments,
                  Heap& heap, const Environment& environment) {
  const Function* fn = module.find(function);
  if (fn == nullptr || fn->body.arguments.size() != arguments.size()) {
    throw Error(Fault::internal, "there is no function @" + function + " with " +
                                     std::to_string(arguments.size()) + " parameters");
  }
  try {
    return {.results = Interpreter(module, heap, environment).call(*fn, arguments, 0)};
  } catch (Failure& failure) {
    if (failure.cause == Cause::task) failure.cause = Cause::program;
    return {.failure = failure};
  }
}

}  // namespace adjoin::ir::interpreter
