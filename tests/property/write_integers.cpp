// Generates integer code near the ends of each type's range, where reasoning about bounds goes
// wrong if it forgets that integers wrap. Each result picks a factor in the sum, so that any error
// shows.
#include "tests/property/writer.h"

namespace adjoin::testing {

std::string Writer::wide_operand(const Texts& known) {
  if (random_.percent(70)) return random_.among(known);
  return random_.among({"0", "1", "-1", "2", "3", "-2", "7", "64", "4611686018427387904",
                        "9223372036854775807", "9223372036854775806", "-9223372036854775808"});
}

std::string Writer::wide_operation(const Texts& known) {
  const std::string a = random_.among(known);
  const std::string b = wide_operand(known);
  const std::string operands = random_.percent(75) ? " " + a + ", " + b : " " + b + ", " + a;
  const std::string checked = plan_.takes_risks && random_.percent(25) ? ".checked" : "";
  const int choice = random_.between(0, 11);
  if (choice <= 4) return emit(random_.among({"add", "add", "sub", "mul"}) + checked + operands);
  if (choice == 5) return emit("neg" + checked + " " + a);
  if (choice <= 7) {
    const char* name =
        random_.among({"div", "rem", "floordiv", "floormod", "div.unsigned", "rem.unsigned"});
    return emit(name + checked + operands);
  }
  if (choice <= 9) {
    return emit(
        random_.among({"min", "max", "wrap", "and", "or", "xor", "shl", "shr", "shr.unsigned"}) +
        operands);
  }
  if (choice == 10) return emit("select " + wide_test(known) + "," + operands);
  const std::string narrow = random_.among({" : i8", " : i16", " : i32"});
  const std::string x = emit("convert " + a + narrow);
  const std::string y = emit("convert " + b + narrow);
  const char* name = random_.among({"add ", "mul ", "floordiv ", "div.unsigned ", "shl ", "shr "});
  const std::string z = emit(name + x + ", " + y);
  return emit(random_.among({"convert ", "convert.unsigned "}) + z + " : i64");
}

std::string Writer::wide_test(const Texts& known) {
  const std::string a = random_.among(known);
  const std::string b = wide_operand(known);
  const char* name =
      random_.among({"lt ", "le ", "gt ", "ge ", "lt ", "ge ", "eq ", "ne ", "lt.unsigned ",
                     "ge.unsigned ", "add_overflows ", "sub_overflows ", "mul_overflows "});
  const std::string test = emit(name + a + ", " + b);
  return random_.percent(15) ? emit("not " + test) : test;
}

void Writer::wide_statements(Texts known, int depth) {
  const std::string real = plan_.real.text();
  for (int count = random_.between(2, 6); count > 0; --count) {
    const int choice = random_.between(0, depth > 0 ? 9 : 7);
    if (choice <= 3) known.push_back(wide_operation(known));
    if (choice <= 7) {
      const std::string test = wide_test(known);
      const std::string factor = emit("select " + test + ", 0.3:" + real + ", -0.1:" + real);
      sink({emit("mul " + factor + ", " + operand(plan_.real)), {plan_.real}});
    } else if (choice == 8 || cost_ * loop_cost > max_cost) {
      region("if " + wide_test(known), [&] { wide_statements(known, depth - 1); });
      region("} else", [&] { wide_statements(known, depth - 1); });
      close();
    } else {
      const std::string low = wide_operand(known);
      const std::string high = emit("add " + low + ", " + random_.among({"%m", "2"}));
      Texts inside = known;
      inside.insert(inside.end(), 3, fresh("%i"));
      cost_ *= loop_cost;
      region("for " + inside.back() + " in " + low + " to " + high,
             [&] { wide_statements(inside, depth - 1); });
      close();
      cost_ /= loop_cost;
    }
  }
}

void Writer::wide_integers() {
  const std::string small = integer();
  const std::string edge = emit(random_.among(
      {"sub 9223372036854775807, %m", "shl %n, 62", "add -9223372036854775808, %n", "sub %n, %m"}));
  wide_statements({"%n", "%m", small, edge, size_of(some_array(false), 0)}, 2);
}

}  // namespace adjoin::testing
