// Writes a module as text. It assumes little, since a module that a pass has broken is the one that
// most needs to be read.
#include "ir/text/print.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/builder.h"
#include "ir/segment.h"
#include "ir/text/lexer.h"
#include "ir/text/literals.h"
#include "ir/text/syntax.h"
#include "ir/verify/typing.h"

namespace adjoin::ir {
namespace text {
namespace {

bool is_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, is_name_byte);
}

// Hands out distinct names, as close to what is asked for as it can.
class NamePool {
 public:
  bool claim(const std::string& name) { return taken_.insert(name).second; }

  // `stem`, or `stem.1`, `stem.2`...; or a number, if there is no stem.
  std::string fresh(const std::string& stem) {
    if (!stem.empty() && claim(stem)) return stem;
    for (int& count = counts_[stem];;) {
      std::string name =
          stem.empty() ? std::to_string(count++) : stem + "." + std::to_string(++count);
      if (claim(name)) return name;
    }
  }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> counts_;
};

// Every value that the region defines, in the order of the text.
void collect_values(const Region& region, std::vector<const Value*>& values) {
  values.insert(values.end(), region.arguments.begin(), region.arguments.end());
  for (const Op* op : region.ops) {
    values.insert(values.end(), op->results.begin(), op->results.end());
    for (const Region& inner : op->regions) collect_values(inner, values);
  }
}

// A slice states its type only if that is weaker than its operands would make it.
bool shows_types(const Op& op) {
  if (!op.is(Opcode::slice)) return states_types(op.code);
  const auto axis = static_cast<int>(op.number);
  return op.result()->type != view_type(op.code, op.operands[0]->type, axis, op.operands);
}

bool needs_arrow(const Op& op) {
  if (op.results.empty() || is_loop(op.code)) return false;
  if (op.is(Opcode::try_finally)) return op.body().ends_in_exit();
  return std::ranges::all_of(op.regions, &Region::ends_in_exit);
}

std::string location_text(const Module& module, LocationId id, PrintOptions options) {
  if (!options.locations || !module.locations[id].from_host) return "";
  const SourcePosition& position = module.position(id);
  return " at " + string_text(position.file) + ":" + std::to_string(position.line) +
         (position.column != 0 ? ":" + std::to_string(position.column) : "");
}

class FunctionPrinter {
 public:
  FunctionPrinter(const Module& module, const Function& fn, PrintOptions options, std::string& out)
      : module_(module), fn_(fn), options_(options), out_(out) {
    name_values();
    name_labels();
  }

  void run() {
    out_ += "func @" + fn_.name + "(";
    separated(fn_.body.arguments, [&](const Value* parameter) {
      out_ += name(parameter) + ": " + parameter->type.text();
    });
    out_ += ")";
    if (!fn_.body.yields.empty()) out_ += " -> " + describe(fn_.result_types());
    if (fn_.never_inline) out_ += " noinline";
    print_location(fn_.location);
    print_region(fn_.body, "return", 0);
    out_ += "\n";
  }

 private:
  // Hints are served first, so that a number or a suffix never takes a name that is asked for
  // later.
  void name_values() {
    std::vector<const Value*> values;
    collect_values(fn_.body, values);
    const auto hint = [&](const Value* value) {
      return options_.names && is_name(value->name) ? value->name : std::string();
    };
    NamePool pool;
    for (const Value* value : values) {
      const std::string wanted = hint(value);
      if (!wanted.empty() && pool.claim(wanted)) names_[value] = "%" + wanted;
    }
    for (const Value* value : values) {
      if (!names_.contains(value)) names_[value] = "%" + pool.fresh(hint(value));
    }
  }

  void name_labels() {
    NamePool pool;
    walk(fn_.body, [&](const Op& op) {
      if (syntax_of(op.code).head != Head::label || op.target == nullptr) return;
      if (labels_.contains(op.target)) return;
      const char* stem = op.is(Opcode::rethrow) ? "try" : "block";
      labels_[op.target] = "^" + pool.fresh(is_loop(op.target->code) ? "loop" : stem);
    });
  }

  [[nodiscard]] std::string name(const Value* value) const {
    if (value != nullptr && value->is_constant()) return literal_text(*value);
    const auto found = names_.find(value);
    return found != names_.end() ? found->second : "<undefined>";
  }

  template <class Items, class Print>
  void separated(const Items& items, const Print& print_item) {
    std::string_view separator;
    for (const auto& item : items) {
      out_ += separator;
      print_item(item);
      separator = ", ";
    }
  }

  void print_values(std::span<Value* const> values) {
    separated(values, [&](const Value* value) { out_ += name(value); });
  }

  void print_label(const Op* op) {
    if (const auto found = labels_.find(op); found != labels_.end()) out_ += " " + found->second;
  }

  void print_location(LocationId id) { out_ += location_text(module_, id, options_); }

  void indent(std::size_t depth) { out_.append(2 * depth, ' '); }

  void print_region(const Region& region, std::string_view terminator, std::size_t depth) {
    out_ += " {\n";
    for (const Op* op : region.ops) print_op(*op, depth + 1);
    if (!region.yields.empty() && !region.ends_in_exit()) {
      indent(depth + 1);
      (out_ += terminator) += " ";
      print_values(region.yields);
      out_ += "\n";
    }
    indent(depth);
    out_ += "}";
  }

