/* Mote: a small dynamic language that embeds Adjoin. docs/embedding.md is its guide. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "session.h"
#include "vm.h"

static const char usage[] =
    "usage: mote [OPTION...] FILE...\n"
    "Runs the files in order. They share functions and types, but not variables.\n"
    "  --show-ir         print the IR of each method that Adjoin asks for\n"
    "  --stress          move every object at every allocation and safepoint\n"
    "  --rooted-tapes    let Adjoin root tapes, rather than trace them from their owners\n"
    "  --unrooted-tapes  do neither, which is a bug, to show that --stress finds it\n";

static Vm* vm;

static void on_interrupt(int signal_number) {
  (void)signal_number;
  vm->interrupted = 1;
}

static bool set_option(const char* option) {
  if (strcmp(option, "--show-ir") == 0) {
    vm->show_ir = true;
  } else if (strcmp(option, "--stress") == 0) {
    vm->heap.stress = true;
  } else if (strcmp(option, "--rooted-tapes") == 0) {
    vm->heap.tapes = TAPES_ROOTED;
  } else if (strcmp(option, "--unrooted-tapes") == 0) {
    vm->heap.tapes = TAPES_UNROOTED;
  } else {
    return false;
  }
  return true;
}

static Function* load(const char* path) {
  Text source = {0};
  text_add(&source, "%s", "");
  FILE* file = fopen(path, "r");
  for (char line[256]; file && fgets(line, sizeof line, file);) text_add(&source, "%s", line);
  if (!file || ferror(file)) {
    fprintf(stderr, "%s: %s\n", path, strerror(errno));
    exit(1);
  }
  fclose(file);
  Function* program = parse_file(vm, path, source.data);
  free(source.data);
  return program;
}

static bool run(Function* const* programs, int count) {
  vm->place = programs[0]->place;
  bool ok = open_session(vm);
  Object** call = vm->heap.top;
  for (int k = 0; k < count && ok; ++k) {
    push(vm, NULL);
    ok = call_function(vm, programs[k], call);
    vm->heap.top = call;
  }
  if (!ok) {
    Text message = {0};
    describe(&message, RAISED(vm));
    fprintf(stderr, "error: %s\n", message.data);
    free(message.data);
  }
  close_session(vm);
  if (vm->heap.root_count == 0 && vm->heap.tape_bytes == 0) return ok;
  fputs("mote: a root or a tape outlived the session\n", stderr);
  return false;
}

int main(int argc, char** argv) {
  vm = vm_create();
  int first = 1;
  while (first < argc && set_option(argv[first])) ++first;
  if (first == argc || argv[first][0] == '-') {
    fputs(usage, stderr);
    return 2;
  }
  Function** programs = arena_zeroed(&vm->arena, argc * sizeof(Function*));
  for (int k = first; k < argc; ++k) programs[k - first] = load(argv[k]);
  setvbuf(stdout, NULL, _IOLBF, 0);
  signal(SIGINT, on_interrupt);
  const bool ok = run(programs, argc - first);
  signal(SIGINT, SIG_DFL);
  vm_free(vm);
  return ok ? 0 : 1;
}
