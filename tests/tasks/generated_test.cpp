// Random programs without races. Under ThreadSanitizer this also shows that their derivatives have
// none, whichever way each shared read was made safe.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "tests/support/random.h"
#include "tests/tasks/example.h"

namespace adjoin::testing {
namespace {

// Each stage reads %x, %old and %now, and writes %new, %cells or its sum. Then the buffers rotate.
class Writer {
 public:
  explicit Writer(std::uint64_t seed) : random_(seed) {}

  std::string program() {
    text_ = R"(func @f(%x: f64[::1]) -> f64 {
%n = dim #0 %x
%three = div %n, 16
%a = alloc.zeroed %n : f64[::1]
%b = alloc.zeroed %n : f64[::1]
%c = alloc.zeroed %n : f64[::1]
%cells = alloc.zeroed 4 : f64[::1]
%words = alloc.zeroed 2 : i64[::1]
%o, %u, %spare, %total = for %t in 0 to 3 carry(%old = %a, %now = %b, %new = %c, %sum = 0.5) {
%view = slice #0 %now, 47, 48, -1
)";
    std::string sum = "%sum";
    for (int stages = random_.between(1, 2); stages > 0; --stages) sum = stage(sum);
    text_ += "yield %now, %new, %old, " + sum + R"(
}
%r = for %k in 0 to %n carry(%acc = %total) {
%v = load %u[%k]
%place = rem %k, 4
%w = load %cells[%place]
%s = sin %w
%next = fma %v, %s, %acc
%more = add %next, %v
yield %more
}
return %r
})";
    return text_ + functions_;
  }

 private:
  std::string fresh() { return "%v" + std::to_string(count_++); }
  std::string emit(const std::string& operation) {
    std::string name = fresh();
    text_ += name + " = " + operation + "\n";
    return name;
  }
  std::string number(int least, int most) { return std::to_string(random_.between(least, most)); }

  // `i` is from 3 to 13, and `j` below 3.
  std::string index(const std::string& i, const std::string& j) {
    switch (random_.percent(70) ? habit_ : random_.between(0, 6)) {
      case 0:
        return i;
      case 1:
        return emit("add.checked " + i + ", " + (random_.percent(50) ? j : number(-3, 3)));
      case 2:
        return emit("add.checked " + emit("mul.checked " + i + ", " + number(2, 3)) + ", " + j);
      case 3:
        return emit("sub.checked " + number(40, 42) + ", " + i);
      case 4: {
        const std::string row = random_.percent(50) ? i : emit("add.checked " + i + ", " + j);
        return emit("add.checked " + emit("mul.checked " + row + ", %three") + ", " + j);
      }
      case 5:
        return emit("rem " + emit("mul " + i + ", " + i) + ", 5");
      default:
        return j;
    }
  }

  std::string term(const std::string& i) {
    const std::string j = fresh();
    const std::string carried = fresh();
    const std::string result = fresh();
    text_ += result + " = for " + j + " in 0 to " + random_.among<std::string>({"%three", "2"}) +
             " carry(" + carried + " = 0.25) {\n";
    std::string value = carried;
    for (int reads = random_.between(1, 3); reads > 0; --reads) {
      const auto array = random_.among<std::string>({"%x", "%x", "%now", "%old", "%view"});
      const std::string read = emit("load " + array + "[" + index(i, j) + "]");
      value = emit("add " + value + ", " + (random_.percent(50) ? emit("sin " + read) : read));
    }
    text_ += "yield " + value + "\n}\n";
    return emit("cos " + result);
  }

  void effect(const std::string& i, const std::string& value) {
    switch (random_.between(0, 7)) {
      case 0:
        text_ += "atomic_add %cells[0], " + value + "\n";
        return;
      case 1:
        text_ += "atomic_max %cells[1], " +
                 emit("fma " + emit("convert " + i + " : f64") + ", 0.01, " + value) + "\n";
        return;
      case 2: {
        text_ += "lock %words[0]\n";
        const std::string factor = emit("fma " + value + ", 0.1, 1.0");
        const std::string grown =
            emit("mul " + emit("add " + emit("load %cells[2]") + ", 1.0") + ", " + factor);
        text_ += "store %cells[2], " + emit("sub " + grown + ", 1.0") + "\nunlock %words[0]\n";
        return;
      }
      case 3:
        text_ += "atomic_add %words[1], 1\n";
        return;
      default:
        text_ += "store %new[" + i + "], " + value + "\n";
    }
  }

  // Gives the sum of `start` and what the iterations in that range compute.
  std::string loop(const std::string& range, const std::string& start, bool is_parallel) {
    habit_ = random_.between(0, 6);
    const std::string i = fresh();
    const std::string carried = fresh();
    std::string result = fresh();
    text_ += result + " = for" + (is_parallel ? ".parallel " : " ") + i + " in " + range +
             " carry(" + carried + " = " + start + ") {\n";
    const std::string value = term(i);
    for (int effects = random_.between(0, 2); effects > 0; --effects) effect(i, value);
    text_ += "yield " + emit("add " + carried + ", " + value) + "\n}\n";
    return result;
  }

  std::string stage(const std::string& start) {
    if (random_.percent(75)) return loop("3 to " + number(4, 14), start, true);
    const std::string name = "@task" + std::to_string(count_++);
    std::string caller = std::exchange(text_, "\nfunc " + name + R"((%x: f64[::1], %old: f64[::1],
%now: f64[::1], %new: f64[::1], %view: f64[:], %cells: f64[::1], %words: i64[::1], %three: i64,
%start: f64) -> f64 {
)");
    std::ranges::replace(text_.begin() + 1, text_.end() - 1, '\n', ' ');
    const std::string result = loop("3 to 8", "%start", random_.percent(50));
    functions_ += std::exchange(text_, std::move(caller)) + "return " + result + "\n}";
    const std::string task = emit(
        "spawn " + name + "(%x, %old, %now, %new, %view, %cells, %words, %three, " + start + ")");
    const std::string own = loop("8 to 14", "0.0", random_.percent(50));
    return emit("add " + own + ", " + emit("wait " + task));
  }

  Random random_;
  std::string text_;
  std::string functions_;
  int count_ = 0;
  int habit_ = 0;  // the kind of index that most of a loop's reads have
};

std::uint64_t setting(const char* name, std::uint64_t usual) {
  const char* given = std::getenv(name);
  return given != nullptr ? std::stoull(given) : usual;
}

TEST_CASE("random programs of tasks have the interpreter's derivatives") {
  ThreadHost host;
  const std::vector<Scheduling> all = schedulings(host);
  const std::uint64_t first = setting("ADJOIN_PROPERTY_SEED", 1);
  for (std::uint64_t seed = first; seed < first + setting("ADJOIN_PROPERTY_COUNT", 20); ++seed) {
    const std::string text = Writer(seed).program();
    INFO("seed ", seed, "\n", text);
    const Example example("generated", text);
    CHECK(!example.check_core(seed % 2 == 0).empty());
    example.check_native(all[seed % all.size()].session, host);
  }
}

}  // namespace
}  // namespace adjoin::testing
