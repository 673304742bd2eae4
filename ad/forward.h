// The forward sweep of either mode: the primal code, with a derivative beside each value that has
// one.
//
// In both modes a reference's derivative is its shadow, which is made, stored and handed on
// wherever the reference is. Forward mode does the same for floats, whose derivatives are their
// tangents. So this pass is all of forward mode, and the first step of reverse mode.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ad/activity.h"
#include "ad/tape_tangents.h"
#include "ir/builder.h"
#include "ir/ir.h"

namespace adjoin::ad {

enum class Tangents : std::uint8_t { without, with };

// The derivative of each value of one function.
class Derivatives {
 public:
  explicit Derivatives(ir::Function& fn) : fn_(&fn) {}

  void set(const ir::Value* value, ir::Value* derivative) { of_[value] = derivative; }
  // Zero, or null, if it has none.
  [[nodiscard]] ir::Value* operator()(const ir::Value* value) const {
    return of_[value] != nullptr ? of_[value] : fn_->zero(value->type);
  }

 private:
  ir::Function* fn_;
  ir::ValueMap<ir::Value*> of_;
};

// Which parameters and results of each function come with a derivative, which follows all the
// primal ones. It is worked out before any function changes.
class CallingConventions {
 public:
  struct Convention {
    std::vector<std::size_t> parameters;
    std::vector<std::size_t> results;
  };

  CallingConventions(const ir::Module& module,
                     const std::function<bool(const ir::Value*)>& has_derivative);

  [[nodiscard]] const Convention& of(const std::string& function) const {
    return conventions_.at(function);
  }

 private:
  std::map<std::string, Convention> conventions_;
};

class ForwardSweep {
 public:
  ForwardSweep(const ir::Module& module, const ActivityAnalysis& activity, Tangents tangents);

  // For the entry function, whose parameters' derivatives are already set.
  void run(ir::Function& fn, Derivatives& derivatives) const;
  // For any other, which gets more parameters and results.
  void run_on_callee(ir::Function& fn, Derivatives& derivatives) const;
  [[nodiscard]] std::int64_t first_free_slot() const { return tapes_.end(); }

 private:
  class Visitor;

  [[nodiscard]] bool has_derivative(const ir::Value* value) const;

  const ir::Module& module_;
  const ActivityAnalysis& activity_;
  Tangents tangents_;
  CallingConventions conventions_;
  TapeTangents tapes_;
};

ir::Value* make_private_shadow(ir::Builder& b, ir::Value* reference);

// Emits `body` on the shadow of `reference`, under a test if that can be null.
void if_shadowed(ir::Builder& b, const ActivityAnalysis& activity, const ir::Value* reference,
                 ir::Value* shadow, const std::function<void(ir::Builder&)>& body);

}  // namespace adjoin::ad
