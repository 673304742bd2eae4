/* Handles of the wrong kind, and structs of other releases' sizes. */
#include "check.h"

enum { SESSION, METHOD, THUNK, TAPE, HEAP, BUNDLE, ERROR, ZEROS, KINDS };

static void* handles[KINDS];
static adjoin_thunk* pullback;
static double element = 2.2;
static double adjoint;
static double v = 3.3;
static double seed = 1;
static Vector a;
static Vector da;

static const adjoin_activity active = ADJOIN_ACTIVE;
static const adjoin_signature primal = {.size = sizeof primal};

static void make_one_of_each(void) {
  static long zeros[16];
  adjoin_session* session = new_session();
  adjoin_method* method = NULL;
  adjoin_thunk* thunk = overwrite_thunk(session, ADJOIN_AUGMENTED);
  adjoin_tape* tape = NULL;
  adjoin_heap* heap = NULL;
  adjoin_bundle* bundle = NULL;
  adjoin_error* error = NULL;
  pullback = overwrite_thunk(session, ADJOIN_PULLBACK);
  CHECK_OK(try_method(session, overwrite_ir, &method));
  CHECK_OK(adjoin_heap_create(session, &heap, &last_error));
  CHECK(adjoin_session_create(NULL, NULL, &error) == ADJOIN_MISUSE);

  double y = 0;
  a = vector(&element, 1);
  da = vector(&adjoint, 1);
  void* arguments[] = {&a, &da, &v};
  void* results[] = {(void*)&tape, &y};
  CHECK_OK(adjoin_thunk_call(thunk, NULL, LIST(arguments), LIST(results), &last_error));

  const adjoin_bundle_item item = {.name = "f", .thunk = thunk};
  char* bytes = NULL;
  size_t size = 0;
  CHECK_OK(adjoin_bundle_write(&item, 1, NULL, &bytes, &size, &last_error));
  CHECK_OK(adjoin_bundle_open(session, NULL, bytes, size, &bundle, &last_error));
  adjoin_text_free(bytes);
  void* const all[] = {session, method, thunk, tape, heap, bundle, error, zeros};
  memcpy((void*)handles, (const void*)all, sizeof all);
}

static adjoin_status pull_back(void* tape) {
  double dv = 0;
  void* arguments[] = {&a, &da, &v, &seed, (void*)&tape};
  void* results[] = {&dv};
  return adjoin_thunk_call(pullback, NULL, LIST(arguments), LIST(results), &last_error);
}

static int keep(const adjoin_cache_entry* entry, void* data) { return entry == data; }
static void never(void** slot, void* data) { CHECK(slot == data); }

#define REFUSED(function, ...) CHECK_FAILS(function(__VA_ARGS__, &last_error), ADJOIN_MISUSE)

static void as_a_session(void* wrong) {
  adjoin_method* method = NULL;
  adjoin_heap* heap = NULL;
  adjoin_bundle* bundle = NULL;
  adjoin_cache_stats stats = {.size = sizeof stats, .compiled = 77};
  REFUSED(adjoin_session_bind_type, wrong, "T", &v);
  REFUSED(adjoin_session_bind_function, wrong, "f", make_one_of_each);
  REFUSED(adjoin_method_create, wrong, overwrite_ir, strlen(overwrite_ir), NULL, NULL, &method);
  REFUSED(adjoin_heap_create, wrong, &heap);
  REFUSED(adjoin_make_zero, wrong, NULL, "f64", &v, &v);
  REFUSED(adjoin_cache_visit, wrong, keep, NULL);
  REFUSED(adjoin_bundle_open, wrong, "none.bundle", NULL, 0, &bundle);
  adjoin_session_invalidate(wrong, NULL);
  adjoin_session_unload(wrong);
  adjoin_session_cache_stats(wrong, &stats);
  adjoin_cache_put(wrong, "k", 1, "v", 1);
  CHECK(stats.compiled == 77 && !adjoin_cache_directory(wrong));
  CHECK(!adjoin_cache_get(wrong, "k", 1, NULL));
  adjoin_session_release(wrong);
}

static void as_a_method(void* wrong) {
  adjoin_thunk* thunk = NULL;
  char* text = NULL;
  REFUSED(adjoin_thunk_create, wrong, &primal, &thunk);
  REFUSED(adjoin_method_list, wrong, ADJOIN_LIST_SOURCE, NULL, &text);
  adjoin_method_release(wrong);
}

static void as_a_thunk(void* wrong) {
  const adjoin_bundle_item item = {.name = "f", .thunk = wrong};
  char* text = NULL;
  size_t size = 0;
  REFUSED(adjoin_thunk_call, wrong, NULL, NULL, 0, NULL, 0);
  REFUSED(adjoin_thunk_explain, wrong, &text);
  if (wrong) REFUSED(adjoin_bundle_write, &item, 1, NULL, &text, &size);
  CHECK(!adjoin_thunk_entry(wrong) && !adjoin_thunk_may_write(wrong, 0));
  adjoin_thunk_release(wrong);
}

static void as_a_tape(void* wrong) {
  CHECK_FAILS(pull_back(wrong), ADJOIN_MISUSE);
  adjoin_tape_trace(wrong, never, NULL);
  adjoin_tape_drop(wrong);
}

static void as_a_heap(void* wrong) {
  const adjoin_call call = {.size = sizeof call, .heap = wrong};
  Vector made;
  if (wrong) REFUSED(adjoin_make_zero, handles[SESSION], &call, "f64[::1]", &a, &made);
  REFUSED(adjoin_heap_allocate, wrong, "f64[::1]", a.shape, 1, &made);
  adjoin_heap_keep(wrong, NULL);
  adjoin_heap_release(wrong);
}

