// Runs derivatives by interpreting what ad::prepare gives, and plays the runtime's part around it.
#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "ir/verify.h"
#include "tests/property/engine.h"

namespace adjoin::testing {
namespace {

using ir::interpreter::Failure;
using ir::interpreter::Tape;

constexpr std::int64_t method_slot = -1;

class InterpretedEngine final : public Engine {
 public:
  explicit InterpretedEngine(Setting setting) : setting_(std::move(setting)) {
    program_ = ad::prepare(setting_.module, "main", setting_.signature, setting_.options);
    verify_core(program_.module);
    environment_.host = [this](const ir::Op& op, const Data& operands) {
      return setting_.host.call(op, operands);
    };
    environment_.dynamic = [this](const ir::Op& op, const Data& operands) {
      return op.has(ir::Flag::reverse) ? pull_back_method(operands[0]) : call_method(op, operands);
    };
  }

  Outcome call(const TypedData& arguments, const Types& results) override {
    Data leaves;
    if (setting_.signature.mode == ad::Mode::split) {
      tape_ = setting_.heap.make_tape();
      leaves.push_back(tape_);
    }
    return run(program_.entry, leaves, arguments, results);
  }

  Outcome pull_back(const TypedData& seeds, const Types& gradients) override {
    const Datum copy = setting_.heap.make_tape(*tape_.tape);
    Outcome outcome = run(program_.pullback, {copy}, seeds, gradients);
    setting_.heap.clear_private_shadows();
    return outcome;
  }

 private:
  Outcome run(const std::string& function, Data leaves, const TypedData& arguments,
              const Types& results) {
    for (std::size_t k = 0; k < arguments.types.size(); ++k) {
      std::ranges::copy(leaves_of(arguments.types[k], arguments.values[k]),
                        std::back_inserter(leaves));
    }
    Outcome outcome = interpret(program_.module, function, leaves, setting_.heap, environment_);
    if (outcome.failure) return outcome;
    Data whole;
    std::span<const Datum> rest = outcome.results;
    for (const ir::Type& type : results) {
      const std::size_t count = ir::interpreter::leaf_count(type);
      if (count > rest.size()) throw ir::Error(ir::Fault::internal, "too few results");
      whole.push_back(setting_.heap.assemble(type, rest.first(count)));
      rest = rest.subspan(count);
    }
    return {whole};
  }

  Outcome call_method(const ir::Op& op, const Data& operands) {
    const bool is_augmented = op.has(ir::Flag::augmented);
    const ir::interpreter::Object* receiver = operands[is_augmented ? 1 : 0].object;
    const std::string name =
        receiver != nullptr ? resolve(setting_.module, op.symbol, receiver->layout->name) : "";
    Outcome outcome{.failure = Failure{.code = ir::failure::no_method}};
    std::int64_t number = -1;
    if (!name.empty()) {
      const bool has_shadows = is_augmented || op.has(ir::Flag::forward);
      number = prepare_method(name, operands.size() / (has_shadows ? 2 : 1), op.flags);
      const ad::Program& method = methods_[number];
      outcome = interpret(method.module, method.entry, operands, setting_.heap, environment_);
    }
    if (is_augmented) operands[0].tape->entries.push_back({method_slot, {}, {{number}}});
    return outcome;
  }

  std::int64_t prepare_method(const std::string& name, std::size_t arity, ir::Flags flags) {
    const auto [entry, is_new] = numbers_.try_emplace({name, flags.bits()}, methods_.size());
    if (is_new) {
      ad::Options options = setting_.options;
      options.sharing = ad::Sharing::possible;
      methods_.push_back(ad::prepare_dynamic(setting_.module, name, arity, flags, options));
    }
    return entry->second;
  }

  Outcome pull_back_method(const Datum& tape) {
    std::vector<Tape::Entry>& entries = tape.tape->entries;
    if (entries.empty() || entries.back().slot != method_slot) {
      throw ir::Error(ir::Fault::internal, "`dynamic.reverse` finds no call on its tape");
    }
    const std::int64_t number = entries.back().values[0].integer;
    entries.pop_back();
    if (number < 0) return {};
    const ad::Program& method = methods_[number];
    return interpret(method.module, method.pullback, {tape}, setting_.heap, environment_);
  }

  Setting setting_;
  ad::Program program_;
  ir::interpreter::Environment environment_;
  Datum tape_;
  std::deque<ad::Program> methods_;
  std::map<std::pair<std::string, std::uint32_t>, std::int64_t> numbers_;
};

}  // namespace

std::unique_ptr<Engine> make_interpreted_engine(const Setting& setting) {
  return std::make_unique<InterpretedEngine>(setting);
}

}  // namespace adjoin::testing
