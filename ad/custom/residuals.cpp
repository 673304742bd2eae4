// An array among a rule's residuals stands for its contents when the rule returned. Most are never
// written again, and are kept as they are.
#include <algorithm>

#include "ad/custom/rules.h"
#include "ad/custom/structures.h"
#include "ir/analysis/effects.h"
#include "ir/rewrite.h"
#include "ir/ties.h"

namespace adjoin::ad {

using namespace ir;

namespace {

class Protection {
 public:
  Protection(const Module& module, const Boundary& boundary, Mode mode)
      : effects_(module, boundary),
        origins_(effects_.origins),
        entry_(boundary.entries.front()),
        is_split_(mode == Mode::split),
        is_shared_(origins_.roots().size()) {
    for (const auto& fn : module.functions) {
      if (fn->is_passive) continue;
      walk(fn->body, [&](const Op& op) {
        if (is_passive_call(op)) share(op.operands);
        if (is_tie(op)) share(op.results);
      });
    }
  }

  void run(Function& fn) const {
    rebuild_all(fn, fn.body, [&](Op& op, Builder& b) {
      if (op.is(Opcode::with_pullback) && !effects_.in(fn).nesting.is_doomed(op)) {
        for (Value*& residual : std::span(op.operands).last(tied_residuals(op).size())) {
          const Type& type = residual->type;
          if (!type.is(TypeKind::array) || holds_references(type.element())) continue;
          const auto may_change = [&](RootId root) { return may_change_after(op, fn, root); };
          if (std::ranges::any_of(origins_.of(residual), may_change)) {
            residual = copy_array(b, residual);
          }
        }
      }
      b.append(&op);
    });
  }

 private:
  void share(const Values& values) {
    for (const Value* value : values) {
      if (value->defined_by(Opcode::derivative_of) != nullptr) continue;
      origins_.mark_reachable(origins_.of(value), is_shared_);
    }
  }

  [[nodiscard]] bool may_change_after(const Op& tie, const Function& fn, RootId id) const {
    const Root& root = origins_.roots()[id];
    // The rule made it for itself, or it is a shadow.
    if (id != world && root.argument == no_argument && !is_shared_[id]) return false;
    if (is_split_ && root.is_visible) return true;
    const FunctionEffects& effects = effects_.in(fn);
    const Nesting& nesting = effects.nesting;
    Span window{nesting.position(tie), nesting.end()};
    for (const Op* loop = nesting.loop(tie); loop != nullptr; loop = nesting.loop(*loop)) {
      window.first = nesting.position(*loop);
    }
    return std::ranges::any_of(root.places, [&](PlaceId place) {
      return &fn == entry_ ? effects.is_written(place, window) : effects_.is_ever_written(place);
    });
  }

  const Effects effects_;
  const Origins& origins_;
  const Function* entry_;
  bool is_split_;
  std::vector<bool> is_shared_;  // between a rule and the code that calls it
};

}  // namespace

void protect_residuals(Module& module, const Boundary& boundary, Mode mode) {
  if (mode == Mode::forward || std::ranges::none_of(module.functions, &Function::is_passive))
    return;
  const Protection protection(module, boundary, mode);
  for (const auto& fn : module.functions) {
    if (!fn->is_passive) protection.run(*fn);
  }
}

}  // namespace adjoin::ad
