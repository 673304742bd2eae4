#include "ad/pipeline.h"

#include <algorithm>

#include "ad/batch.h"
#include "ad/checkpoint/checkpoint.h"
#include "ad/custom/rules.h"
#include "ad/differentiate.h"
#include "ad/nested.h"
#include "ad/share_adjoints.h"
#include "ad/tape_memory.h"
#include "ad/winners.h"
#include "ir/clone.h"
#include "ir/passes/finish.h"
#include "ir/passes/lower.h"
#include "ir/passes/optimise.h"
#include "ir/passes/tasks.h"
#include "ir/passes/vectorise.h"
#include "ir/rewrite.h"

namespace adjoin::ad {

using namespace ir;

namespace {

// For each leaf of these values, the position of the one that it belongs to.
std::vector<int> owners_of_leaves(const std::vector<Type>& types) {
  std::vector<int> owners;
  for (std::size_t k = 0; k < types.size(); ++k) {
    owners.insert(owners.end(), leaves(types[k]).size(), static_cast<int>(k));
  }
  return owners;
}

const Function& find_method(const Module& module, const std::string& name) {
  const Function* fn = module.find(name);
  if (fn == nullptr) throw Error(Fault::invalid_ir, "there is no function @" + name);
  return *fn;
}

// The runtime links a dynamic call's derivative to tapes of its own, which the IR cannot see into.
void refuse_derived_dispatch(const Module& module) {
  for (const auto& fn : module.functions) {
    walk(fn->body, [&](const Op& op) {
      if (op.is(Opcode::autodiff) || op.is(Opcode::call)) return;
      if (!op.has(Flag::forward) && !op.has(Flag::augmented) && !op.has(Flag::reverse)) return;
      throw Error(Fault::unsupported,
                  "the derivative of a dynamic call cannot be compiled as a method. Use the "
                  "original method, or make the call static",
                  module.position(op.location));
    });
  }
}

void watch_kernel(const Op& op, Builder& b) {
  const Kernel kernel = Kernel::of(op.symbol);
  for (std::size_t k = 0; k < kernel.arity(); ++k) {
    Value* array = op.operands[k];
    if (!is_written(kernel.role(k)) || array->defined_by(Opcode::alloc) != nullptr) continue;
    b.for_each_index(b.shape(array), [&](Builder& inside, Values place) {
      place.insert(place.begin(), array);
      inside.op(Opcode::watch, place);
    });
  }
}

// In the caller's memory, or in what may be.
void watch_writes(Function& fn) {
  rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
    if (op.is(Opcode::dynamic)) op.flags.add(Flag::watched);
    if (op.is(Opcode::kernel)) watch_kernel(op, b);
    const bool writes = is_access_or_atomic(op) && stores(op);
    const Op* source = writes ? op.operands.front()->op : nullptr;
    if (writes && (source == nullptr || source->effect() != Effect::allocates)) {
      b.op(Opcode::watch,
           {op.operands.begin(), op.operands.begin() + 1 + std::ssize(op.indices())});
    }
    b.append(&op);
  });
}

// Only Adjoin itself may say that a branch is `linear`.
void clear_skips(Function& fn) {
  walk(fn.body, [](Op& op) {
    if (op.is(Opcode::if_)) op.flags.remove(Flag::linear);
  });
}

class Pipeline {
 public:
  Pipeline(const Module& source, const Function& method, Signature signature,
           const Options& options)
      : options_(options), module_(clone_module(source)), has_rules_(!source.rules.empty()) {
    expand_rules(module_);
    // The entry is a copy that nothing calls, so its signature is free to change.
    Function& entry = module_.add_function(method.name + ".thunk");
    clone_into(*module_.find(method.name), entry);
    request_.signature = std::move(signature);
    request_.boundary = {.entries = {&entry},
                         .arguments = owners_of_leaves(types_of(entry.body.arguments)),
                         .may_overlap = options.sharing != Sharing::none};
    request_.results = owners_of_leaves(entry.result_types());
    batch_ = Batch(method, request_.signature);
    module_.keep_reachable({&entry});
    refuse_derived_dispatch(module_);
  }

