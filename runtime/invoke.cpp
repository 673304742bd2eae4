// Enter, run, leave. Whatever happens in the first two, the last puts everything in order.
#include "runtime/invoke.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory_resource>

#include "runtime/handles.h"
#include "runtime/tape.h"

namespace adjoin::runtime {
namespace {

using Item = Interface::Item;
using Role = Interface::Role;

class Invocation {
 public:
  Invocation(const Thunk& thunk, const adjoin_call& options, void* const* values)
      : thunk_(thunk),
        interface_(*thunk.interface),
        options_(options),
        arguments_(values),
        results_(values + interface_.arguments.size()),
        arena_(buffer_.data(), buffer_.size(), std::pmr::new_delete_resource()),
        frame_(static_cast<std::size_t>(interface_.frame.size / 8), &arena_),
        call_(*thunk.method->session, options) {}

  std::optional<gc::Failure> run() noexcept {
    const Call::Rooted rooted(call_, interface_.frame, frame());
    const bool entered = call_.attempt([&] {
      read_arguments();
      interface_.pass == Pass::pullback ? enter_pullback() : enter();
    });
    if (entered) {
      thunk_.run_function (*code_)(&call_, frame());
      call_.finish();
    } else if (call_.failure->trace.empty()) {
      call_.attempt([&] { call_.failure->trace.push_back(thunk_.method->position()); });
    }
    leave(entered);
    if (!call_.failure) write_results();
    return call_.take_failure();
  }

 private:
  std::byte* frame() { return reinterpret_cast<std::byte*>(frame_.data()); }
  [[nodiscard]] bool retains() const { return (options_.flags & ADJOIN_RETAIN_TAPE) != 0; }

  void read_arguments() {
    const std::size_t count = interface_.arguments.size();
    for (std::size_t k = 0; k < count + interface_.results.size(); ++k) {
      if (arguments_[k] == nullptr) refuse_null(k < count, k < count ? k : k - count);
    }
    for (std::size_t k = 0; k < count; ++k) {
      const Item& item = interface_.arguments[k];
      // By the time of a pullback the primals may be gone.
      if (interface_.pass == Pass::pullback && item.role == Role::primal) continue;
      std::memcpy(frame() + item.offset, arguments_[k], static_cast<std::size_t>(item.record.size));
    }
  }

  void enter() {
    call_.attach(heap_of(call_.session, options_, interface_.needs_heap));
    if (interface_.mode == ad::Mode::split) {
      const bool host_traces = (options_.flags & ADJOIN_HOST_TRACES_TAPE) != 0;
      handle_ = std::make_unique<adjoin_tape>(
          adjoin_tape{.tape = std::make_shared<Tape>(thunk_, host_traces)});
      use_tape(handle_->tape);
    } else {
      call_.recording = &own_recording_.emplace(call_.session, thunk_.signature().tape_budget);
    }
    // Compiling a variant may let the collector run, so the survey is over by then.
    code_ = &thunk_.code(survey(), call_.host);
    if (tape_) tape_->start(*code_, frame());
  }

  // Each lane of a batch is surveyed as a call of its own would be.
  ad::Sharing survey() {
    if (interface_.frame.references.empty()) return ad::Sharing::none;
    ad::Sharing sharing = ad::Sharing::none;
    Lanes lanes(&arena_);
    for (std::size_t lane = interface_.width; lane-- > 0;) sharing = survey(lane, sharing, lanes);
    return sharing;
  }

  ad::Sharing survey(std::size_t lane, ad::Sharing sharing, Lanes& lanes) {
    const std::vector<bool>& writes = thunk_.writes();
    // A primal that only reads cares nothing for what is shared, however large the graph is.
    const bool only_reads =
        interface_.mode == ad::Mode::primal && std::ranges::find(writes, true) == writes.end();
    gc::Reach reach(call_.collector_if_any(), &arena_,
                    only_reads ? gc::Reach::Depth::value_only : gc::Reach::Depth::all);
    const std::vector<Item>& items = interface_.arguments;
    for (auto item = items.begin(); item != items.end(); ++item) {
      if (item->role != Role::primal || item->record.references.empty()) continue;
      const bool has_shadow = item + 1 != items.end() && item[1].role == Role::shadow;
      reach.add(item->record, frame() + item->offset,
                has_shadow ? frame() + item[1 + static_cast<std::ptrdiff_t>(lane)].offset : nullptr,
                item->parameter, interface_.names[item->parameter]);
    }
    if (only_reads) return ad::Sharing::none;

    const bool pulls_back = interface_.mode == ad::Mode::reverse || tape_;
    sharing =
        std::max(sharing, find_sharing(reach, writes, interface_.names, call_.watch, &arena_));
    if (interface_.width > 1) lanes.add(reach, lane, writes, pulls_back);
    if (pulls_back) save_for_reverse(reach);
    if (lane > 0) return sharing;
    lanes.check_apart(interface_.names);
    if (sharing != ad::Sharing::none ||
        thunk_.code(sharing, call_.host).compiled->object.makes_private_shadows) {
      call_.recording->private_shadows.expect(reach);
    }
    return sharing;
  }

