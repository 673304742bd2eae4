/* Foreign calls, and rules whose parts are IR, C functions or the host's `call` hook. */
#include "check.h"

static adjoin_session* session;
static const adjoin_activity active[] = {ADJOIN_ACTIVE};
static const adjoin_activity duplicated[] = {ADJOIN_DUPLICATED};

static double cube(double x) { return x * x * x; }
static double cube_slope(double x) { return 3 * x * x; }

static double sum_of_squares(const double* x, int64_t n) {
  double sum = 0;
  for (int64_t i = 0; i < n; ++i) sum += x[i] * x[i];
  return sum;
}

static void add_twice(const double* x, double* dx, int64_t n, double seed) {
  for (int64_t i = 0; i < n; ++i) dx[i] += 2 * x[i] * seed;
}

static float mix(int8_t small, _Bool flag, float single, int32_t word, double wide) {
  return (float)small + (flag ? 100.0F : 0.0F) + single + (float)word + (float)wide;
}

static void fill(double* x, int64_t n) {
  for (int64_t i = 0; i < n; ++i) x[i] = 7;
}

/* Both halves of a rule for "square", a function of one float. */
static int call_hook(void* host, const char* name, void* const* arguments, size_t count,
                     void* result, void** raised) {
  const double first = *(const double*)arguments[0];
  (void)host;
  (void)raised;
  if (strcmp(name, "square") == 0) *(double*)result = first * first;
  if (count == 2) *(double*)result = 2 * first * *(const double*)arguments[1];
  return first < 0;
}

static void bind(const char* name, adjoin_function address) {
  CHECK_OK(adjoin_session_bind_function(session, name, address, &last_error));
}

static adjoin_status slope_at(const char* text, double x, double* slope) {
  adjoin_thunk* thunk = new_thunk(session, text, ADJOIN_REVERSE, LIST(active), ADJOIN_ACTIVE);
  double seed = 1;
  double y = 0;
  void* arguments[] = {&x, &seed};
  void* results[] = {&y, slope};
  const adjoin_status status =
      adjoin_thunk_call(thunk, NULL, LIST(arguments), LIST(results), &last_error);
  adjoin_thunk_release(thunk);
  return status;
}

static adjoin_status gradient_at(const char* text, Vector x, Vector dx) {
  adjoin_thunk* thunk = new_thunk(session, text, ADJOIN_REVERSE, LIST(duplicated), ADJOIN_ACTIVE);
  double seed = 1;
  double y = 0;
  void* arguments[] = {&x, &dx, &seed};
  void* results[] = {&y};
  const adjoin_status status =
      adjoin_thunk_call(thunk, NULL, LIST(arguments), LIST(results), &last_error);
  adjoin_thunk_release(thunk);
  return status;
}

#define CUBE_IR                                             \
  "func @cube(%x: f64) -> f64 {\n"                          \
  "  %y = foreign \"cube\"(%x) : f64 at \"model.lang\":4\n" \
  "  return %y\n"                                           \
  "}\n"

static void a_name_has_one_address_and_needs_it_before_a_thunk_is_made(void) {
  adjoin_thunk* thunk = NULL;
  CHECK_FAILS_AT(try_thunk(session, CUBE_IR, ADJOIN_PRIMAL, NULL, 1, ADJOIN_CONST, &thunk),
                 ADJOIN_MISUSE, NULL, 0, "\"cube\", which has no address");
  bind("cube", (adjoin_function)cube);
  bind("cube", (adjoin_function)cube);
  CHECK_FAILS(
      adjoin_session_bind_function(session, "cube", (adjoin_function)cube_slope, &last_error),
      ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_session_bind_function(session, "null", NULL, &last_error), ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_session_bind_function(session, NULL, (adjoin_function)cube, &last_error),
              ADJOIN_MISUSE);
  CHECK_OK(try_thunk(session, CUBE_IR, ADJOIN_PRIMAL, NULL, 1, ADJOIN_CONST, &thunk));
  adjoin_thunk_release(thunk);
}

