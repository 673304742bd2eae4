#include "runtime/checkpoint/state.h"

#include <algorithm>
#include <string>

#include "gc/graph.h"
#include "ir/segment.h"
#include "runtime/checkpoint/journal.h"

namespace adjoin::runtime::checkpoint {
namespace {

void copy_slots(std::span<const gc::Slot> slots, const std::byte* from, std::byte* to) {
  for (const gc::Slot& slot : slots) std::copy_n(from + slot.offset, slot.size, to + slot.offset);
}

void append_numbers(std::string& bytes, const gc::Record& record, const std::byte* at) {
  for (const auto* slots : {&record.floats, &record.integers}) {
    for (const gc::Slot& slot : *slots) {
      bytes.append(reinterpret_cast<const char*>(at + slot.offset),
                   static_cast<std::size_t>(slot.size));
    }
  }
}

}  // namespace

void move_adjoints(const Adjoints& from, const Adjoints& to) {
  const auto alike = [](const gc::View& a, const gc::View& b) {
    return a.record == b.record &&
           std::ranges::equal(a.axes, b.axes, {}, &gc::Axis::size, &gc::Axis::size);
  };
  if (!std::ranges::equal(from, to, alike)) diverged();
  for (std::size_t k = 0; k < from.size(); ++k) gc::move_floats(from[k], to[k]);
}

State::State(Call& call, const jit::Site& site, const std::byte* frame)
    : site_(site), value_(frame, frame + site.frame.size), shared_(value_), record_(site.frame) {
  auto slot = site.frame.references.begin();
  for (std::size_t k = 1; const char role : site.info->text) {
    if (!site.info->frame.members()[k++].is_reference()) continue;
    if (role == ir::role::saved) overwritten_.push_back(*slot);
    if (role == ir::role::state) {
      primals_.push_back(*slot);
    } else {
      (role == ir::role::state_shadow ? shadows_ : shared_record_.references).push_back(*slot);
    }
    ++slot;
  }
  pin_shadows(call);
  for (const gc::Graph::Part& part : gc::Graph(overwritten_, frame, nullptr).parts) {
    overwritten_bytes_ += gc::dense_bytes(*part.type, part.view.shape());
  }
}

void State::pin_shadows(const Call& call) {
  const gc::Graph graph(shadows_, value_.data(), call.collector_if_any());
  for (const gc::Graph::Part& part : graph.parts) {
    if (part.kind == gc::Graph::Kind::elements || !part.type->differentiable) continue;
    const gc::Slot pin{std::ssize(value_), part.type->reference.size, part.type, true};
    value_.resize(value_.size() + static_cast<std::size_t>(pin.size));
    std::byte* at = value_.data() + pin.offset;
    pin.is_array() ? part.view.write(at) : gc::store(at, part.view.at.owner);
    shadows_.push_back(pin);
    record_.references.push_back(pin);
  }
}

void State::save_overwritten(Call& call) {
  if (overwritten_bytes_ == 0) return;
  saving_ = std::make_unique<gc::Image>(shared_, overwritten_, std::span<const gc::Slot>(), nullptr,
                                        call.session.pool);
  std::vector<std::byte> copy(shared_.size());
  saving_->restore(copy.data(), &call.collector(), call.host);
  copy_slots(overwritten_, copy.data(), shared_.data());
  saving_.reset();
}

std::unique_ptr<gc::Image> State::save(const Call& call) const {
  return std::make_unique<gc::Image>(value_, primals_, shadows_, call.collector_if_any(),
                                     call.session.pool);
}

std::int64_t State::bytes(const Call& call) const {
  return gc::Image::measure(value_, primals_, shadows_, call.collector_if_any(), call.session.pool);
}

void State::restore(Call& call, gc::Image& image) {
  forget();
  const bool allocates = !primals_.empty() || !shadows_.empty();
  image.restore(value_.data(), allocates ? &call.collector() : nullptr, call.host);
  copy_slots(shared_record_.references, shared_.data(), value_.data());
}

void State::forget() { std::ranges::fill(value_, std::byte{}); }

Adjoints State::adjoints(const Call& call) const {
  Adjoints views;
  gc::Graph graph(shadows_, value_.data(), call.collector_if_any());
  for (gc::Graph::Part& part : graph.parts) {
    if (part.view.record->floats.empty() || part.view.is_empty()) continue;
    views.push_back(std::move(part.view));
  }
  return views;
}

Key State::digest(const Call& call) const {
  constexpr std::size_t batch = 1 << 16;
  Key key;
  std::string bytes;
  const auto absorb = [&] {
    key = KeyBuilder().add(key).add(hash(bytes)).key();
    bytes.clear();
  };
  append_numbers(bytes, site_.frame, value_.data());
  const gc::Graph graph(primals_, value_.data(), call.collector_if_any());
  for (const gc::Graph::Part& part : graph.parts) {
    gc::for_each_element(part.view, [&](const std::byte* at) {
      append_numbers(bytes, *part.view.record, at);
      if (bytes.size() >= batch) absorb();
    });
  }
  absorb();
  return key;
}

void State::trace(gc::Tracer& tracer) {
  tracer.trace(record_, value_.data());
  tracer.trace(shared_record_, shared_.data());
  if (saving_) saving_->trace(tracer);
}

}  // namespace adjoin::runtime::checkpoint