  // Makes the entry take and give `any`, as a `dynamic` operation does.
  void serve_dynamic_calls(Flags flags) {
    const bool returns_errors = flags.has(Flag::caught);
    request_.boundary.is_shared = flags.has(Flag::shared);
    Function& fn = entry();
    Region body = std::exchange(fn.body, {});
    Builder b(fn, fn.body.ops, fn.location);
    const auto cast = [&](Builder& at, Value* value, const Type& to) {
      return value->type == to ? value : at.op(Opcode::cast, {value}, {to})->result();
    };
    Substitution substitution;
    for (const Value* old : body.arguments) {
      substitution.replace(old, cast(b, fn.add_parameter(TypeKind::any, old->name), old->type));
    }
    substitution.apply(body);
    Op* block = b.op(Opcode::block, {}, types_of(body.yields));
    block->regions.push_back({.ops = body.ops, .yields = body.yields});
    walk(*block, [&](Op& op) {
      if (!op.is(Opcode::return_)) return;
      op.code = Opcode::break_;
      op.target = block;
    });
    fn.body.yields = {cast(b, block->result(), TypeKind::any)};

    request_.is_dispatched = request_.boundary.is_open = true;
    returns_errors_ = returns_errors;
    if (!returns_errors) return;
    // The error's value is like the result, and its numbers are constants.
    request_.signature.results = {request_.signature.results[0], request_.signature.results[0],
                                  Activity::constant};
    request_.results = {0, 1};
    request_.results.resize(1 + error_size, 2);
  }

  Program run() {
    lower_tapes(module_);
    done("lower_tapes");
    each("clear_marks", clear_marks);
    expand_autodiff(module_, [&](const Function& fn, Signature signature, Sharing sharing) {
      signature.strict = request_.signature.strict;
      if (request_.signature.mode < Mode::reverse)
        signature.tape_budget = request_.signature.tape_budget;
      Options options = options_;
      options.sharing = sharing;
      return Pipeline(module_, fn, std::move(signature), options).run_inner();
    });
    done("expand_autodiff");
    if (request_.signature.width > 1) each("refuse_in_batch", refuse_in_batch);
    lower();
    if (request_.signature.mode == Mode::primal) forget_rules();
    Program program{.writes = find_writes()};
    if (options_.sharing == Sharing::watched) each("watch_writes", watch_writes);
    if (options_.optimise) optimise();
    make_tasks();
    if (options_.optimise) optimise_loops();

    if (request_.signature.mode != Mode::primal) {
      request_.boundary = differentiate(module_, request_);
      done("differentiate");
      each("promote_variables", promote_variables);
      each("simplify", simplify);
      if (has_tasks_) share();
      forget_rules();
    }
    if (request_.signature.width > 1) {
      module_.keep_reachable(request_.boundary.entries);
      batch_.widen(module_, request_.boundary);
      done("widen");
    }
    each("clear_marks", clear_marks);
    if (request_.signature.mode != Mode::primal) each("simplify", simplify);
    if (options_.optimise) vectorise();
    finish();
    if (is_tuned(&Tuning::plans_loops)) {
      program.loops =
          plan_loops(module_, Effects(module_, request_.boundary), options_.tuning.planning);
    }
    each("clear_skips", clear_skips);
    program.entry = entry().name;
    if (request_.signature.mode == Mode::split)
      program.pullback = request_.boundary.entries[1]->name;
    program.module = std::move(module_);
    return program;
  }

