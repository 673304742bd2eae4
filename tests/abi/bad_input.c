/* Bad input and misuse each give an error, change nothing, and leave the session usable. */
#include "check.h"

static adjoin_session* session;
static adjoin_thunk* gradient;

static adjoin_status differentiate(Vector a, Vector da) {
  double v = 3.3;
  double seed = 1;
  double y = -1;
  double dv = -1;
  void* arguments[] = {&a, &da, &v, &seed};
  void* results[] = {&y, &dv};
  const adjoin_status status =
      adjoin_thunk_call(gradient, NULL, LIST(arguments), LIST(results), &last_error);
  CHECK_NEAR(y, status == ADJOIN_OK ? 7.26 : -1);
  CHECK_NEAR(dv, status == ADJOIN_OK ? 2.2 : -1);
  return status;
}

static void the_session_still_works(void) {
  double element = 2.2;
  double adjoint = 0;
  adjoin_thunk_release(gradient);
  gradient = overwrite_thunk(session, ADJOIN_REVERSE);
  CHECK_OK(differentiate(vector(&element, 1), vector(&adjoint, 1)));
  CHECK_NEAR(adjoint, 3.3);
}

static void malformed_ir_names_its_line(void) {
  const struct {
    const char* text;
    const char* file;
    int line;
    const char* words;
  } cases[] = {
      {"func @f(%x: f64) -> f64 {\n  %y = frobnicate %x\n  return %y\n}", "test.ir", 2,
       "frobnicate"},
      {"func @f(%x: f64) -> f64 {\n\n  return %z\n}", "test.ir", 3, "%z"},
      {"func @f(%x: f64) -> f64 {\n  %y = add %x, 1\n  return %y\n}", "test.ir", 2, "i64"},
      {"func @f(%x: f64) -> f64 {\n  %y = add %x, 1 at \"m.lang\":40\n  return %y\n}", "m.lang", 40,
       "i64"},
      {"func @f(%x: f64) -> f64 {\n  %y = call @g(%x)\n  return %y\n}", "test.ir", 2, "@g"},
  };
  for (size_t k = 0; k < COUNT(cases); ++k) {
    adjoin_method* method = NULL;
    CHECK_FAILS_AT(try_method(session, cases[k].text, &method), ADJOIN_INVALID_IR, cases[k].file,
                   cases[k].line, cases[k].words);
    CHECK(method == NULL);
  }
}

static void a_layout_cannot_contradict_itself_or_an_earlier_one(void) {
  const char* const cases[][2] = {
      {"layout @B size 16 { x: f64 at 0, y: f64 at 4 }", "y"},
      {"layout @B size 16 { x: f64 at 8, y: any at 8 }", "overlap"},
      {"layout @B size 8 { value: f64 at 8 }", "value"},
      {"layout @B { twice: f64, twice: i64 }", "twice"},
      {"layout @B size 16 array f64[:, ::1] shape 8 data 16", "@B"},
      {"layout @Known { value: i64 }", "@Known"},
  };
  adjoin_method* method = NULL;
  CHECK_OK(try_method(session, "layout @Known { value: f64 }\nfunc @f() {\n}", &method));
  adjoin_method_release(method);
  for (size_t k = 0; k < COUNT(cases); ++k) {
    char text[200];
    snprintf(text, sizeof text, "func @f() {\n}\n%s", cases[k][0]);
    CHECK_FAILS_AT(try_method(session, text, &method), ADJOIN_INVALID_IR, "test.ir", 3,
                   cases[k][1]);
  }
}

static void no_part_of_a_function_is_a_function(void) {
  for (size_t length = 0; length < strlen(overwrite_ir) - 1; ++length) {
    adjoin_method* method = NULL;
    CHECK(adjoin_method_create(session, overwrite_ir, length, "cut.ir", NULL, &method, NULL));
    CHECK(method == NULL);
  }
}

