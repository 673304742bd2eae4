// The least that the runtime must do to link and run an object.
#include "tests/jit/native.h"

#include <doctest/doctest.h>

#include "ir/verify.h"
#include "runtime/routines.h"
#include "tests/support/modules.h"

namespace adjoin::testing {

ad::Program core_program(const std::string& text) {
  ad::Program program{load(text)};
  ir::verify_core(program.module);
  program.entry = program.module.functions.front()->name;
  return program;
}

Native::Native(const std::string& text, const adjoin_session_options& options)
    : session_(std::make_shared<runtime::Session>(options)) {
  ad::Program program = core_program(text);
  session_->types.declare(program.module);
  code_.positions = std::make_shared<runtime::Positions>(program.module);
  const auto compiled = std::make_shared<runtime::Compiled>();
  code_.compiled = compiled;

  const ir::Function& fn = *program.module.functions.front();
  jit::Boundary boundary{fn.name};
  std::int64_t words = 0;
  for (const ir::Value* value : fn.body.arguments) {
    boundary.parameters.push_back({value->type, 8 * words++});
  }
  for (const ir::Value* value : fn.body.yields)
    boundary.results.push_back({value->type, 8 * words++});
  result_count_ = boundary.results.size();
  compiled->options = {.host_collector = session_->has_collector(),
                       .objects_move = session_->movement.objects};
  compiled->object = jit::compile(program, compiled->options, {&boundary, 1});
  compiled->locations = program.module.locations;

  for (const jit::SiteInfo& info : compiled->object.sites) {
    code_.site_table.push_back(&code_.sites.emplace_back(info, code_));
  }
  std::vector<const gc::TypeInfo*> types;
  types.reserve(compiled->object.types.size());
  for (const jit::TypeUse& use : compiled->object.types) {
    types.push_back(&session_->types.info(use.type));
  }
  const jit::Routines routines = runtime::routines_of(*session_);
  code_.library = linker_.link(compiled->object, {&routines, code_.site_table.data(), types});
}

std::vector<std::int64_t> Native::operator()(const std::vector<std::int64_t>& arguments,
                                             void* host) {
  std::vector<std::int64_t> frame = arguments;
  frame.resize(arguments.size() + result_count_);
  runtime::Recording recording(*session_, 0);
  runtime::Call call(*session_, {.host = host});
  call.recording = &recording;
  call.attach(nullptr);
  const auto run = reinterpret_cast<jit::Run>(code_.library.exports.front());
  const bool failed = run(&call, reinterpret_cast<std::byte*>(frame.data())) != 0;
  if (call.frames != nullptr) FAIL("a root frame was left linked");
  if (failed) throw gc::Failure(call.failure.value());
  return {frame.begin() + std::ssize(arguments), frame.end()};
}

}  // namespace adjoin::testing