  // Stops where the derivative is still fit to be differentiated again.
  Inner run_inner() {
    each("refuse_in_inner", refuse_in_inner);
    lower();
    Inner inner{.writes = find_writes()};
    if (request_.signature.mode == Mode::reverse) refuse_restructuring(module_, request_);
    if (options_.optimise) optimise();
    if (options_.optimise) optimise_loops();
    request_.boundary = differentiate(module_, request_);
    done("differentiate");
    each("promote_variables", promote_variables);
    for (const auto& fn : module_.functions) own_shadows(*fn, options_.sharing);
    each("simplify", simplify);
    module_.keep_reachable({&entry()});
    inner.entry = entry().name;
    inner.module = std::move(module_);
    return inner;
  }

 private:
  Function& entry() { return *request_.boundary.entries.front(); }

  [[nodiscard]] bool is_tuned(bool Tuning::* step) const {
    return options_.optimise && !request_.signature.strict && options_.tuning.*step;
  }

  void done(const char* pass) {
    if (options_.after_pass != nullptr) options_.after_pass(pass, module_);
  }

  void each(const char* name, void (*pass)(Function&)) {
    for (const auto& fn : module_.functions) pass(*fn);
    done(name);
  }

  void each(const char* name, void (*pass)(Function&, const Effects&)) {
    const Effects effects(module_, request_.boundary);
    for (const auto& fn : module_.functions) pass(*fn, effects);
    done(name);
  }

  void lower() {
    each("flag_checkpointed_loops", flag_checkpointed_loops);
    lower_tasks(module_);
    done("lower_tasks");
    if (request_.signature.mode >= Mode::reverse) {
      each("refuse_inner_checkpoints", refuse_inner_checkpoints);
      move_tapes_to_memory(module_);
      done("move_tapes_to_memory");
    }
    each("expand_checks", expand_checks);
    lower_handlers(module_, returns_errors_ ? &entry() : nullptr);
    done("lower_handlers");
    each("lower_exits", lower_exits);
    each("flatten_aggregates", flatten_aggregates);
    each("expand_zeros", expand_zeros);
    each("promote_variables", promote_variables);
    each("simplify", simplify);
    module_.keep_reachable(request_.boundary.entries);
  }

  void optimise() {
    prove();
    inline_calls(module_, request_.boundary.entries);
    done("inline_calls");
    each("replace_objects", replace_objects);
    // A forwarded or moved reference makes its sizes equal or invariant, and so its elements'
    // checks.
    for (int round = 0; round < 2; ++round) {
      each("forward_loads", forward_loads);
      each("simplify", simplify);
      each("hoist_loads", hoist_loads);
      prove();
    }
  }

  void make_tasks() {
    const auto starts_tasks = [](const Op& op) {
      return op.has(Flag::parallel) || op.is(Opcode::spawn);
    };
    has_tasks_ = request_.boundary.is_shared || !that_reach(module_, starts_tasks).empty();
    if (!has_tasks_) return;
    outline_tasks(module_, request_.boundary);
    flag_shared_calls(module_, request_.boundary);
    done("outline_tasks");
  }

  void share() {
    module_.keep_reachable(request_.boundary.entries);
    share_adjoints(module_, request_.boundary);
    done("share_adjoints");
    each("simplify", simplify);
  }

  void optimise_loops() {
    each("hoist_checks", hoist_checks);
    prove();
    each("hoist_invariants", hoist_invariants);
    each("forward_loads", forward_loads);
    each("simplify", simplify);
    each("recognise_accumulates", recognise_accumulates);
    if (is_tuned(&Tuning::localises_scratch)) each("localise_scratch", localise_scratch);
    if (is_tuned(&Tuning::finds_winners) && request_.signature.mode >= Mode::reverse) {
      each("differentiate_winners", differentiate_winners);
    }
    module_.keep_reachable(request_.boundary.entries);
  }

  void forget_rules() {
    if (!has_rules_) return;
    drop_rules(module_, request_.boundary);
    if (options_.optimise) inline_calls(module_, request_.boundary.entries);
    done("drop_rules");
  }

