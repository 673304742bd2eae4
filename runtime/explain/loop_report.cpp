// Says how each loop was compiled. An obstacle that shows in the IR is named in preference to
// LLVM's, which knows nothing of tapes, checks or the host.
#include <algorithm>

#include "ad/sweep.h"
#include "ir/rewrite.h"
#include "ir/segment.h"
#include "runtime/explain/report.h"

namespace adjoin::runtime::explanation {
namespace {

// Why an operation keeps its loop from vectorising, or null.
const char* objection_to(const ir::Op& op) {
  using enum ir::Opcode;
  if (op.is(accumulate) && op.has(ir::Flag::shared)) return "an atomic sum, which tasks share,";
  if (op.is(host)) return "a call to the host";
  if (op.is(foreign)) return "a call to a C function";
  if (op.is(dynamic)) return "a dynamic call";
  if (op.is(kernel)) return "linear algebra";
  if (op.is(call)) return "a call that is not inlined";
  if (ir::is_launch(op.code) || ir::is_atomic(op.code) || ir::is_lock(op.code)) {
    return "a task, a lock or an atomic";
  }
  if (op.effect() == ir::Effect::allocates && !op.has(ir::Flag::scoped)) return "an allocation";
  if (ir::can_stop(op)) return "a check that may stop it";
  if (ir::uses_slot(op.code)) return "values that use the tape one at a time";
  return nullptr;
}

class LoopSurvey {
 public:
  LoopSurvey(const ad::Program& program, const jit::Verdicts& verdicts, bool has_sweeps,
             Report& report)
      : program_(program), verdicts_(verdicts), has_sweeps_(has_sweeps), report_(report) {}

  void run() {
    for (const auto& fn : program_.module.functions) {
      const bool is_pullback = fn->name.find(".pullback") != std::string::npos;
      visit(fn->body,
            {.at = known(fn->location, 0), .sweep = is_pullback ? ad::in_sweep::reverse : 0});
    }
  }

 private:
  struct Around {
    ir::LocationId at = 0;
    std::int64_t sweep = 0;
    ir::LocationId in_lanes = 0;             // the loop whose iterations are
    const ir::Lockstep* lockstep = nullptr;  // of that loop
  };

  [[nodiscard]] ir::LocationId known(ir::LocationId id, ir::LocationId otherwise) const {
    return report_.known(program_.module, id, otherwise);
  }

  // Gives whether it has come to the reverse sweep, which is then all that follows in the region.
  bool visit(const ir::Region& region, Around around) {
    if (region.ends_in_exit()) return false;
    for (const ir::Op* op : region.ops) {
      Around own = around;
      own.at = known(op->location, around.at);
      if (own.lockstep != nullptr && own.lockstep->apart.contains(op)) own.in_lanes = 0;
      if (ir::is_checkpointed_call(*op) && !op->has(ir::Flag::reverse)) add_checkpoint(*op, own);
      if (ir::is_loop(op->code)) {
        if (is_fallback(*op) || only_fills_tape(*op)) continue;
        if (op->number != 0) own.sweep = op->number;
        add_loop(*op, own);
      }
      bool is_reverse = own.sweep == ad::in_sweep::reverse;
      const bool is_fused = own.sweep == ad::in_sweep::both;
      if (is_fused) own.sweep = 0;  // Each of its iterations starts a forward sweep.
      for (const ir::Region& inner : op->regions) is_reverse |= visit(inner, own);
      if (is_reverse && !is_fused) around.sweep = ad::in_sweep::reverse;
    }
    return around.sweep == ad::in_sweep::reverse;
  }

  // A copy that runs only if a check is about to fail.
  static bool is_fallback(const ir::Op& loop) {
    bool is_shared = false;
    ir::walk(loop.body(), [&](const ir::Op& op) {
      is_shared |= op.is(ir::Opcode::accumulate) && op.has(ir::Flag::shared);
    });
    return loop.has(ir::Flag::cold) && !is_shared;
  }

