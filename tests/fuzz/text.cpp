// What passes the verifier must print, parse back, and compile or be refused for a stated reason.
#include <charconv>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "ir/text/print.h"
#include "ir/verify.h"
#include "runtime/interface.h"
#include "runtime/native_stack.h"
#include "runtime/session.h"
#include "tests/fuzz/signatures.h"
#include "tests/fuzz/targets.h"
#include "tests/support/modules.h"
#include "tests/support/random.h"

namespace adjoin::fuzz {
namespace {

constexpr std::string_view choices_marker = "; choices ";

std::uint32_t choices_of(std::string_view input) {
  std::uint32_t choices = 0;
  if (!input.starts_with(choices_marker)) return choices;
  std::from_chars(input.data() + choices_marker.size(), input.data() + input.size(), choices);
  return choices;
}

void check_round_trip(const ir::Module& module) {
  const std::string printed = ir::print(module);
  std::string again;
  try {
    again = ir::print(testing::load(printed));
  } catch (const ir::Error& error) {
    again = testing::describe(error);
  }
  expect(again == printed, "printed text does not read back: " + again + "\n" + printed);
}

void verify_after(const char* pass, const ir::Module& module) {
  try {
    ir::verify(module);
  } catch (const ir::Error& error) {
    expect(false, std::string(pass) + " left invalid IR: " + error.what());
  }
}

// Many texts come to the same program, and LLVM takes longer than all the rest.
bool is_new(const ad::Program& program, std::uint32_t choices) {
  static std::set<runtime::Key> seen;
  const std::string text = ir::print(program.module, {.locations = false, .names = false});
  return seen.insert(runtime::KeyBuilder().add(text).add(choices).key()).second;
}

void compile(const runtime::Method& method, std::uint32_t choices) {
  testing::Random random(choices / 4);
  const ad::Signature signature =
      choose_signature(method.module, *method.function, static_cast<ad::Mode>(choices % 4), random);
  const ad::Options options{
      .sharing = random.percent(75) ? ad::Sharing::none
                                    : random.among({ad::Sharing::possible, ad::Sharing::watched}),
      .safepoints = random.percent(25),
      .largest_function = random.percent(10) ? 80 : ad::Options().largest_function,
      .tuning = {.planning = {.trusts_costs = random.percent(70)}}};
  const ad::Program program = ad::prepare(method.module, method.function->name, signature, options);
  try {
    ir::verify_core(program.module);
  } catch (const ir::Error& error) {
    ad::Options careful = options;
    careful.after_pass = verify_after;
    ad::prepare(method.module, method.function->name, signature, careful);
    expect(false, std::string("the passes did not end in core form: ") + error.what());
  }

  std::vector boundaries{
      runtime::Interface(method, signature, runtime::Pass::first).boundary(program)};
  if (signature.mode == ad::Mode::split) {
    boundaries.push_back(
        runtime::Interface(method, signature, runtime::Pass::pullback).boundary(program));
  }
  const bool collects = random.percent(30);
  // Code for ThreadSanitizer is lowered and verified as any other, and skips LLVM's optimiser.
  const jit::Options lowering{.strict = signature.strict,
                              .host_collector = collects,
                              .objects_move = collects && random.percent(50),
                              .write_barrier = collects && random.percent(50),
                              .sanitize_threads = random.percent(90),
                              .measures_tape = signature.measures_tape};
  if (is_new(program, choices)) jit::compile(program, lowering, boundaries);
}

Reach read_and_compile(std::string_view input) {
  ir::Module module;
  try {
    module = testing::load(input);
  } catch (const ir::Error& error) {
    expect(error.fault() == ir::Fault::invalid_ir && error.position().line > 0,
           "a refusal of text names no line: " + testing::describe(error));
    return Reach::rejected;
  }
  check_round_trip(module);
  try {
    const auto session = std::make_shared<runtime::Session>(
        adjoin_session_options{.size = sizeof(adjoin_session_options), .cache_directory = ""});
    const runtime::Method method(session, input, "test.ir", entry_of(module));
    compile(method, choices_of(input));
    return Reach::used;
  } catch (const ir::Error& error) {
    if (error.fault() == ir::Fault::internal) throw;
    return Reach::read;
  }
}

}  // namespace

Reach try_text(std::string_view input) {
  Reach reach = Reach::rejected;
  runtime::with_stack(runtime::stack_for_parsing, [&] { reach = read_and_compile(input); });
  return reach;
}

std::string with_choices(std::string_view input, std::uint32_t choices) {
  if (input.starts_with(choices_marker)) input.remove_prefix(input.find('\n') + 1);
  return std::string(choices_marker) + std::to_string(choices) + "\n" + std::string(input);
}

}  // namespace adjoin::fuzz
