#include "ad/signature.h"

#include <algorithm>
#include <string>

namespace adjoin::ad {
namespace {

// Why `activity` does not suit `type`, or an empty string.
std::string objection(const ir::Module& module, const ir::Type& type, Activity activity,
                      Mode mode) {
  const auto is_tape = [](const ir::Leaf& leaf) { return leaf.type.is(ir::TypeKind::tape); };
  if (std::ranges::any_of(ir::leaves(type), is_tape))
    return "a method cannot take or return a tape; make it inside, with new_tape";
  if (activity == Activity::constant) return {};
  if (mode == Mode::primal) return "a primal thunk has no derivatives; make it Const";
  bool has_floats = false;
  bool has_references = false;
  for (const ir::Leaf& leaf : ir::leaves(type)) {
    has_floats |= leaf.type.is_float();
    has_references |= leaf.type.is_reference() && module.is_differentiable(leaf.type);
  }
  if (!has_floats && !has_references) return "it holds no floats; make it Const";
  if (mode == Mode::forward) {
    return is_by_value(activity) ? "forward mode needs a tangent; make it Duplicated" : "";
  }
  if (activity == Activity::mixed) return {};
  if (has_floats && has_references) {
    return "it holds both floats and references to floats; make it MixedDuplicated";
  }
  if (has_floats && activity != Activity::active) {
    return "it is passed by value, so no shadow could receive its gradient; make it Active";
  }
  if (has_references && activity == Activity::active) {
    return "its floats are in memory, so it needs a shadow; make it Duplicated";
  }
  return {};
}

}  // namespace

void check_signature(const ir::Module& module, const ir::Function& fn, const Signature& signature) {
  const auto refuse = [&](const std::string& message) {
    throw ir::Error(ir::Fault::invalid_activity, message, module.position(fn.location));
  };
  const auto check_count = [&](std::size_t given, std::size_t due, const char* what) {
    if (given == due) return;
    refuse(fn.name + " has " + std::to_string(due) + " " + what + ", but the signature has " +
           std::to_string(given));
  };
  const auto check = [&](const std::string& what, const ir::Type& type, Activity activity) {
    const std::string why = objection(module, type, activity, signature.mode);
    if (why.empty()) return;
    refuse("wrong activity for " + what + " of " + fn.name + ", of type " + type.text() + ": " +
           why);
  };

  const ir::Values& parameters = fn.body.arguments;
  check_count(signature.arguments.size(), parameters.size(), "parameter(s)");
  check_count(signature.results.size(), fn.body.yields.size(), "result(s)");
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    check("parameter `" + parameters[k]->name + "`", parameters[k]->type, signature.arguments[k]);
  }
  for (std::size_t k = 0; k < signature.results.size(); ++k) {
    check("the result", fn.body.yields[k]->type, signature.results[k]);
    if (signature.mode == Mode::reverse && has_shadow(signature.results[k])) {
      refuse("the shadow that " + fn.name + " returns must be seeded between the two passes; use " +
             "split mode, or make the result Const");
    }
  }
}

}  // namespace adjoin::ad
