// Runs derivatives as machine code, through abi/adjoin.h.
#include <cmath>
#include <cstring>
#include <deque>
#include <memory>
#include <stdexcept>

#include "abi/adjoin.h"

#include "ir/clone.h"
#include "ir/text/print.h"
#include "runtime/handles.h"
#include "runtime/session.h"
#include "tests/property/engine.h"
#include "tests/property/mirror.h"

namespace adjoin::testing {
namespace {

using ir::interpreter::Cause;
using ir::interpreter::Failure;

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

// Text whose failures name the lines that the module's own do.
std::string located_text(const ir::Module& module) {
  ir::Module copy = clone_module(module);
  for (ir::Location& location : copy.locations) location.from_host = true;
  return print(copy);
}

Failure failure_of(const Owned<adjoin_error>& error) {
  const bool is_own = adjoin_error_status(error.get()) == ADJOIN_PROGRAM_FAILED;
  const adjoin_location* at = adjoin_error_location(error.get(), 0);
  return {.cause = is_own ? Cause::program : Cause::unsupported,
          .code = adjoin_error_code(error.get()),
          .message = adjoin_error_message(error.get()),
          .position = {.line = at != nullptr ? at->line : 0}};
}

class NativeEngine final : public Engine {
 public:
  explicit NativeEngine(const Setting& setting)
      : setting_(setting),
        text_(located_text(setting.module)),
        memory_(setting.objects_move ? make_moving_memory(setting.module) : make_heap_memory()),
        mirror_(setting.module, setting.heap, *memory_) {
    caller_ = {memory_.get(), this};
    open_session();
    const Owned<adjoin_method> method(make_method("main"), adjoin_method_release);
    thunk_.reset(make_thunk(*method, static_cast<adjoin_mode>(setting.signature.mode)));
    if (setting.signature.mode == ad::Mode::split) {
      pullback_.reset(make_thunk(*method, ADJOIN_PULLBACK));
    }
    memory_->open(session_.get());
  }

  Outcome call(const TypedData& arguments, const Types& results) override {
    arguments_ = arguments;
    adjoin_tape* tape = nullptr;
    std::vector<void*> outputs;
    if (pullback_) outputs.push_back(static_cast<void*>(&tape));
    Outcome outcome = run(*thunk_, 0, write(arguments), outputs, results);
    tape_.reset(tape);
    adjoin_cache_stats stats{.size = sizeof(adjoin_cache_stats)};
    adjoin_session_cache_stats(session_.get(), &stats);
    if (setting_.must_not_compile && (stats.compiled != 0 || stats.disk_hits == 0)) {
      throw std::runtime_error("cache: the code did not come from it");
    }
    return outcome;
  }

  Outcome pull_back(const TypedData& seeds, const Types& gradients) override {
    memory_->collect();
    mirror_.follow_moves();
    std::vector<void*> inputs = write(arguments_);
    for (void* seed : write(seeds)) inputs.push_back(seed);
    adjoin_tape* tape = tape_.get();
    inputs.push_back(static_cast<void*>(&tape));
    return run(*pullback_, ADJOIN_RETAIN_TAPE, inputs, {}, gradients);
  }

 private:
  // What the hooks are given as `host`.
  struct Caller {
    NativeMemory* memory = nullptr;
    NativeEngine* engine = nullptr;
  };

  // The collector may run in any of them.
  static NativeEngine& enter_hook(void* host) {
    const Caller& caller = *static_cast<Caller*>(host);
    caller.memory->collect();
    return *caller.engine;
  }

  static int call_hook(void* host, const char* name, void* const* arguments, std::size_t,
                       void* result, void**) {
    Host& target = enter_hook(host).setting_.host;
    const auto answer = target.call(name, *static_cast<const std::int64_t*>(arguments[0]));
    *static_cast<std::int64_t*>(result) = answer.value_or(0);
    return answer ? 0 : 1;
  }

  // A host type is its layout's name.
  static int resolve_hook(void* host, const char* name, void* const* types, std::size_t,
                          adjoin_method** method, void**) {
    NativeEngine& self = enter_hook(host);
    if (types[0] == nullptr) return 0;
    const std::string found =
        resolve(self.setting_.module, name, *static_cast<std::string*>(types[0]));
    if (!found.empty()) *method = self.make_method(found);
    return 0;
  }

  void open_session() {
    adjoin_hooks hooks{.size = sizeof(adjoin_hooks), .call = call_hook, .resolve = resolve_hook};
    if (setting_.options.safepoints)
      hooks.safepoint = [](void* host, void**) {
        enter_hook(host);
        return 0;
      };
    adjoin_session_options options{.size = sizeof(adjoin_session_options), .hooks = &hooks};
    if (!setting_.cache.empty()) options.cache_directory = setting_.cache.c_str();
    memory_->configure(options, hooks);
    adjoin_session* session = nullptr;
    adjoin_error* error = nullptr;
    require_ok(adjoin_session_create(&options, &session, &error), error);
    session_.reset(session);
    session->session->passes = setting_.options;
    double (*sine)(double) = std::sin;
    require_ok(adjoin_session_bind_function(session, "sin", reinterpret_cast<adjoin_function>(sine),
                                            &error),
               error);
    for (const auto& [name, layout] : setting_.module.layouts) {
      void* host_type = const_cast<std::string*>(&name);
      require_ok(adjoin_session_bind_type(session, name.c_str(), host_type, &error), error);
    }
  }

