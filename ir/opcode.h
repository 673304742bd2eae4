// The operations, their flags and their effects. docs/ir.md gives each one's meaning.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace adjoin::ir {

enum class Effect : std::uint8_t {
  none,       // a function of its operands, safe to run anywhere
  view,       // as `none`, but it must not run where it would not have
  reads,      // reads the memory of its first operand
  writes,     // writes the memory of its first operand
  allocates,  // gives new memory
  opaque,     // must stay, and stay in order
  exits,      // never falls through, so it ends its region
  nested,     // has the effects of its regions
};

// X(enumerator, name in text, effect), with the operands beside it.
// clang-format off
#define ADJOIN_OPCODES(X)                                                                          \
  X(add, "add", none) X(sub, "sub", none) X(mul, "mul", none) X(neg, "neg", none)                  \
  X(div, "div", none) X(rem, "rem", none)                                                          \
  X(floordiv, "floordiv", none) X(floormod, "floormod", none)                                      \
  X(min, "min", none) X(max, "max", none)                                                          \
  X(and_, "and", none) X(or_, "or", none) X(xor_, "xor", none) X(not_, "not", none)                \
  X(shl, "shl", none) X(shr, "shr", none)                                                          \
  X(eq, "eq", none) X(ne, "ne", none) X(lt, "lt", none) X(le, "le", none)                          \
  X(gt, "gt", none) X(ge, "ge", none)                                                              \
  X(add_overflows, "add_overflows", none) X(sub_overflows, "sub_overflows", none)                  \
  X(mul_overflows, "mul_overflows", none)                                                          \
  X(wrap, "wrap", none)                       /* index, size */                                    \
  X(scale, "scale", none)                     /* derivative, factor */                             \
  X(select, "select", none)                   /* condition, if true, if false */                   \
  X(convert, "convert", none)                                                                      \
  X(bitcast, "bitcast", view)                 /* may be refused where it stands */                 \
  X(primitive, "primitive", none)             /* written by the primitive's own name */            \
  X(graft, "graft", none)                     /* a float, and one whose derivative it takes */     \
  X(stop_gradient, "stop_gradient", none)     /* a float */                                        \
  X(tuple, "tuple", none)                     /* members... */                                     \
  X(extract, "extract", none)                 /* #member tuple */                                  \
  X(inject, "inject", none)                   /* #alternative value */                             \
  X(tag, "tag", none)                         /* union */                                          \
  X(project, "project", view)                 /* #alternative union */                             \
  X(var, "var", opaque)                       /* first value */                                    \
  X(read, "read", opaque)                     /* variable */                                       \
  X(write, "write", opaque)                   /* variable, value */                                \
  X(alloc, "alloc", allocates)                /* sizes... */                                       \
  X(dim, "dim", none)                         /* #axis array */                                    \
  X(load, "load", reads)                      /* array, indices... */                              \
  X(store, "store", writes)                   /* array, indices..., value */                       \
  X(accumulate, "accumulate", writes)         /* array, indices..., value */                       \
  X(pick, "pick", view)                       /* #axis array, index */                             \
  X(slice, "slice", view)                     /* #axis array, start, count, step */                \
  X(shear, "shear", none)                     /* #axis array: the last axis steps along it too */  \
  X(transpose, "transpose", none)             /* #axis array: swaps it with the next axis */       \
  X(cast, "cast", view)                       /* reference */                                      \
  X(is_null, "is_null", none)                 /* reference */                                      \
  X(reshape, "reshape", view)                 /* array, sizes... */                                \
  X(can_reshape, "can_reshape", none)         /* #unit array, sizes... */                          \
  X(new_, "new", allocates)                   /* sizes..., if the layout is an array's */          \
  X(get, "get", reads)                        /* "field" object */                                 \
  X(set, "set", writes)                       /* "field" object, value */                          \
  X(elements, "elements", view)               /* object */                                         \
  X(isa, "isa", none)                         /* @layout object */                                 \
  X(kernel, "kernel", opaque)                 /* "name and forms" arrays... */                     \
  X(if_, "if", nested)                        /* condition; regions: then, else */                 \
  X(for_, "for", nested)                      /* low, high, carried...; body(index, carried...) */ \
  X(while_, "while", nested)                  /* carried...; the body yields again, carried... */  \
  X(block, "block", nested)                                                                        \
  X(try_catch, "try_catch", nested)           /* regions: body, handler(code, value) */            \
  X(try_finally, "try_finally", nested)       /* regions: body, cleanup */                         \
  X(break_, "break", exits)                   /* ^target results... */                             \
  X(continue_, "continue", exits)             /* ^target carried... */                             \
  X(return_, "return", exits)                 /* results... */                                     \
  X(check, "check", opaque)                   /* #code "message" condition, quoted... */           \
  X(fail, "fail", exits)                      /* #code "message" quoted..., a host value */        \
  X(rethrow, "rethrow", exits)                /* ^target, whose handler this is in */              \
  X(unsupported, "unsupported", exits)        /* "message" */                                      \
  X(unreachable, "unreachable", exits)                                                             \
  X(site, "site", none)                       /* #code "message": names a failure, as an i64 */    \
  X(raise, "raise", exits)                    /* value, code, site, three quoted words */          \
  X(call, "call", opaque)                     /* @function arguments... */                         \
  X(dynamic, "dynamic", opaque)               /* "name" arguments... */                            \
  X(host, "host", opaque)                     /* "name" arguments... */                            \
  X(foreign, "foreign", opaque)               /* "name" arguments... */                            \
  X(check_shadow, "check_shadow", opaque)     /* "what it is" reference, shadow */                 \
  X(covers, "covers", opaque)                 /* the arguments that a rule holds constant */       \
  X(derivative_of, "derivative_of", opaque)   /* values... */                                      \
  X(with_derivative, "with_derivative", opaque) /* see ties.h */                                   \
  X(with_pullback, "with_pullback", opaque)   /* @function; see ties.h */                          \
  X(atomic_load, "atomic_load", opaque)       /* cell: "field" object, or array, indices... */     \
  X(atomic_store, "atomic_store", opaque)     /* cell, value */                                    \
  X(atomic_exchange, "atomic_exchange", opaque)                                                    \
  X(atomic_cas, "atomic_cas", opaque)         /* cell, expected, value */                          \
  X(atomic_add, "atomic_add", opaque)         /* cell, value */                                    \
  X(atomic_sub, "atomic_sub", opaque)                                                              \
  X(atomic_max, "atomic_max", opaque)                                                              \
  X(atomic_min, "atomic_min", opaque)                                                              \
  X(lock, "lock", opaque)                     /* cell; or the host's lock */                       \
  X(trylock, "trylock", opaque)                                                                    \
  X(unlock, "unlock", opaque)                                                                      \
  X(spawn, "spawn", opaque)                   /* @function arguments... */                         \
  X(wait, "wait", opaque)                     /* task */                                           \
  X(parallel, "parallel", opaque)             /* @function low, high, chunks, halo, arguments... */\
  X(threads, "threads", opaque)                                                                    \
  X(children, "children", opaque)                                                                  \
  X(child, "child", opaque)                   /* what `children` gave */                           \
  X(cut, "cut", opaque)                                                                            \
  X(unlock_all, "unlock_all", opaque)                                                              \
  X(alone, "alone", opaque)                                                                        \
  X(hold, "hold", opaque)                     /* cell */                                           \
  X(unhold, "unhold", opaque)                                                                      \
  X(autodiff, "autodiff", opaque)             /* @function "activities" arguments... */            \
  X(make_zero, "make_zero", opaque)           /* references... */                                  \
  X(survey, "survey", opaque)                 /* "roles" references... */                          \
  X(new_tape, "new_tape", opaque)                                                                  \
  X(push, "push", opaque)                     /* #slot tape, values... */                          \
  X(pop, "pop", opaque)                       /* #slot tape */                                     \
  X(reserve, "reserve", opaque)               /* #slot tape, sizes... */                           \
  X(take, "take", opaque)                     /* #slot tape, sizes... */                           \
  X(private_shadow, "private_shadow", opaque) /* reference */                                      \
  X(watch, "watch", opaque)                   /* array, indices...; or object */                   \
  X(checkpoint, "checkpoint", opaque)         /* marks the innermost loop around it */             \
  X(safepoint, "safepoint", opaque)           /* work done since the last one */

