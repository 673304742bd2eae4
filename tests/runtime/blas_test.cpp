// The table of rules as machine code: with OpenBLAS, with a BLAS of 64-bit integers, and with none.
#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <map>
#include <sstream>

#include "tests/runtime/client.h"
#include "tests/runtime/scratch.h"
#include "tests/support/random.h"
#include "tests/support/rule_table.h"

namespace adjoin::testing {
namespace {

using ad::Mode;
using Index = std::int64_t;

void* openblas(const std::string& name) {
  static void* const library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
  REQUIRE_MESSAGE(library != nullptr, "these tests need OpenBLAS");
  void* address = dlsym(library, name.c_str());
  REQUIRE_MESSAGE(address != nullptr, name);
  return address;
}

template <class Result = void>
Result call_fortran(const std::string& name, Pointers x) {
  using P = void*;
  x.resize(16, reinterpret_cast<P>(1));  // NOLINT(*-int-to-ptr): the lengths of the characters
  return reinterpret_cast<Result (*)(P, P, P, P, P, P, P, P, P, P, P, P, P, P, P, P)>(
      openblas(name))(x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11],
                      x[12], x[13], x[14], x[15]);
}

// Each routine's arguments: an integer, pivots or an integer that it writes, or anything else.
constexpr std::array<std::pair<const char*, std::string_view>, 11> routines{
    {{"gemm", "..iii..i.i..i"},
     {"gemv", ".ii..i.i..i"},
     {"ger", "ii..i.i.i"},
     {"syrk", "..ii..i..i"},
     {"trmm", "....ii..i.i"},
     {"trmv", "...i.i.i"},
     {"trsm", "....ii..i.i"},
     {"trsv", "...i.i.i"},
     {"potrf", ".i.io"},
     {"getrf", "ii.ipo"},
     {"syevd", "..i.i..i.io"}}};

std::map<std::string, int>& wide_calls() {
  static std::map<std::string, int> counts;
  return counts;
}

// Stands for a build of the library with 64-bit integers, which Debian packages apart.
template <std::size_t which, class... Addresses>
void wide(Addresses... addresses) {
  const auto& [name, kinds] = routines[which];
  Pointers given{addresses...};
  Pointers passed = given;
  std::vector<std::vector<std::int32_t>> narrow(kinds.size());
  const auto at = [&](std::size_t k) { return static_cast<Index*>(given[k]); };
  for (std::size_t k = 0; k < kinds.size(); ++k) {
    if (kinds[k] == '.') continue;
    narrow[k].resize(kinds[k] == 'p' ? std::min(*at(0), *at(1)) : 1);
    if (kinds[k] == 'i') REQUIRE(*at(k) == (narrow[k][0] = static_cast<std::int32_t>(*at(k))));
    passed[k] = narrow[k].data();
  }
  call_fortran("d" + std::string(name) + "_", passed);
  for (std::size_t k = 0; k < kinds.size(); ++k) {
    if (kinds[k] != 'i') std::ranges::copy(narrow[k], at(k));
  }
  ++wide_calls()[name];
}

template <std::size_t which, std::size_t... k>
void* wide_address(std::index_sequence<k...> /*arguments*/) {
  return reinterpret_cast<void*>(&wide<which, decltype(k, Pointers::value_type())...>);
}

void bind_routine(const Session& session, const std::string& name, void* address) {
  attempt(adjoin_session_bind_function, session.handle.get(), name.c_str(),
          reinterpret_cast<adjoin_function>(address))
      .require();
}

void bind_openblas(const Session& session) {
  for (const auto& routine : routines) {
    for (const std::string type : {"s", "d"}) {
      bind_routine(session, type + routine.first + "_", openblas(type + routine.first + "_"));
    }
  }
}

template <std::size_t... which>
void bind_wide(const Session& session, std::index_sequence<which...> /*routines*/) {
  (bind_routine(session, "d" + std::string(routines[which].first) + "_64_",
                wide_address<which>(std::make_index_sequence<routines[which].second.size()>())),
   ...);
}

// An operand in memory. Layout 0 is by columns and 1 by rows; 2 and 3 are those with gaps between
// the lines; 4 and 5 have steps of 2 and of -1 along every axis.
template <class T>
class Placed {
 public:
  Placed(const std::vector<Index>& shape, const Numbers& numbers, int layout) : offsets_{0} {
    const std::size_t rank = shape.size();
    std::vector<Index> strides(rank);
    Index stride = layout == 4 ? 2 : 1;
    for (std::size_t n = 0; n < rank; ++n) {
      const std::size_t axis = layout % 2 == 0 ? n : rank - 1 - n;
      strides[axis] = layout == 5 ? -stride : stride;
      stride *= shape[axis] + (layout / 2 == 1 ? 3 : 0);
    }
    memory_.assign(stride, T(-777));
    const Index first = layout == 5 ? stride - 1 : 0;
    offsets_[0] = first;
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const std::size_t before = offsets_.size();
      for (std::size_t k = before; k < before * shape[axis]; ++k) {
        offsets_.push_back(offsets_[k - before] + strides[axis]);
      }
    }
    for (std::size_t k = 0; k < numbers.size(); ++k)
      memory_[offsets_[k]] = static_cast<T>(numbers[k]);
    descriptor_ = {0, reinterpret_cast<Index>(&memory_[first])};
    descriptor_.insert(descriptor_.end(), shape.begin(), shape.end());
    for (const Index each : strides) descriptor_.push_back(each * Index{sizeof(T)});
  }

