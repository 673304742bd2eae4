/* Adjoin: an automatic-differentiation JIT runtime for a dynamic language to embed.
 *
 * The host describes a typed method instance as IR text (docs/ir.md), asks for a thunk by activity
 * signature, and calls it: docs/embedding.md is the guide. This header is valid C99 and C++. Later
 * releases only add to it, so expect statuses and codes that it lacks (docs/compatibility.md).
 *
 *   Errors     A function that can fail returns a status. If `error` is not NULL it also sets
 *              `*error`: to NULL on success, and otherwise to an object that the caller frees.
 *              After a failure the outputs are not written, and the session stays usable.
 *   Handles    Each has one release function, which accepts NULL. Handles may be released in any
 *              order, on any thread, and from inside a hook: each keeps alive what it needs.
 *              One of the wrong kind is treated as NULL is. A released one must not be used.
 *   Structs    One that starts with `size` may grow. Zero it, then set `size` to its sizeof. An
 *              older library refuses it only if a field that it lacks is set.
 *   Threads    Unless a function says otherwise, any thread may call it, and many at once.
 */
#ifndef ADJOIN_H
#define ADJOIN_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ADJOIN_API __attribute__((visibility("default")))

typedef struct adjoin_session adjoin_session;
typedef struct adjoin_method adjoin_method;
typedef struct adjoin_thunk adjoin_thunk;
typedef struct adjoin_tape adjoin_tape;
typedef struct adjoin_heap adjoin_heap;
typedef struct adjoin_roots adjoin_roots;
typedef struct adjoin_bundle adjoin_bundle;
typedef struct adjoin_error adjoin_error;

/* The library's version, such as "0.1.0". */
ADJOIN_API const char* adjoin_version(void);

/* ---- Errors ---- */

typedef enum adjoin_status {
  ADJOIN_OK = 0,
  ADJOIN_MISUSE = 1,           /* a wrong handle or count, an array that belies its type */
  ADJOIN_INVALID_IR = 2,       /* the text does not parse or verify */
  ADJOIN_INVALID_ACTIVITY = 3, /* an activity does not suit its type or the mode */
  ADJOIN_INVALID_SHADOW = 4,   /* a shadow's shape or structure is not its primal's */
  ADJOIN_OVERLAP = 5,          /* arguments share memory in a way that has no derivative */
  ADJOIN_UNSUPPORTED = 6,      /* code that cannot be compiled or differentiated was reached */
  ADJOIN_PROGRAM_FAILED = 7,   /* the program's own error: see adjoin_error_code */
  ADJOIN_OUT_OF_MEMORY = 8,
  ADJOIN_STACK_OVERFLOW = 9,
  ADJOIN_INTERRUPTED = 10, /* the safepoint hook asked to stop */
  ADJOIN_TAPE_SPENT = 11,
  ADJOIN_TAPE_MISMATCH = 12,
  ADJOIN_INTERNAL = 13, /* a fault in Adjoin or its installation */
  ADJOIN_BAD_FILE = 14  /* a file cannot be read or written, or a bundle is damaged or too new */
} adjoin_status;

/* The codes with which the IR's operations fail. `check` and `fail` may use these or the host's. */
enum {
  ADJOIN_CODE_BOUNDS = 1,         /* an index is out of bounds */
  ADJOIN_CODE_OVERFLOW = 2,       /* of a checked integer */
  ADJOIN_CODE_DIVISION = 3,       /* of a checked integer, by zero */
  ADJOIN_CODE_SIZE = 4,           /* a size is out of range, or sizes do not match */
  ADJOIN_CODE_NULL = 5,           /* a null reference was used */
  ADJOIN_CODE_CAST = 6,           /* to another layout or alternative than the value's */
  ADJOIN_CODE_HOST = 7,           /* a hook failed */
  ADJOIN_CODE_NO_METHOD = 8,      /* `resolve` found none */
  ADJOIN_CODE_FIRST_OF_HOST = 256 /* those below are Adjoin's to give a meaning */
};

