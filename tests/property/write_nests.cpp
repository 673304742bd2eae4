// Generates long loops whose iterations are independent, or nearly, so that they can be run in
// lockstep.
#include "tests/property/writer.h"

namespace adjoin::testing {

using ir::Type;
using ir::TypeKind;

// An array of the usual float, row-major or not, that has been filled.
Term Writer::table(const Texts& shape) {
  const int rank = static_cast<int>(shape.size());
  const Kind kind{Type::array(plan_.real, rank, random_.percent(80) ? rank - 1 : 0), shape};
  const Term array{emit("alloc " + join(shape) + " : " + kind.type.text()), kind};
  Texts indices;
  for_each_element(array, true, indices, [&](const std::string& at) {
    // The indices keep the elements apart, and the zeros are for adjoints to be skipped.
    const std::string step =
        emit("add " + emit("mul " + indices.front() + ", 7") + ", " + indices.back());
    const std::string wave = converted(step, TypeKind::i64, plan_.real);
    const std::string x = emit("sin " + emit("add " + wave + ", " + operand(plan_.real)));
    line("store" + at + ", " +
         (random_.percent(20) ? emit("max " + x + ", " + literal(plan_.real)) : x));
  });
  return values_.emplace_back(array);
}

// Writes `for index in 0 to size`, with the index in scope.
void Writer::over(const std::string& size, const std::string& results, const std::string& carries,
                  const std::function<void(const std::string& index)>& body) {
  const Term index{fresh("%i"), {TypeKind::i64}, size};
  const std::string keyword = random_.percent(8) ? "for.down " : "for ";
  cost_ *= loop_cost;
  region(results + keyword + index.text + " in 0 to " + size + carries, [&] {
    values_.push_back(index);
    body(index.text);
  });
  close();
  cost_ /= loop_cost;
}

// A running maximum or minimum, with or without the winner's index.
std::string Writer::contest(const std::string& size,
                            const std::function<std::string()>& candidate) {
  const Terms carried = name_results({{plan_.real}, {TypeKind::i64}});
  const Terms results = name_results({{plan_.real}, {TypeKind::i64}});
  const bool is_maximum = random_.percent(50);
  const std::string first =
      random_.percent(50) ? tame(plan_.real) : (is_maximum ? "-9.0:" : "9.0:") + plan_.real.text();
  over(size, join(texts_of(results)) + " = ", carry(carried, {first, "0"}),
       [&](const std::string& index) {
         const std::string x = candidate();
         const std::string& best = carried[0].text;
         if (random_.percent(40)) {
           return line("yield " + emit((is_maximum ? "max " : "min ") + best + ", " + x) + ", 0");
         }
         const std::string wins = emit((is_maximum ? "gt " : "lt ") + x + ", " + best);
         const std::string next = emit("select " + wins + ", " + x + ", " + best);
         line("yield " + next + ", " +
              emit("select " + wins + ", " + index + ", " + carried[1].text));
       });
  if (random_.percent(50)) values_.push_back({results[1].text, {TypeKind::i64}, size});
  return results[0].text;
}

// Something of row `i`, by way of inner loops.
std::string Writer::row_term(const Term& rows, const Term& weights, const Term& buffer,
                             const std::string& i) {
  const std::string zero = "zero:" + plan_.real.text();
  const auto element = [&](const Term& array, const std::string& a, const std::string& b) {
    return emit("load " + array.text + "[" + a + ", " + b + "]");
  };
  const auto dot = [&](const Term& index) {
    const std::string k = index.text;
    const Terms sum = name_results({{plan_.real}, {plan_.real}});
    over("%m", sum[0].text + " = ", carry({sum[1]}, {zero}), [&](const std::string& j) {
      const std::string x = random_.percent(80) ? element(rows, i, j) : expression(plan_.real, 1);
      const std::string product = emit("mul " + x + ", " + element(weights, k, j));
      line("yield " + emit("add " + sum[1].text + ", " + product));
    });
    return emit("sin " + sum[0].text);
  };
  const int choice = random_.between(0, 9);
  if (choice <= 1) return contest("%m", [&] { return dot(values_.back()); });
  if (choice == 2) return sum_nest(plan_.real, zero, 1);

  Term own = buffer;
  if (random_.percent(50)) own.text = emit("alloc %m : " + own.kind.type.text());
  const auto at = [&](const std::string& j) { return " " + own.text + "[" + j + "]"; };
  over("%m", "", "", [&](const std::string& k) {
    const std::string x = choice <= 5 ? dot(values_.back()) : tame(plan_.real);
    line("store" + at(k) + ", " + x);
  });
  if (choice >= 6) {
    over("%m", "", "", [&](const std::string& k) {
      const std::string x = element(rows, i, k);
      over("%m", "", "", [&](const std::string& j) {
        line("accumulate" + at(j) + ", " + emit("mul " + x + ", " + element(weights, k, j)));
      });
    });
  }
  values_.push_back(own);
  if (random_.percent(25)) {
    region("if " + condition(), [&] { write_element(own, place(own)); });
    close();
  }
  if (random_.percent(25)) return contest("%m", [&] { return number_in(own, plan_.real); });
  return sum_nest(plan_.real, zero, 0);
}

void Writer::nest() {
  if (cost_ > 1) return reduce();
  const Term rows = table({"%n", "%m"});
  const Term weights = table({"%m", "%m"});
  const Term out = table({"%n"});
  const Kind line_kind{Type::array(plan_.real, 1, 0), {"%m"}};
  const Term buffer{emit("alloc.zeroed %m : " + line_kind.type.text()), line_kind};
  std::erase_if(values_, [&](const Term& term) { return term.text == out.text; });
  const bool stores = random_.percent(40);
  const auto term = [&] {
    const std::string i = values_.back().text;
    if (random_.percent(30)) check();
    std::string x = emit("tanh " + row_term(rows, weights, buffer, i));
    values_.push_back({x, {plan_.real}});
    if (random_.percent(30)) {
      x = choose(
          condition(), [&] { return sum_nest(plan_.real, x, 0); },
          [&] { return literal(plan_.real); });
    }
    if (random_.percent(20)) check();
    if (stores) write_element(out, " " + out.text + "[" + i + "]");
    return x;
  };
  const Terms sum = name_results({{plan_.real}, {plan_.real}});
  if (random_.percent(20)) {
    sink({contest("%n", term), {plan_.real}});
  } else {
    over("%n", sum[0].text + " = ", carry({sum[1]}, {literal(plan_.real)}),
         [&](const std::string&) {
           const std::string x = term();
           line("yield " + emit("add " + sum[1].text + ", " + x));
         });
    sink(sum[0]);
  }
  if (stores) sink({sum_of(out), {plan_.real}});
}

// A stencil's sum, whose adjoint is a gather.
std::string Writer::sum_of(const Term& array) {
  const Terms sum = name_results({{plan_.real}, {plan_.real}});
  const int before = random_.between(0, 2);
  const int after = random_.between(0, 2);
  const std::string i = fresh("%i");
  const std::string end = emit("sub %n, " + std::to_string(after));
  region(sum[0].text + " = for " + i + " in " + std::to_string(before) + " to " + end +
             carry({sum[1]}, {literal(plan_.real)}),
         [&] {
           std::string x = literal(plan_.real);
           for (int shift = -before; shift <= after; ++shift) {
             if (shift != after && random_.percent(20)) continue;
             const std::string at = emit("add " + i + ", " + std::to_string(shift));
             x = emit((random_.percent(60) ? "add " : "mul ") + x + ", " +
                      emit("load " + array.text + "[" + at + "]"));
           }
           line("yield " + emit("add " + sum[1].text + ", " + emit("sin " + x)));
         });
  close();
  return sum[0].text;
}

}  // namespace adjoin::testing