  void print_op(const Op& op, std::size_t depth) {
    indent(depth);
    print_values(op.results);
    if (!op.results.empty()) out_ += " = ";
    out_ += written_name(op);
    for (int k = 0; k < flag_count; ++k) {
      if (op.has(static_cast<Flag>(k))) (out_ += ".") += name_of(static_cast<Flag>(k));
    }
    if (op.regions.empty()) {
      print_plain(op);
    } else {
      print_nested_header(op);
      print_region(op.body(), "yield", depth);
      if (print_second_header(op)) print_region(op.regions[1], "yield", depth);
    }
    out_ += "\n";
  }

  void print_plain(const Op& op) {
    const Syntax syntax = syntax_of(op.code);
    if (syntax.hash == Hash::number) out_ += " #" + std::to_string(op.number);
    if (syntax.hash == Hash::leaf && op.leaf != whole) out_ += " #" + std::to_string(op.leaf);
    if (syntax.head == Head::string) out_ += " " + string_text(op.symbol);
    if (syntax.head == Head::global) out_ += " @" + op.symbol;
    if (op.is(Opcode::autodiff) || is_checkpointed_call(op))
      out_ += " " + string_text(op.activities);
    if (syntax.head == Head::label) print_label(op.target);
    print_operands(op, syntax.operands);
    if (shows_types(op)) {
      const std::vector<Type> stated = stated_types(op);
      if (!stated.empty()) out_ += " : " + describe(stated);
    }
    print_location(op.location);
  }

  void print_operands(const Op& op, Operands form) {
    const std::span<Value* const> operands = op.operands;
    if (form == Operands::parenthesised) {
      out_ += "(";
      print_values(operands);
      out_ += ")";
      return;
    }
    if (operands.empty()) return;
    out_ += " ";
    const Type& container = operands[0]->type;
    if (form == Operands::plain || !container.is(TypeKind::array) ||
        std::ssize(operands) <= container.rank()) {
      if (form == Operands::cell && !op.has(Flag::host)) out_ += string_text(op.symbol) + " ";
      print_values(operands);
      return;
    }
    out_ += name(operands[0]) + (operands[0]->is_constant() ? " [" : "[");
    print_values(op.indices());
    out_ += "]";
    for (const Value* rest : operands.subspan(1 + op.indices().size())) out_ += ", " + name(rest);
  }

  void print_nested_header(const Op& op) {
    print_label(&op);
    if (op.is(Opcode::if_)) out_ += " " + name(op.operands[0]);
    if (op.is(Opcode::for_)) {
      out_ += " " + name(op.index()) + " in " + name(op.low()) + " to " + name(op.high());
    }
    if (is_loop(op.code) && !op.results.empty()) {
      for (std::size_t k = 0; k < op.results.size(); ++k) {
        out_ += (k == 0 ? " carry(" : ", ") + name(op.carried(k)) + " = " + name(op.initial(k));
      }
      out_ += ")";
    }
    if (needs_arrow(op)) out_ += " -> " + describe(types_of(op.results));
    print_location(op.location);
  }

  // Says whether there is a second region to print.
  bool print_second_header(const Op& op) {
    if (op.regions.size() < 2) return false;
    const Region& second = op.regions[1];
    if (op.is(Opcode::try_catch)) {
      out_ += " catch(";
      print_values(second.arguments);
      out_ += ")";
    } else if (op.is(Opcode::try_finally)) {
      out_ += " finally";
    } else {
      if (second.ops.empty() && second.yields.empty()) return false;
      out_ += " else";
    }
    return true;
  }

  const Module& module_;
  const Function& fn_;
  PrintOptions options_;
  std::string& out_;
  std::unordered_map<const Value*, std::string> names_;
  std::unordered_map<const Op*, std::string> labels_;
};

void print_rule(const Module& module, const Rule& rule, PrintOptions options, std::string& out) {
  std::string list;
  for (const bool is_active : rule.active) {
    (list += list.empty() ? "" : ", ") += is_active ? "active" : "const";
  }
  out += "\nrule @" + rule.function + (rule.is_inactive ? " inactive" : "(" + list + ")");
  if (!rule.forward.empty()) out += " forward @" + rule.forward;
  if (!rule.augmented.empty()) out += " augmented @" + rule.augmented;
  if (!rule.reverse.empty()) out += " reverse @" + rule.reverse;
  out += location_text(module, rule.location, options) + "\n";
}

void print_layout(const Layout& layout, std::string& out) {
  out += "layout @" + layout.name + " size " + std::to_string(layout.size);
  if (const auto& array = layout.array) {
    out += " array " + array->type.text() + " shape " + std::to_string(array->shape_offset) +
           " data " + std::to_string(array->data_offset) + (array->indirect ? " indirect" : "");
  }
  const char* separator = " { ";
  for (const Field& field : layout.fields) {
    out += separator + (is_name(field.name) ? field.name : string_text(field.name)) + ": " +
           field.type.text() + " at " + std::to_string(field.offset);
    separator = ", ";
  }
  out += layout.fields.empty() ? "\n" : " }\n";
}

}  // namespace
}  // namespace text

std::string print(const Module& module, PrintOptions options) {
  std::string out;
  for (const auto& [name, layout] : module.layouts) text::print_layout(layout, out);
  for (const auto& fn : module.functions) {
    if (!out.empty()) out += "\n";
    text::FunctionPrinter(module, *fn, options, out).run();
  }
  for (const Rule& rule : module.rules) text::print_rule(module, rule, options, out);
  return out;
}

}  // namespace adjoin::ir
