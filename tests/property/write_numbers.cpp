// Generates arithmetic and variables. What is stored or carried is bounded, or grows slowly, so
// that rounding stays far below the differences that a test looks for.
#include "tests/property/writer.h"

namespace adjoin::testing {

using ir::TypeKind;

ir::Type Writer::float_type() {
  if (!plan_.mixes_floats || random_.percent(60)) return plan_.real;
  return plan_.real.is(TypeKind::f32) ? TypeKind::f64 : TypeKind::f32;
}

std::string Writer::literal(const ir::Type& type) {
  return random_.among({"0.5", "-0.75", "1.0", "0.3", "-1.0", "2.0", "0.125", "0.0"}) +
         (":" + type.text());
}

std::string Writer::converted(const std::string& value, const ir::Type& from, const ir::Type& to) {
  return from == to ? value : emit("convert " + value + " : " + to.text());
}

std::string Writer::operand(const ir::Type& type) {
  const int choice = random_.between(0, 19);
  if (choice == 0) return literal(type);
  if (choice <= 3 && !variables_.empty()) {
    const Term variable = random_.among(variables_);
    return number_in({emit("read " + variable.text), variable.kind}, type);
  }
  const auto found = find([&](const Term& term) {
    return choice <= 9 ? term.kind.type.is_float() : !term.kind.type.is_scalar();
  });
  if (found && choice == 19 && found->kind.shape.size() == 1) return neighbour(*found, type);
  if (found) return number_in(*found, type);
  const auto other = find([](const Term& term) { return !term.kind.type.is_integer(); });
  return other ? number_in(*other, type) : literal(type);
}

std::string Writer::expression(const ir::Type& type, int depth) {
  if (depth == 0 || random_.percent(15)) return operand(type);
  const std::string x = expression(type, depth - 1);
  if (random_.percent(35)) return math(type, x, depth - 1);
  const char* name = random_.among({"add", "add", "sub", "mul", "mul", "mul", "min", "max"});
  const std::string y = random_.percent(10) ? x : expression(type, depth - 1);
  std::string result = emit(name + (" " + x) + ", " + y);
  if (random_.percent(15)) values_.push_back({result, {type}});
  return result;
}

std::string Writer::math(const ir::Type& type, const std::string& x, int depth) {
  const std::string one = "1.0:" + type.text();
  const auto at_least_one = [&] { return emit("fma " + x + ", " + x + ", " + one); };
  const auto other = [&] { return expression(type, depth); };
  switch (random_.between(0, 15)) {
    case 0:
      return emit("exp " + emit("tanh " + x));
    case 1:
      return emit(random_.among({"log ", "sqrt ", "cbrt ", "log1p "}) + at_least_one());
    case 2: {
      const std::string divisor = at_least_one();
      return emit("div " + other() + ", " + divisor);
    }
    case 3: {
      const std::string base = at_least_one();
      return emit("pow " + base + ", " + emit("sin " + other()));
    }
    case 4: {
      const char* name = random_.among({"hypot ", "atan2 "});
      const std::string second = at_least_one();
      return emit(name + other() + ", " + second);
    }
    case 5: {
      const std::string test = condition();
      return emit("select " + test + ", " + x + ", " + other());
    }
    case 6: {  // The side that is not taken is NaN, and so is its derivative.
      const std::string test = emit("gt " + x + ", 0.1:" + type.text());
      const std::string root = emit(random_.among({"sqrt ", "log "}) + x);
      return emit("select " + test + ", " + root + ", " + x);
    }
    case 7:
      return choose(condition(), [&] { return emit("mul " + x + ", " + other()); }, other);
    case 8:
      return emit(random_.among({"stop_gradient ", "floor "}) + emit("sin " + x));
    case 9: {
      const std::string factor = emit("sin " + converted(integer(), TypeKind::i64, type));
      return emit("mul " + x + ", " + factor);
    }
    default:
      return emit(random_.among({"sin ", "cos ", "tanh ", "atan ", "erf ", "neg ", "abs "}) + x);
  }
}

std::string Writer::tame(const ir::Type& type) {
  if (random_.percent(20)) return operand(type);
  std::string x = expression(type);
  if (cost_ == 1 && random_.percent(50)) return x;
  if (random_.percent(30)) return emit("mul " + x + ", 0.25:" + type.text());
  return emit(random_.among({"sin ", "tanh ", "cos "}) + x);
}

// Small, and now and then negative.
std::string Writer::integer() {
  const auto known = [&] {
    const auto found = find([](const Term& term) { return term.kind.type.is(TypeKind::i64); });
    return found ? found->text : random_.among({"%n", "%m", "2"});
  };
  const auto table = find([](const Term& term) {
    return term.kind.type.is(TypeKind::array) && term.kind.type.element().is_integer();
  });
  if (making_ > 2) return known();
  ++making_;
  std::string result = known();
  const int choice = random_.between(0, 7);
  if (choice <= 1 && table) {
    result = emit("load" + place(*table));
  } else if (choice == 2) {
    const std::string wave = emit("sin " + operand(plan_.real));
    result = emit("convert " + emit("mul " + wave + ", 3.3:" + plan_.real.text()) + " : i64");
  } else if (choice <= 4) {
    const char* name = random_.among({"add ", "sub ", "mul ", "add.checked ", "mul.checked "});
    result = emit("rem " + emit(name + result + ", " + known()) + ", 7");
  }
  --making_;
  return result;
}

std::string Writer::condition() {
  const auto known = find([](const Term& term) { return term.kind.type.is(TypeKind::boolean); });
  const int choice = random_.between(0, 9);
  if (choice <= 1 && known) return known->text;
  const char* ordering = random_.among({"lt ", "gt ", "le ", "ge "});
  if (choice <= 5) {
    const std::string x = operand(plan_.real);
    return emit(ordering + x + ", " + random_.among({"0.11:", "-0.41:", "0.61:"}) +
                plan_.real.text());
  }
  if (choice == 6) {
    const std::string first = condition();
    const char* name = random_.among({"and ", "or ", "xor "});
    return emit(name + first + ", " + condition());
  }
  const std::string k = integer();
  if (choice == 7) return emit("eq " + emit("and " + k + ", 1") + ", 0");
  const char* name = random_.among({ordering, "eq ", "ne "});
  return emit(name + k + ", " + random_.among({"0", "1", "2", "%m"}));
}

void Writer::sink(const Term& term) {
  const std::string x = number_in(term, plan_.real);
  line("write %sink, " + emit("add " + emit("read %sink") + ", " + x));
}

void Writer::define_number() {
  const Kind kind{random_.among<ir::Type>(
      {float_type(), plan_.real, plan_.real, TypeKind::i64, TypeKind::boolean})};
  remember({{make(kind), kind}});
}

// The functions that `math` leaves out, on operands between 0.2 and 0.8.
void Writer::special_function() {
  const ir::Type type = float_type();
  const std::string suffix = ":" + type.text();
  const auto number = [&] {
    return emit("fma " + emit("sin " + operand(type)) + ", 0.3" + suffix + ", 0.5" + suffix);
  };
  const std::string x = number();
  std::string operation;
  const int choice = random_.between(0, 9);
  if (choice <= 4) {
    operation =
        random_.among({"exp2 ",   "exp10 ",   "expm1 ", "log2 ",  "log10 ", "tan ",  "asin ",
                       "acos ",   "sinh ",    "cosh ",  "asinh ", "atanh ", "erfc ", "lgamma ",
                       "tgamma ", "digamma ", "j0 ",    "j1 ",    "y0 ",    "y1 ",   "ceil ",
                       "trunc ",  "round ",   "rint ",  "logb "}) +
        x;
  } else if (choice <= 7) {
    const char* name =
        random_.among({"fmod ", "remainder ", "fdim ", "fmin ", "fmax ", "copysign ", "scale "});
    operation = name + x + ", " + number();
  } else if (choice == 8) {
    operation = random_.among({"jn 2.0", "yn 1.0", "polygamma 0.0"}) + suffix + ", " + x;
  } else {
    const std::string bits =
        emit("bitcast 1.5" + suffix + (type.is(TypeKind::f32) ? " : i32" : " : i64"));
    const std::string doubled = emit("ldexp " + x + ", 1.0" + suffix);
    operation = "acosh " + emit("add " + doubled + ", " + emit("bitcast " + bits + " " + suffix));
  }
  remember({{emit("sin " + emit(operation)), {type}}});
}

void Writer::declare_variable() {
  const Kind kind = any_kind();
  variables_.push_back({emit("var " + make(kind)), kind});
}

void Writer::assign_variable() {
  if (variables_.empty()) declare_variable();
  const Term variable = random_.among(variables_);
  values_.push_back({emit("read " + variable.text), variable.kind});
  const std::string old = values_.back().text;
  std::string next = make(variable.kind);
  if (variable.kind.type.is_float() && random_.percent(50)) next = emit("add " + old + ", " + next);
  line("write " + variable.text + ", " + next);
}

}  // namespace adjoin::testing