#define ADJOIN_FLAGS(X)                                                                            \
  X(checked, "checked") X(exact, "exact") X(unsigned_, "unsigned") X(reassoc, "reassoc")           \
  X(wrap, "wrap") X(unchecked, "unchecked") X(zeroed, "zeroed") X(scoped, "scoped")                \
  X(passive, "passive") X(inactive, "inactive") X(linear, "linear")                                \
  X(derived, "derived")                                                                            \
  X(down, "down") X(cold, "cold") X(reads, "reads") X(caught, "caught")                            \
  X(parallel, "parallel") X(host, "host") X(shared, "shared") X(ordered, "ordered")                \
  X(relaxed, "relaxed") X(acquire, "acquire") X(release, "release")                                \
  X(checkpointed, "checkpointed") X(automatic, "automatic")                                        \
  X(forward, "forward") X(augmented, "augmented") X(reverse, "reverse") X(watched, "watched")
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ADJOIN_ENUMERATOR(name, ...) name,
enum class Opcode : std::uint8_t { ADJOIN_OPCODES(ADJOIN_ENUMERATOR) };
enum class Flag : std::uint8_t { ADJOIN_FLAGS(ADJOIN_ENUMERATOR) };
#undef ADJOIN_ENUMERATOR
// NOLINTEND(bugprone-macro-parentheses)