static void as_a_bundle(void* wrong) {
  adjoin_thunk* thunk = NULL;
  REFUSED(adjoin_bundle_thunk, wrong, "f", &thunk);
  CHECK(!adjoin_bundle_at(wrong, 0));
  adjoin_bundle_release(wrong);
}

static void as_an_error(void* wrong) {
  CHECK(adjoin_error_status(wrong) == ADJOIN_OK && !*adjoin_error_message(wrong));
  CHECK(!adjoin_error_code(wrong) && !adjoin_error_location(wrong, 0));
  CHECK(!adjoin_error_value(wrong));
  adjoin_error_free(wrong);
}

static void each_handle_is_refused_in_the_place_of_each_other(void) {
  void (*const uses[])(void*) = {as_a_session, as_a_method, as_a_thunk, as_a_tape,
                                 as_a_heap,    as_a_bundle, as_an_error};
  for (size_t wanted = 0; wanted < COUNT(uses); ++wanted) {
    for (size_t kind = 0; kind < KINDS; ++kind) uses[wanted](kind == wanted ? NULL : handles[kind]);
  }
}

static void an_entry_point_refuses_another_thunk(void) {
  typedef adjoin_status (*Entry)(const adjoin_thunk*, const adjoin_call*, adjoin_error**, Vector*,
                                 Vector*, double, adjoin_tape**, double*);
  const Entry entry = (Entry)adjoin_thunk_entry(handles[THUNK]);
  adjoin_tape* tape = NULL;
  double y = 0;
  CHECK_FAILS(entry(pullback, NULL, &last_error, &a, &da, v, &tape, &y), ADJOIN_MISUSE);
  CHECK_FAILS(entry(handles[METHOD], NULL, &last_error, &a, &da, v, &tape, &y), ADJOIN_MISUSE);
}

/* A struct as a release with that size of it lays it out, in a block of its own. */
static void* resized(const void* whole, size_t whole_size, size_t size) {
  size_t* copy = calloc(1, size);
  memcpy(copy, whole, size < whole_size ? size : whole_size);
  *copy = size;
  return copy;
}

static void what_a_smaller_struct_lacks_is_zero(void) {
  const adjoin_hooks unsized = {0};
  const adjoin_session_options options = {.hooks = &unsized};
  adjoin_session_options* older = resized(&options, sizeof options, sizeof(size_t));
  adjoin_session* session = NULL;
  CHECK_FAILS(adjoin_session_create(&options, &session, &last_error), ADJOIN_MISUSE);
  CHECK_OK(adjoin_session_create(older, &session, &last_error));
  free(older);

  const adjoin_signature signature = {.mode = ADJOIN_REVERSE,
                                      .arguments = &active,
                                      .argument_count = 1,
                                      .results = &active,
                                      .result_count = 1,
                                      .width = 1000};
  adjoin_signature* narrow =
      resized(&signature, sizeof signature, offsetof(adjoin_signature, width));
  adjoin_method* method = NULL;
  adjoin_thunk* thunk = NULL;
  CHECK_OK(
      try_method(session, "func @f(%x: f64) -> f64 {\n%y = mul %x, %x\nreturn %y\n}", &method));
  CHECK_OK(adjoin_thunk_create(method, narrow, &thunk, &last_error));
  free(narrow);

  const adjoin_call call = {0};
  for (size_t size = sizeof(size_t); size <= 2 * sizeof call; size += sizeof(size_t)) {
    adjoin_call* other = resized(&call, sizeof call, size);
    double y = 0;
    double slope = 0;
    void* arguments[] = {&v, &seed};
    void* results[] = {&y, &slope};
    CHECK_OK(adjoin_thunk_call(thunk, other, LIST(arguments), LIST(results), &last_error));
    CHECK_NEAR(slope, 6.6);
    free(other);
  }

  adjoin_cache_stats stats = {.size = offsetof(adjoin_cache_stats, memory_hits), .memory_hits = 77};
  adjoin_session_cache_stats(session, &stats);
  CHECK(stats.compiled == 1 && stats.memory_hits == 77);
  adjoin_thunk_release(thunk);
  adjoin_method_release(method);
  adjoin_session_release(session);
}

/* It would otherwise be ignored, and the host would not get what it asked for. */
static void a_later_releases_option_is_refused_if_it_is_set(void) {
  struct {
    adjoin_session_options known;
    size_t later;
  } options = {{.size = sizeof options}, 1};
  adjoin_session* session = NULL;
  CHECK_FAILS(adjoin_session_create(&options.known, &session, &last_error), ADJOIN_MISUSE);
}

static void a_tape_outlives_its_thunk_and_is_used_once(void) {
  adjoin_thunk_release(handles[THUNK]);
  adjoin_method_release(handles[METHOD]);
  adjoin_bundle_release(handles[BUNDLE]);
  adjoin_heap_release(handles[HEAP]);
  adjoin_error_free(handles[ERROR]);
  adjoin_session_unload(handles[SESSION]);
  adjoin_session_release(handles[SESSION]);
  CHECK_OK(pull_back(handles[TAPE]));
  CHECK_FAILS(pull_back(handles[TAPE]), ADJOIN_TAPE_SPENT);
  CHECK_NEAR(adjoint, 3.3);
  adjoin_thunk_release(pullback);
  adjoin_tape_drop(handles[TAPE]);
}

int main(void) {
  make_one_of_each();
  RUN(each_handle_is_refused_in_the_place_of_each_other);
  RUN(an_entry_point_refuses_another_thunk);
  RUN(what_a_smaller_struct_lacks_is_zero);
  RUN(a_later_releases_option_is_refused_if_it_is_set);
  RUN(a_tape_outlives_its_thunk_and_is_used_once);
  return 0;
}
