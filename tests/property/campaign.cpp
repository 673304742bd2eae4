#include "tests/property/campaign.h"

#include <doctest/doctest.h>

#include <cstdlib>
#include <sstream>

#include "tests/property/oracle.h"
#include "tests/property/shrink.h"
#include "tests/support/modules.h"

namespace adjoin::testing {
namespace {

constexpr int max_reports = 3;

std::uint64_t setting(const char* name, std::uint64_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : usual;
}

// Of what batches, checkpoints and inner derivatives say that they cannot do.
bool is_refusal(const std::string& fault) {
  const auto says = [&](const char* words) { return fault.find(words) != std::string::npos; };
  return says("a batch of derivatives through a") || says("in an inner gradient") ||
         says("in an inner derivative") || says("of the inner derivative share, and only one") ||
         (says("cannot checkpoint this loop") && !says("did not repeat"));
}

std::string describe_arguments(const Program& program) {
  std::string text;
  for (const Parameter& parameter : program.parameters) {
    text += parameter.size        ? std::to_string(*parameter.size)
            : parameter.is_active ? "active"
                                  : "constant";
    if (parameter.same_as) text += " (the same as #" + std::to_string(*parameter.same_as) + ")";
    text += ", ";
  }
  return text.substr(0, text.size() - 2);
}

std::string report(const Program& program, const Trial& trial, const std::string& fault) {
  const auto kind_of = [](const std::string& text) {
    return text.substr(0, text.starts_with("ending") ? text.find(" on line") : text.find(':'));
  };
  const std::string smallest = shrink(program.text, [&](const ir::Module& module) {
    try {
      return behaviour_of(program, module) != Behaviour::wild &&
             kind_of(fault_in(program, module, trial)) == kind_of(fault) &&
             !is_ill_conditioned(program, module);
    } catch (const ir::Error&) {
      return false;  // shrinking made the program itself undefined
    }
  });
  return "seed " + std::to_string(program.seed) + ", " + trial.text() + "\n" +
         fault_in(program, load(smallest), trial) + "\narguments: " + describe_arguments(program) +
         "\n" + smallest;
}

void try_case(const Case& each, Tally& tally, int& reports) {
  const Program& program = each.program;
  REQUIRE_MESSAGE(complaint(program.text) == "", program.text);
  const ir::Module module = load(program.text);
  const Behaviour behaviour = behaviour_of(program, module);
  if (behaviour == Behaviour::wild) {
    ++tally.wild;
    return;
  }
  for (const Trial& trial : each.trials) {
    const std::string fault = fault_in(program, module, trial);
    if (fault.empty()) {
      ++tally.trials;
      tally.native_trials += trial.is_native ? 1 : 0;
    } else if (is_refusal(fault)) {
      ++tally.refused_trials;
    } else if (!fault.starts_with("error") && is_ill_conditioned(program, module)) {
      ++tally.ill_conditioned;
      return;
    } else {
      FAIL_CHECK(
          (reports++ < max_reports ? report(program, trial, fault) : trial.text() + ": " + fault));
      break;
    }
  }
  ++(behaviour == Behaviour::varies  ? tally.varying
     : behaviour == Behaviour::fails ? tally.failing
                                     : tally.flat);
}

}  // namespace

std::string Tally::text() const {
  std::ostringstream out;
  out << "programs: " << varying << " varying, " << flat << " flat, " << failing << " failing, "
      << wild << " wild, " << ill_conditioned << " ill-conditioned; trials: " << trials
      << " agreed, " << native_trials << " of them native, " << refused_trials << " refused";
  return out.str();
}

Tally run_campaign(std::uint64_t usual_count, const std::function<Case(std::uint64_t seed)>& make) {
  const std::uint64_t first = setting("ADJOIN_PROPERTY_SEED", 0);
  const std::uint64_t count = setting("ADJOIN_PROPERTY_COUNT", usual_count);
  Tally tally;
  int reports = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    CAPTURE(seed);
    try_case(make(seed), tally, reports);
  }
  INFO(tally.text());
  CHECK(tally.varying >= count / 6);
  if (count < 30) return tally;
  CHECK(tally.varying > count / 3);
  CHECK(tally.wild + tally.ill_conditioned < count / 8);
  CHECK(tally.refused_trials < tally.trials);
  CHECK(tally.failing > 0);
  return tally;
}

}  // namespace adjoin::testing
