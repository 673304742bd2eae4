// The life of a tape: recorded, ready, pulled back, spent.
#include "runtime/tape.h"

#include <algorithm>
#include <utility>

namespace adjoin::runtime {
namespace {

bool is_same_reference(const gc::Slot& slot, const std::byte* a, const std::byte* b) {
  if (!slot.is_array()) return gc::load<void*>(a) == gc::load<void*>(b);
  const gc::View one = gc::View::of_array(*slot.type, a);
  const gc::View other = gc::View::of_array(*slot.type, b);
  if (one.is_empty()) return one.shape() == other.shape();
  return one.at.data == other.at.data && gc::same_strides(one.axes, other.axes);
}

}  // namespace

Tape::Tape(const Thunk& augmented, bool host_traces)
    : Roots(augmented.method->session->movement.elements),
      session_(augmented.method->session),
      interface_(augmented.interface),
      key_(augmented.key()),
      host_traces_(host_traces && session_->has_collector()),
      frame_(static_cast<std::size_t>(interface_->frame.size)),
      recording_(std::in_place, *session_, augmented.signature().tape_budget) {}

Tape::~Tape() { spend(); }

void Tape::start(const Code& code, const std::byte* frame) {
  code_ = code.shared_from_this();
  std::copy_n(frame, frame_.size(), frame_.begin());
}

void Tape::hold(void* owner) {
  if (owner == nullptr || session_->has_collector()) return;
  held_.push_back(owner);
  gc::Heap::retain(owner);
}

void Tape::claim(const Thunk& pullback) {
  if (pullback.method->session != session_ || pullback.key() != key_) {
    throw gc::Failure(ADJOIN_TAPE_MISMATCH,
                      "the tape was made by another thunk: pull it back with the same method and "
                      "signature that recorded it");
  }
  State found = State::ready;
  if (state_.compare_exchange_strong(found, State::claimed)) return;
  throw gc::Failure(ADJOIN_TAPE_SPENT,
                    found == State::spent
                        ? "the tape has been pulled back already: retain it to use it again. A "
                          "pullback that fails spends its tape even so: record another"
                        : "the tape is being pulled back by another call: wait for that to end");
}

void Tape::check_shadows(const Interface& pullback, const std::byte* frame) const {
  for (const Interface::Item& item : pullback.arguments) {
    if (item.role != Interface::Role::shadow) continue;
    for (const gc::Slot& slot : item.record.references) {
      const std::int64_t offset = item.offset + slot.offset;
      if (slot.differentiable && !is_same_reference(slot, frame_.data() + offset, frame + offset)) {
        throw gc::Failure(ADJOIN_INVALID_SHADOW,
                          "the shadow of " + pullback.names[item.parameter] +
                              " is not the one that the forward pass had: pass the same to both");
      }
    }
  }
}

void Tape::put_down(const Call& call) {
  heap_ = call.heap();
  gc::Collector* collector = call.collector_if_any();
  if (rooted_in_ == nullptr && collector != nullptr && !host_traces_) {
    collector->add_roots(*this);
    rooted_in_ = collector;
  }
  state_ = State::ready;
}

void Tape::spend() noexcept {
  state_ = State::spent;
  if (rooted_in_ != nullptr) std::exchange(rooted_in_, nullptr)->remove_roots(*this);
  recording_.reset();
  heap_.reset();
  for (void* owner : std::exchange(held_, {})) gc::Heap::release(owner);
}

void Tape::trace(gc::Tracer& tracer) {
  if (state_ != State::ready) return;
  recording_->trace(tracer);
  tracer.trace(saved_shadows(), saved_frame());
}

}  // namespace adjoin::runtime