static void a_call_with_inactive_arguments_is_a_constant(void) {
  double slope = 0;
  bind("mix", (adjoin_function)mix);
  bind("fill", (adjoin_function)fill);
  CHECK_OK(
      slope_at("func @f(%x: f64) -> f64 {\n"
               "  %frozen = stop_gradient %x\n"
               "  %single = foreign \"mix\"(-3:i8, true, 0.5:f32, -1000:i32, %frozen) : f32\n"
               "  %a = alloc.zeroed 2 : f64[::1]\n"
               "  foreign \"fill\"(%a, 2)\n"
               "  %seven = load %a[1]\n"
               "  %wide = convert %single : f64\n"
               "  %sum = add %wide, %seven\n"
               "  %y = mul %sum, %x\n"
               "  return %y\n"
               "}\n",
               2, &slope));
  CHECK_NEAR(slope, -3 + 100 + 0.5 - 1000 + 2 + 7);
}

static void a_call_with_active_arguments_shows_the_rule_to_write(void) {
  double slope = 0;
  CHECK_FAILS_AT(slope_at(CUBE_IR, 2, &slope), ADJOIN_UNSUPPORTED, "model.lang", 4,
                 "the C function \"cube\"");
  CHECK_FAILS_AT(slope_at(CUBE_IR, 2, &slope), ADJOIN_UNSUPPORTED, "model.lang", 4,
                 "func @cube.forward(%x0: f64, %dx0: f64) -> f64, f64 { ... }\n"
                 "  rule @cube(active) forward @cube.forward");
  bind("cube_slope", (adjoin_function)cube_slope);
  CHECK_OK(slope_at(CUBE_IR "func @cube.forward(%x: f64, %dx: f64) -> f64, f64 {\n"
                            "  %y = call @cube(%x)\n"
                            "  %slope = foreign \"cube_slope\"(%x) : f64\n"
                            "  %dy = mul %slope, %dx\n"
                            "  return %y, %dy\n"
                            "}\n"
                            "rule @cube(active) forward @cube.forward\n",
                    2, &slope));
  CHECK_NEAR(slope, 12);
}

static void c_functions_serve_as_both_halves_of_a_rule(void) {
  static const char text[] =
      "func @f(%x: f64[:]) -> f64 {\n"
      "  %y = call @norm(%x)\n"
      "  store %x[0], 0.0\n"
      "  return %y\n"
      "}\n"
      "func @norm(%x: f64[:]) -> f64 {\n"
      "  %n = dim #0 %x\n"
      "  %y = foreign.reads \"sum_of_squares\"(%x, %n) : f64 at \"model.lang\":9\n"
      "  return %y\n"
      "}\n"
      "func @augmented(%x: f64[:], %dx: f64[:]) -> f64, f64[:] {\n"
      "  %y = call @norm(%x)\n"
      "  return %y, %x\n"
      "}\n"
      "func @reverse(%x: f64[:], %dx: f64[:], %dy: f64) {\n"
      "  %n = dim #0 %x\n"
      "  foreign \"add_twice\"(%x, %dx, %n, %dy)\n"
      "}\n"
      "rule @norm(active) augmented @augmented reverse @reverse\n";
  double x[] = {3, 4, 5};
  double dx[] = {0, 100, 0};
  Vector gaps = vector(x, 2);
  bind("sum_of_squares", (adjoin_function)sum_of_squares);
  bind("add_twice", (adjoin_function)add_twice);
  CHECK_OK(gradient_at(text, vector(x, 3), vector(dx, 3)));
  CHECK(x[0] == 0 && dx[0] == 6 && dx[1] == 108 && dx[2] == 10);
  gaps.strides[0] *= 2;
  CHECK_FAILS_AT(gradient_at(text, gaps, vector(dx, 2)), ADJOIN_UNSUPPORTED, "model.lang", 9,
                 "not contiguous");
}

