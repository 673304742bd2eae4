// Roots a call, and shows a collector all that it holds.
#include "runtime/call.h"

#include <algorithm>
#include <span>
#include <utility>

#include "runtime/handles.h"
#include "runtime/native_stack.h"
#include "runtime/tasks/fiber.h"
#include "runtime/tasks/locks.h"
#include "runtime/tasks/team.h"

namespace adjoin::runtime {
namespace {

// An iteration takes some nanoseconds, so this is some milliseconds.
constexpr std::int64_t work_between_safepoints = std::int64_t{1} << 19;

gc::Meter meter_with(const Session& session, std::uint64_t budget) {
  gc::Meter meter = session.tape_meter();
  if (budget == 0) return meter;
  meter.budget = std::make_shared<gc::Budget>(std::min<std::uint64_t>(budget, gc::max_bytes));
  return meter;
}

}  // namespace

Recording::Recording(Session& session, std::uint64_t budget, Purpose purpose)
    : meter(meter_with(session, budget)), tape(session.pool, meter), private_shadows(purpose) {}

void Recording::trace(gc::Tracer& tracer) {
  tape.trace(tracer);
  private_shadows.trace(tracer);
  structure.trace(tracer);
  if (tasks) tasks->trace(tracer);
}

Call::Rooted::Rooted(Call& call, const gc::Record& record, std::byte* value)
    : call_(call), outer_(std::exchange(call.rooted_, this)), record_(record), value_(value) {}

Call::Call(Session& owner, const adjoin_call& options)
    : Context(owner.pool),
      Roots(owner.movement.elements),
      session(owner),
      host(options.host),
      retains_tape((options.flags & ADJOIN_RETAIN_TAPE) != 0) {
  stack_limit = runtime::stack_limit(options.stack_limit);
  refuel();
}

Call::Call(Team& of, const Seat& seat)
    : Context(of.root.session.pool),
      Roots(of.root.session.movement.elements),
      session(of.root.session),
      host(seat.host),
      retains_tape(of.root.retains_tape),
      recording(of.root.recording),
      team(&of) {
  stack_limit = seat.stack_limit;
  refuel();
}

Call::~Call() {
  if (collector_ != nullptr) collector_->remove_roots(*this);
}

void Call::attach(std::shared_ptr<gc::Heap> heap) {
  heap_ = std::move(heap);
  gc::Collector* chosen = heap_.get();
  if (session.collector) chosen = &*session.collector;
  if (chosen != nullptr) chosen->add_roots(*this);
  collector_ = chosen;
}

gc::Collector& Call::collector() {
  if (collector_ == nullptr) attach(session.make_heap());
  return *collector_;
}

Team& Call::make_team() {
  if (team == nullptr) team = (own_team_ = std::make_unique<Team>(*this)).get();
  return *team;
}

void Call::finish() noexcept {
  if (team != nullptr && failure) team->cancel();
  if (!locks.empty()) release_locks(*this, 0);
  if (team == nullptr) return;
  while (!children.empty()) team->join(*this, *children.begin());
  if (!own_team_) return;
  own_team_->disband();
  own_team_.reset();
  team = nullptr;
}

// Hooks and exceptions belong on the thread's own stack.
bool Call::attempt_off_fiber(void (*run)(const void*), const void* work) noexcept {
  Fiber& own = *std::exchange(fiber, nullptr);
  const std::uintptr_t limit = std::exchange(stack_limit, own.outer_stack_limit);
  bool succeeded = false;
  const auto errand = [&] { succeeded = attempt_here([&] { run(work); }); };
  own.run_outside(std::cref(errand));  // which a std::function holds without allocating
  fiber = &own;
  stack_limit = limit;
  return succeeded;
}

const gc::Tape* Call::latest_tape() const { return tapes_.empty() ? nullptr : &tapes_.front(); }

void Call::drop_tapes_after(const gc::Tape* latest) {
  while (latest_tape() != latest) tapes_.pop_front();
}

gc::Tape& Call::new_tape() { return tapes_.emplace_front(session.pool, tape_meter()); }

gc::Tape& Call::shared_tape(std::size_t number) {
  while (shared_tapes_.size() <= number) {
    shared_tapes_.push_back(std::make_unique<gc::Tape>(session.pool, tape_meter()));
  }
  return *shared_tapes_[number];
}

void Call::refuel() { fuel = work_between_safepoints; }

bool Call::may_go_on(void** raised) const noexcept {
  // Code may root nothing here for Adjoin's own heap, in which the hook might start another call.
  const gc::Heap::Pause pause(heap_.get());
  return session.hooks.safepoint == nullptr || session.hooks.safepoint(host, raised) == 0;
}

void Call::hand_over(const gc::Record& record, const std::byte* value) {
  if (session.has_collector()) return;
  for (const gc::Slot& slot : record.references) {
    void* owner = gc::load<void*>(value + slot.offset);
    if (slot.is_array()) gc::Heap::retain(owner);
    if (heap_ && (!slot.is_array() || !slot.type->record.references.empty())) heap_->keep(owner);
  }
}

std::optional<gc::Failure> Call::take_failure() noexcept {
  if (failure && failure->value != nullptr) failure->value_owner = heap_;
  return std::move(failure);
}

void Call::trace(gc::Tracer& tracer) {
  for (gc::RootFrame* frame = frames; frame != nullptr; frame = frame->caller) {
    for (gc::Reference& slot : std::span(frame->slots(), static_cast<std::size_t>(frame->count))) {
      tracer.trace(slot);
    }
  }
  for (const Rooted* rooted = rooted_; rooted != nullptr; rooted = rooted->outer_) {
    tracer.trace(rooted->record_, rooted->value_);
  }
  for (const gc::Tape& tape : tapes_) tape.trace(tracer);
  for (const auto& tape : shared_tapes_) tape->trace(tracer);
  if (new_shadows != nullptr) new_shadows->trace(tracer);
  for (HeldLock& lock : locks) tracer.trace(lock.start);
  if (failure) tracer.trace(failure->value);
  if (team != own_team_.get()) return;
  if (team != nullptr) team->trace(tracer);
  if (recording != nullptr) recording->trace(tracer);
  watch.trace(tracer);
}

std::shared_ptr<gc::Heap> heap_of(const Session& session, const adjoin_call& options, bool needed) {
  if (options.heap == nullptr) {
    if (!needed || session.has_collector()) return nullptr;
    throw gc::Failure(ADJOIN_MISUSE,
                      "the arguments or results hold objects, or arrays of references, so the call "
                      "needs a heap: see adjoin_heap_create");
  }
  if (required(options.heap, "heap").session != &session) {
    throw gc::Failure(ADJOIN_MISUSE, "the call's heap belongs to another session");
  }
  return options.heap->heap;
}

gc::Failure interruption(void* raised) {
  return {ADJOIN_INTERRUPTED, "the call was interrupted", raised};
}

const gc::Record& record_of_any() {
  static const gc::Record record = gc::TypeTable().record(ir::TypeKind::any);
  return record;
}

}  // namespace adjoin::runtime
