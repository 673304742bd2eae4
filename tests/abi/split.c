/* Split mode: an augmented thunk gives a tape, which a pullback thunk consumes. */
#include "check.h"

static adjoin_session* session;
static adjoin_thunk* augmented;
static adjoin_thunk* pullback;

/* One call of f(A, v), with an array of one element. */
typedef struct {
  double a, da, v, dv, result;
  adjoin_tape* tape;
} Call;

static void go_forward(Call* call) {
  Vector a = vector(&call->a, 1);
  Vector da = vector(&call->da, 1);
  void* arguments[] = {&a, &da, &call->v};
  void* results[] = {&call->tape, &call->result};
  CHECK_OK(adjoin_thunk_call(augmented, NULL, LIST(arguments), LIST(results), &last_error));
}

static adjoin_status go_back(const adjoin_thunk* thunk, Call* call, double seed, uint64_t flags) {
  const adjoin_call options = {.size = sizeof options, .flags = flags};
  Vector a = vector(&call->a, 1);
  Vector da = vector(&call->da, 1);
  void* arguments[] = {&a, &da, &call->v, &seed, &call->tape};
  void* results[] = {&call->dv};
  return adjoin_thunk_call(thunk, &options, LIST(arguments), LIST(results), &last_error);
}

static void the_tape_holds_what_the_function_overwrote(void) {
  Call call = {.a = 2.2, .v = 3.3};
  go_forward(&call);
  CHECK_NEAR(call.result, 7.26);
  CHECK(call.a == 0 && call.da == 0);
  CHECK_OK(go_back(pullback, &call, 1, 0));
  CHECK_NEAR(call.dv, 2.2);
  CHECK_NEAR(call.da, 3.3);
  CHECK(call.a == 0);
  adjoin_tape_drop(call.tape);
}

static void the_caller_may_overwrite_the_arguments_between_the_passes(void) {
  Call call = {.a = 2.2, .v = 3.3};
  go_forward(&call);
  call.a = call.v = 100;
  CHECK_OK(go_back(pullback, &call, 2, 0));
  CHECK_NEAR(call.dv, 4.4);
  CHECK_NEAR(call.da, 6.6);
  CHECK(call.a == 100);
  adjoin_tape_drop(call.tape);
}

static void a_store_ends_the_cotangent_that_the_shadow_came_with(void) {
  Call call = {.a = 2.2, .da = 50, .v = 3.3};
  go_forward(&call);
  CHECK_OK(go_back(pullback, &call, 1, 0));
  CHECK_NEAR(call.da, 3.3);
  adjoin_tape_drop(call.tape);
}

static void two_tapes_pull_back_in_either_order(void) {
  for (int first = 0; first < 2; ++first) {
    Call calls[] = {{.a = 2.2, .v = 3.3}, {.a = 5, .v = 7}};
    go_forward(&calls[0]);
    go_forward(&calls[1]);
    CHECK_OK(go_back(pullback, &calls[first], 1, 0));
    CHECK_OK(go_back(pullback, &calls[1 - first], 1, 0));
    CHECK_NEAR(calls[0].dv, 2.2);
    CHECK_NEAR(calls[0].da, 3.3);
    CHECK_NEAR(calls[1].dv, 5);
    CHECK_NEAR(calls[1].da, 7);
    adjoin_tape_drop(calls[0].tape);
    adjoin_tape_drop(calls[1].tape);
  }
}

static void a_tape_is_spent_unless_it_is_retained(void) {
  Call call = {.a = 2.2, .v = 3.3};
  go_forward(&call);
  CHECK_OK(go_back(pullback, &call, 1, ADJOIN_RETAIN_TAPE));
  CHECK_OK(go_back(pullback, &call, 10, 0));
  CHECK_FAILS(go_back(pullback, &call, 100, 0), ADJOIN_TAPE_SPENT);
  CHECK_NEAR(call.dv, 22);
  CHECK_NEAR(call.da, 33);
  adjoin_tape_drop(call.tape);
}

