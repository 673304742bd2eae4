/* Every mode through the native entry point, whose signature adjoin.h documents. */
#include "check.h"

#define CONTEXT const adjoin_thunk*, const adjoin_call*, adjoin_error**

static adjoin_session* session;

static void the_primal_runs(void) {
  typedef adjoin_status (*Entry)(CONTEXT, Vector*, double, double*);
  const adjoin_activity constants[] = {ADJOIN_CONST, ADJOIN_CONST};
  adjoin_thunk* thunk =
      new_thunk(session, overwrite_ir, ADJOIN_PRIMAL, LIST(constants), ADJOIN_CONST);
  const Entry entry = (Entry)adjoin_thunk_entry(thunk);
  double element = 2.2;
  double y = 0;
  Vector a = vector(&element, 1);
  CHECK_OK(entry(thunk, NULL, &last_error, &a, 3.3, &y));
  CHECK_NEAR(y, 7.26);
  CHECK(element == 0);
  CHECK(adjoin_thunk_may_write(thunk, 0) && !adjoin_thunk_may_write(thunk, 1));
  CHECK(!adjoin_thunk_may_write(thunk, 2) && !adjoin_thunk_may_write(NULL, 0));

  a.shape[0] = 0;
  CHECK_FAILS_AT(entry(thunk, NULL, &last_error, &a, 1, &y), ADJOIN_PROGRAM_FAILED, "model.lang", 2,
                 "bounds");
  CHECK(entry(thunk, NULL, NULL, &a, 1, &y) == ADJOIN_PROGRAM_FAILED);
  CHECK_NEAR(y, 7.26);
  adjoin_thunk_release(thunk);
}

static void forward_mode_takes_and_gives_tangents(void) {
  typedef adjoin_status (*Entry)(CONTEXT, Vector*, Vector*, double, double, double*, double*);
  const adjoin_activity both[] = {ADJOIN_DUPLICATED, ADJOIN_DUPLICATED};
  adjoin_thunk* thunk =
      new_thunk(session, overwrite_ir, ADJOIN_FORWARD, LIST(both), ADJOIN_DUPLICATED);
  double element = 2.2;
  double tangent = 10;
  double y = 0;
  double dy = 0;
  Vector a = vector(&element, 1);
  Vector da = vector(&tangent, 1);
  CHECK_OK(((Entry)adjoin_thunk_entry(thunk))(thunk, NULL, &last_error, &a, &da, 3.3, 2, &y, &dy));
  CHECK_NEAR(y, 7.26);
  CHECK_NEAR(dy, 10 * 3.3 + 2.2 * 2);
  CHECK(element == 0 && tangent == 0);
  adjoin_thunk_release(thunk);
}

static void reverse_mode_runs_both_sweeps(void) {
  typedef adjoin_status (*Entry)(CONTEXT, Vector*, Vector*, double, double, double*, double*);
  adjoin_thunk* thunk = overwrite_thunk(session, ADJOIN_REVERSE);
  double element = 2.2;
  double adjoint = 0;
  double y = 0;
  double dv = 0;
  Vector a = vector(&element, 1);
  Vector da = vector(&adjoint, 1);
  CHECK_OK(((Entry)adjoin_thunk_entry(thunk))(thunk, NULL, &last_error, &a, &da, 3.3, 1, &y, &dv));
  CHECK_NEAR(y, 7.26);
  CHECK_NEAR(dv, 2.2);
  CHECK_NEAR(adjoint, 3.3);
  CHECK(element == 0);
  adjoin_thunk_release(thunk);
}

static void split_mode_passes_the_tape_by_value(void) {
  typedef adjoin_status (*Augmented)(CONTEXT, Vector*, Vector*, double, adjoin_tape**, double*);
  typedef adjoin_status (*Pullback)(CONTEXT, Vector*, Vector*, double, double, adjoin_tape*,
                                    double*);
  adjoin_thunk* first = overwrite_thunk(session, ADJOIN_AUGMENTED);
  adjoin_thunk* second = overwrite_thunk(session, ADJOIN_PULLBACK);
  const Augmented augmented = (Augmented)adjoin_thunk_entry(first);
  const Pullback pullback = (Pullback)adjoin_thunk_entry(second);
  double element = 2.2;
  double adjoint = 0;
  double y = 0;
  double dv = 0;
  Vector a = vector(&element, 1);
  Vector da = vector(&adjoint, 1);
  adjoin_tape* tape = NULL;
  CHECK_OK(augmented(first, NULL, &last_error, &a, &da, 3.3, &tape, &y));
  CHECK_OK(pullback(second, NULL, &last_error, &a, &da, 3.3, 1, tape, &dv));
  CHECK_NEAR(y, 7.26);
  CHECK_NEAR(dv, 2.2);
  CHECK_NEAR(adjoint, 3.3);
  adjoin_tape_drop(tape);
  adjoin_thunk_release(first);
  adjoin_thunk_release(second);
}

static void narrow_scalars_and_tuples_lie_as_in_c(void) {
  typedef struct {
    int8_t count;
    float weight;
    double x;
  } Triple;
  typedef adjoin_status (*Entry)(CONTEXT, uint8_t, int16_t, float, Triple*, double, double*, float*,
                                 Triple*);
  const char* text =
      "func @mixed(%on: bool, %k: i16, %s: f32, %t: (i8, f32, f64)) -> f64 {\n"
      "  %count = extract #0 %t\n"
      "  %weight = extract #1 %t\n"
      "  %x = extract #2 %t\n"
      "  %a = convert %count : f32\n"
      "  %b = convert %k : f32\n"
      "  %c = select %on, %a, %b\n"
      "  %d = mul %c, %s\n"
      "  %e = mul %d, %weight\n"
      "  %wide = convert %e : f64\n"
      "  %y = mul %wide, %x\n"
      "  return %y\n"
      "}\n";
  const adjoin_activity activities[] = {ADJOIN_CONST, ADJOIN_CONST, ADJOIN_ACTIVE, ADJOIN_ACTIVE};
  adjoin_thunk* thunk = new_thunk(session, text, ADJOIN_REVERSE, LIST(activities), ADJOIN_ACTIVE);
  const Entry entry = (Entry)adjoin_thunk_entry(thunk);
  for (int on = 0; on < 2; ++on) {
    const double factor = on ? -3 : -300;
    Triple t = {-3, 0.5F, 7};
    Triple dt = {0, 0, 0};
    double y = 0;
    float ds = 0;
    CHECK_OK(entry(thunk, NULL, &last_error, (uint8_t)on, -300, 4, &t, 1, &y, &ds, &dt));
    CHECK_NEAR(y, factor * 14);
    CHECK_NEAR(ds, factor * 3.5);
    CHECK_NEAR(dt.weight, factor * 28);
    CHECK_NEAR(dt.x, factor * 2);
  }
  adjoin_thunk_release(thunk);
}

int main(void) {
  session = new_session();
  RUN(the_primal_runs);
  RUN(forward_mode_takes_and_gives_tangents);
  RUN(reverse_mode_runs_both_sweeps);
  RUN(split_mode_passes_the_tape_by_value);
  RUN(narrow_scalars_and_tuples_lie_as_in_c);
  adjoin_session_release(session);
  return 0;
}
