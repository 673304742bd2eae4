// Whatever of a request or a session reaches the compiler from here must be in the key, or in the
// origin.
#include "runtime/request.h"

#include <array>
#include <map>

#include "runtime/interface.h"
#include "runtime/sanitizer.h"
#include "runtime/session.h"

namespace adjoin::runtime {
namespace {

std::string describe(const ad::Signature& signature) {
  constexpr std::array modes{"primal", "forward", "reverse", "split"};
  constexpr std::array activities{"const", "active", "duplicated", "no-need", "mixed"};
  std::string list;
  for (const ad::Activity activity : signature.arguments) {
    list +=
        std::string(list.empty() ? "" : ", ") + activities.at(static_cast<std::size_t>(activity));
  }
  const std::string mode = modes.at(static_cast<std::size_t>(signature.mode));
  return signature.mode == ad::Mode::primal ? mode : mode + " (" + list + ")";
}

}  // namespace

Key key_of(const Method& method, const Request& request) {
  const ad::Signature& signature = request.signature;
  KeyBuilder builder;
  builder.add(method.content).add(static_cast<std::uint64_t>(request.sharing));
  builder.add(signature.strict).add(request.dynamic.has_value());
  if (request.dynamic) {
    return builder.add(request.dynamic->arity).add(request.dynamic->flags.bits()).key();
  }
  builder.add(static_cast<std::uint64_t>(signature.mode)).add(signature.disposable_shadows);
  builder.add(signature.width).add(signature.tape_budget != 0).add(signature.measures_tape);
  for (const auto* activities : {&signature.arguments, &signature.results}) {
    for (const ad::Activity activity : *activities)
      builder.add(static_cast<std::uint64_t>(activity));
  }
  for (std::size_t k = 0; k < signature.unmodified.size(); ++k) {
    if (signature.unmodified[k]) builder.add(k);
  }
  return builder.key();
}

std::string describe(const Method& method, const Request& request) {
  const ir::SourcePosition position = method.position();
  std::string text = "@" + method.function->name + " at " + position.file + ":" +
                     std::to_string(position.line) + ", " +
                     (request.dynamic ? "called dynamically" : describe(request.signature));
  if (request.signature.width > 1) text += ", batch of " + std::to_string(request.signature.width);
  if (request.signature.strict) text += ", strict";
  if (request.signature.tape_budget != 0) text += ", with a tape budget";
  if (request.signature.measures_tape) text += ", measured";
  if (request.sharing == ad::Sharing::possible && !request.dynamic) text += ", overlap variant";
  if (request.sharing == ad::Sharing::watched) text += ", watched overlap variant";
  return text;
}

ad::Program prepare(const Method& method, const Request& request) {
  ad::Options options = method.session->passes;
  options.sharing = request.sharing;
  options.safepoints = method.session->hooks.safepoint != nullptr;
  const std::string& name = method.function->name;
  return method.positions->relocating([&] {
    if (!request.dynamic) return ad::prepare(method.module, name, request.signature, options);
    return ad::prepare_dynamic(method.module, name, request.dynamic->arity, request.dynamic->flags,
                               options);
  });
}

jit::Options jit_options(const Method& method, const Request& request) {
  const Session& session = *method.session;
  return {.strict = request.signature.strict,
          .host_collector = session.has_collector(),
          .objects_move = session.movement.objects,
          .write_barrier = session.hooks.write_barrier != nullptr,
          .sanitize_threads = ADJOIN_THREAD_SANITIZER != 0,
          .measures_tape = request.signature.measures_tape};
}

// Where the host gives lines of its own, those of the IR's text would only be in the way.
std::vector<jit::SourcePlace> source_places(const Method& method, const ad::Program& program) {
  std::map<int, const ir::Function*> functions;  // by their first stand-ins
  for (const auto& fn : method.module.functions) {
    functions[method.module.position(fn->location).line] = fn.get();
  }
  std::vector<jit::SourcePlace> places;
  bool has_host_lines = false;
  for (const ir::Location& location : program.module.locations) {
    jit::SourcePlace& place = places.emplace_back((*method.positions)[location.position]);
    const auto after = functions.upper_bound(location.position.line);
    if (after != functions.begin()) place.function = std::prev(after)->second->name;
    has_host_lines |= place.position.line > 0 && place.position.file != method.source_name;
  }
  for (jit::SourcePlace& place : places) {
    if (has_host_lines && place.position.file == method.source_name) place.position = {};
  }
  return places;
}

Compiled compile(const Method& method, const Request& request, bool with_lines,
                 jit::Stopwatch& stopwatch) {
  ad::Program program = prepare(method, request);
  std::vector<jit::Boundary> boundaries;
  if (!request.dynamic) {
    boundaries.push_back(Interface(method, request.signature, Pass::first).boundary(program));
    if (request.signature.mode == ad::Mode::split) {
      boundaries.push_back(Interface(method, request.signature, Pass::pullback).boundary(program));
    }
  }
  stopwatch.lap("passes");
  const jit::Options options = jit_options(method, request);
  const auto places = with_lines ? source_places(method, program) : std::vector<jit::SourcePlace>();
  jit::Object object = method.positions->relocating(
      [&] { return jit::compile(program, options, boundaries, &stopwatch, places); });
  return {std::move(object), options, std::move(program.module.locations),
          std::move(program.writes)};
}

}  // namespace adjoin::runtime