typedef struct adjoin_location {
  const char* file;
  int32_t line;   /* from 1 */
  int32_t column; /* from 1, or 0 if unknown */
} adjoin_location;

/* Pointers that these return live as long as the error. */
ADJOIN_API adjoin_status adjoin_error_status(const adjoin_error* error);
/* The cause and the way out, without the location. It is for people: its wording may change. */
ADJOIN_API const char* adjoin_error_message(const adjoin_error* error);
/* The program's code for ADJOIN_PROGRAM_FAILED, and otherwise 0. */
ADJOIN_API int64_t adjoin_error_code(const adjoin_error* error);
/* Where it happened (depth 0), then the calls that led there as far as they are known, then NULL.
 */
ADJOIN_API const adjoin_location* adjoin_error_location(const adjoin_error* error, size_t depth);
/* The object that `fail` or a hook raised, or NULL. The error does not root it: take it before the
 * collector next runs. */
ADJOIN_API void* adjoin_error_value(const adjoin_error* error);
ADJOIN_API void adjoin_error_free(adjoin_error* error);

/* ---- Values ----
 *
 * bool is one byte, 0 or 1. Integers and floats are C's. A tuple is a C struct of its members. A
 * union is a struct of a uint8_t tag and then every alternative, where those not in use are zero.
 * An object or `any` is a pointer. An array of rank N is: */
#define ADJOIN_ARRAY(N)                                                                 \
  struct {                                                                              \
    void* owner;        /* what keeps `data` alive, or NULL if the caller does */       \
    void* data;         /* the element whose indices are all 0, aligned for its type */ \
    int64_t shape[N];   /* each at most 2^48 */                                         \
    int64_t strides[N]; /* in bytes; the element's size on an axis marked `::1` */      \
  }

/* ---- Sessions ---- */

/* Updates `*slot`, which is not NULL, if the object has moved. */
typedef void (*adjoin_visit)(void** slot, void* data);

/* What `allocate` is asked for. */
typedef struct adjoin_allocation {
  const char* type;     /* a layout's name, or an array type as the IR spells it */
  void* host_type;      /* what adjoin_session_bind_type gave for that name, or NULL */
  size_t bytes;         /* of the object with any elements inside it, or of an array's elements */
  size_t rank;          /* of an array */
  const int64_t* shape; /* of an array */
} adjoin_allocation;

struct adjoin_call;

/* What the host offers; each may be NULL. `host` is the running call's adjoin_call.host. A call
 * that has tasks calls hooks from each of them, at once.
 *
 * A hook returns, and never unwinds or jumps out. One that returns int gives 0 for success, and on
 * failure may put an exception object in `*raised`. No lock is held and no thread-local state is in
 * use during a hook, so it may call Adjoin, switch tasks, or come back on another thread. The
 * collector may run in any hook that returns int. */
