// Each object gets an ORC library of its own, in which just the symbols that it lacks are defined.
// So nothing is ever looked up in the host's process, and one object can be linked many times.
#include "jit/link.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#include <llvm/Object/ObjectFile.h>

#include "jit/machine.h"
#include "jit/symbols.h"
#include "rules/special.h"

namespace adjoin::jit {
namespace {

namespace orc = llvm::orc;

void require(llvm::Error error) {
  if (error) {
    throw ir::Error(ir::Fault::internal,
                    "cannot link the code: " + llvm::toString(std::move(error)));
  }
}

template <class T>
T checked(llvm::Expected<T> result) {
  require(result.takeError());
  return std::move(*result);
}

const void* find_routine(const Routines& routines, llvm::StringRef name) {
#define ADJOIN_MATCH_ROUTINE(routine, ...) \
  if (name == #routine) return reinterpret_cast<const void*>(routines.routine);
  ADJOIN_ROUTINES(ADJOIN_MATCH_ROUTINE)
#undef ADJOIN_MATCH_ROUTINE
  return nullptr;
}

const void* find_symbol(const Bindings& bindings, llvm::StringRef name) {
  const auto type = [&] { return bindings.types[std::stoul(name.str())]; };
  if (name == llvm::StringRef(symbols::sites)) return bindings.sites;
  if (name.consume_front(symbols::routine)) return find_routine(*bindings.routines, name);
  if (name.consume_front(symbols::foreign)) return bindings.functions(name.str());
  if (name.consume_front(symbols::type)) return type();
  if (name.consume_front(symbols::host_type)) return &type()->host_type;
  if (name.starts_with("__tsan_")) return dlsym(RTLD_DEFAULT, name.str().c_str());
  name.consume_front(symbols::math);
  if (name.consume_front("own.")) return rules::find_special_function(name);
  return Machine::host().find(name.str());
}

}  // namespace

// ORC has no clean-ups for an exception to run, so a failed allocation may leave it locked and half
// changed. Such an engine is given up: its code stays mapped, and later objects get a new one.
struct Linker::Engine {
  Engine()
      : session(checked(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer(session) {
    // The lookup that fails reports it too.
    session.setErrorReporter([](llvm::Error error) { llvm::consumeError(std::move(error)); });
  }

  template <class Work>
  void tidy(const Work& work) noexcept {
    try {
      if (is_sound) llvm::consumeError(work());
    } catch (const std::bad_alloc&) {
      is_sound = false;
    }
  }

  static void destroy(Engine* engine) {
    engine->tidy([&] { return engine->session.endSession(); });
    if (engine->is_sound) delete engine;
  }

  orc::SymbolMap imports(llvm::MemoryBufferRef bytes, const Bindings& bindings) {
    orc::SymbolMap found;
    const auto file = checked(llvm::object::ObjectFile::createObjectFile(bytes));
    for (const llvm::object::SymbolRef& symbol : file->symbols()) {
      const llvm::StringRef name = checked(symbol.getName());
      if ((checked(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) == 0) continue;
      // The linker itself defines the global offset table, and complains of any other that is left.
      if (const void* address = find_symbol(bindings, name)) {
        found[session.intern(name)] = {orc::ExecutorAddr::fromPtr(address),
                                       llvm::JITSymbolFlags::Exported};
      }
    }
    return found;
  }

  orc::ExecutionSession session;
  orc::ObjectLinkingLayer layer;
  std::size_t libraries = 0;
  bool is_sound = true;
};

Library Linker::link(const Object& object, const Bindings& bindings) {
  Library linked;  // which takes the mutex if it is dropped
  const std::scoped_lock lock(mutex_);
  if (!engine_ || !engine_->is_sound) engine_ = {new Engine, Engine::destroy};
  orc::ExecutionSession& session = engine_->session;
  try {
    const auto unload = [this, engine = engine_](orc::JITDylib** library) {
      const std::unique_ptr<orc::JITDylib*> slot(library);
      if (*library == nullptr) return;
      const std::scoped_lock again(mutex_);
      engine->tidy([&] { return engine->session.removeJITDylib(**library); });
    };
    const std::shared_ptr<orc::JITDylib*> slot(new orc::JITDylib*(), unload);
    linked.memory = slot;
    orc::JITDylib& library = session.createBareJITDylib(std::to_string(engine_->libraries++));
    *slot = &library;
    auto bytes = llvm::MemoryBuffer::getMemBufferCopy(object.bytes);
    require(library.define(orc::absoluteSymbols(engine_->imports(*bytes, bindings))));
    require(engine_->layer.add(library, std::move(bytes)));
    for (const std::string& name : object.exports) {
      const auto symbol = checked(session.lookup({&library}, name));
      linked.exports.push_back(symbol.getAddress().toPtr<void*>());
    }
  } catch (const std::bad_alloc&) {
    engine_->is_sound = false;
    throw;
  }
  return linked;
}

}  // namespace adjoin::jit