  // A snapshot, which is no loop of the user's.
  static bool only_fills_tape(const ir::Op& loop) {
    int copies = 0;
    int others = 0;
    ir::walk(loop.body(), [&](const ir::Op& op) {
      const bool is_copy = op.is(ir::Opcode::store) &&
                           op.operands.front()->defined_by(ir::Opcode::reserve) != nullptr &&
                           op.operands.back()->defined_by(ir::Opcode::load) != nullptr;
      copies += is_copy ? 1 : 0;
      others += !is_copy && op.effect() >= ir::Effect::writes && op.regions.empty() &&
                        !op.is(ir::Opcode::safepoint)
                    ? 1
                    : 0;
    });
    return copies == 1 && others == 0 && loop.results.empty();
  }

  void add_checkpoint(const ir::Op& call, const Around& around) {
    report_.add(around.at, Report::Kind::loop,
                std::string(call.has(ir::Flag::automatic) ? "checkpointed if the budget is short"
                                                          : "checkpointed") +
                    ", so the tape holds a few steps at a time, and bytes count each replay too");
  }

  // Says which loop is in lanes, if this one is.
  void add_loop(const ir::Op& loop, Around& around) {
    const auto plan = program_.loops.in_lockstep.find(&loop);
    const bool is_planned = plan != program_.loops.in_lockstep.end();
    std::string fate;
    if (around.in_lanes != 0) {
      fate =
          "vectorised as part of the loop on line " + std::to_string(report_.line(around.in_lanes));
    } else if (is_planned && plan->second.arrangement == ir::Arrangement::lanes) {
      fate = "vectorised, with its iterations side by side in lanes";
      around.in_lanes = around.at;
      around.lockstep = &plan->second.lockstep;
    } else if (is_planned) {
      fate =
          "unrolled and jammed, " + std::to_string(plan->second.copies) + " iterations at a time";
    } else if (!ir::has_loop(loop.body())) {
      fate = fate_of_innermost(loop, around);
    } else if (has_own_line(loop, around)) {
      fate = "not vectorised itself: it holds other loops";
    } else {
      return;
    }
    const char* sweep = around.sweep == ad::in_sweep::both      ? "in both sweeps at once, "
                        : around.sweep == ad::in_sweep::reverse ? "in the reverse sweep, "
                                                                : "in the forward sweep, ";
    report_.add(around.at, Report::Kind::loop, (has_sweeps_ ? sweep : "") + fate);
  }

  // It has not if it runs an inner loop in strips, or is one axis of an operation on arrays.
  static bool has_own_line(const ir::Op& loop, const Around& around) {
    bool is_shared = false;
    ir::walk(loop.body(), [&](const ir::Op& op) {
      is_shared |= ir::is_loop(op.code) && op.location == loop.location;
    });
    return !is_shared && around.at != 0;
  }

  [[nodiscard]] std::string fate_of_innermost(const ir::Op& loop, const Around& around) const {
    const auto verdict = verdicts_.find(&loop);
    if (verdict == verdicts_.end()) return "unrolled, or replaced by a block copy or a formula";
    if (verdict->second.lanes > 0) {
      return "vectorised, " + std::to_string(verdict->second.lanes) + " iterations at a time";
    }
    if (loop.is(ir::Opcode::while_)) return "not vectorised: its length is not known in advance";
    std::string cause;
    ir::walk_live(loop.body(), [&](const ir::Op& op) {
      const char* objection = objection_to(op);
      if (objection == nullptr || !cause.empty()) return;
      cause = std::string("it has ") + objection + " on line " +
              std::to_string(report_.line(known(op.location, around.at)));
    });
    if (cause.empty()) cause = verdict->second.obstacle;
    return "not vectorised: " + (cause.empty() ? "LLVM gives no reason" : cause);
  }

  const ad::Program& program_;
  const jit::Verdicts& verdicts_;
  bool has_sweeps_;
  Report& report_;
};

}  // namespace

void report_loops(const ad::Program& program, const jit::Verdicts& verdicts, bool has_sweeps,
                  Report& report) {
  LoopSurvey(program, verdicts, has_sweeps, report).run();
}

}  // namespace adjoin::runtime::explanation
