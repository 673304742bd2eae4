// The front door for basic blocks, against a direct execution of the graph.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "ir/interpreter/interpreter.h"
#include "ir/text/print.h"
#include "tests/support/modules.h"
#include "tests/support/random.h"

namespace adjoin::testing {
namespace {

using doctest::Contains;
using ir::Opcode;
using std::to_string;

constexpr int none = -1;
constexpr std::int64_t modulus = 1'000'003;

// The result of a call, or the code and message of its failure.
std::string run(const ir::Module& module, const std::vector<std::int64_t>& integers) {
  ir::interpreter::Heap heap;
  ir::interpreter::Data arguments;
  for (const std::int64_t integer : integers) arguments.push_back({integer});
  const auto outcome = interpret(module, "f", arguments, heap, {.max_steps = 20'000'000});
  if (outcome.failure)
    return "#" + to_string(outcome.failure->code) + " " + outcome.failure->message;
  return to_string(outcome.results[0].integer);
}

int count(const ir::Module& module, Opcode code) {
  int found = 0;
  walk(module.find("f")->body, [&](const ir::Op& op) { found += op.is(code) ? 1 : 0; });
  return found;
}

int depth_of(const ir::Region& region) {
  int depth = 0;
  for (const ir::Op* op : region.ops) {
    for (const ir::Region& inner : op->regions) depth = std::max(depth, 1 + depth_of(inner));
  }
  return depth;
}

// A graph whose every block mixes its parameter, and a value and a variable of a block that
// dominates it, into a running hash. So a wrong path, or a stale value, changes the result.
class Graph {
 public:
  struct Block {
    std::vector<int> targets;  // none: it returns, or rethrows
    int handler = none;
    bool is_handler = false;
    int uses = none;
    int rethrows = none;
  };

  explicit Graph(int size) : blocks(size) {}

  std::vector<Block> blocks;
  int fuel = 60;

  [[nodiscard]] std::string text(Random& random) const {
    std::vector<std::string> parts;
    for (int k = 0; k < std::ssize(blocks); ++k) {
      parts.push_back(block_text(k));
      std::swap(parts.back(), parts[random.between(0, k)]);
    }
    std::string all = "func @f(%seed: i64) -> i64 {\n^entry:\n%hash = var %seed\n%fuel = var " +
                      to_string(fuel) + "\njump ^b0(0)\n";
    for (const std::string& part : parts) all += part;
    return all + "}\n";
  }

  [[nodiscard]] std::string execute(std::int64_t hash) const {
    std::vector<std::int64_t> values(blocks.size());
    std::vector<std::int64_t> locals(blocks.size());
    std::vector<std::string> caught(blocks.size());
    std::int64_t parameter = 0;
    for (int at = 0, left = fuel;; --left) {
      const Block& block = blocks[at];
      if (left == 0) return to_string(-hash);
      std::int64_t sum = (hash * 31) + parameter + at;
      if (block.uses != none) sum += values[block.uses] + std::exchange(locals[block.uses], hash);
      hash = values[at] = locals[at] = sum % modulus;
      std::string error;
      if (block.handler != none && hash % 3 == 0) {
        error = "#" + to_string(256 + at) + " at " + to_string(hash);
      } else if (block.rethrows != none) {
        error = caught[block.rethrows];
      }
      if (!error.empty()) {
        if (block.handler == none) return error;
        at = block.handler;
        caught[at] = error;
        parameter = std::stoi(error.substr(1));
        continue;
      }
      if (block.targets.empty()) return to_string(hash);
      const bool first = block.targets.size() == 1 || hash / 7 % 2 == 0;
      at = first ? block.targets.front() : block.targets.back();
      parameter = first ? hash : 5;
    }
  }

  // Whether every path to `to` runs all of `through`; or, with `starts`, at least starts it.
  [[nodiscard]] bool always_passes(int through, int to, bool starts) const {
    std::vector<bool> seen(blocks.size());
    const std::function<void(int)> visit = [&](int at) {
      if (at == none || seen[at] || (starts && at == through)) return;
      seen[at] = true;
      visit(blocks[at].handler);
      if (at != through) std::ranges::for_each(blocks[at].targets, visit);
    };
    visit(0);
    return !seen[to];
  }