inline constexpr int flag_count = static_cast<int>(Flag::watched) + 1;

class Flags {
 public:
  Flags() = default;
  Flags(Flag flag) { add(flag); }  // NOLINT(*-explicit-*)

  [[nodiscard]] bool has(Flag flag) const { return (bits_ & bit(flag)) != 0; }
  [[nodiscard]] std::uint32_t bits() const { return bits_; }
  void add(Flag flag) { bits_ |= bit(flag); }
  void remove(Flag flag) { bits_ &= ~bit(flag); }
  bool operator==(const Flags&) const = default;

 private:
  static std::uint32_t bit(Flag flag) { return 1U << static_cast<unsigned>(flag); }

  std::uint32_t bits_ = 0;
};

std::string_view name_of(Opcode code);
std::string_view name_of(Flag flag);
std::optional<Opcode> find_opcode(std::string_view name);
std::optional<Flag> find_flag(std::string_view name);
Effect effect_of(Opcode code);

inline bool is_comparison(Opcode code) { return code >= Opcode::eq && code <= Opcode::ge; }
// The test that goes with add, sub or mul, and the other way round.
inline Opcode overflow_test(Opcode code) {
  return static_cast<Opcode>(static_cast<int>(Opcode::add_overflows) + static_cast<int>(code));
}
inline Opcode tested_by(Opcode test) {
  return static_cast<Opcode>(static_cast<int>(test) - static_cast<int>(Opcode::add_overflows));
}
inline bool is_overflow_test(Opcode code) {
  return code >= Opcode::add_overflows && code <= Opcode::mul_overflows;
}
inline bool is_atomic(Opcode code) {
  return code >= Opcode::atomic_load && code <= Opcode::atomic_min;
}
// How an atomic that gives a new value computes it.
inline Opcode combination_of(Opcode atomic) {
  if (atomic == Opcode::atomic_max) return Opcode::max;
  if (atomic == Opcode::atomic_min) return Opcode::min;
  return atomic == Opcode::atomic_add ? Opcode::add : Opcode::sub;
}
inline bool is_lock(Opcode code) { return code >= Opcode::lock && code <= Opcode::unlock; }
// Whether it runs a function of the module, which its symbol names, in tasks or at once.
inline bool is_launch(Opcode code) { return code == Opcode::spawn || code == Opcode::parallel; }
inline bool has_callee(Opcode code) { return code == Opcode::call || is_launch(code); }
// Whether it writes or reads a numbered slot of a tape.
inline bool uses_slot(Opcode code) { return code >= Opcode::push && code <= Opcode::take; }
inline bool is_loop(Opcode code) { return code == Opcode::for_ || code == Opcode::while_; }

}  // namespace adjoin::ir
