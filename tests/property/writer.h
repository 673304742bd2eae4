// Writes random programs as text: the state that the generator's files share.
//
// Programs are well typed, end, and read nothing unspecified, by construction. An array's sizes are
// known by name (see define_sizes), which is how most indices are kept in bounds. Each program
// draws on its own subset of the kinds of statement, since features that always come together hide
// each other's faults: one `break` is enough to stop a loop from being fused.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/type.h"
#include "tests/property/program.h"
#include "tests/support/random.h"

namespace adjoin::testing {

using Texts = std::vector<std::string>;

// A type, and what else must match for one value to stand in for another.
struct Kind {
  ir::Type type;
  Texts shape;
  bool read_only = false;

  bool operator==(const Kind&) const = default;
};
using Kinds = std::vector<Kind>;

struct Term {
  std::string text;
  Kind kind;
  // Of an index: it lies in [margin, bound - margin).
  std::string bound;
  int margin = 0;
};
using Terms = std::vector<Term>;

std::string join(const Texts& texts);
Texts texts_of(const Terms& terms);
std::string types_text(const Kinds& kinds);

// What all the functions of one program share.
struct Plan {
  Plan(std::uint64_t seed, Dialect chosen) : random(seed), dialect(chosen) {}

  struct Callee {
    std::string name;
    Kinds parameters;
    Kinds results;
    int cost = 1;
  };

  Random random;
  Dialect dialect;
  ir::Type real = ir::TypeKind::f64;  // the usual float
  bool has_nest = false;
  bool is_whole = false;
  bool has_tasks = false;
  bool is_in_task = false;  // what is being written may run beside other code
  bool has_windows = false;
  bool repeats_elements = true;  // some views have a stride of 0
  bool mixes_floats = false;
  bool takes_risks = false;  // with indices, checks and null references
  std::vector<int> weights;  // of each kind of statement
  int statements_left = 0;
  int functions = 0;
  std::vector<Callee> callees;
  Texts methods;  // the names of dynamic calls
  std::string text;
};

// Writes one function. Each has the parameters %n and %m, and a variable %sink whose last value is
// part of its first result, so that little is dead.
class Writer {
 public:
  Writer(Plan& plan, int cost, int call_depth)
      : plan_(plan), random_(plan.random), cost_(cost), call_depth_(call_depth) {}

  static std::vector<int> choose_weights(Plan& plan);
  Kind array_kind();
  Kind compound_kind();

  // Appends the function to the plan's text.
  void function(const Plan::Callee& self, bool recurses);

 private:
  struct Target {
    std::string label;
    Kinds kinds;
    bool is_loop = false;
    std::string counter;  // what a `while` must be given first
    bool may_break = true;
  };
  struct Statement {
    void (Writer::*write)();
    int weight;
    Dialect first_in;
  };
  static const std::vector<Statement>& all_statements();

  // writer.cpp
  std::string fresh(const char* stem);
  void line(const std::string& text);
  std::string emit(const std::string& operation);
  Terms name_results(const Kinds& kinds);
  void remember(const Terms& terms);
  // Writes `head {`, and then the body in a scope of its own. `close` or another region follows.
  void region(const std::string& head, const std::function<void()>& body);
  void close() { line("}"); }
  std::string choose(const std::string& condition, const std::function<std::string()>& first,
                     const std::function<std::string()>& second);
  std::optional<Term> find(const std::function<bool(const Term&)>& suits);
  void statements(int most);
  void finish(const Kinds& kinds);
  void begin_function(const std::string& header, const Terms& parameters, bool is_graph = false);
  void define_sizes();
  void return_results();
  Kind any_kind();
  Kinds some_kinds(int least, int most);
  std::string make(const Kind& kind);
  Texts make(const Kinds& kinds);

  // write_numbers.cpp
  ir::Type float_type();
  std::string literal(const ir::Type& type);
  std::string converted(const std::string& value, const ir::Type& from, const ir::Type& to);
  std::string operand(const ir::Type& type);
  std::string expression(const ir::Type& type, int depth = 2);
  std::string math(const ir::Type& type, const std::string& x, int depth);
  std::string tame(const ir::Type& type);
  std::string integer();
  std::string condition();
  void sink(const Term& term);
  void define_number();
  void declare_variable();
  void assign_variable();
  void special_function();

