// The one place that knows the order of arguments and results in each mode.
#include "runtime/interface.h"

#include <algorithm>

#include "runtime/session.h"

namespace adjoin::runtime {
namespace {

void add_leaves(std::vector<ir::Leaf>& all, const Interface::Item& item) {
  for (const ir::Leaf& leaf : ir::leaves(item.type)) {
    all.push_back({leaf.type, item.offset + leaf.offset});
  }
}

}  // namespace

bool lives_in_heap(const gc::Record& record) {
  return std::ranges::any_of(record.references, [](const gc::Slot& slot) {
    return !slot.is_array() || !slot.type->record.references.empty();
  });
}

Interface::Interface(const Method& method, const ad::Signature& signature, Pass pass)
    : pass(pass), mode(signature.mode), width(signature.width) {
  for (const ir::Value* parameter : method.function->body.arguments) {
    names.push_back("argument `" + parameter->name + "`");
  }
  list(*method.function, signature);
  lay_out(method.session->types);
}

void Interface::list(const ir::Function& fn, const ad::Signature& signature) {
  const std::vector<ir::Type> inputs = ir::types_of(fn.body.arguments);
  const std::vector<ir::Type> outputs = fn.result_types();
  const bool pulls_back = mode == ad::Mode::reverse || pass == Pass::pullback;

  for (std::size_t k = 0; k < inputs.size(); ++k) {
    arguments.push_back({inputs[k], Role::primal, k});
    for (std::size_t lane = 0; ad::has_shadow(signature.arguments[k]) && lane < width; ++lane) {
      arguments.push_back({inputs[k], Role::shadow, k, lane});
    }
  }
  for (std::size_t k = 0; pulls_back && k < outputs.size(); ++k) {
    if (!ad::is_by_value(signature.results[k])) continue;
    arguments.insert(arguments.end(), width, {outputs[k], Role::seed});
  }
  if (mode == ad::Mode::split) {
    (pulls_back ? arguments : results).push_back({ir::TypeKind::tape, Role::tape});
  }
  for (std::size_t k = 0; pass == Pass::first && k < outputs.size(); ++k) {
    const bool with_shadow = !pulls_back && ad::has_shadow(signature.results[k]);
    results.insert(results.end(), with_shadow ? 1 + width : 1, {outputs[k], Role::result});
  }
  for (std::size_t k = 0; pulls_back && k < inputs.size(); ++k) {
    if (!ad::is_by_value(signature.arguments[k])) continue;
    results.insert(results.end(), width, {inputs[k], Role::result});
  }
}

void Interface::lay_out(gc::TypeTable& types) {
  for (std::vector<Item>* items : {&arguments, &results}) {
    for (Item& item : *items) {
      item.record = types.record(item.type);
      item.offset = frame.size;
      frame.size += (item.record.size + 7) / 8 * 8;
      for (gc::Slot slot : item.record.references) {
        slot.offset += item.offset;
        frame.references.push_back(slot);
        if (item.role == Role::shadow && slot.differentiable) shadows.references.push_back(slot);
      }
    }
  }
  needs_heap = lives_in_heap(frame);
}

const Interface::Item* Interface::tape() const {
  if (mode != ad::Mode::split) return nullptr;
  return pass == Pass::first ? &results.front() : &arguments.back();
}

jit::Boundary Interface::boundary(const ad::Program& program) const {
  jit::Boundary boundary{.function = pass == Pass::first ? program.entry : program.pullback,
                         .native_results = results.size()};
  if (tape() != nullptr) add_leaves(boundary.parameters, *tape());
  for (const Item& item : arguments) {
    boundary.native_arguments.push_back(item.type);
    if (pass == Pass::first || item.role == Role::seed) add_leaves(boundary.parameters, item);
  }
  for (const Item& item : results) {
    if (item.role != Role::tape) add_leaves(boundary.results, item);
  }
  return boundary;
}

}  // namespace adjoin::runtime
