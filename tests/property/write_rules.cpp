// Generates calls of functions that have custom rules. Each rule is the true derivative of its
// function's body, which is what the oracle runs.
#include <array>
#include <string_view>

#include "tests/property/writer.h"

namespace adjoin::testing {
namespace {

// In these, @F stands for the function's name and $T for the float. Each takes a vector and a
// float.
struct Ruled {
  std::string_view text;
  bool writes = false;
  bool gives_vector = false;
};

constexpr std::array ruled_functions{Ruled{R"(func @F(%a: $T[:], %w: $T) -> $T {
  %n = dim #0 %a
  %sum = for %i in 0 to %n carry(%acc = zero:$T) {
    %v = load %a[%i]
    %s = sin %v
    %next = fma %s, %w, %acc
    yield %next
  }
  return %sum
}
func @F.forward(%a: $T[:], %da: $T[:], %w: $T, %dw: $T) -> $T, $T {
  %y = call @F(%a, %w)
  %n = dim #0 %a
  %dy = for %i in 0 to %n carry(%acc = zero:$T) {
    %v = load %a[%i]
    %dv = load %da[%i]
    %s = sin %v
    %c = cos %v
    %slope = mul %c, %w
    %some = fma %slope, %dv, %acc
    %next = fma %s, %dw, %some
    yield %next
  }
  return %y, %dy
}
func @F.augmented(%a: $T[:], %da: $T[:], %w: $T) -> $T, $T[:], $T {
  %y = call @F(%a, %w)
  return %y, %a, %w
}
func @F.reverse(%a: $T[:], %w: $T, %da: $T[:], %dy: $T) -> $T {
  %n = dim #0 %a
  %dw = for %i in 0 to %n carry(%acc = zero:$T) {
    %v = load %a[%i]
    %s = sin %v
    %c = cos %v
    %slope = mul %c, %w
    %term = mul %slope, %dy
    accumulate %da[%i], %term
    %next = fma %s, %dy, %acc
    yield %next
  }
  return %dw
}
)"},
                                     Ruled{R"(func @F(%a: $T[:], %w: $T) {
  %n = dim #0 %a
  for %i in 0 to %n {
    %v = load %a[%i]
    %sum = add %v, %w
    %s = sin %sum
    store %a[%i], %s
  }
}
func @F.forward(%a: $T[:], %da: $T[:], %w: $T, %dw: $T) {
  %n = dim #0 %a
  for %i in 0 to %n {
    %v = load %a[%i]
    %dv = load %da[%i]
    %sum = add %v, %w
    %dsum = add %dv, %dw
    %s = sin %sum
    %c = cos %sum
    %ds = mul %c, %dsum
    store %a[%i], %s
    store %da[%i], %ds
  }
}
func @F.augmented(%a: $T[:], %da: $T[:], %w: $T) -> $T[::1] {
  %n = dim #0 %a
  %slopes = alloc %n : $T[::1]
  for %i in 0 to %n {
    %v = load %a[%i]
    %sum = add %v, %w
    %s = sin %sum
    %c = cos %sum
    store %a[%i], %s
    store %slopes[%i], %c
  }
  return %slopes
}
func @F.reverse(%slopes: $T[::1], %da: $T[:]) -> $T {
  %n = dim #0 %slopes
  %dw = for.down %i in 0 to %n carry(%acc = zero:$T) {
    %c = load %slopes[%i]
    %ds = load %da[%i]
    %dsum = mul %c, %ds
    store %da[%i], %dsum
    %next = add %acc, %dsum
    yield %next
  }
  return %dw
}
)",
                                           true},
                                     Ruled{R"(func @F(%a: $T[:], %w: $T) -> $T[::1] {
  %n = dim #0 %a
  %y = alloc %n : $T[::1]
  for %i in 0 to %n {
    %v = load %a[%i]
    %product = mul %v, %w
    store %y[%i], %product
  }
  return %y
}
func @F.forward(%a: $T[:], %da: $T[:], %w: $T, %dw: $T) -> $T[::1], $T[::1] {
  %y = call @F(%a, %w)
  %dy = call @F(%da, %w)
  axpy %dw, %a, %dy
  return %y, %dy
}
func @F.augmented(%a: $T[:], %da: $T[:], %w: $T) -> $T[::1], $T[::1], $T[:], $T {
  %y = call @F(%a, %w)
  %n = dim #0 %a
  %dy = alloc.zeroed %n : $T[::1]
  return %y, %dy, %a, %w
}
func @F.reverse(%a: $T[:], %w: $T, %da: $T[:], %dy: $T[::1]) -> $T {
  %n = dim #0 %a
  %dw = for %i in 0 to %n carry(%acc = zero:$T) {
    %v = load %a[%i]
    %d = load %dy[%i]
    %term = mul %d, %w
    accumulate %da[%i], %term
    store %dy[%i], zero:$T
    %next = fma %d, %v, %acc
    yield %next
  }
  return %dw
}
)",
                                           false, true}};

constexpr std::string_view inactive_function = R"(func @F(%x: $T) -> $T {
  %s = sin %x
  %y = stop_gradient %s
  return %y
}
rule @F inactive
)";

constexpr std::string_view foreign_function = R"(func @F(%x: $T) -> $T {
  %wide = convert %x : f64
  %s = foreign "sin"(%wide) : f64
  %y = convert %s : $T
  return %y
}
func @F.forward(%x: $T, %dx: $T) -> $T, $T {
  %y = call @F(%x)
  %c = cos %x
  %dy = mul %c, %dx
  return %y, %dy
}
rule @F(active) forward @F.forward
)";

void replace_all(std::string& text, std::string_view from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

// Adds the functions to the plan, and gives the name that @F has there.
std::string declare(Plan& plan, std::string text) {
  std::string name = "@ruled" + std::to_string(plan.functions++);
  replace_all(text, "@F", name);
  replace_all(text, "$T", plan.real.text());
  plan.text += text + "\n";
  return name;
}

}  // namespace

void Writer::call_ruled() {
  if (cost_ * loop_cost > max_cost || random_.percent(30)) {
    const std::string name =
        declare(plan_, std::string(random_.among({inactive_function, foreign_function})));
    return remember({{emit("call " + name + "(" + tame(plan_.real) + ")"), {plan_.real}}});
  }
  const Ruled& ruled = random_.among(ruled_functions);
  const std::string forward = " forward @F.forward";
  const std::string reverse = " augmented @F.augmented reverse @F.reverse";
  const std::string parts = random_.among({forward, reverse, forward + reverse});
  const std::string name =
      declare(plan_, std::string(ruled.text) + "rule @F(active, active)" + parts + "\n");
  const Kind kind{ir::Type::array(plan_.real, 1, ir::no_axis), {some_size()}, !ruled.writes};
  const Term vector{make(kind), kind};
  const std::string call = "call " + name + "(" + vector.text + ", " + factor() + ")";
  if (ruled.gives_vector) {
    return keep_output({emit(call), {ir::Type::array(plan_.real, 1, 0), kind.shape}});
  }
  if (!ruled.writes) return remember({{emit("sin " + emit(call)), {plan_.real}}});
  line(call);
  keep_output(vector);
}

}  // namespace adjoin::testing