 private:
  // `$` stands for the block's number, and `~` for that of the block that it uses.
  [[nodiscard]] std::string block_text(int k) const {
    const Block& block = blocks[k];
    std::string text = block.is_handler ? "^b$(%p$: i64, %e$: any)" : "^b$(%p$: i64)";
    if (block.handler != none) text += " catch ^b" + to_string(block.handler);
    text += R"(:
      %h$ = read %hash
      %f$ = read %fuel
      %out$ = eq %f$, 0
      if %out$ {
        %n$ = neg %h$
        return %n$
      }
      %g$ = sub %f$, 1
      write %fuel, %g$
      %a$ = mul %h$, 31
      %b$ = add %a$, %p$
      %c$ = add %b$, $
    )";
    text += block.uses == none
                ? "%s$ = add %c$, 0\n"
                : "%r$ = read %l~\nwrite %l~, %h$\n%d$ = add %c$, %v~\n%s$ = add %d$, %r$\n";
    text += "%v$ = rem %s$, " + to_string(modulus) + "\n%l$ = var %v$\nwrite %hash, %v$\n";
    if (block.handler != none) {
      text += "%t$ = rem %v$, 3\n%ok$ = ne %t$, 0\ncheck #" + to_string(256 + k) +
              " \"at {}\" %ok$, %v$\n";
    }
    const auto target = [&](std::size_t side) { return "^b" + to_string(block.targets[side]); };
    if (block.targets.empty()) {
      text += block.rethrows == none ? "return %v$" : "rethrow ^b" + to_string(block.rethrows);
    } else if (block.targets.size() == 1) {
      text += "jump " + target(0) + "(%v$)";
    } else {
      text += "%q$ = div %v$, 7\n%w$ = and %q$, 1\n%z$ = eq %w$, 0\nbranch %z$, " + target(0) +
              "(%v$), " + target(1) + "(5)";
    }
    std::string filled;
    for (const char c : text) {
      filled += c == '$' ? to_string(k) : c == '~' ? to_string(block.uses) : std::string(1, c);
    }
    return filled + "\n";
  }
};

Graph random_graph(Random& random) {
  const int size = random.between(1, random.percent(10) ? 120 : 12);
  Graph graph(size);
  std::vector<int> plain;
  std::vector<int> handlers;
  const bool has_handlers = random.percent(50);
  for (int k = 0; k < size; ++k) {
    graph.blocks[k].is_handler = has_handlers && k > 0 && random.percent(20);
    (graph.blocks[k].is_handler ? handlers : plain).push_back(k);
  }
  const int backwards = random.among({0, 10, 30, 100});
  for (int k = 0; k < size; ++k) {
    Graph::Block& block = graph.blocks[k];
    const auto later = std::ranges::upper_bound(plain, k);
    for (int edges = random.among({0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2}); edges > 0; --edges) {
      const int ahead = std::min(4, static_cast<int>(plain.end() - later));
      if (random.percent(backwards)) {
        block.targets.push_back(random.among(plain));
      } else if (ahead > 0) {
        block.targets.push_back(later[random.between(0, ahead - 1)]);
      }
    }
    if (!handlers.empty() && random.percent(50)) block.handler = random.among(handlers);
  }
  for (int k = 0; k < size; ++k) {
    Graph::Block& block = graph.blocks[k];
    for (int tries = 0; tries < 6; ++tries) {
      const int other = random.between(0, size - 1);
      if (other != k && graph.always_passes(other, k, false)) block.uses = other;
      if (block.targets.empty() && graph.blocks[other].is_handler &&
          graph.always_passes(other, k, true)) {
        block.rethrows = other;
      }
    }
  }
  return graph;
}

TEST_CASE("a restructured graph does what the graph does, irreducible or not") {
  int dispatching = 0;
  int rethrowing = 0;
  for (int seed = 0; seed < 600; ++seed) {
    Random random(seed);
    const Graph graph = random_graph(random);
    const std::string text = graph.text(random);
    INFO("seed ", seed, "\n", text);
    REQUIRE(complaint(text) == "");
    const std::string structured = print(load(text));
    const ir::Module module = load(structured);
    for (std::int64_t input = 1; input <= 6; ++input) {
      REQUIRE(run(module, {input}) == graph.execute(input));
    }
    dispatching += structured.find("%entry") != std::string::npos ? 1 : 0;
    rethrowing += count(module, Opcode::raise) > 0 ? 1 : 0;
  }
  CHECK(dispatching > 50);
  CHECK(rethrowing > 20);
}

TEST_CASE("long graphs of any shape stay shallow, and grow by a constant factor") {
  constexpr int size = 1500;
  using Targets = std::vector<int>;
  struct Shape {
    const char* name;
    Targets (*targets)(int);
    int deepest;
  };
  const Shape shapes[] = {
      {"a chain", [](int k) { return Targets{k + 1}; }, 1},
      {"diamonds", [](int k) { return k % 2 == 0 ? Targets{k + 1, k + 2} : Targets{k + 1}; }, 4},
      {"loops in a row", [](int k) { return Targets{k, k + 1}; }, 4},
      {"one shared exit", [](int k) { return Targets{k + 1, size}; }, 4},
      {"a ladder", [](int k) { return Targets{k + 1, k + 2}; }, 40},
      {"nested branches", [](int k) { return Targets{k + 1, std::max(k + 1, size - k)}; }, 40},
      {"nested cycles", [](int k) { return Targets{k + 1, k - 1}; }, 500},
      {"a state machine", [](int k) { return Targets{k + 1, k * 37 % size}; }, 500},
  };
  for (const Shape& shape : shapes) {
    CAPTURE(std::string(shape.name));
    Graph graph(size + 1);
    graph.fuel = 2 * size;
    for (int k = 0; k < size; ++k) {
      for (const int target : shape.targets(k)) {
        graph.blocks[k].targets.push_back(std::clamp(target, 0, size));
      }
    }
    Random random(0);
    const ir::Module module = load(graph.text(random));
    CHECK(depth_of(module.find("f")->body) <= shape.deepest);
    CHECK(module.find("f")->op_count() < 120 * size);
    CHECK(run(module, {1}) == graph.execute(1));
  }
}

// Hashes the counter's values, and its last one. The header has an effect of its own.
std::string counting_loop(const std::string& test, bool stays_if_true, const std::string& step) {
  return R"(func @f(%first: i64, %n: i64) -> i64 {
    ^entry:
      %tests = var 0
      jump ^head(%first, 0)
    ^head(%i: i64, %hash: i64):
      %before = read %tests
      %after = add %before, 1000
      write %tests, %after
      %bound = add %n, 0
      %c = )" +
         test + (stays_if_true ? "\nbranch %c, ^body, ^done" : "\nbranch %c, ^done, ^body") + R"(
    ^body:
      %next = )" +
         step + R"(
      %odd = convert %hash : bool
      %tripled = mul %hash, 3
      %mixed = add %tripled, %i
      %huge = eq %i, 77
      branch %huge, ^refuse, ^latch
    ^refuse:
      fail #256 "too large"
    ^latch:
      branch %odd, ^head(%next, %mixed), ^head(%next, 1)
    ^done:
      %sum = add %hash, %i
      %all = add %sum, %after
      return %all
    })";
}