static void the_call_hook_serves_as_both_halves_of_a_rule(void) {
  static const char text[] =
      "func @square(%x: f64) -> f64 {\n"
      "  %y = host \"square\"(%x) : f64 at \"model.lang\":2\n"
      "  return %y\n"
      "}\n"
      "func @augmented(%x: f64) -> f64, f64 {\n"
      "  %y = call @square(%x)\n"
      "  return %y, %x\n"
      "}\n"
      "func @reverse(%x: f64, %dy: f64) -> f64 {\n"
      "  %dx = host \"pullback\"(%x, %dy) : f64\n"
      "  return %dx\n"
      "}\n"
      "rule @square(active) augmented @augmented reverse @reverse\n";
  double slope = 0;
  CHECK_OK(slope_at(text, 3, &slope));
  CHECK_NEAR(slope, 6);
  CHECK_FAILS_AT(slope_at(text, -3, &slope), ADJOIN_PROGRAM_FAILED, "model.lang", 2, "square");
}

static void half_a_rule_is_rejected_with_its_method(void) {
  adjoin_method* method = NULL;
  CHECK_FAILS_AT(try_method(session, CUBE_IR "rule @cube(active) augmented @cube\n", &method),
                 ADJOIN_INVALID_IR, "test.ir", 5, "incomplete");
}

#define SHORT_SHADOW_IR                                               \
  "func @f(%x: f64[::1]) -> f64 {\n"                                  \
  "  %copy = call @copy(%x)\n"                                        \
  "  %y = load %copy[999]\n"                                          \
  "  return %y\n"                                                     \
  "}\n"                                                               \
  "func @copy(%x: f64[::1]) -> f64[::1] {\n"                          \
  "  %y = alloc.zeroed 1000 : f64[::1]\n"                             \
  "  return %y\n"                                                     \
  "}\n"                                                               \
  "func @both(%x: f64[::1], %dx: f64[::1]) -> f64[::1], f64[::1] {\n" \
  "  %y = call @copy(%x)\n"                                           \
  "  %dy = alloc.zeroed 2 : f64[::1]\n"                               \
  "  return %y, %dy\n"                                                \
  "}\n"                                                               \
  "func @reverse(%dx: f64[::1], %dy: f64[::1]) {}\n"

static void a_shadow_of_the_wrong_shape_is_an_error(void) {
  static const char* const texts[] = {
      SHORT_SHADOW_IR "rule @copy(active) forward @both at \"rules.lang\":7\n",
      SHORT_SHADOW_IR "rule @copy(active) augmented @both reverse @reverse at \"rules.lang\":7\n"};
  double x = 1;
  double dx = 0;
  for (size_t k = 0; k < COUNT(texts); ++k) {
    CHECK_FAILS_AT(gradient_at(texts[k], vector(&x, 1), vector(&dx, 1)), ADJOIN_INVALID_SHADOW,
                   "rules.lang", 7, "a result of the rule for @copy has an array of shape");
  }
}

int main(void) {
  const adjoin_hooks hooks = {.size = sizeof hooks, .call = call_hook};
  const adjoin_session_options options = {.size = sizeof options, .hooks = &hooks};
  CHECK_OK(adjoin_session_create(&options, &session, &last_error));
  RUN(a_name_has_one_address_and_needs_it_before_a_thunk_is_made);
  RUN(a_call_with_inactive_arguments_is_a_constant);
  RUN(a_call_with_active_arguments_shows_the_rule_to_write);
  RUN(c_functions_serve_as_both_halves_of_a_rule);
  RUN(the_call_hook_serves_as_both_halves_of_a_rule);
  RUN(half_a_rule_is_rejected_with_its_method);
  RUN(a_shadow_of_the_wrong_shape_is_an_error);
  adjoin_session_release(session);
  return 0;
}