static void an_activity_must_suit_its_type_and_the_mode(void) {
  const adjoin_activity active_array[] = {ADJOIN_ACTIVE, ADJOIN_ACTIVE};
  const adjoin_activity duplicated_float[] = {ADJOIN_DUPLICATED, ADJOIN_DUPLICATED};
  adjoin_thunk* thunk = NULL;
  CHECK_FAILS_AT(
      try_thunk(session, overwrite_ir, ADJOIN_REVERSE, LIST(active_array), ADJOIN_ACTIVE, &thunk),
      ADJOIN_INVALID_ACTIVITY, "model.lang", 1, "A");
  CHECK_FAILS_AT(try_thunk(session, overwrite_ir, ADJOIN_REVERSE, LIST(duplicated_float),
                           ADJOIN_ACTIVE, &thunk),
                 ADJOIN_INVALID_ACTIVITY, "model.lang", 1, "f64");
  CHECK_FAILS_AT(try_thunk(session, overwrite_ir, ADJOIN_FORWARD, LIST(overwrite_activities),
                           ADJOIN_DUPLICATED, &thunk),
                 ADJOIN_INVALID_ACTIVITY, "model.lang", 1, "forward");
  CHECK(thunk == NULL);
}

static void a_shadow_must_have_its_primals_shape_and_memory_of_its_own(void) {
  double a[] = {2.2, 1};
  double da[] = {5, 5};
  CHECK_FAILS_AT(differentiate(vector(a, 2), vector(da, 1)), ADJOIN_INVALID_SHADOW, "model.lang", 1,
                 "shape");
  CHECK_FAILS_AT(differentiate(vector(a, 2), vector(a, 2)), ADJOIN_OVERLAP, "model.lang", 1, "A");
  CHECK(a[0] == 2.2 && da[0] == 5);
}

static void a_shadow_of_a_narrower_element_type_is_noticed(void) {
  double a[] = {2.2, 1};
  double room[] = {0, 0};
  Vector floats = vector(room, 2);
  floats.strides[0] = sizeof(float);
  CHECK_FAILS_AT(differentiate(vector(a, 2), floats), ADJOIN_MISUSE, "model.lang", 1, "shadow");
  CHECK(a[0] == 2.2);
}

static void an_index_out_of_bounds_names_the_line_and_the_call(void) {
  const char* text =
      "func @outer(%x: f64[::1]) -> f64 {\n"
      "  %a = call @at(%x, 0) at \"m.lang\":6:3\n"
      "  %b = call @at(%x, 5) at \"m.lang\":7:3\n"
      "  %y = mul %a, %b\n"
      "  return %y\n"
      "}\n"
      "func @at(%x: f64[::1], %i: i64) -> f64 {\n"
      "  %y = load %x[%i] at \"m.lang\":2:11\n"
      "  return %y\n"
      "}\n";
  const adjoin_activity activity = ADJOIN_DUPLICATED;
  adjoin_thunk* thunk = new_thunk(session, text, ADJOIN_REVERSE, &activity, 1, ADJOIN_ACTIVE);
  double x_data[] = {1, 2};
  double dx_data[] = {0.5, 0.5};
  double seed = 1;
  double y = 0;
  Vector x = vector(LIST(x_data));
  Vector dx = vector(LIST(dx_data));
  void* arguments[] = {&x, &dx, &seed};
  void* results[] = {&y};
  const adjoin_status status =
      adjoin_thunk_call(thunk, NULL, LIST(arguments), LIST(results), &last_error);
  adjoin_thunk_release(thunk);
  CHECK(last_error && adjoin_error_code(last_error) == ADJOIN_CODE_BOUNDS);
  CHECK(adjoin_error_location(last_error, 0)->column == 11);
  CHECK(adjoin_error_location(last_error, 1) && adjoin_error_location(last_error, 1)->line == 7);
  CHECK(adjoin_error_location(last_error, 2) == NULL);
  CHECK_FAILS_AT(status, ADJOIN_PROGRAM_FAILED, "m.lang", 2, "5");
  CHECK(dx_data[0] == 0.5 && dx_data[1] == 0.5);
}

static void endless_recursion_is_an_error(void) {
  const char* text =
      "func @f(%x: f64) -> f64 {\n  %y = call @f(%x)\n  %z = sin %y\n  return %z\n}\n";
  const adjoin_activity activity = ADJOIN_ACTIVE;
  adjoin_thunk* thunk = new_thunk(session, text, ADJOIN_REVERSE, &activity, 1, activity);
  double x = 1;
  double y = 0;
  double dx = 0;
  void* arguments[] = {&x, &x};
  void* results[] = {&y, &dx};
  CHECK_FAILS(adjoin_thunk_call(thunk, NULL, LIST(arguments), LIST(results), &last_error),
              ADJOIN_STACK_OVERFLOW);
  adjoin_thunk_release(thunk);
}

