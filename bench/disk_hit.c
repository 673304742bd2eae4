/* What a new process pays for a gradient's thunk when the disk cache lacks it, and when it has it.
 * The times are for adjoin_session_create, adjoin_method_create and adjoin_thunk_create together.
 *
 * It takes a directory, which it empties, and files whose first function returns one float.
 * After each file is a letter for each argument: a(ctive), d(uplicated) or c(onst). */
#include <adjoin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { COLD_RUNS = 7, WARM_RUNS = 41, MOST_ARGUMENTS = 32 };

typedef struct {
  double first; /* milliseconds */
  double again; /* in a second session of the same process */
} Times;

static char text[1 << 20];
static adjoin_activity activities[MOST_ARGUMENTS];
static size_t argument_count;

static void require(int condition, const char* otherwise) {
  if (condition) return;
  fprintf(stderr, "%s\n", otherwise);
  _exit(1);
}

static void succeed(const adjoin_error* error) { require(!error, adjoin_error_message(error)); }

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

static void read_program(const char* path) {
  FILE* file = fopen(path, "rb");
  require(file != NULL, "cannot open the file");
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);
}

static adjoin_session* make_session(const char* directory) {
  const adjoin_session_options options = {.size = sizeof options, .cache_directory = directory};
  adjoin_session* session = NULL;
  adjoin_error* error = NULL;
  adjoin_session_create(&options, &session, &error);
  succeed(error);
  return session;
}

static void read_activities(const char* letters) {
  argument_count = strlen(letters);
  require(argument_count <= MOST_ARGUMENTS, "there are too many arguments");
  for (size_t k = 0; k < argument_count; ++k) {
    activities[k] = letters[k] == 'a'   ? ADJOIN_ACTIVE
                    : letters[k] == 'd' ? ADJOIN_DUPLICATED
                                        : ADJOIN_CONST;
  }
}

static double time_thunk(const char* directory, uint64_t compiles) {
  static const adjoin_activity result = ADJOIN_ACTIVE;
  adjoin_method* method = NULL;
  adjoin_thunk* thunk = NULL;
  adjoin_error* error = NULL;
  const double start = milliseconds();
  adjoin_session* session = make_session(directory);
  adjoin_method_create(session, text, strlen(text), "bench", NULL, &method, &error);
  succeed(error);
  const adjoin_signature signature = {.size = sizeof signature,
                                      .mode = ADJOIN_REVERSE,
                                      .arguments = activities,
                                      .argument_count = argument_count,
                                      .results = &result,
                                      .result_count = 1};
  adjoin_thunk_create(method, &signature, &thunk, &error);
  const double time = milliseconds() - start;
  succeed(error);
  adjoin_cache_stats stats = {.size = sizeof stats};
  adjoin_session_cache_stats(session, &stats);
  require(stats.compiled == compiles, "the cache did not do as was expected");
  adjoin_thunk_release(thunk);
  adjoin_method_release(method);
  adjoin_session_release(session);
  return time;
}

/* The parent makes no method, so a child has nothing ready but the library's being loaded. */
static Times time_new_process(const char* directory, uint64_t compiles) {
  Times times = {0, 0};
  int ends[2];
  require(pipe(ends) == 0, "cannot make a pipe");
  const pid_t child = fork();
  if (child == 0) {
    times.first = time_thunk(directory, compiles);
    times.again = time_thunk(directory, 0);
    _exit(write(ends[1], &times, sizeof times) != sizeof times);
  }
  close(ends[1]);
  require(read(ends[0], &times, sizeof times) == sizeof times, "a run failed");
  close(ends[0]);
  waitpid(child, NULL, 0);
  return times;
}

static int remove_entry(const adjoin_cache_entry* entry, void* data) {
  (void)entry, (void)data;
  return 1;
}

static void clear(const char* directory) {
  adjoin_session* session = make_session(directory);
  adjoin_error* error = NULL;
  adjoin_cache_visit(session, remove_entry, NULL, &error);
  succeed(error);
  adjoin_session_release(session);
}

static int compare(const void* a, const void* b) {
  const double difference = *(const double*)a - *(const double*)b;
  return (difference > 0) - (difference < 0);
}

static double median(double* values, size_t count) {
  qsort(values, count, sizeof *values, compare);
  return values[count / 2];
}

int main(int argc, char** argv) {
  require(argc > 2 && argc % 2 == 0, "usage: disk_hit_bench CACHE_DIRECTORY (FILE ACTIVITIES)...");
  puts("| program        | compile ms | first hit ms | later hit ms |");
  puts("| ---            |       ---: |         ---: |         ---: |");
  for (int k = 2; k < argc; k += 2) {
    double cold[COLD_RUNS];
    double first[WARM_RUNS];
    double again[WARM_RUNS];
    read_program(argv[k]);
    read_activities(argv[k + 1]);
    for (int run = 0; run < COLD_RUNS; ++run) {
      clear(argv[1]);
      cold[run] = time_new_process(argv[1], 1).first;
    }
    for (int run = 0; run < WARM_RUNS; ++run) {
      const Times times = time_new_process(argv[1], 0);
      first[run] = times.first;
      again[run] = times.again;
    }
    const char* slash = strrchr(argv[k], '/');
    printf("| %-14s | %10.2f | %12.2f | %12.2f |\n", slash ? slash + 1 : argv[k],
           median(cold, COLD_RUNS), median(first, WARM_RUNS), median(again, WARM_RUNS));
  }
  return 0;
}