  void* argument() { return descriptor_.size() > 2 ? descriptor_.data() : data(); }
  void* data() { return memory_.data(); }

  // Leaves the memory spoiled, and checks that the gaps were not written.
  Numbers take() {
    Numbers numbers;
    for (const Index offset : offsets_) numbers.push_back(std::exchange(memory_[offset], T(-777)));
    REQUIRE(std::ranges::count(memory_, T(-777)) == std::ssize(memory_));
    return numbers;
  }

 private:
  std::vector<T> memory_;
  std::vector<Index> offsets_;
  std::vector<Index> descriptor_;
};

// Runs reverse mode as two passes if `splits`, with the primals overwritten between them.
template <class T>
void run(const Method& method, const RuleCase& row, Mode mode, RuleState& state, Random& random,
         bool splits) {
  const ad::Signature signature = signature_of(row.operands, state, mode);
  const auto thunk = [&](adjoin_mode which) {
    Activities arguments;
    for (const ad::Activity each : signature.arguments)
      arguments.push_back(static_cast<adjoin_activity>(each));
    return method.thunk(which, arguments, {static_cast<adjoin_activity>(signature.results[0])});
  };
  std::deque<Placed<T>> floats;
  std::deque<Placed<std::int32_t>> integers;
  std::vector<std::function<void()>> read_primals;
  std::vector<std::function<void()>> read_shadows;
  Pointers arguments;
  Pointers gradients;
  const auto place = [&](auto& list, std::size_t k, Numbers& numbers, auto& readers) {
    auto& placed = list.emplace_back(row.operands[k].shape, numbers, random.between(0, 5));
    readers.emplace_back([&] { numbers = placed.take(); });
    return placed.argument();
  };
  for (std::size_t k = 0; k < row.operands.size(); ++k) {
    arguments.push_back(row.operands[k].is_integer
                            ? place(integers, k, state.primals[k], read_primals)
                            : place(floats, k, state.primals[k], read_primals));
    if (state.shadows[k].empty()) continue;
    const bool is_returned = mode == Mode::reverse && row.operands[k].shape.empty();
    (is_returned ? gradients : arguments)
        .push_back(place(floats, k, state.shadows[k], read_shadows));
  }
  T y = 0;
  auto dy = static_cast<T>(state.result_shadows[0]);
  adjoin_tape* tape = nullptr;
  if (mode == Mode::forward) {
    thunk(ADJOIN_FORWARD)(arguments, {&y, &dy}).require();
  } else if (splits) {
    thunk(ADJOIN_AUGMENTED)(arguments, {static_cast<void*>(&tape), &y}).require();
  } else {
    arguments.push_back(&dy);
    gradients.insert(gradients.begin(), &y);
    thunk(ADJOIN_REVERSE)(arguments, gradients).require();
  }
  for (const auto& read : read_primals) read();
  if (tape != nullptr) {
    arguments.insert(arguments.end(), {&dy, static_cast<void*>(&tape)});
    thunk(ADJOIN_PULLBACK)(arguments, gradients).require();
    adjoin_tape_drop(tape);
  }
  for (const auto& read : read_shadows) read();
  state.results = {y};
  state.result_shadows = {dy};
}

template <class T>
void check_natively(const Session& session, const RuleCase& row, int layouts, bool splits) {
  const bool is_single = sizeof(T) == 4;
  const Method method = session.method(row.text(is_single ? "f32" : "f64"));
  const RuleEngine exact = interpreted(row.text(), "f", row.operands);
  std::vector<bool> active;
  active.reserve(row.operands.size());
  for (const RuleOperand& each : row.operands) active.push_back(!each.is_integer);
  Random random(5);
  for (int trial = 0; trial < layouts; ++trial) {
    INFO(row.text(is_single ? "f32" : "f64"), "in layout ", trial);
    const auto engine = [&](Mode mode, RuleState& state) {
      run<T>(method, row, mode, state, random, splits);
    };
    check_rule(row.operands, active, 1, engine, exact, is_single ? 2e-4 : 2e-6);
  }
}