  // write_arrays.cpp
  std::string index(const std::string& size, bool& wraps);
  std::optional<std::string> linear_index(const std::string& size);
  std::string neighbour(const Term& array, const ir::Type& type);
  std::string place(const Term& array);
  Term some_array(bool to_write);
  std::string allocate(const Kind& kind);
  std::string size_of(const Term& array, std::size_t axis);
  std::string range(const Term& array, std::size_t axis, bool whole, Term& index);
  void for_each_element(const Term& array, bool whole, Texts& indices,
                        const std::function<void(const std::string& place)>& body);
  void write_element(const Term& array, const std::string& at);
  std::string sum_nest(const ir::Type& type, const std::string& first, int depth);
  void store();
  void map_array();
  void reduce();
  void scratch();
  void view();
  void windows();
  void time_steps();
  void reuse_scratch();
  void iterate();
  void reshape();
  void zero_copy();

  // write_nests.cpp
  Term table(const Texts& shape);
  void over(const std::string& size, const std::string& results, const std::string& carries,
            const std::function<void(const std::string& index)>& body);
  std::string contest(const std::string& size, const std::function<std::string()>& candidate);
  std::string row_term(const Term& rows, const Term& weights, const Term& buffer,
                       const std::string& i);
  std::string sum_of(const Term& array);
  void nest();

  // write_integers.cpp
  std::string wide_operand(const Texts& known);
  std::string wide_operation(const Texts& known);
  std::string wide_test(const Texts& known);
  void wide_statements(Texts known, int depth);
  void wide_integers();

  // write_control.cpp
  void branch();
  static std::string carry(const Terms& carried, const Texts& initial);
  void counted_loop();
  void open_loop();
  void block();
  void exit();
  void guarded_exit();
  void check();
  void handler();
  void cleanup();
  void call(const Plan::Callee& callee, const std::string& depth);
  void call_helper();
  void recurse();

  // write_objects.cpp
  std::string make_compound(const Kind& kind);
  std::string make_object(const std::string& layout);
  std::string non_null(const std::string& object, const ir::Type& type);
  Term part_of(const Term& whole, bool towards_number);
  std::string number_in(Term term, const ir::Type& type);
  void define_compound();
  void open_compound();
  void set_field();
  void walk_list();
  void call_host();
  void call_dynamic();
  void method(const std::string& name, const std::string& layout);

  // write_library.cpp
  std::string some_size();
  Kind operand_kind(const Texts& shape);
  Term new_operand(const Texts& shape);
  std::string input(const Texts& shape);
  std::string factor();
  Term regular_matrix(const std::string& size);
  std::string index_vector(const std::string& length, const std::string& bound, bool wraps);
  void keep_output(const Term& array);
  void multiply();
  void measure();
  void factorise();
  void move_slices();
  void sparse_product();
  void complex_numbers();

  // write_tasks.cpp
  void isolated(const Target& way_out, const std::function<void()>& body);
  void parallel_loop();
  void spawn();
  void atomic();
  void critical_section();

  // write_rules.cpp
  void call_ruled();

  // write_graph.cpp
  void graph();

  Plan& plan_;
  Random& random_;
  int cost_;  // about how many times the current statement runs
  int call_depth_;
  std::optional<Plan::Callee> recursion_;
  Kinds results_;
  bool may_return_ = true;

  std::string text_;
  int depth_ = 0;
  int names_ = 0;
  int making_ = 0;  // how deep in one another the values being made are
  Terms values_;
  Terms variables_;
  std::vector<Target> targets_;
  Texts handlers_;  // the labels that `rethrow` may name
};

inline constexpr int loop_cost = 5;
inline constexpr int max_cost = 130;

extern const char* const object_layouts;

// The kind of a value that lies inside another: its arrays are of size %n, and may be written.
Kind nested_kind(const ir::Type& type);

}  // namespace adjoin::testing
