// Generated code has no unwind tables, so no exception may leave any of these.
#include "runtime/routines.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory_resource>

#include "gc/reach.h"
#include "runtime/call.h"
#include "runtime/checkpoint/journal.h"
#include "runtime/checkpoint/loop.h"
#include "runtime/inner_shadows.h"
#include "runtime/invoke.h"
#include "runtime/kernels.h"
#include "runtime/tasks/routines.h"
#include "runtime/tasks/team.h"

namespace adjoin::runtime {
namespace {

using jit::Caught;
using jit::Context;
using jit::Site;

void unwind(Context* context, const Site* site) noexcept {
  site->add_to(*call_of(context).failure);
}

// Runs `work` on the call, and gives the status that generated code expects.
template <class Work>
int attempt(Context* context, const Site* site, const Work& work) noexcept {
  Call& call = call_of(context);
  if (call.attempt([&] { work(call); })) return 0;
  unwind(context, site);
  return 1;
}

void fail(Context* context, const Site* site, void* value, std::int64_t code, std::int64_t a,
          std::int64_t b, std::int64_t c) noexcept {
  Call& call = call_of(context);
  call.attempt([&] {
    if (site == nullptr) throw gc::Failure(ADJOIN_INVALID_IR, "`raise` was given no site");
    call.failure.emplace(site->info->status, site->message({a, b, c}), value);
    call.failure->code = code;
    site->add_to(*call.failure);
    if (call.heap()) call.heap()->keep(value);
  });
}

void advise_checkpointing(gc::Failure& failure) {
  if (failure.message.starts_with("out of memory")) failure.message += jit::tape_advice;
}

// Whether they keep so many arrays and objects alive that those may be what fills the memory.
bool tapes_hold_much(const Call& call) {
  constexpr std::int64_t many = 64 * sizeof(gc::Reference);
  const gc::Tape* own = call.latest_tape();
  return (own != nullptr ? *own : call.recording->tape).references.used() >= many;
}

int grow(Context* context, const Site* site, gc::Stack* stack, std::int64_t bytes) noexcept {
  return attempt(context, site, [&](Call& call) {
    try {
      stack->grow(bytes);
    } catch (gc::Failure& failure) {
      if (stack != &call.scoped) advise_checkpointing(failure);
      throw;
    }
  });
}

int shrink(Context* context, const Site* site, gc::Stack* stack, std::int64_t bytes) noexcept {
  return attempt(context, site, [&](Call&) { stack->shrink(bytes); });
}

int new_tape(Context* context, const Site* site, gc::Tape** made) noexcept {
  return attempt(context, site, [&](Call& call) { *made = &call.new_tape(); });
}

int shared_tape(Context* context, const Site* site, std::int64_t number, gc::Tape** made) noexcept {
  return attempt(context, site,
                 [&](Call& call) { *made = &call.shared_tape(static_cast<std::size_t>(number)); });
}

int make_zero(Context* context, const Site* site, std::byte* frame) noexcept {
  return attempt(context, site, [&](Call& call) { run_make_zero(call, *site, frame); });
}

int survey(Context* context, const Site* site, std::byte* frame) noexcept {
  return attempt(context, site, [&](Call& call) { run_survey(call, *site, frame); });
}

int allocate(Context* context, const Site* site, const gc::TypeInfo* type,
             const std::int64_t* sizes, std::int64_t zeroed, gc::Reference* made) noexcept {
  return attempt(context, site, [&](Call& call) {
    const int rank = type->elements != nullptr ? type->elements->rank : type->rank;
    const std::span shape(sizes, static_cast<std::size_t>(rank));
    // A replay that is compared with its first run must not differ in what neither wrote.
    const bool is_compared = call.stretch != nullptr && call.stretch->is_compared();
    const gc::Fill fill = zeroed != 0 || is_compared ? gc::Fill::zeros : gc::Fill::unspecified;
    try {
      *made = call.collector().allocate(call.host, *type, shape, fill);
    } catch (gc::Failure& failure) {
      if (tapes_hold_much(call)) advise_checkpointing(failure);
      throw;
    }
    const bool is_measured = site->code->compiled->options.measures_tape;
    if (call.loops_running == 0 && !is_measured) return;
    const gc::TypeInfo* array = type->is_array ? type : type->elements;
    const std::int64_t bytes =
        type->object_size + (array != nullptr ? gc::dense_bytes(*array, shape) : 0);
    if (is_measured) site->recorded += bytes;
    if (call.loops_running > 0) call.kept_bytes += std::int64_t{gc::cache_line} + bytes;
  });
}

void make_private_shadow(Call& call, const gc::TypeInfo* type, std::byte* value) {
  const gc::Record& record = type != nullptr ? type->reference : record_of_any();
  if (call.stretch != nullptr) {
    std::optional<gc::ZeroShadows>& own = *call.stretch->private_shadows;
    if (!own) own.emplace(gc::ZeroShadows::Purpose::private_shadows);
    return own->replace(record, value, call.collector(), call.host);
  }
  const Team::ShadowsInUse in_use(call, record, value);
  call.recording->private_shadows.replace(record, value, call.collector(), call.host);
}

int private_shadow(Context* context, const Site* site, const gc::TypeInfo* type,
                   std::byte* value) noexcept {
  return attempt(context, site, [&](Call& call) { make_private_shadow(call, type, value); });
}

int watch(Context* context, const Site* site, std::byte* address, std::int64_t bytes) noexcept {
  return attempt(context, site, [&](Call& call) {
    call.team != nullptr ? call.team->watch(address, bytes) : call.watch.check(address, bytes);
  });
}

int check_shadow(Context* context, const Site* site, const std::byte* primal,
                 const std::byte* shadow) noexcept {
  return attempt(context, site, [&](Call& call) {
    std::pmr::monotonic_buffer_resource arena;
    gc::Reach(call.collector_if_any(), &arena)
        .add(site->frame, primal, shadow, 0, site->info->text);
  });
}

int safepoint(Context* context, const Site* site) noexcept {
  return attempt(context, site, [](Call& call) {
    call.refuel();
    if (call.team != nullptr) call.team->cooperate();
    void* raised = nullptr;
    if (!call.may_go_on(&raised)) throw interruption(raised);
  });
}

// Whether the hook succeeded.
bool call_hook(Call& call, const Site& site, std::byte* frame, void*& raised) {
  const auto hook = call.session.hooks.call;
  const jit::SiteInfo& info = *site.info;
  if (hook == nullptr) {
    throw gc::Failure(ADJOIN_MISUSE, "the program calls the host's function \"" + info.text +
                                         "\", but the session has no `call` hook");
  }
  const std::size_t count = info.frame.members().size() - 1;
  std::array<std::byte, 128> buffer;  // NOLINT(*-member-init)
  std::pmr::monotonic_buffer_resource arena(buffer.data(), buffer.size());
  std::pmr::vector<void*> operands(count, &arena);
  for (std::size_t k = 0; k < count; ++k) operands[k] = frame + info.frame.member_offset(k);
  std::byte* result = frame + info.frame.member_offset(count);
  std::byte* end = frame + site.frame.size;
  std::fill(result, end, std::byte{});

  const Call::Rooted rooted(call, site.frame, frame);
  if (hook(call.host, info.text.c_str(), operands.data(), count, result, &raised) != 0) {
    std::fill(result, end, std::byte{});
    return false;
  }
  for (const gc::Slot& slot : site.frame.references) {
    if (!slot.is_array() || frame + slot.offset < result) continue;
    gc::check_array(*slot.type, gc::View::of_array(*slot.type, frame + slot.offset, &arena),
                    "the result of \"" + info.text + "\"");
  }
  return true;
}

// The same, in a checkpointed loop, where only the first run calls the hook.
bool call_hook_once(Call& call, const Site& site, std::byte* frame, void*& raised) {
  const ir::Type& type = site.info->frame;
  const std::int64_t start = type.member_offset(type.members().size() - 1);
  std::vector<gc::Slot> references;
  for (gc::Slot slot : site.frame.references) {
    slot.offset -= start;
    if (slot.offset >= 0) references.push_back(slot);
  }
  checkpoint::Outcome outcome{{frame + start, frame + start + type.members().back().size()},
                              references,
                              site.info->flags.has(ir::Flag::caught)};
  std::ranges::fill(outcome.result, std::byte{});
  if (!checkpoint::recall(call, outcome)) {
    outcome.succeeded = call_hook(call, site, frame, outcome.raised);
    checkpoint::remember(call, outcome);
  }
  raised = outcome.raised;
  return outcome.succeeded;
}

int host(Context* context, const Site* site, std::byte* frame, Caught* caught) noexcept {
  bool succeeded = false;
  void* raised = nullptr;
  if (attempt(context, site, [&](Call& call) {
        succeeded =
            (call.stretch != nullptr ? call_hook_once : call_hook)(call, *site, frame, raised);
      })) {
    return 1;
  }
  *caught = succeeded ? Caught{} : Caught{raised, ADJOIN_CODE_HOST, site};
  if (succeeded || site->info->flags.has(ir::Flag::caught)) return 0;
  fail(context, site, raised, ADJOIN_CODE_HOST, 0, 0, 0);
  return 1;
}

// The results of `dynamic.caught`. The shadows are there only if it is differentiated.
struct CaughtResults {
  void* result;
  Caught caught;
  void* result_shadow;
  void* value_shadow;
};

// Turns the call's failure into those results.
void catch_failure(Call& call, const Site& site, CaughtResults& results) {
  const gc::Failure failure = *std::exchange(call.failure, std::nullopt);
  results.result = nullptr;
  results.caught = {failure.value, failure.code, &site.code->reworded(site, failure.message)};
  const ir::Flags flags = site.info->flags;
  if (!flags.has(ir::Flag::forward) && !flags.has(ir::Flag::augmented)) return;
  results.result_shadow = nullptr;
  results.value_shadow = failure.value;
  const Call::Rooted rooted(call, record_of_any(),
                            reinterpret_cast<std::byte*>(&results.caught.value));
  make_private_shadow(call, nullptr, reinterpret_cast<std::byte*>(&results.value_shadow));
}

int do_nothing() noexcept { return 0; }

[[gnu::noinline]] const jit::Target* dispatch_slowly(Call& call, const Site* site,
                                                     void* const* operands,
                                                     void** results) noexcept {
  const jit::Target* target = nullptr;
  if (call.attempt([&] { target = &call.session.dispatcher.find(call, *site, operands); })) {
    return target;
  }
  if (call.failure->status == ADJOIN_PROGRAM_FAILED && site->info->flags.has(ir::Flag::caught) &&
      call.attempt(
          [&] { catch_failure(call, *site, *reinterpret_cast<CaughtResults*>(results)); })) {
    static const jit::Target nothing{reinterpret_cast<const void*>(&do_nothing),
                                     reinterpret_cast<const void*>(&do_nothing)};
    return &nothing;
  }
  unwind(&call, site);
  return nullptr;
}

const jit::Target* dispatch(Context* context, const Site* site, void* const* operands,
                            void** results) noexcept {
  Call& call = call_of(context);
  const jit::Target* target = Dispatcher::find_cached(call.session, *site, operands);
  return target != nullptr ? target : dispatch_slowly(call, site, operands, results);
}

int kernel(Context* context, const Site* site, jit::KernelCall* operation) noexcept {
  return attempt(context, site, [&](Call& call) {
    call.fuel -= std::min(call.fuel, run_kernel(*operation, *site->code->blas));
  });
}

int checkpointed(Context* context, const Site* site, jit::Run segment, std::byte* frame) noexcept {
  Call& call = call_of(context);
  checkpoint::run_loop(call, *site, segment, frame);
  if (!call.failure) return 0;
  // A failure inside the loop has its line already.
  if (call.failure->trace.empty()) {
    unwind(context, site);
  }
  return 1;
}

int recall(Context* context, const Site* site, std::byte* start, std::int64_t size,
           bool* is_known) noexcept {
  return attempt(context, site, [&](Call& call) {
    checkpoint::Outcome outcome{{start, start + size}};
    *is_known = checkpoint::recall(call, outcome);
  });
}

int remember(Context* context, const Site* site, std::byte* start, std::int64_t size) noexcept {
  return attempt(context, site,
                 [&](Call& call) { checkpoint::remember(call, {{start, start + size}}); });
}

void recorded(const Site* site, std::int64_t bytes) noexcept { site->recorded += bytes; }

void write_barrier(Context* context, void* parent, void* child) noexcept {
  const Call& call = call_of(context);
  call.session.collector->write_barrier(call.host, parent, child);
}

}  // namespace

jit::Routines routines_of(const Session& session) {
  jit::Routines routines{.invoke = invoke,
                         .fail = fail,
                         .unwind = unwind,
                         .grow = grow,
                         .shrink = shrink,
                         .new_tape = new_tape,
                         .shared_tape = shared_tape,
                         .make_zero = make_zero,
                         .survey = survey,
                         .allocate = allocate,
                         .private_shadow = private_shadow,
                         .watch = watch,
                         .check_shadow = check_shadow,
                         .safepoint = safepoint,
                         .host = host,
                         .dispatch = dispatch,
                         .checkpointed = checkpointed,
                         .recall = recall,
                         .remember = remember,
                         .recorded = recorded,
                         .kernel = kernel,
                         .write_barrier = write_barrier,
                         .type_of = session.hooks.type_of};
  add_task_routines(routines);
  return routines;
}

}  // namespace adjoin::runtime
