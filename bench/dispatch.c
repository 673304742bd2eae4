/* What a dynamic call that hits its inline cache costs over a static call of the same function,
 * which is not inlined. The times are for one call's forward and reverse sweeps together. */
#include <adjoin.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { CALLS = 20000, ROUNDS = 200 };

/* How the callee returns its number. */
static const char* const steps[][2] = {
    {"updates an object", "  set \"value\" %cell, %y\n  %result = cast %cell : any\n"},
    {"boxes its result",
     "  %box = new : @Cell\n  set \"value\" %box, %y\n  %result = cast %box : any\n"},
};

static const char program[] =
    "layout @Cell { value: f64 }\n"
    "func @step(%%cell: @Cell) -> any noinline {\n"
    "  %%x = get \"value\" %%cell\n"
    "  %%square = mul %%x, %%x\n"
    "  %%y = fma %%square, -1e-4, %%x\n"
    "%s"
    "  return %%result\n"
    "}\n"
    "func @loop(%%start: f64, %%n: i64) -> f64 {\n"
    "  %%first = new : @Cell\n"
    "  set \"value\" %%first, %%start\n"
    "  %%last = for %%i in 0 to %%n carry(%%cell = %%first) {\n"
    "    %%boxed = cast %%cell : any\n"
    "    %%result = %s\n"
    "    %%next = cast %%result : @Cell\n"
    "    yield %%next\n"
    "  }\n"
    "  %%end = get \"value\" %%last\n"
    "  return %%end\n"
    "}\n";

typedef struct {
  adjoin_session* session;
  char text[2048];
  adjoin_thunk* thunk;
  double least_nanoseconds;
} Contender;

static void require(adjoin_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", adjoin_error_message(error));
  exit(1);
}

static adjoin_method* method_of(const Contender* contender, const char* function) {
  adjoin_method* method = NULL;
  adjoin_error* error = NULL;
  adjoin_method_create(contender->session, contender->text, strlen(contender->text), "dispatch",
                       function, &method, &error);
  require(error);
  return method;
}

static int resolve(void* host, const char* name, void* const* types, size_t count,
                   adjoin_method** method, void** raised) {
  (void)types, (void)count, (void)raised;
  *method = method_of(host, name);
  return 0;
}

static void prepare(Contender* contender, const char* step, const char* call) {
  static char cell_type;
  const adjoin_hooks hooks = {.size = sizeof hooks, .resolve = resolve};
  const adjoin_session_options options = {.size = sizeof options, .hooks = &hooks};
  const adjoin_activity activities[] = {ADJOIN_ACTIVE, ADJOIN_CONST};
  const adjoin_signature signature = {.size = sizeof signature,
                                      .mode = ADJOIN_REVERSE,
                                      .arguments = activities,
                                      .argument_count = 2,
                                      .results = activities,
                                      .result_count = 1};
  adjoin_error* error = NULL;
  adjoin_session_create(&options, &contender->session, &error);
  require(error);
  adjoin_session_bind_type(contender->session, "Cell", &cell_type, &error);
  require(error);
  snprintf(contender->text, sizeof contender->text, program, step, call);
  adjoin_method* method = method_of(contender, "loop");
  adjoin_thunk_create(method, &signature, &contender->thunk, &error);
  require(error);
  adjoin_method_release(method);
  contender->least_nanoseconds = INFINITY;
}

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

static double slope_by_hand(double x) {
  double slope = 1;
  for (int i = 0; i < CALLS; ++i) {
    slope *= 1 - 2e-4 * x;
    x -= 1e-4 * x * x;
  }
  return slope;
}

static void time_once(Contender* contender) {
  const adjoin_call call = {.size = sizeof call, .host = contender};
  double start = 0.5;
  int64_t count = CALLS;
  double seed = 1;
  double end = 0;
  double slope = 0;
  void* arguments[] = {&start, &count, &seed};
  void* results[] = {&end, &slope};
  adjoin_error* error = NULL;
  const double before = nanoseconds();
  adjoin_thunk_call(contender->thunk, &call, arguments, 3, results, 2, &error);
  const double each = (nanoseconds() - before) / CALLS;
  require(error);
  if (!(fabs(slope - slope_by_hand(start)) < 1e-9)) {
    fprintf(stderr, "the derivative is %.17g, not %.17g\n", slope, slope_by_hand(start));
    exit(1);
  }
  contender->least_nanoseconds = fmin(contender->least_nanoseconds, each);
}

int main(void) {
  puts("| the callee        | static ns | dynamic ns | difference |");
  puts("| ---               |      ---: |       ---: |       ---: |");
  for (size_t k = 0; k < sizeof steps / sizeof steps[0]; ++k) {
    Contender both[2];
    prepare(&both[0], steps[k][1], "call @step(%cell)");
    prepare(&both[1], steps[k][1], "dynamic \"step\"(%boxed)");
    for (int round = 0; round < 2 * ROUNDS; ++round) time_once(&both[round % 2]);
    const double fixed = both[0].least_nanoseconds;
    const double dynamic = both[1].least_nanoseconds;
    printf("| %-17s | %9.1f | %10.1f | %10.1f |\n", steps[k][0], fixed, dynamic, dynamic - fixed);
    for (int side = 0; side < 2; ++side) {
      adjoin_thunk_release(both[side].thunk);
      adjoin_session_release(both[side].session);
    }
  }
  return 0;
}
