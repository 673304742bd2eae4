// Gather, scatter and sparse products: loops through an array of indices, each of them checked.
#include <array>

#include "rules/library/library.h"
#include "rules/library/writer.h"

namespace adjoin::rules {
namespace {

using Name = Writer::Name;
using Names = Writer::Names;

Name load_integer(Writer& w, const Name& vector, const Name& index) {
  return w.value("convert " + w.value("load " + Writer::at(vector, {index})) + " : i64");
}

Names with(Names names, int axis, const Name& name) {
  names[axis] = name;
  return names;
}

// `listed` has a slice for each index, and `other` is like it on every other axis.
void require_alike(Writer& w, const Name& listed, const Name& other, int axis) {
  if (w.type(listed).rank() != w.type(other).rank()) Writer::refuse("needs arrays of one rank");
  for (int k = 0; k < w.type(listed).rank(); ++k) {
    const Name size = w.dim(listed, k);
    w.require_equal(size, k == axis ? w.dim("%index", 0) : w.dim(other, k),
                    k == axis ? "there is not one index for each slice"
                              : "the arrays differ along axis " + std::to_string(k));
  }
}

std::string gather(Writer& w) {
  const bool is_in_place = !w.option("new");
  w.operands(is_in_place ? "to:e from:e index:i" : "from:e index:i");
  const int axis = w.axis("%from");
  const std::string load = w.option("wrap") ? "load.wrap " : "load ";
  const Name count = w.dim("%index", 0);
  const Name to =
      is_in_place ? "%to" : w.allocate("%from", with(w.shape("%from"), axis, count), false);
  require_alike(w, to, "%from", axis);
  w.for_each(to, [&](const Names& i) {
    const Names source = with(i, axis, load_integer(w, "%index", i[axis]));
    w.write("store " + Writer::at(to, i) + ", " + w.value(load + Writer::at("%from", source)));
  });
  return is_in_place ? w.finish() : w.finish(to, w.type(to).text());
}

// Makes the array that an out-of-place scatter starts from.
Name identities(Writer& w, const std::string& how, int axis) {
  const std::string identity = how == "mul"   ? "1.0"
                               : how == "max" ? "-inf"
                               : how == "min" ? "inf"
                                              : "";
  Name to = w.allocate("%from", with(w.shape("%from"), axis, "%size"), identity.empty());
  if (identity.empty()) return to;
  w.for_each(
      to, [&](const Names& i) { w.write("store " + Writer::at(to, i) + ", " + identity + ":$T"); });
  return to;
}

std::string scatter(Writer& w) {
  const bool is_in_place = !w.option("new");
  w.operands(is_in_place ? "to:a from:a index:i" : "size:n from:a index:i");
  const std::string how = w.choice({"add", "sub", "mul", "mean", "max", "min"});
  const int axis = w.axis("%from");
  const std::string wrap = w.option("wrap") ? ".wrap " : " ";
  const Name to = is_in_place ? "%to" : identities(w, how, axis);
  require_alike(w, "%from", to, axis);
  if (how == "mean") {
    w.write("%counts = alloc.zeroed " + w.dim(to, axis) + " : i64[::1]");
    w.for_each("%index", [&](const Names& k) {
      const std::string count = wrap + Writer::at("%counts", {load_integer(w, "%index", k[0])});
      w.write("store" + count + ", " + w.value("add 1, " + w.value("load" + count)));
    });
  }
  w.for_each("%from", [&](const Names& i) {
    const Name group = load_integer(w, "%index", i[axis]);
    Name term = w.value("load " + Writer::at("%from", i));
    if (how == "mean") {
      const Name count = w.value("load" + wrap + Writer::at("%counts", {group}));
      term = w.value("div " + term + ", " + w.value("convert " + count + " : $T"));
    }
    const std::string place = wrap + Writer::at(to, with(i, axis, group));
    Name next =
        w.value((how == "mean" ? "add" : how) + " " + w.value("load" + place) + ", " + term);
    if (how == "max" || how == "min") {
      next = w.value("select " + w.value("ne " + term + ", " + term) + ", " + term + ", " + next);
    }
    w.write("store" + place + ", " + next);
  });
  return is_in_place ? w.finish() : w.finish(to, w.type(to).text());
}

// C += A B. A line of A is a row or a column, whose entries lie between two of `starts`.
std::string spmm(Writer& w) {
  w.operands("values:v starts:i indices:i b:x c:x");
  if (w.type("%b").rank() != w.type("%c").rank()) Writer::refuse("needs B and C of one rank");
  const bool by_rows = w.choice({"csr", "csc"}) == "csr";
  const bool has_columns = w.type("%c").rank() == 2;
  const Name lines = w.dim(by_rows ? "%c" : "%b", 0);
  const Name wanted = w.value("add " + lines + ", 1");
  w.require_equal(w.dim("%starts", 0), wanted, "the starts do not match the matrix's size");
  const Name width = w.dim("%c", 1);
  w.require_equal(w.dim("%b", 1), width, "the operands' sizes do not match");

  const bool columns_first = has_columns && w.type("%c").unit_axis() == 0;
  const std::string over_columns = "for %j in 0 to " + width + " {";
  const std::string column = has_columns ? ", %j]" : "]";
  if (columns_first) w.write(over_columns);
  w.write("for %line in 0 to " + lines + " {");
  const Name first = load_integer(w, "%starts", "%line");
  const Name end = load_integer(w, "%starts", w.value("add %line, 1"));
  w.write("for %k in " + first + " to " + end + " {");
  w.write("%value = load %values[%k]");
  const Name other = load_integer(w, "%indices", "%k");
  if (has_columns && !columns_first) w.write(over_columns);
  const Name term =
      w.value("mul %value, " + w.value("load %b[" + (by_rows ? other : "%line") + column));
  const std::string place = "%c[" + (by_rows ? "%line" : other) + column;
  w.write("store " + place + ", " + w.value("add " + w.value("load " + place) + ", " + term));
  w.write(has_columns ? "}\n}\n}" : "}\n}");
  return w.finish();
}

constexpr std::array indexed_rows{operation<gather>("gather"), operation<scatter>("scatter"),
                                  operation<spmm>("spmm")};

}  // namespace

std::span<const ir::Primitive> indexed_operations() { return indexed_rows; }

}  // namespace adjoin::rules
