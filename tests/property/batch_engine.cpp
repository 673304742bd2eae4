// Runs one derivative as a lane of a batch. The lane before it has zero shadows and seeds, and the
// others have junk, so anything that leaks between lanes, or that one skips for all, shows.
#include <utility>

#include "tests/property/engine.h"

namespace adjoin::testing {
namespace {

class BatchEngine final : public Engine {
 public:
  BatchEngine(std::unique_ptr<Engine> batch, const Setting& setting, std::size_t lane)
      : batch_(std::move(batch)),
        signature_(setting.signature),
        heap_(setting.heap),
        lane_(lane),
        copies_(signature_.width) {}

  Outcome call(const TypedData& arguments, const Types& results) override {
    const std::vector<bool> given = shadows_among(signature_.arguments, arguments.types.size());
    const std::vector<bool> made = shadows_among(signature_.results, results.size());
    return narrow(batch_->call(widen(arguments, given), widen(results, made)), made);
  }

  Outcome pull_back(const TypedData& seeds, const Types& gradients) override {
    const std::vector<bool> made(gradients.size(), true);
    const TypedData wide = widen(seeds, std::vector(seeds.types.size(), true));
    return narrow(batch_->pull_back(wide, widen(gradients, made)), made);
  }

 private:
  // What follows the primals and their shadows is seeds or gradients.
  static std::vector<bool> shadows_among(const std::vector<ad::Activity>& activities,
                                         std::size_t count) {
    std::vector<bool> is_wide;
    for (const ad::Activity activity : activities) {
      is_wide.push_back(false);
      if (has_shadow(activity)) is_wide.push_back(true);
    }
    is_wide.resize(count, true);
    return is_wide;
  }

  Datum another(const ir::Type& type, const Datum& own, std::size_t lane) {
    Heap::Copies& copies = copies_[lane];
    Data parts = leaves_of(type, own);
    for (Datum& part : parts) part = heap_.make_zero(part, copies);
    const double junk = (lane + 1) % signature_.width == lane_ ? 0 : 0.5;
    const auto spoil = [&](Data& cells) {
      for (Datum& cell : cells) cell.real = junk;
    };
    spoil(parts);
    for (const auto& [original, buffer] : copies.buffers) spoil(buffer->cells);
    for (const auto& [original, object] : copies.objects) {
      for (auto& [name, cells] : object->fields) spoil(cells);
    }
    return heap_.assemble(type, parts);
  }

  TypedData widen(const TypedData& list, const std::vector<bool>& is_wide) {
    TypedData wide;
    for (std::size_t k = 0; k < is_wide.size(); ++k) {
      for (std::size_t lane = 0; lane < (is_wide[k] ? signature_.width : 1); ++lane) {
        const bool is_own = !is_wide[k] || lane == lane_;
        wide.add(list.types[k],
                 is_own ? list.values[k] : another(list.types[k], list.values[k], lane));
      }
    }
    return wide;
  }

  [[nodiscard]] Types widen(const Types& types, const std::vector<bool>& is_wide) const {
    Types wide;
    for (std::size_t k = 0; k < types.size(); ++k) {
      wide.insert(wide.end(), is_wide[k] ? signature_.width : 1, types[k]);
    }
    return wide;
  }

  [[nodiscard]] Outcome narrow(Outcome outcome, const std::vector<bool>& is_wide) const {
    if (outcome.failure) return outcome;
    Data own;
    for (std::size_t next = 0; const bool wide : is_wide) {
      own.push_back(outcome.results.at(next + (wide ? lane_ : 0)));
      next += wide ? signature_.width : 1;
    }
    return {own};
  }

  std::unique_ptr<Engine> batch_;
  ad::Signature signature_;
  Heap& heap_;
  std::size_t lane_;
  std::vector<Heap::Copies> copies_;
};

}  // namespace

std::unique_ptr<Engine> make_lane_engine(std::unique_ptr<Engine> batch, const Setting& setting,
                                         std::size_t lane) {
  return std::make_unique<BatchEngine>(std::move(batch), setting, lane);
}

}  // namespace adjoin::testing