  adjoin_method* make_method(const std::string& function) {
    adjoin_method* method = nullptr;
    adjoin_error* error = nullptr;
    require_ok(adjoin_method_create(session_.get(), text_.data(), text_.size(), "test.ir",
                                    function.c_str(), &method, &error),
               error);
    return method;
  }

  [[nodiscard]] adjoin_thunk* make_thunk(const adjoin_method& method, adjoin_mode mode) const {
    const auto convert = [](const std::vector<ad::Activity>& activities) {
      std::vector<adjoin_activity> list;
      list.reserve(activities.size());
      for (const ad::Activity one : activities) list.push_back(static_cast<adjoin_activity>(one));
      return list;
    };
    const ad::Signature& wanted = setting_.signature;
    const auto arguments = convert(wanted.arguments);
    const auto results = convert(wanted.results);
    const std::vector<std::uint8_t> unmodified(wanted.unmodified.begin(), wanted.unmodified.end());
    const adjoin_signature signature{
        .size = sizeof(adjoin_signature),
        .mode = mode,
        .flags = (wanted.disposable_shadows ? std::uint32_t{ADJOIN_DISPOSABLE_SHADOWS} : 0) |
                 (wanted.strict ? std::uint32_t{ADJOIN_STRICT} : 0),
        .arguments = arguments.data(),
        .argument_count = arguments.size(),
        .results = results.data(),
        .result_count = results.size(),
        .unmodified = unmodified.empty() ? nullptr : unmodified.data(),
        .width = wanted.width,
        .tape_budget = wanted.tape_budget};
    adjoin_thunk* thunk = nullptr;
    adjoin_error* error = nullptr;
    require_ok(adjoin_thunk_create(&method, &signature, &thunk, &error), error);
    return thunk;
  }

  std::byte* make_room(const ir::Type& type) { return values_.emplace_back(type.size()).data(); }

  std::vector<void*> write(const TypedData& list) {
    std::vector<void*> addresses;
    for (std::size_t k = 0; k < list.types.size(); ++k) {
      std::byte* room = make_room(list.types[k]);
      mirror_.write(list.types[k], list.values[k], room);
      addresses.push_back(room);
    }
    return addresses;
  }

  Outcome run(const adjoin_thunk& thunk, std::uint64_t flags, const std::vector<void*>& inputs,
              std::vector<void*> outputs, const Types& results) {
    std::vector<std::byte*> rooms;
    for (const ir::Type& type : results) outputs.push_back(rooms.emplace_back(make_room(type)));
    mirror_.push();
    const adjoin_call call{sizeof(adjoin_call), flags, &caller_, memory_->heap()};
    adjoin_error* error = nullptr;
    const adjoin_status status = adjoin_thunk_call(&thunk, &call, inputs.data(), inputs.size(),
                                                   outputs.data(), outputs.size(), &error);
    Outcome outcome;
    if (status != ADJOIN_OK) {
      outcome.failure = failure_of({error, adjoin_error_free});
      rooms.clear();
    }
    mirror_.follow_moves();
    for (std::size_t k = 0; k < rooms.size(); ++k) mirror_.survey(results[k], rooms[k]);
    mirror_.pull();
    for (std::size_t k = 0; k < rooms.size(); ++k) {
      outcome.results.push_back(mirror_.read(results[k], rooms[k]));
      release_arrays(results[k], rooms[k]);
    }
    return outcome;
  }

  // The mirror has made the heap keep them.
  void release_arrays(const ir::Type& type, const std::byte* value) {
    for (const ir::Leaf& leaf : leaves(type)) {
      if (!leaf.type.is(ir::TypeKind::array)) continue;
      void* owner = nullptr;
      std::memcpy(static_cast<void*>(&owner), value + leaf.offset, sizeof owner);
      memory_->release(owner);
    }
  }

  Setting setting_;
  std::string text_;
  std::unique_ptr<NativeMemory> memory_;
  Mirror mirror_;
  Caller caller_;
  Owned<adjoin_session> session_{nullptr, adjoin_session_release};
  Owned<adjoin_thunk> thunk_{nullptr, adjoin_thunk_release};
  Owned<adjoin_thunk> pullback_{nullptr, adjoin_thunk_release};
  Owned<adjoin_tape> tape_{nullptr, adjoin_tape_drop};
  std::deque<std::vector<std::byte>> values_;
  TypedData arguments_;
};

}  // namespace

std::unique_ptr<Engine> make_native_engine(const Setting& setting) {
  return std::make_unique<NativeEngine>(setting);
}

}  // namespace adjoin::testing
