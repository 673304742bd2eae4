#include "ir/verify/rules.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/verify/types.h"
#include "ir/verify/typing.h"

namespace adjoin::ir {
namespace {

using Types = std::vector<Type>;

struct Header {
  Types parameters;
  Types results;
};

// Each type, and then once more if `twice(position)` holds.
template <class Predicate>
Types paired(const Types& types, const Predicate& twice) {
  Types list;
  for (std::size_t k = 0; k < types.size(); ++k)
    list.insert(list.end(), twice(k) ? 2 : 1, types[k]);
  return list;
}

Types augmented_results(const Module& module, const Types& results) {
  return paired(results, [&](std::size_t k) { return needs_shadow(module, results[k]); });
}

class RuleVerifier {
 public:
  RuleVerifier(const Module& module, const Rule& rule)
      : module_(module),
        rule_(rule),
        own_{types_of(find(rule.function).body.arguments), find(rule.function).result_types()} {}

  void run() const {
    if (rule_.is_inactive) return;
    check_activities();
    if (rule_.augmented.empty() != rule_.reverse.empty()) {
      fail("is incomplete: `augmented` and `reverse` go together. Give both, or neither");
    }
    if (rule_.forward.empty() && rule_.reverse.empty()) {
      fail("is incomplete: give `forward`, or `augmented` and `reverse`, or all three");
    }
    if (!rule_.forward.empty()) check("forward", rule_.forward, forward());
    if (rule_.reverse.empty()) return;
    static_cast<void>(find(rule_.augmented));
    const Types residuals = residuals_of(module_, rule_);
    check("augmented", rule_.augmented, augmented(residuals));
    check("reverse", rule_.reverse, reverse(residuals));
  }

  [[noreturn]] void fail(const std::string& message) const {
    throw Error(Fault::invalid_ir, "the rule for @" + rule_.function + " " + message,
                module_.position(rule_.location));
  }

 private:
  [[nodiscard]] const Function& find(const std::string& name) const {
    const Function* fn = module_.find(name);
    if (fn == nullptr) fail("names @" + name + ", but there is no such function");
    const auto has_tape = [](const Value* value) { return holds_tape(value->type); };
    if (std::ranges::any_of(fn->body.arguments, has_tape) ||
        std::ranges::any_of(fn->body.yields, has_tape)) {
      fail("cannot pass a tape, as @" + name + " does");
    }
    return *fn;
  }

  void check_activities() const {
    if (rule_.active.size() != own_.parameters.size()) {
      fail("needs `active` or `const` for each of its " + std::to_string(own_.parameters.size()) +
           " parameter(s), but has " + std::to_string(rule_.active.size()));
    }
    for (std::size_t k = 0; k < rule_.active.size(); ++k) {
      if (!rule_.active[k] || module_.is_differentiable(own_.parameters[k])) continue;
      fail("calls parameter " + std::to_string(k + 1) + " active, but " +
           own_.parameters[k].text() + " holds no floats; make it `const`");
    }
  }

  [[nodiscard]] bool has_shadow(std::size_t k) const {
    return rule_.active[k] && needs_shadow(module_, own_.parameters[k]);
  }

  [[nodiscard]] Header forward() const {
    return {paired(own_.parameters, [&](std::size_t k) { return rule_.active[k]; }),
            paired(own_.results,
                   [&](std::size_t k) { return module_.is_differentiable(own_.results[k]); })};
  }

  [[nodiscard]] Header augmented(const Types& residuals) const {
    Header header{paired(own_.parameters, [&](std::size_t k) { return has_shadow(k); }),
                  augmented_results(module_, own_.results)};
    header.results.insert(header.results.end(), residuals.begin(), residuals.end());
    return header;
  }

  [[nodiscard]] Header reverse(const Types& residuals) const {
    Header header{residuals};
    for (std::size_t k = 0; k < own_.parameters.size(); ++k) {
      const Type& type = own_.parameters[k];
      if (has_shadow(k)) header.parameters.push_back(type);
      if (rule_.active[k] && holds_floats(type)) header.results.push_back(type);
    }
    for (const Type& type : own_.results) {
      if (module_.is_differentiable(type)) header.parameters.push_back(type);
    }
    return header;
  }

  void check(const std::string& part, const std::string& name, const Header& due) const {
    const Function& fn = find(name);
    const Types parameters = types_of(fn.body.arguments);
    if (parameters == due.parameters && fn.result_types() == due.results) return;
    fail("needs as `" + part + "` a function that takes " + describe(due.parameters) +
         " and returns " + describe(due.results) +
         (part == "augmented" ? ", where any residuals come last" : "") + "; but @" + name +
         " takes " + describe(parameters) + " and returns " + describe(fn.result_types()));
  }

  const Module& module_;
  const Rule& rule_;
  Header own_;
};

}  // namespace

bool holds_floats(const Type& type) {
  return std::ranges::any_of(leaves(type), [](const Leaf& leaf) { return leaf.type.is_float(); });
}

bool needs_shadow(const Module& module, const Type& type) {
  return std::ranges::any_of(leaves(type), [&](const Leaf& leaf) {
    return leaf.type.is_reference() && module.is_differentiable(leaf.type);
  });
}

std::vector<Type> residuals_of(const Module& module, const Rule& rule) {
  const Types all = module.find(rule.augmented)->result_types();
  const Types first = augmented_results(module, module.find(rule.function)->result_types());
  return {all.begin() + std::min(std::ssize(first), std::ssize(all)), all.end()};
}

void verify_rules(const Module& module) {
  std::map<std::string, bool> is_inactive;
  std::set<std::tuple<std::string, std::vector<bool>, bool>> cases;
  for (const Rule& rule : module.rules) {
    const RuleVerifier verifier(module, rule);
    verifier.run();
    const auto [earlier, is_first] = is_inactive.emplace(rule.function, rule.is_inactive);
    if (!is_first && (rule.is_inactive || earlier->second)) {
      verifier.fail("is one too many: a function that is `inactive` has no other rule");
    }
    for (const bool reverses : {false, true}) {
      if ((reverses ? rule.reverse : rule.forward).empty()) continue;
      if (cases.emplace(rule.function, rule.active, reverses).second) continue;
      verifier.fail("covers the same case as an earlier one, so it would never be used");
    }
  }
}

}  // namespace adjoin::ir