typedef struct adjoin_hooks {
  size_t size;

  /* A host with a collector supplies `allocate`, `root`, `unroot` and `type_of`.
   * Gives a zeroed object, with its header and any sizes filled in, and an array's elements. */
  int (*allocate)(void* host, const adjoin_allocation* request, void** object, void** data,
                  void** raised);
  /* From `root` until `unroot`, each collection must call adjoin_roots_trace(roots). These two get
   * the session's `data`, since a tape outlives its call. */
  void (*root)(void* data, adjoin_roots* roots);
  void (*unroot)(void* data, adjoin_roots* roots);
  /* The host type of an object, as given to adjoin_session_bind_type. */
  void* (*type_of)(const void* object);
  /* Called after a reference to `child` was stored in `parent`, or in an array that it owns. */
  void (*write_barrier)(void* host, void* parent, void* child);
  /* Tapes have taken (or, if negative, given back) this much memory. Gets the session's `data`. */
  void (*tape_bytes)(void* data, int64_t change);

  /* Called every so often in long loops. Failing stops the call with ADJOIN_INTERRUPTED. */
  int (*safepoint)(void* host, void** raised);
  /* Bracket compiling, and waiting for another thread's compile. No object is touched between.
   * `host` is NULL in adjoin_thunk_create. */
  void (*enter_blocking)(void* host);
  void (*leave_blocking)(void* host);

  /* Runs a `host` operation. `arguments` and `result` point to values of the operation's types;
   * references among them are rooted, and updated in place, until the hook returns. Each scalar
   * or reference in a tuple or union operand, a tag included, is an argument of its own. */
  int (*call)(void* host, const char* name, void* const* arguments, size_t count, void* result,
              void** raised);
  /* Finds the method of a `dynamic` operation for these host types (NULL for a null reference), and
   * hands over one handle to it. Leaving `*method` NULL means that there is none. */
  int (*resolve)(void* host, const char* name, void* const* types, size_t count,
                 adjoin_method** method, void** raised);

  /* A host with a scheduler supplies both; see docs/threads.md. The collector may run in either.
   * `spawn` has `run(job, call)` called once, in a task of its own, and gives a handle to that
   * task, or NULL if it cannot. `call` may be NULL, or give that task its own `host` and
   * `stack_limit`. `wait` returns once that task has ended, and is called once for each handle.
   * Given NULL, it only lets other tasks run. */
  void* (*spawn)(void* host, void (*run)(void* job, const struct adjoin_call* call), void* job);
  void (*wait)(void* host, void* task);

  /* A host whose programs have `lock.host` supplies both. `lock` is the operand: an object, or the
   * bits of an i64. `try_lock` sets `*taken`. If `patient`, it may first block for a few
   * milliseconds, and is called again, after a safepoint, until it succeeds. A lock is released in
   * the task that took it. */
  int (*try_lock)(void* host, void* lock, int patient, int* taken, void** raised);
  int (*unlock)(void* host, void* lock, void** raised);
} adjoin_hooks;

enum {
  ADJOIN_OBJECTS_MOVE = 1, /* the collector moves objects */
  ADJOIN_ELEMENTS_MOVE = 2 /* and an array's elements lie inside its owner, so they move too */
};

typedef struct adjoin_session_options {
  size_t size;
  const adjoin_hooks* hooks; /* copied */
  void* data;
  uint64_t flags;
  /* Where compiled code is kept between processes, or "" for nowhere, and how many bytes of it.
   * NULL and 0 leave each to the environment: see docs/cache.md. */
  const char* cache_directory;
  uint64_t cache_limit;
  /* Gets `data` and each warning, which otherwise goes to the standard error. It is not a hook: it
   * may run on a thread of Adjoin's with locks held, so it should only copy or log the text. */
  void (*warn)(void* data, const char* message);
  /* How many of a call's tasks may run at once. 0 leaves it to ADJOIN_NUM_THREADS or the machine.
   */
  uint64_t threads;
} adjoin_session_options;

/* A session holds compiled code and all other state. `options` may be NULL. */
ADJOIN_API adjoin_status adjoin_session_create(const adjoin_session_options* options,
                                               adjoin_session** session, adjoin_error** error);
ADJOIN_API void adjoin_session_release(adjoin_session* session);

/* Says which host type a layout, or an array type, stands for. Bind a name once, before a thunk
 * that uses it is made. `host_type` must not move, and stands for at most one layout. An object
 * whose type has no layout is opaque, and is its own shadow. Once one has been, its type cannot be
 * given a layout that reaches floats: declare those before a call can meet them. */
ADJOIN_API adjoin_status adjoin_session_bind_type(adjoin_session* session, const char* name,
                                                  void* host_type, adjoin_error** error);

