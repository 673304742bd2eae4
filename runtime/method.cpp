// Reads a method's text, and separates its content from its locations.
#include "runtime/method.h"

#include <utility>

#include "gc/failure.h"
#include "ir/clone.h"
#include "ir/passes/lower.h"
#include "ir/text/parse.h"
#include "ir/text/print.h"
#include "ir/verify.h"
#include "rules/scalar.h"
#include "runtime/native_stack.h"
#include "runtime/session.h"

namespace adjoin::runtime {
namespace {

ir::Function* find_function(const ir::Module& module, const std::string& name,
                            const std::string& source_name) {
  if (name.empty() && !module.functions.empty()) return module.functions.front().get();
  if (ir::Function* found = module.find(name)) return found;
  throw ir::Error(ir::Fault::invalid_ir,
                  name.empty() ? "the text has no function" : "the text has no function @" + name,
                  {source_name, 1});
}

// With those that its tapes will be lowered to.
void declare_layouts(gc::TypeTable& types, const ir::Module& module) {
  bool has_tapes = false;
  for (const auto& fn : module.functions) {
    ir::walk(fn->body, [&](const ir::Op& op) {
      has_tapes |= op.code >= ir::Opcode::new_tape && op.code <= ir::Opcode::take;
    });
  }
  if (!has_tapes) return types.declare(module);
  ir::Module lowered = ir::clone_module(module);
  ir::lower_tapes(lowered);
  types.declare(lowered);
}

}  // namespace

Positions::Positions(ir::Module& module) {
  const std::vector<ir::Location> real = std::exchange(module.locations, {{}});
  KeyBuilder builder;
  const auto replace = [&](ir::LocationId& id) {
    const ir::SourcePosition& position = positions_.emplace_back(real[id].position);
    builder.add(position.file).add(position.line).add(position.column);
    id = module.add_location({.position = {.line = static_cast<int>(positions_.size())}});
  };
  for (auto& [name, layout] : module.layouts) replace(layout.location);
  for (ir::Rule& rule : module.rules) replace(rule.location);
  for (const auto& fn : module.functions) {
    replace(fn->location);
    ir::walk(fn->body, [&](ir::Op& op) { replace(op.location); });
  }
  key_ = builder.key();
}

ir::SourcePosition Positions::operator[](const ir::SourcePosition& stand_in) const {
  if (stand_in.line < 1 || std::cmp_greater(stand_in.line, positions_.size())) return {};
  return positions_[static_cast<std::size_t>(stand_in.line) - 1];
}

Method::Method(std::shared_ptr<Session> owner, std::string_view given, std::string given_name,
               const std::string& name)
    : session(std::move(owner)), text(given), source_name(std::move(given_name)) {
  with_stack(stack_for_parsing, [&] {
    module = ir::parse(text, source_name, rules::find_primitive);
    ir::verify(module);
    ir::Function* entry = find_function(module, name, source_name);
    declare_layouts(session->types, module);
    module.keep_reachable({entry});
    function = entry;
    positions = std::make_shared<Positions>(module);
    const std::string canonical = ir::print(module, {.locations = false, .names = false});
    content = KeyBuilder().add(canonical).add(entry->name).key();
  });
}

ir::SourcePosition Method::position() const {
  return (*positions)[module.position(function->location)];
}

}  // namespace adjoin::runtime