TEST_CASE("a loop that counts by one, with any ordering as its test, becomes a for") {
  struct Form {
    const char* test;
    bool stays_if_true;
    int step;
    bool is_inclusive;
  };
  const Form forms[] = {
      {"lt %i, %bound", true, 1, false}, {"le %i, %n", true, 1, true},
      {"gt %n, %i", true, 1, false},     {"ge %i, %n", false, 1, false},
      {"lt %bound, %i", false, 1, true}, {"gt %i, %n", true, -1, false},
      {"ge %i, %bound", true, -1, true}, {"ge %n, %i", false, -1, false},
      {"lt %i, %n", false, -1, true},
  };
  for (const Form& form : forms) {
    CAPTURE(std::string(form.test));
    const char* step = form.step > 0 ? "add.checked 1, %i" : "sub %i, 1";
    const ir::Module module = load(counting_loop(form.test, form.stays_if_true, step));
    CHECK(count(module, Opcode::for_) == 1);
    CHECK(count(module, Opcode::while_) + count(module, Opcode::break_) == 0);
    for (const std::int64_t n : {-4, 1, 2, 3, 6}) {
      std::int64_t i = 2;
      std::int64_t hash = 0;
      std::int64_t tests = 1000;
      for (; (n - i) * form.step >= (form.is_inclusive ? 0 : 1); i += form.step, tests += 1000) {
        hash = hash != 0 ? (3 * hash) + i : 1;
      }
      CHECK(run(module, {2, n}) == to_string(hash + i + tests));
    }
  }
  constexpr std::int64_t last = std::numeric_limits<std::int64_t>::max();
  const ir::Module endless = load(counting_loop("le %i, %n", true, "add %i, 1"));
  CHECK(run(endless, {70, last}) == "#256 too large");
  CHECK(doctest::String(run(endless, {last - 2, last}).c_str()) == Contains("would wrap"));
}