/* Gives the address of the C function that the IR calls by this name. Compiled code holds only the
 * name, so it can be cached. Bind a name once, before a thunk that uses it is made; the same
 * address again changes nothing. The function must last as long as the session. */
typedef void (*adjoin_function)(void);
ADJOIN_API adjoin_status adjoin_session_bind_function(adjoin_session* session, const char* name,
                                                      adjoin_function address,
                                                      adjoin_error** error);

/* Forgets what `resolve` answered for `name`, or for every name if it is NULL. Call it when a
 * method is defined or redefined. Existing tapes still pull back through the code that made them.
 */
ADJOIN_API void adjoin_session_invalidate(adjoin_session* session, const char* name);

typedef struct adjoin_cache_stats {
  size_t size;
  uint64_t compiled;
  uint64_t memory_hits;
  uint64_t disk_hits;
  uint64_t bundle_hits;
  uint64_t code_bytes; /* the size of the objects that are linked now */
} adjoin_cache_stats;

ADJOIN_API void adjoin_session_cache_stats(const adjoin_session* session,
                                           adjoin_cache_stats* stats);

/* Frees the code that no thunk or tape needs. The methods that `dynamic` operations have called go
 * too, once no thunk or tape has such an operation. Asking again finds the code on disk. */
ADJOIN_API void adjoin_session_unload(adjoin_session* session);

/* ---- Method instances ---- */

/* Parses and verifies `text`, which holds the function and all that it calls statically.
 * `source_name` stands for the text in errors. `function` has no "@"; NULL means the first one.
 * A layout's name means one layout throughout the session. Nothing is borrowed. */
ADJOIN_API adjoin_status adjoin_method_create(adjoin_session* session, const char* text,
                                              size_t length, const char* source_name,
                                              const char* function, adjoin_method** method,
                                              adjoin_error** error);
ADJOIN_API void adjoin_method_release(adjoin_method* method);

/* ---- Thunks ---- */

typedef enum adjoin_mode {
  ADJOIN_PRIMAL = 0,
  ADJOIN_FORWARD = 1,
  ADJOIN_REVERSE = 2,   /* both sweeps in one call */
  ADJOIN_AUGMENTED = 3, /* the forward sweep, which gives a tape */
  ADJOIN_PULLBACK = 4   /* the reverse sweep, for tapes of the same signature's augmented thunk */
} adjoin_mode;

/* In forward mode a value is constant or duplicated, and a float's shadow is its tangent.
 * In reverse mode, a shadow holds on entry the cotangent of its primal's final contents, and on
 * exit that of the initial contents. For memory that is only read, that means adding into it. */
typedef enum adjoin_activity {
  ADJOIN_CONST = 0,
  ADJOIN_ACTIVE = 1,             /* floats held by value; the derivative is returned */
  ADJOIN_DUPLICATED = 2,         /* references, with a shadow of the same type */
  ADJOIN_DUPLICATED_NO_NEED = 3, /* the same, but the caller will not read the primal afterwards */
  ADJOIN_MIXED_DUPLICATED = 4    /* both: gives back the shadow, with its floats added to */
} adjoin_activity;

enum {
  ADJOIN_STRICT = 1, /* no contraction, reassociation or vector math */
  /* After a failure the caller throws its shadows away, so the sweeps may be fused. */
  ADJOIN_DISPOSABLE_SHADOWS = 2,
  ADJOIN_MEASURE_TAPE = 4 /* calls count what they record, for adjoin_thunk_explain */
};

enum { ADJOIN_MAX_WIDTH = 64 };

