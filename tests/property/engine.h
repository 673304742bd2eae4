// Two ways to run a program's derivatives behind one interface: by interpreting what ad::prepare
// gives, and as machine code through the C ABI. Both work on the interpreter's data.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ad/pipeline.h"
#include "ir/interpreter/interpreter.h"
#include "tests/support/sampler.h"

namespace adjoin::testing {

using ir::interpreter::Outcome;
using Types = std::vector<ir::Type>;

// The host that generated programs call. Its answers depend on the calls before, so one that is
// repeated, dropped or reordered shows.
class Host {
 public:
  // Nothing, if the call fails.
  std::optional<std::int64_t> call(const std::string& name, std::int64_t argument);
  // The one `foreign` function is C's `sin`.
  Outcome call(const ir::Op& op, const Data& operands);

  std::string log;

 private:
  std::int64_t calls_ = 0;
};

// The function that `dynamic "name"` runs on a receiver of that layout, or "" if there is none.
std::string resolve(const ir::Module& module, const std::string& name, const std::string& layout);

struct TypedData {
  Types types;
  Data values;

  void add(const ir::Type& type, const Datum& value) {
    types.push_back(type);
    values.push_back(value);
  }
};

// One signature of @main, on one heap. The lists are those of adjoin_thunk_call, without the tape.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  virtual Outcome call(const TypedData& arguments, const Types& results) = 0;
  // Pulls back the tape of `call`, and retains it.
  virtual Outcome pull_back(const TypedData& seeds, const Types& gradients) = 0;
};

struct Setting {
  const ir::Module& module;
  ad::Signature signature;
  ad::Options options;  // which the runtime chooses for itself
  Heap& heap;
  Host& host;
  bool objects_move = false;  // machine code runs under a moving collector
  std::string cache;          // a folder for machine code, or "" for none
  bool must_not_compile = false;
};

std::unique_ptr<Engine> make_interpreted_engine(const Setting& setting);
std::unique_ptr<Engine> make_native_engine(const Setting& setting);
// One lane of an engine whose signature has a width, as if it were alone.
std::unique_ptr<Engine> make_lane_engine(std::unique_ptr<Engine> batch, const Setting& setting,
                                         std::size_t lane);

}  // namespace adjoin::testing