bool is_dense(const RuleCase& row) {
  return !row.reference.empty() || row.body.find("%a") != std::string::npos;
}

bool has_matrix(const RuleCase& row) {
  return std::ranges::any_of(row.operands, [](const RuleOperand& x) { return x.shape.size() > 1; });
}

TEST_CASE("each routine gives what BLAS and LAPACK give") {
  for (const RuleCase& row : rule_table()) {
    if (row.reference.empty()) continue;
    RuleState state{.results = {0}};
    std::deque<Placed<double>> floats;
    std::deque<Placed<std::int32_t>> integers;
    std::map<std::string, void*> named;
    for (const RuleOperand& x : row.operands) {
      state.primals.push_back(x.numbers);
      named[x.name] = x.is_integer ? integers.emplace_back(x.shape, x.numbers, 0).data()
                                   : floats.emplace_back(x.shape, x.numbers, 0).data();
    }
    interpreted(row.text(), "f", row.operands)(Mode::primal, state);

    std::istringstream words(row.reference);
    std::string name;
    words >> name;
    std::deque<Index> literals;
    Pointers arguments;
    for (std::string word; words >> word;) {
      const bool is_float = word.find('.') != std::string::npos;
      literals.push_back(is_float                     ? std::bit_cast<Index>(std::stod(word))
                         : std::isdigit(word[0]) != 0 ? std::stoll(word)
                                                      : word[0]);
      arguments.push_back(named.contains(word) ? named[word] : &literals.back());
    }
    INFO(row.text());
    const auto y = call_fortran<double>("d" + name + "_", arguments);
    if (row.body.starts_with("%y")) CHECK(state.results[0] == doctest::Approx(y));
    for (std::size_t k = 0, f = 0, i = 0; k < row.operands.size(); ++k) {
      const Numbers wanted = row.operands[k].is_integer ? integers[i++].take() : floats[f++].take();
      for (std::size_t n = 0; n < wanted.size(); ++n) {
        REQUIRE(state.primals[k][n] == doctest::Approx(wanted[n]).epsilon(1e-12));
      }
    }
  }
}

TEST_CASE(
    "linear algebra is right for any strides, with any BLAS or none, from one cached object") {
  const Scratch folder;
  const std::string path = folder.directory.string();
  const adjoin_session_options options{.size = sizeof options, .cache_directory = path.c_str()};
  const std::array sessions{Session::with(options), Session::with(options), Session::with(options)};
  bind_openblas(sessions[1]);
  bind_wide(sessions[2], std::make_index_sequence<routines.size()>());
  bool splits = false;
  for (const RuleCase& row : rule_table()) {
    if (!is_dense(row) || !has_matrix(row)) continue;
    splits = !splits || row.reference.empty();
    for (const Session& session : sessions) check_natively<double>(session, row, 6, splits);
  }
  CHECK(sessions[1].stats().compiled + sessions[2].stats().compiled == 0);
  for (const auto& routine : routines)
    CHECK_MESSAGE(wide_calls()[routine.first] > 0, routine.first);
}

TEST_CASE("each operation is right in float32") {
  const Session session;
  bind_openblas(session);
  std::map<std::string, RuleCase> last;
  for (const RuleCase& row : rule_table()) last.try_emplace(row.operation, row);
  for (const auto& [name, row] : last) check_natively<float>(session, row, 2, false);
}