typedef struct adjoin_signature {
  size_t size;
  adjoin_mode mode;
  uint32_t flags;
  const adjoin_activity* arguments; /* NULL: all constant */
  size_t argument_count;
  const adjoin_activity* results; /* NULL: all constant */
  size_t result_count;
  /* NULL, or for each argument a promise, if non-zero, that its memory is neither written nor freed
   * between the two passes. The tape then need not copy it. */
  const uint8_t* unmodified;
  /* Above 1, makes a batch: this many derivatives, its lanes, from one run of the primal and one
   * tape. Each shadow, seed and gradient then stands that many times in a row, and no lane's
   * shadows may overlap another's unless they are only read. See docs/higher-order.md. */
  size_t width;
  /* If not 0, the bytes that a call's tape and checkpoints may take. Loops are checkpointed where
   * that is needed, and a call that cannot keep to it fails with ADJOIN_OUT_OF_MEMORY. Thunks that
   * differ only in how large it is share their code. See docs/checkpointing.md. */
  uint64_t tape_budget;
} adjoin_signature;

/* Compiles a thunk, or finds it in memory, in an open bundle or on disk. */
ADJOIN_API adjoin_status adjoin_thunk_create(const adjoin_method* method,
                                             const adjoin_signature* signature,
                                             adjoin_thunk** thunk, adjoin_error** error);
ADJOIN_API void adjoin_thunk_release(adjoin_thunk* thunk);
/* 0 if no call can write primal memory through that parameter of the method, counting from 0, or if
 * there is no such parameter. A host that may have to undo a call need save only the others. */
ADJOIN_API int adjoin_thunk_may_write(const adjoin_thunk* thunk, size_t parameter);

enum {
  ADJOIN_RETAIN_TAPE = 1,     /* a pullback leaves its tape usable */
  ADJOIN_HOST_TRACES_TAPE = 2 /* the new tape is not rooted: see adjoin_tape_trace */
};

/* What belongs to one call. */
typedef struct adjoin_call {
  size_t size;
  uint64_t flags;
  void* host;              /* passed to hooks */
  adjoin_heap* heap;       /* see adjoin_heap_create */
  const void* stack_limit; /* the lowest usable address, if this is not the thread's own stack */
} adjoin_call;

/* Calls a thunk. `arguments` and `results` point to values; `call` may be NULL. Below, "x dx" is an
 * argument followed by its shadow if it is duplicated or mixed, and "y dy" the same for a result.
 *
 *   mode        arguments                      results
 *   PRIMAL      x...                           y...
 *   FORWARD     (x dx)...                      (y dy)...
 *   REVERSE     (x dx)..., seeds...            y..., gradients...
 *   AUGMENTED   (x dx)...                      adjoin_tape*, (y dy)...
 *   PULLBACK    (x dx)..., seeds..., tape      gradients...
 *
 * There is a seed for each result, and a gradient for each argument, that is active or mixed. A
 * returned shadow is seeded in place, between the passes. A pullback must be given the shadows that
 * the augmented call had; it does not look at the primals, which may have been overwritten.
 *
 * Ownership: borrows the arguments. The caller drops a returned tape. Without a collector, the
 *            caller also releases each returned array: see adjoin_array_release.
 * Errors:    a failed forward sweep adds nothing to the shadows, unless they are disposable. After
 *            a failure in forward mode or in the reverse sweep their values are unspecified.
 *            ADJOIN_TAPE_SPENT and ADJOIN_TAPE_MISMATCH change nothing.
 * Threads:   many at once, each with its own tape and heap.
 * Host:      may call any hook. */
ADJOIN_API adjoin_status adjoin_thunk_call(const adjoin_thunk* thunk, const adjoin_call* call,
                                           void* const* arguments, size_t argument_count,
                                           void* const* results, size_t result_count,
                                           adjoin_error** error);

/* The thunk's native entry point, for a host that can call a signature known only at run time:
 *
 *   adjoin_status entry(const adjoin_thunk*, const adjoin_call*, adjoin_error**,
 *                       arguments..., results...);
 *
 * The lists and the rules are adjoin_thunk_call's. Scalars, objects and the tape are passed by
 * value; arrays, tuples, unions and every result by pointer. It lives as long as the thunk, which
 * must not be released until it returns. */
