/* What the C tests share: checks that stop at the first failure, and short ways to get a thunk. */
#ifndef ADJOIN_TESTS_CHECK_H
#define ADJOIN_TESTS_CHECK_H

#include <adjoin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* An array and its length, as two arguments. */
#define LIST(array) (array), COUNT(array)

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define CHECK_NEAR(got, want) check_near((got), (want), #got, __FILE__, __LINE__)
/* In these, `call` passes &last_error. */
#define CHECK_OK(call) check_status((call), ADJOIN_OK, NULL, 0, "", __FILE__, __LINE__)
#define CHECK_FAILS(call, status) check_status((call), (status), NULL, 0, "", __FILE__, __LINE__)
#define CHECK_FAILS_AT(call, status, file, line, words) \
  check_status((call), (status), (file), (line), (words), __FILE__, __LINE__)

#define RUN(test) (puts(#test), fflush(stdout), (test)())

typedef ADJOIN_ARRAY(1) Vector;

static adjoin_error* last_error;

/* f(A, v): res = A[0] * v; A[0] = 0; return res */
static const char overwrite_ir[] =
    "func @f(%A: f64[::1], %v: f64) -> f64 at \"model.lang\":1 {\n"
    "  %first = load %A[0] at \"model.lang\":2:9\n"
    "  %res = mul %first, %v\n"
    "  store %A[0], 0.0 at \"model.lang\":3:3\n"
    "  return %res\n"
    "}\n";
static const adjoin_activity overwrite_activities[] = {ADJOIN_DUPLICATED, ADJOIN_ACTIVE};

static inline void check(int holds, const char* what, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, what);
  if (last_error) {
    const adjoin_location* at = adjoin_error_location(last_error, 0);
    fprintf(stderr, "  status %d at %s:%d: %s\n", (int)adjoin_error_status(last_error),
            at ? at->file : "?", at ? (int)at->line : 0, adjoin_error_message(last_error));
  }
  exit(1);
}

static inline void check_near(double got, double want, const char* what, const char* file,
                              int line) {
  const int near = got - want <= 1e-12 && want - got <= 1e-12;
  if (!near) fprintf(stderr, "%s is %.17g, not %.17g\n", what, got, want);
  check(near, what, file, line);
}

static inline void check_status(adjoin_status got, adjoin_status want, const char* source,
                                int source_line, const char* words, const char* file, int line) {
  check(got == want, "the status", file, line);
  check((last_error == NULL) == (got == ADJOIN_OK), "an error comes with a failure", file, line);
  if (got == ADJOIN_OK) return;
  const char* message = adjoin_error_message(last_error);
  const adjoin_location* at = adjoin_error_location(last_error, 0);
  check(adjoin_error_status(last_error) == got, "the error's status", file, line);
  check(message[0] != '\0' && strstr(message, words), "the message", file, line);
  check(!source || (at && strcmp(at->file, source) == 0 && at->line == source_line), "the location",
        file, line);
  adjoin_error_free(last_error);
  last_error = NULL;
}

static inline Vector vector(double* data, int64_t length) {
  Vector result = {NULL, NULL, {length}, {sizeof(double)}};
  result.data = data;
  return result;
}

static inline adjoin_session* new_session(void) {
  adjoin_session* session = NULL;
  CHECK_OK(adjoin_session_create(NULL, &session, &last_error));
  return session;
}

static inline adjoin_status try_method(adjoin_session* session, const char* text,
                                       adjoin_method** method) {
  return adjoin_method_create(session, text, strlen(text), "test.ir", NULL, method, &last_error);
}

/* A thunk of the text's first function, which has one result. */
static inline adjoin_status try_thunk(adjoin_session* session, const char* text, adjoin_mode mode,
                                      const adjoin_activity* arguments, size_t argument_count,
                                      adjoin_activity result, adjoin_thunk** thunk) {
  const adjoin_signature signature = {.size = sizeof signature,
                                      .mode = mode,
                                      .arguments = arguments,
                                      .argument_count = argument_count,
                                      .results = &result,
                                      .result_count = 1};
  adjoin_method* method = NULL;
  CHECK_OK(try_method(session, text, &method));
  const adjoin_status status = adjoin_thunk_create(method, &signature, thunk, &last_error);
  adjoin_method_release(method);
  return status;
}

static inline adjoin_thunk* new_thunk(adjoin_session* session, const char* text, adjoin_mode mode,
                                      const adjoin_activity* arguments, size_t argument_count,
                                      adjoin_activity result) {
  adjoin_thunk* thunk = NULL;
  CHECK_OK(try_thunk(session, text, mode, arguments, argument_count, result, &thunk));
  return thunk;
}

static inline adjoin_thunk* overwrite_thunk(adjoin_session* session, adjoin_mode mode) {
  return new_thunk(session, overwrite_ir, mode, LIST(overwrite_activities), ADJOIN_ACTIVE);
}

#endif
