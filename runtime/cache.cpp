// An object is compiled once for each key, and linked once for each set of positions.
#include "runtime/cache.h"

#include <exception>

#include "runtime/interface.h"
#include "runtime/native_stack.h"
#include "runtime/routines.h"
#include "runtime/session.h"

namespace adjoin::runtime {
namespace {

// The session's options and the machine are the same for every entry, so they are left out.
Key key_of(const Method& method, const Request& request) {
  const ad::Signature& signature = request.signature;
  KeyBuilder builder;
  builder.add(method.content).add(static_cast<std::uint64_t>(request.sharing));
  builder.add(signature.strict).add(request.dynamic.has_value());
  if (request.dynamic) {
    return builder.add(request.dynamic->arity).add(request.dynamic->flags.bits()).key();
  }
  builder.add(static_cast<std::uint64_t>(signature.mode)).add(signature.disposable_shadows);
  for (const auto* activities : {&signature.arguments, &signature.results}) {
    for (const ad::Activity activity : *activities)
      builder.add(static_cast<std::uint64_t>(activity));
  }
  for (std::size_t k = 0; k < signature.unmodified.size(); ++k) {
    if (signature.unmodified[k]) builder.add(k);
  }
  return builder.key();
}

Compiled compile(const Method& method, const Request& request) {
  ad::Program program = prepare(method, request);
  std::vector<jit::Boundary> boundaries;
  if (!request.dynamic) {
    boundaries.push_back(Interface(method, request.signature, Pass::first).boundary(program));
    if (request.signature.mode == ad::Mode::split) {
      boundaries.push_back(Interface(method, request.signature, Pass::pullback).boundary(program));
    }
  }
  const jit::Options options = jit_options(method, request);
  jit::Object object =
      method.positions->relocating([&] { return jit::compile(program, options, boundaries); });
  return {std::move(object), options, std::move(program.module.locations),
          std::move(program.writes)};
}

}  // namespace

ad::Program prepare(const Method& method, const Request& request) {
  const ad::Options options{.sharing = request.sharing,
                            .safepoints = method.session->hooks.safepoint != nullptr};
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
          .write_barrier = session.hooks.write_barrier != nullptr};
}

const Code& Cache::find(const Method& method, const Request& request, void* host) {
  const Key key = key_of(method, request);
  if (const Code* code = find_linked(key, method)) {
    ++hits_;
    return *code;
  }
  const adjoin_hooks& hooks = method.session->hooks;
  const Code* code = nullptr;
  // Kept aside, because an exception in flight is thread-local state, and a hook follows.
  std::exception_ptr thrown;
  if (hooks.enter_blocking != nullptr) hooks.enter_blocking(host);
  try {
    with_stack(stack_for_compiling, [&] { code = &build(key, method, request); });
  } catch (...) {
    thrown = std::current_exception();
  }
  if (hooks.leave_blocking != nullptr) hooks.leave_blocking(host);
  if (thrown) std::rethrow_exception(thrown);
  return *code;
}

const Code* Cache::find_linked(const Key& key, const Method& method) {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return nullptr;
  const auto linked = entry->second.linked.find(method.positions->key());
  return linked == entry->second.linked.end() ? nullptr : linked->second.get();
}

const Code& Cache::build(const Key& key, const Method& method, const Request& request) {
  std::unique_lock lock(mutex_);
  Entry& entry = entries_[key];
  lock.unlock();

  const std::scoped_lock compiling(entry.compiling);
  if (entry.compiled) {
    ++hits_;
  } else {
    entry.compiled = compile(method, request);
    ++compiled_;
  }
  if (const Code* code = find_linked(key, method)) return *code;
  std::unique_ptr<Code> code = link(*entry.compiled, method);
  code->key = key;
  lock.lock();
  return *(entry.linked[method.positions->key()] = std::move(code));
}

std::unique_ptr<Code> Cache::link(const Compiled& compiled, const Method& method) {
  Session& session = *method.session;
  auto code = std::make_unique<Code>();
  code->compiled = &compiled;
  code->positions = method.positions;
  for (const jit::SiteInfo& info : compiled.object.sites) {
    jit::Site& site = code->sites.emplace_back(info, *code);
    if (info.opcode == ir::Opcode::host) site.frame = session.types.record(info.frame);
    code->site_table.push_back(&site);
  }
  std::vector<const gc::TypeInfo*> types;
  for (const jit::TypeUse& use : compiled.object.types) {
    types.push_back(&session.types.info(use.type));
    if (use.tested && types.back()->host_type == nullptr) {
      throw gc::Failure(ADJOIN_MISUSE, "the method tests for " + use.type.text() +
                                           ", which has no host type: give it one with "
                                           "adjoin_session_bind_type before making the thunk");
    }
  }
  const jit::Routines routines = routines_of(session);
  code->exports = linker_.link(compiled.object, {&routines, code->site_table.data(), types});
  return code;
}

}  // namespace adjoin::runtime