typedef void (*adjoin_entry)(void);
ADJOIN_API adjoin_entry adjoin_thunk_entry(const adjoin_thunk* thunk);

/* ---- Tapes ---- */

/* Frees a tape, pulled back or not. */
ADJOIN_API void adjoin_tape_drop(adjoin_tape* tape);

/* Visits the objects that a tape holds. A host that passed ADJOIN_HOST_TRACES_TAPE calls this when
 * it traces the object that owns the tape, so that a cycle through the tape can be collected. */
ADJOIN_API void adjoin_tape_trace(adjoin_tape* tape, adjoin_visit visit, void* data);

/* Visits the objects that a running call or a tape holds. Call it only while that call is inside a
 * hook. */
ADJOIN_API void adjoin_roots_trace(adjoin_roots* roots, adjoin_visit visit, void* data);

/* ---- Memory for a host without a collector ----
 *
 * What a call allocates is collected by Adjoin. An array among the results, shadows included, comes
 * with one count on its owner, unless that is NULL because the memory is the caller's own. The
 * owner of an array that the host passes in is NULL, or one that Adjoin gave, and the host keeps
 * its count while an object refers to it. What a hook raises is NULL, or an object in the call's
 * heap. */
ADJOIN_API void adjoin_array_retain(void* owner);
ADJOIN_API void adjoin_array_release(void* owner);

/* A call whose arguments or results hold objects, or arrays of references, needs a heap, in which
 * all of those live. What the host made there, what a call returned, and all that they reach, last
 * until the heap and the tapes made with it are released. One call uses a heap at a time. */
ADJOIN_API adjoin_status adjoin_heap_create(adjoin_session* session, adjoin_heap** heap,
                                            adjoin_error** error);
ADJOIN_API void adjoin_heap_release(adjoin_heap* heap);

/* Makes a zeroed object of a layout that some method has declared, or a dense array of a type such
 * as "any[::1]", and writes the pointer or the ADJOIN_ARRAY to `value`. */
ADJOIN_API adjoin_status adjoin_heap_allocate(adjoin_heap* heap, const char* type,
                                              const int64_t* shape, size_t rank, void* value,
                                              adjoin_error** error);

/* Makes an object that a call made, and that the host means to hold, last as long as its heap. */
ADJOIN_API void adjoin_heap_keep(adjoin_heap* heap, void* object);

/* The name of the layout of an object in a heap. It lives as long as the session. */
ADJOIN_API const char* adjoin_heap_layout_of(const void* object);

/* ---- Shadows ---- */

/* Writes to `shadow` a copy of `primal`, a value of `type`, in which every float is zero. The copy
 * keeps sharing and cycles. Parts that can reach no float are shared with the original. */
ADJOIN_API adjoin_status adjoin_make_zero(adjoin_session* session, const adjoin_call* call,
                                          const char* type, const void* primal, void* shadow,
                                          adjoin_error** error);

/* ---- Listings ---- */

typedef enum adjoin_listing {
  /* The line "@name", a line "%name activity type" for each parameter, and a line "-> activity
   * type" for each result. The activity is the one that differentiates that type in reverse mode:
   * "active", "duplicated" or "mixed", or "const" if it can reach no float. */
  ADJOIN_LIST_INTERFACE = 0,
  ADJOIN_LIST_SOURCE = 1, /* the IR as it was understood, without locations */
  /* The others show what a thunk of the signature runs when its arguments share no memory; either
   * half of split mode shows both. All but the interface may change with any release. */
  ADJOIN_LIST_CORE = 2, /* optimised and differentiated IR, in core form */
  ADJOIN_LIST_LLVM = 3, /* after LLVM's optimiser */
  ADJOIN_LIST_ASSEMBLY = 4
} adjoin_listing;

/* Describes a method in UTF-8, which the caller frees. The first two listings ignore `signature`.
 */
