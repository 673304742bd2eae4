/* A host written against release 0.1. It runs operations.ir, and a thunk from thunks.bundle. */
#include <adjoin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static adjoin_error* error;

static void require(adjoin_status status) {
  if (status == ADJOIN_OK) return;
  const adjoin_location* at = adjoin_error_location(error, 0);
  for (size_t k = 1; at; at = adjoin_error_location(error, k++)) printf("line %d: ", (int)at->line);
  puts(adjoin_error_message(error));
  exit(1);
}

static int is_near(double a, double b) { return a - b < 1e-9 && b - a < 1e-9; }

static double cube(double x) { return x * x * x; }

static void fill(double* x, int64_t n) {
  while (n > 0) x[--n] = 7;
}

static int call(void* host, const char* name, void* const* arguments, size_t count, void* result,
                void** raised) {
  (void)host, (void)arguments, (void)raised;
  if (strcmp(name, "refuse") == 0) return 1;
  if (count > 0) *(int64_t*)result = (int64_t)count;
  return 0;
}

static int resolve(void* host, const char* name, void* const* types, size_t count,
                   adjoin_method** method, void** raised) {
  const char* text = "func @first(%a: any, %b: any) -> any {\n  return %a\n}";
  (void)name, (void)types, (void)raised;
  if (count != 2) return 0;
  return adjoin_method_create(host, text, strlen(text), "first.ir", NULL, method, NULL);
}

static int is_locked;

static int try_lock(void* host, void* lock, int patient, int* taken, void** raised) {
  (void)host, (void)lock, (void)patient, (void)raised;
  *taken = !is_locked;
  is_locked = 1;
  return 0;
}

static int unlock(void* host, void* lock, void** raised) {
  (void)host, (void)lock, (void)raised;
  is_locked = 0;
  return 0;
}

static void run(adjoin_session* session, const char* function) {
  static char text[100000];
  FILE* file = fopen("operations.ir", "rb");
  if (!file) exit(1);
  const size_t length = fread(text, 1, sizeof text, file);
  fclose(file);

  const adjoin_signature signature = {.size = sizeof signature, .mode = ADJOIN_PRIMAL};
  const adjoin_call options = {.size = sizeof options, .host = session};
  adjoin_method* method = NULL;
  adjoin_thunk* thunk = NULL;
  int64_t answer = 0;
  void* results[] = {&answer};
  require(adjoin_method_create(session, text, length, "operations.ir", function, &method, &error));
  require(adjoin_thunk_create(method, &signature, &thunk, &error));
  require(adjoin_thunk_call(thunk, &options, NULL, 0, results, 1, &error));
  if (answer != 1) exit(1);
  adjoin_thunk_release(thunk);
  adjoin_method_release(method);
}

static void pull_back(adjoin_session* session) {
  typedef ADJOIN_ARRAY(1) Vector;
  double items[] = {1, 1};
  double gradient[] = {0, 0};
  double y = 0;
  double seed = 3;
  Vector x = {NULL, items, {2}, {sizeof(double)}};
  Vector dx = {NULL, gradient, {2}, {sizeof(double)}};
  adjoin_bundle* bundle = NULL;
  adjoin_thunk* forward = NULL;
  adjoin_thunk* reverse = NULL;
  adjoin_tape* tape = NULL;
  void* arguments[] = {&x, &dx, &seed, (void*)&tape};
  void* results[] = {(void*)&tape, &y};
  require(adjoin_bundle_open(session, "thunks.bundle", NULL, 0, &bundle, &error));
  require(adjoin_bundle_thunk(bundle, "logsumexp.augmented", &forward, &error));
  require(adjoin_bundle_thunk(bundle, "logsumexp.pullback", &reverse, &error));
  require(adjoin_thunk_call(forward, NULL, arguments, 2, results, 2, &error));
  require(adjoin_thunk_call(reverse, NULL, arguments, 4, NULL, 0, &error));
  if (!is_near(y, 1.693147180560) || !is_near(gradient[0], 1.5) || !is_near(gradient[1], 1.5))
    exit(1);
  adjoin_tape_drop(tape);
  adjoin_thunk_release(forward);
  adjoin_thunk_release(reverse);
  adjoin_bundle_release(bundle);
}

int main(void) {
  const adjoin_hooks hooks = {.size = sizeof hooks,
                              .call = call,
                              .resolve = resolve,
                              .try_lock = try_lock,
                              .unlock = unlock};
  const adjoin_session_options options = {.size = sizeof options, .hooks = &hooks};
  adjoin_session* session = NULL;
  require(adjoin_session_create(&options, &session, &error));
  require(adjoin_session_bind_type(session, "Box", &is_locked, &error));
  require(adjoin_session_bind_function(session, "cube", (adjoin_function)cube, &error));
  require(adjoin_session_bind_function(session, "fill", (adjoin_function)fill, &error));
  run(session, "main");
  run(session, "hosted");
  pull_back(session);
  adjoin_session_release(session);
  return 0;
}
