#include "tests/support/prepared.h"

#include <doctest/doctest.h>

#include "ir/builder.h"
#include "ir/verify.h"
#include "tests/support/modules.h"

namespace adjoin::testing {
namespace {

using ir::interpreter::Data;
using ir::interpreter::Datum;

int count_in(const ir::Region& region, ir::Opcode code, int wanted, int depth) {
  int count = 0;
  for (const ir::Op* op : region.ops) {
    count += op->is(code) && (wanted < 0 || wanted == depth) ? 1 : 0;
    for (const ir::Region& inner : op->regions) {
      if (inner.ends_in_exit()) continue;
      count += count_in(inner, code, wanted, depth + (is_loop(op->code) ? 1 : 0));
    }
  }
  return count;
}

}  // namespace

ad::Signature signature(ad::Mode mode, std::string_view activities) {
  ad::Signature made{.mode = mode};
  std::vector<ad::Activity>* list = &made.arguments;
  for (const char letter : activities) {
    if (letter == ':') {
      list = &made.results;
    } else {
      list->push_back(static_cast<ad::Activity>(std::string_view("cadnm").find(letter)));
    }
  }
  return made;
}

Prepared::Prepared(std::string_view text, const ad::Signature& signature) {
  const ir::Module module = load(text);
  const auto verify = [](const char*, const ir::Module& after) { ir::verify(after); };
  program = ad::prepare(module, module.functions.front()->name, signature, {.after_pass = verify});
  ir::verify_core(program.module);
}

int Prepared::count(ir::Opcode code, int loop_depth) const {
  int total = 0;
  for (const auto& fn : program.module.functions) total += count_in(fn->body, code, loop_depth, 0);
  return total;
}

Datum Prepared::vector(const std::vector<double>& elements) {
  const Datum array =
      heap.make_array(ir::dense_array(ir::TypeKind::f64, 1), {std::ssize(elements)});
  for (std::size_t k = 0; k < elements.size(); ++k)
    array.array->buffer->cells[k].real = elements[k];
  return array;
}

std::vector<double> Prepared::elements(const Datum& vector) {
  std::vector<double> all;
  for (const auto element : vector.array->elements()) all.push_back(element.front().real);
  return all;
}

ir::interpreter::Outcome Prepared::call(const Data& arguments) {
  return interpret(program.module, program.entry, arguments, heap, environment);
}

std::vector<double> Prepared::operator()(const std::vector<double>& arguments) {
  Data data;
  for (const double argument : arguments) data.push_back({.real = argument});
  const ir::interpreter::Outcome outcome = call(data);
  REQUIRE(!outcome.failure);
  std::vector<double> results;
  for (const Datum& result : outcome.results) results.push_back(result.real);
  return results;
}

}  // namespace adjoin::testing
