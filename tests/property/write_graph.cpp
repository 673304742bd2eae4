// Generates a function's body as basic blocks, with edges and handlers chosen at random, so that
// its loops overlap and have several ways in. Every edge that leads back spends fuel.
#include <utility>

#include "tests/property/writer.h"

namespace adjoin::testing {

using ir::TypeKind;

void Writer::graph() {
  struct Block {
    std::string label;
    Kinds parameters;
  };
  std::vector<Block> blocks(random_.between(2, 6));
  for (Block& block : blocks) block = {fresh("^b"), some_kinds(0, 2)};
  const std::string handler = random_.percent(40) ? fresh("^handler") : "";
  const auto edge = [&](int least, int most) {
    const Block& block = blocks[random_.between(least, most)];
    return block.label + "(" + join(make(block.parameters)) + ")";
  };
  const auto write_block = [&](const std::string& head, const std::function<void()>& body) {
    const std::size_t values = values_.size();
    const std::size_t variables = variables_.size();
    line(head + ":");
    body();
    values_.resize(values);
    variables_.resize(variables);
  };
  const int last = static_cast<int>(blocks.size()) - 1;

  declare_variable();
  line("%fuel = var 6");
  const std::string test = condition();
  const std::string first = edge(0, 0);
  line("branch " + test + ", " + first + ", " + edge(0, last));

  cost_ *= loop_cost;
  // Leaves block k: maybe backwards, while there is fuel.
  const auto leave = [&](int k) {
    if (k == last) return return_results();
    const std::string onwards = edge(k + 1, random_.percent(60) ? k + 1 : last);
    if (random_.percent(20)) return line("jump " + onwards);
    const std::string fuel = emit("sub " + emit("read %fuel") + ", 1");
    line("write %fuel, " + fuel);
    const std::string has_fuel = emit("gt " + fuel + ", 0");
    const std::string taken = emit("and " + has_fuel + ", " + condition());
    line("branch " + taken + ", " + edge(0, last) + ", " + onwards);
  };
  for (int k = 0; k <= last; ++k) {
    const Terms parameters = name_results(blocks[k].parameters);
    Texts declared;
    for (const Term& term : parameters)
      declared.push_back(term.text + ": " + term.kind.type.text());
    const bool is_guarded = !handler.empty() && k < last && random_.percent(60);
    write_block(
        blocks[k].label + "(" + join(declared) + ")" + (is_guarded ? " catch " + handler : ""),
        [&] {
          const bool risks = std::exchange(plan_.takes_risks, plan_.takes_risks || is_guarded);
          remember(parameters);
          statements(2);
          if (is_guarded) check();
          plan_.takes_risks = risks;
          leave(k);
        });
  }
  if (!handler.empty()) {
    write_block(handler + "(%code: i64, %error: any)", [&] {
      remember({{"%error", {TypeKind::any}}});
      handlers_.push_back(handler);
      statements(2);
      handlers_.pop_back();
      leave(last - 1);
    });
  }
}

}  // namespace adjoin::testing