TEST_CASE("a loop that only looks counted stays a while") {
  const std::pair<const char*, const char*> loops[] = {
      {"lt %i, %n", "add %i, 2"},     {"lt %i, %n", "sub %i, 1"},
      {"lt %i, %after", "add %i, 1"}, {"lt %i, %hash", "add %i, 1"},
      {"lt %i, %n", "add %hash, 1"},  {"lt.unsigned %i, %n", "add %i, 1"},
      {"ne %i, %n", "add %i, 1"},
  };
  for (const auto& loop : loops) {
    INFO(std::string(loop.first), " with ", std::string(loop.second));
    CHECK(count(load(counting_loop(loop.first, true, loop.second)), Opcode::for_) == 0);
  }
}

TEST_CASE("nested loops over variables become fors, unless the body writes the counter too") {
  const auto triangle = [](const std::string& extra) {
    return load(R"(func @f(%n: i64) -> i64 {
      ^entry:
        %sum = var 0
        %i = var 0
        jump ^rows
      ^rows:
        %row = read %i
        %more = lt %row, %n
        branch %more, ^start, ^done
      ^start:
        %j = var 0
        jump ^columns
      ^columns catch ^failed:
        %column = read %j
        %limit = read %i
        %within = lt %column, %limit
        branch %within, ^body, ^step
      ^body:
        %old = read %sum
        %new = add %old, %column
        write %sum, %new
        %j0 = read %j
        %j1 = add %j0, 1
        write %j, %j1
        )" + extra +
                R"(
        jump ^columns
      ^step:
        %i1 = add %row, 1
        write %i, %i1
        jump ^rows
      ^failed:
        rethrow ^failed
      ^done:
        %result = read %sum
        return %result
      })");
  };
  CHECK(count(triangle(""), Opcode::for_) == 2);
  CHECK(run(triangle(""), {5}) == "10");
  const std::string skips = "if true {\n%j2 = add %j1, 1\nwrite %j, %j2\n}";
  CHECK(count(triangle(skips), Opcode::for_) == 1);
  CHECK(run(triangle(skips), {5}) == "4");
}

TEST_CASE("a malformed graph is refused at its line") {
  const std::pair<const char*, const char*> faults[] = {
      {"^a:\njump ^b", "3:6: there is no block ^b"},
      {"^a:\njump ^a\n^a:\nreturn", "4:1: there is already a block ^a"},
      {"^a(%x: i64):\nreturn", "the first block takes no parameters"},
      {"^a:\n%x = neg 1\n^b:\nreturn", "2:1: ^a must end in"},
      {"^a:\njump ^a\nreturn", "since `jump` ends its block"},
      {"^a:\nreturn\njump ^a", "nothing can follow"},
      {"^a:\njump ^b(1.0)\n^b(%x: i64):\nreturn", "^b takes i64, but is given f64"},
      {"^a:\nbranch 1, ^a, ^a", "needs a bool"},
      {"^a:\nreturn 1", "declared to return nothing"},
      {"^a:\nbranch %c, ^b, ^d\n^b:\n%x = neg 1\njump ^d\n^d:\nneg %x\nreturn",
       "8:5: %x is not defined on every path"},
      {"^a catch ^h:\n%x = neg.checked 1\nreturn\n^h:\nneg %x\nreturn", "%x is not defined on"},
      {"^a catch ^h:\njump ^h\n^h:\nreturn", "only a failure leads to it"},
      {"^a catch ^h:\nreturn\n^h(%x: f64):\nreturn", "takes an i64 and an any"},
      {"^a catch ^h:\njump ^b\n^h:\njump ^b\n^b:\nrethrow ^h", "every path to it goes through"},
      {"^a:\nif %c { jump ^a }\nreturn", "whole body"},
      {"%x = neg 1\n^a:\nreturn", "starts with a label"},
  };
  for (const auto& fault : faults) {
    CAPTURE(std::string(fault.first));
    const std::string said = complaint("func @f(%c: bool) {\n" + std::string(fault.first) + "\n}");
    CHECK(doctest::String(said.c_str()) == Contains(fault.second));
  }
}

}  // namespace
}  // namespace adjoin::testing