static void another_thunk_refuses_a_tape_and_leaves_it_usable(void) {
  const char* text = "func @g(%A: f64[::1], %v: f64) -> f64 {\n  return %v\n}\n";
  adjoin_thunk* other =
      new_thunk(session, text, ADJOIN_PULLBACK, LIST(overwrite_activities), ADJOIN_ACTIVE);
  Call call = {.a = 2.2, .v = 3.3};
  go_forward(&call);
  CHECK_FAILS(go_back(other, &call, 1, 0), ADJOIN_TAPE_MISMATCH);
  CHECK(call.da == 0 && call.dv == 0);
  CHECK_OK(go_back(pullback, &call, 1, 0));
  CHECK_NEAR(call.dv, 2.2);
  adjoin_tape_drop(call.tape);
  adjoin_thunk_release(other);
}

static void a_returned_array_is_seeded_through_its_shadow(void) {
  const char* text =
      "func @cubes(%x: f64[::1]) -> f64[::1] {\n"
      "  %n = dim #0 %x\n"
      "  %y = alloc %n : f64[::1]\n"
      "  for %i in 0 to %n {\n"
      "    %v = load %x[%i]\n"
      "    %square = mul %v, %v\n"
      "    %cube = mul %square, %v\n"
      "    store %y[%i], %cube\n"
      "  }\n"
      "  return %y\n"
      "}\n";
  const adjoin_activity activity = ADJOIN_DUPLICATED;
  adjoin_thunk* forward = new_thunk(session, text, ADJOIN_AUGMENTED, &activity, 1, activity);
  adjoin_thunk* reverse = new_thunk(session, text, ADJOIN_PULLBACK, &activity, 1, activity);
  double x_data[] = {1, 2, 3};
  double dx_data[] = {0.5, 0.5, 0.5};
  Vector x = vector(LIST(x_data));
  Vector dx = vector(LIST(dx_data));
  Vector y;
  Vector dy;
  adjoin_tape* tape = NULL;
  void* arguments[] = {&x, &dx, &tape};
  void* results[] = {&tape, &y, &dy};
  CHECK_OK(adjoin_thunk_call(forward, NULL, arguments, 2, LIST(results), &last_error));
  CHECK(y.shape[0] == 3 && dy.shape[0] == 3);
  for (int i = 0; i < 3; ++i) {
    CHECK_NEAR(((double*)y.data)[i], x_data[i] * x_data[i] * x_data[i]);
    CHECK(((double*)dy.data)[i] == 0);
    ((double*)dy.data)[i] = 10 - i;
    x_data[i] = -1;
  }
  /* The tape keeps what it needs of these. */
  adjoin_array_release(y.owner);
  adjoin_array_release(dy.owner);
  CHECK_OK(adjoin_thunk_call(reverse, NULL, LIST(arguments), NULL, 0, &last_error));
  for (int i = 0; i < 3; ++i) CHECK_NEAR(dx_data[i], 0.5 + (10 - i) * 3 * (i + 1) * (i + 1));
  adjoin_tape_drop(tape);
  adjoin_thunk_release(forward);
  adjoin_thunk_release(reverse);
}

static void handles_are_released_in_any_order(void) {
  Call calls[] = {{.a = 2.2, .v = 3.3}, {.a = 5, .v = 7}};
  adjoin_session_release(session);
  go_forward(&calls[0]);
  go_forward(&calls[1]);
  adjoin_thunk_release(augmented);
  CHECK_OK(go_back(pullback, &calls[0], 1, 0));
  CHECK_NEAR(calls[0].dv, 2.2);
  adjoin_thunk_release(pullback);
  adjoin_tape_drop(calls[0].tape);
  adjoin_tape_drop(calls[1].tape);
}

int main(void) {
  session = new_session();
  augmented = overwrite_thunk(session, ADJOIN_AUGMENTED);
  pullback = overwrite_thunk(session, ADJOIN_PULLBACK);
  RUN(the_tape_holds_what_the_function_overwrote);
  RUN(the_caller_may_overwrite_the_arguments_between_the_passes);
  RUN(a_store_ends_the_cotangent_that_the_shadow_came_with);
  RUN(two_tapes_pull_back_in_either_order);
  RUN(a_tape_is_spent_unless_it_is_retained);
  RUN(another_thunk_refuses_a_tape_and_leaves_it_usable);
  RUN(a_returned_array_is_seeded_through_its_shadow);
  RUN(handles_are_released_in_any_order);
  return 0;
}