  void prove() {
    each("prove_checks", prove_checks);
    each("simplify", simplify);
  }

  void vectorise() {
    prove();
    each("hoist_invariants", hoist_invariants);
    each("remove_dead_stores", remove_dead_stores);
    const bool may_reorder = !request_.signature.strict;
    if (may_reorder) each("split_accumulates", split_accumulates);
    each("strip_loops", strip_loops);
    if (may_reorder) {
      each("defer_checks", defer_checks);
      each("promote_variables", promote_variables);
      each("simplify", simplify);
      each("sink_accumulates", sink_accumulates);
      each("promote_variables", promote_variables);
    }
    each("simplify", simplify);
    if (may_reorder) each("mark_reductions", mark_reductions);
  }

  void finish() {
    // Tasks are cancelled at safepoints.
    if (options_.safepoints || has_tasks_) {
      if (!options_.optimise) each("strip_loops", strip_loops);
      each("place_safepoints", place_safepoints);
    }
    if (has_tasks_) flag_tasks(module_);
    module_.keep_reachable(request_.boundary.entries);
    outline_large_functions(module_, options_.largest_function);
    done("outline_large_functions");
    const Origins origins(module_, request_.boundary);
    for (const auto& fn : module_.functions) scope_allocations(*fn, origins);
    classify_accesses(module_, origins);
    done("finish");
  }

  // Asked as if the arguments were apart, so that every variant of a thunk gives one answer.
  std::vector<bool> find_writes() {
    Boundary apart = request_.boundary;
    apart.may_overlap = false;
    const Effects effects(module_, apart);
    bool writes_any = effects.writes_world();
    std::vector<bool> writes(request_.signature.arguments.size());
    for (PlaceId place = 0; place < effects.origins.places().size(); ++place) {
      if (!effects.is_ever_written(place)) continue;
      const RootId root = effects.origins.places()[place].root;
      const int argument = effects.origins.roots()[root].argument;
      writes_any |= root == world;
      if (argument != no_argument && std::cmp_less(argument, writes.size()))
        writes[argument] = true;
    }
    return writes_any ? std::vector(writes.size(), true) : writes;
  }

  Options options_;
  Module module_;
  bool has_rules_;
  Request request_;
  Batch batch_;
  bool returns_errors_ = false;
  bool has_tasks_ = false;
};

}  // namespace

Program prepare(const Module& module, const std::string& function, const Signature& signature,
                const Options& options) {
  const Function& method = find_method(module, function);
  check_signature(module, method, signature);
  return Pipeline(module, method, signature, options).run();
}

Program prepare_dynamic(const Module& module, const std::string& function, std::size_t arity,
                        Flags flags, const Options& options) {
  const Function& method = find_method(module, function);
  const auto is_pointer = [](const Value* value) { return value->type.is_pointer(); };
  const Region& body = method.body;
  if (body.arguments.size() != arity || body.yields.size() != 1 || !is_pointer(body.yields[0]) ||
      !std::ranges::all_of(body.arguments, is_pointer)) {
    throw Error(Fault::invalid_ir,
                "@" + function + " cannot serve this dynamic call: it must take " +
                    std::to_string(arity) + " object(s) or `any`, and return one",
                module.position(method.location));
  }
  Signature signature;
  if (flags.has(Flag::forward)) signature.mode = Mode::forward;
  if (flags.has(Flag::augmented)) signature.mode = Mode::split;
  const Activity activity =
      signature.mode == Mode::primal ? Activity::constant : Activity::duplicated;
  signature.arguments.assign(arity, activity);
  signature.results = {activity};
  Options own = options;
  if (flags.has(Flag::watched)) own.sharing = Sharing::watched;
  Pipeline pipeline(module, method, signature, own);
  pipeline.serve_dynamic_calls(flags);
  return pipeline.run();
}

}  // namespace adjoin::ad