  void save_for_reverse(const gc::Reach& reach) {
    for (const gc::Region& region : reach.regions()) {
      if (region.has_shadow() && thunk_.writes()[region.argument]) {
        call_.recording->structure.save(region.shadow);
      }
      if (tape_ && !region.is_object) {
        tape_->hold(region.primal.at.owner);
        tape_->hold(region.shadow.at.owner);
      }
    }
  }

  void enter_pullback() {
    const auto* handle = gc::load<const adjoin_tape*>(frame() + interface_.tape()->offset);
    required(handle, "tape").tape->claim(thunk_);
    use_tape(handle->tape);
    tape_->check_shadows(interface_, frame());
    call_.attach(tape_->heap());
    code_ = &tape_->code();
    if (retains()) tape_->recording().tape.preserve();
  }

  void use_tape(const std::shared_ptr<Tape>& tape) {
    tape_ = tape;
    call_.recording = &tape_->recording();
    saved_shadows_.emplace(call_, tape_->saved_shadows(), tape_->saved_frame());
    gc::store(frame() + interface_.tape()->offset, &tape_->recording().tape);
  }

  void leave(bool entered) noexcept {
    const bool is_pullback = interface_.pass == Pass::pullback;
    const bool awaits_pullback = tape_ && !is_pullback && !call_.failure;
    if (entered && !awaits_pullback) {
      call_.recording->structure.restore(call_.collector_if_any(), call_.host);
    }
    if (!tape_) return;
    saved_shadows_.reset();
    call_.recording = nullptr;
    if (is_pullback && !entered) {
      tape_->give_up();
      return;
    }
    const bool again = is_pullback && retains() && !call_.failure;
    if (again) {
      tape_->recording().tape.rewind();
      tape_->recording().private_shadows.zero_again();
    }
    const bool kept = (again || awaits_pullback) && call_.attempt([&] { tape_->put_down(call_); });
    if (!kept) tape_->spend();
  }

  void write_results() noexcept {
    if (handle_) gc::store(frame() + interface_.tape()->offset, handle_.release());
    for (std::size_t k = 0; const Item& item : interface_.results) {
      call_.hand_over(item.record, frame() + item.offset);
      std::memcpy(results_[k++], frame() + item.offset, static_cast<std::size_t>(item.record.size));
    }
  }

  const Thunk& thunk_;
  const Interface& interface_;
  const adjoin_call& options_;
  void* const* arguments_;
  void* const* results_;

  // A call with a few arrays takes nothing from malloc.
  std::array<std::byte, 3072> buffer_;  // NOLINT(*-member-init)
  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::vector<std::int64_t> frame_;

  std::optional<Recording> own_recording_;
  std::shared_ptr<Tape> tape_;
  std::unique_ptr<adjoin_tape> handle_;  // of a new tape
  Call call_;
  std::optional<Call::Rooted> saved_shadows_;
  const Code* code_ = nullptr;
};

}  // namespace

void refuse_null(bool is_argument, std::size_t index) {
  throw gc::Failure(ADJOIN_MISUSE, std::string("the pointer to ") +
                                       (is_argument ? "argument " : "result ") +
                                       std::to_string(index) + " is NULL");
}

adjoin_status invoke(const adjoin_thunk* thunk, const adjoin_call* options, adjoin_error** error,
                     void* const* values, adjoin_entry entry) noexcept {
  std::optional<gc::Failure> failure;
  try {
    const adjoin_call given = read_sized(options, "adjoin_call");
    const Thunk& called = *required(thunk, "thunk").thunk;
    if (called.entry() != entry) {
      throw gc::Failure(ADJOIN_MISUSE, "the entry point that was called is another thunk's");
    }
    failure = Invocation(called, given, values).run();
  } catch (...) {
    failure = gc::Failure::current();
  }
  return report(std::move(failure), error);
}

}  // namespace adjoin::runtime