ADJOIN_API adjoin_status adjoin_method_list(const adjoin_method* method, adjoin_listing listing,
                                            const adjoin_signature* signature, char** text,
                                            adjoin_error** error);
/* Tells people, in UTF-8 that the caller frees, what each source line puts on the tape, and which
 * loops were not vectorised and why. With ADJOIN_MEASURE_TAPE it also gives the bytes that each
 * line recorded in this code's calls since it was last explained. It compiles the method again. */
ADJOIN_API adjoin_status adjoin_thunk_explain(const adjoin_thunk* thunk, char** text,
                                              adjoin_error** error);
/* Frees text or bytes that Adjoin gave. */
ADJOIN_API void adjoin_text_free(char* text);

/* ---- The disk cache ---- */

/* Its directory, which lives as long as the session, or NULL if the cache is off. */
ADJOIN_API const char* adjoin_cache_directory(const adjoin_session* session);

/* Keeps the host's own bytes, such as its front end's results, under a key of any length. They are
 * checked and evicted as code is, and only this build of Adjoin finds them. Nothing is promised:
 * `get` gives the last bytes put, whole, which the caller frees with adjoin_text_free, or NULL. */
ADJOIN_API void adjoin_cache_put(adjoin_session* session, const void* key, size_t key_size,
                                 const void* bytes, size_t size);
ADJOIN_API char* adjoin_cache_get(adjoin_session* session, const void* key, size_t key_size,
                                  size_t* size);

typedef struct adjoin_cache_entry {
  const char* file;        /* its name in the directory */
  const char* description; /* for people; if it is damaged, how */
  uint64_t bytes;
  int64_t last_used; /* in seconds since 1970 */
  int damaged;
} adjoin_cache_entry;

/* Reads and checks each entry, least recently used first, and removes those for which `visit` gives
 * non-zero. The entry lives until `visit` returns. */
ADJOIN_API adjoin_status adjoin_cache_visit(adjoin_session* session,
                                            int (*visit)(const adjoin_cache_entry*, void* data),
                                            void* data, adjoin_error** error);

/* ---- Bundles ----
 *
 * A bundle holds named thunks for an application to ship. Where its code does not suit the CPU, the
 * hooks or the build of Adjoin, the IR beside it is compiled. It is code: open only one you trust.
 */
typedef struct adjoin_bundle_item {
  const char* name;
  const adjoin_thunk* thunk; /* with the variants and dynamic methods that its calls have needed */
  const void* data;          /* the host's own, or NULL */
  size_t data_size;
} adjoin_bundle_item;

/* Replaces the file at `path` atomically, unless that is NULL. Unless `bytes` is NULL, also gives
 * the bundle in memory, which the caller frees with adjoin_text_free. Names must differ. */
ADJOIN_API adjoin_status adjoin_bundle_write(const adjoin_bundle_item* items, size_t count,
                                             const char* path, char** bytes, size_t* size,
                                             adjoin_error** error);

/* Reads the file at `path`, or if `bytes` is not NULL copies those, and `path` is what errors call
 * them. Until the bundle is released, adjoin_thunk_create finds its code too. */
ADJOIN_API adjoin_status adjoin_bundle_open(adjoin_session* session, const char* path,
                                            const void* bytes, size_t size, adjoin_bundle** bundle,
                                            adjoin_error** error);
ADJOIN_API void adjoin_bundle_release(adjoin_bundle* bundle);

/* The items in the order they were written, and then NULL. Each lives as long as the bundle, and
 * its `thunk` is NULL. */
ADJOIN_API const adjoin_bundle_item* adjoin_bundle_at(const adjoin_bundle* bundle, size_t index);

/* Makes the thunk of that name, as adjoin_method_create and adjoin_thunk_create would. */
ADJOIN_API adjoin_status adjoin_bundle_thunk(const adjoin_bundle* bundle, const char* name,
                                             adjoin_thunk** thunk, adjoin_error** error);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */
#endif