TEST_CASE("the sum of a float32 scatter has gradients of ones, of shares, and of winners") {
  using Floats = std::vector<float>;
  const Session session;
  const auto gradients = [&](const std::string& how, std::vector<Index> index) {
    const Method method = session.method(R"(
      func @f(%dst: f32[:, ::1], %src: f32[:, ::1], %index: i64[::1]) -> f32 {
        scatter.)" + how + R"( #1 %dst, %src, %index
        %sum = for %i in 0 to 2 carry(%outer = 0.0:f32) {
          %row = for %j in 0 to 5 carry(%inner = %outer) {
            %x = load %dst[%i, %j]
            %next = add %inner, %x
            yield %next
          }
          yield %row
        }
        return %sum
      })");
    std::array numbers{Floats{3, 3, 4, 4, 5, 5, 5, 6, 6, 7}, Floats(10), Floats(10, 1), Floats(10)};
    if (how == "max") numbers[2] = {9, 3, 9, 1, 1, 1, 1, 1, 8, 1};
    std::array<Array<2>, 4> x;
    for (std::size_t k = 0; k < 4; ++k) x.at(k) = {nullptr, numbers.at(k).data(), {2, 5}, {20, 4}};
    Array<1> indices = view(index);
    float seed = 1;
    float sum = 0;
    method
        .thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED, ADJOIN_DUPLICATED, ADJOIN_CONST},
               {ADJOIN_ACTIVE})({x.data(), &x[1], &x[2], &x[3], &indices, &seed}, {&sum})
        .require();
    return std::tuple(sum, numbers[1], numbers[3]);
  };
  const Floats ones(10, 1);
  CHECK(gradients("add", {3, 1, 0, 4, 2}) == std::tuple(58.0F, ones, ones));
  CHECK(gradients("mean", {3, 1, 0, 4, 2}) == std::tuple(58.0F, ones, ones));
  CHECK(gradients("mean", {3, 1, 3, 4, 2}) ==
        std::tuple(56.0F, ones, Floats{0.5, 1, 0.5, 1, 1, 0.5, 1, 0.5, 1, 1}));
  CHECK(gradients("max", {3, 1, 0, 4, 2}) == std::tuple(60.0F, Floats{0, 1, 1, 0, 1, 1, 1, 1, 1, 0},
                                                        Floats{1, 0, 1, 0, 0, 0, 0, 0, 1, 0}));
}

TEST_CASE("a zero adjoint stays zero through an infinite factor, in BLAS too") {
  const Session session;
  bind_openblas(session);
  const Method method = session.method(R"(
    func @f(%a: f64[:, :], %b: f64[:, :], %c: f64[:, :]) -> f64 {
      gemm 1.0, %a, %b, 0.0, %c
      trsm.lower 1.0, %b, %c
      %y = load %c[0, 0]
      return %y
    })");
  Numbers spoiled(81, 1);
  spoiled.back() = std::numeric_limits<double>::infinity();
  spoiled[7 + (7 * 9)] = 0;
  Placed<double> a({9, 9}, Numbers(81, 1), 0);
  Placed<double> da({9, 9}, Numbers(81), 0);
  Placed<double> b({9, 9}, spoiled, 0);
  Placed<double> c({9, 9}, Numbers(81), 0);
  double seed = 1;
  double y = 0;
  method
      .thunk(ADJOIN_REVERSE, {ADJOIN_DUPLICATED, ADJOIN_CONST, ADJOIN_CONST}, {ADJOIN_ACTIVE})(
          {a.argument(), da.argument(), b.argument(), c.argument(), &seed}, {&y})
      .require();
  CHECK(y == 9);
  for (int k = 0; const double each : da.take()) CHECK(each == (k++ % 9 == 0 ? 1 : 0));
}

TEST_CASE("sizes that do not match and outputs that overlap are errors at the host's line") {
  const Session session;
  const std::string head = "func @f(%a: f64[:, :], %b: f64[:, :], %c: f64[:, :]) {\n";
  const Method method = session.method(head + "gemm 1.0, %a, %b, 1.0, %c at \"m.py\":7\n}");
  Placed<double> square({3, 3}, Numbers(9), 0);
  Placed<double> other({3, 3}, Numbers(9), 0);
  Placed<double> shadow({3, 3}, Numbers(9), 0);
  Placed<double> third({3, 3}, Numbers(9), 0);
  Placed<double> tall({4, 3}, Numbers(12), 0);
  const Outcome misfit = method.thunk()({square.argument(), tall.argument(), other.argument()}, {});
  CHECK(misfit.code() == ADJOIN_CODE_SIZE);
  CHECK(misfit.says("3 and 4"));
  CHECK(misfit.lines() == std::vector{7});
  const Outcome shared =
      method.thunk()({square.argument(), other.argument(), other.argument()}, {});
  CHECK(shared.status == ADJOIN_OVERLAP);
  CHECK(shared.lines() == std::vector{7});
  const Thunk raw = session.primal(head + "kernel \"add all all\" %a, %b\n}");
  CHECK(raw({square.argument(), tall.argument(), other.argument()}, {}).status == ADJOIN_MISUSE);
  // The constant %b is the memory that is written through %c.
  const Thunk watched = session.method(head + "gemm 1.0, %a, %a, 1.0, %c\n}")
                            .thunk(ADJOIN_FORWARD, {ADJOIN_CONST, ADJOIN_CONST, ADJOIN_DUPLICATED});
  CHECK(watched({third.argument(), other.argument(), other.argument(), shadow.argument()}, {})
            .status == ADJOIN_OVERLAP);
}

}  // namespace
}  // namespace adjoin::testing