static void null_handles_and_bad_signatures_are_misuse(void) {
  const adjoin_signature unsized = {0};
  const adjoin_signature modeless = {.size = sizeof modeless, .mode = (adjoin_mode)7};
  const adjoin_signature primal = {.size = sizeof primal};
  adjoin_method* method = NULL;
  adjoin_thunk* thunk = NULL;
  char* text = NULL;
  CHECK_FAILS(adjoin_session_create(NULL, NULL, &last_error), ADJOIN_MISUSE);
  CHECK_FAILS(try_method(NULL, overwrite_ir, &method), ADJOIN_MISUSE);
  CHECK_FAILS(try_method(session, overwrite_ir, NULL), ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_method_create(session, NULL, 5, "x", NULL, &method, &last_error),
              ADJOIN_MISUSE);
  CHECK_OK(try_method(session, overwrite_ir, &method));
  CHECK_FAILS(adjoin_thunk_create(NULL, &primal, &thunk, &last_error), ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_thunk_create(method, NULL, &thunk, &last_error), ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_thunk_create(method, &unsized, &thunk, &last_error), ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_thunk_create(method, &modeless, &thunk, &last_error), ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_thunk_call(NULL, NULL, NULL, 0, NULL, 0, &last_error), ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_method_list(NULL, ADJOIN_LIST_SOURCE, NULL, &text, &last_error),
              ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_method_list(method, ADJOIN_LIST_CORE, NULL, &text, &last_error),
              ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_method_list(method, (adjoin_listing)7, &primal, &text, &last_error),
              ADJOIN_MISUSE);
  CHECK(thunk == NULL && text == NULL);
  adjoin_method_release(method);

  adjoin_session_release(NULL);
  adjoin_method_release(NULL);
  adjoin_thunk_release(NULL);
  adjoin_tape_drop(NULL);
  adjoin_heap_release(NULL);
  adjoin_array_release(NULL);
  adjoin_error_free(NULL);
  adjoin_text_free(NULL);
}

static void wrong_lists_and_impossible_arrays_are_misuse(void) {
  double element = 2.2;
  double number = 1;
  double y = 0;
  double dv = 0;
  Vector a = vector(&element, 1);
  Vector da = vector(&number, 1);
  void* arguments[] = {&a, &da, &number, NULL};
  void* results[] = {&y, &dv};
  CHECK_FAILS(adjoin_thunk_call(gradient, NULL, arguments, 3, LIST(results), &last_error),
              ADJOIN_MISUSE);
  CHECK_FAILS(adjoin_thunk_call(gradient, NULL, LIST(arguments), LIST(results), &last_error),
              ADJOIN_MISUSE);
  arguments[3] = &number;
  CHECK_FAILS(adjoin_thunk_call(gradient, NULL, LIST(arguments), results, 1, &last_error),
              ADJOIN_MISUSE);
  CHECK_FAILS(differentiate(vector(&element, -1), vector(&number, -1)), ADJOIN_MISUSE);
  CHECK_FAILS(differentiate(vector(NULL, 1), da), ADJOIN_MISUSE);
  CHECK(element == 2.2);
}

int main(void) {
  session = new_session();
  gradient = overwrite_thunk(session, ADJOIN_REVERSE);
#define RUN_AND_GO_ON(test) (RUN(test), the_session_still_works())
  RUN_AND_GO_ON(malformed_ir_names_its_line);
  RUN_AND_GO_ON(a_layout_cannot_contradict_itself_or_an_earlier_one);
  RUN_AND_GO_ON(no_part_of_a_function_is_a_function);
  RUN_AND_GO_ON(an_activity_must_suit_its_type_and_the_mode);
  RUN_AND_GO_ON(a_shadow_must_have_its_primals_shape_and_memory_of_its_own);
  RUN_AND_GO_ON(a_shadow_of_a_narrower_element_type_is_noticed);
  RUN_AND_GO_ON(an_index_out_of_bounds_names_the_line_and_the_call);
  RUN_AND_GO_ON(endless_recursion_is_an_error);
  RUN_AND_GO_ON(null_handles_and_bad_signatures_are_misuse);
  RUN_AND_GO_ON(wrong_lists_and_impossible_arrays_are_misuse);
  adjoin_thunk_release(gradient);
  adjoin_session_release(session);
  return 0;
}
