// Complex numbers, as pairs of floats. Each formula is smooth wherever its function is, so its
// derivative is the function's. rules/complex.h has the functions that have no such formula.
#include <array>

#include "rules/library/library.h"
#include "rules/library/writer.h"

namespace adjoin::rules {
namespace {

using Name = Writer::Name;

// The operands are %z = %a + i %b, and %w = %c + i %d.
void take_one(Writer& w) {
  w.operands("z:c");
  w.write("%a = extract #0 %z\n%b = extract #1 %z");
}

void take_two(Writer& w) {
  w.operands("z:c w:c");
  w.write("%a = extract #0 %z\n%b = extract #1 %z\n%c = extract #0 %w\n%d = extract #1 %w");
}

std::string give(Writer& w, const Name& pair) { return w.finish(pair, "($T, $T)"); }

std::string give(Writer& w, const Name& re, const Name& im) {
  return give(w, w.value("tuple " + re + ", " + im));
}

// For each part, an operation that gives it.
std::string give_each(Writer& w, const std::string& re, const std::string& im) {
  const Name real = w.value(re);
  return give(w, real, w.value(im));
}

// clang-format off
std::string cadd(Writer& w) { take_two(w); return give_each(w, "add %a, %c", "add %b, %d"); }
std::string csub(Writer& w) { take_two(w); return give_each(w, "sub %a, %c", "sub %b, %d"); }
std::string cneg(Writer& w) { take_one(w); return give_each(w, "neg %a", "neg %b"); }
std::string conj(Writer& w) { take_one(w); return give(w, "%a", w.value("neg %b")); }
std::string cabs(Writer& w) { take_one(w); return w.finish(w.value("hypot %a, %b")); }
std::string carg(Writer& w) { take_one(w); return w.finish(w.value("atan2 %b, %a")); }
// clang-format on

std::string cmul(Writer& w) {
  take_two(w);
  w.write("%ac = mul %a, %c\n%bd = mul %b, %d\n%ad = mul %a, %d\n%bc = mul %b, %c");
  return give_each(w, "sub %ac, %bd", "add %ad, %bc");
}

// Both sides are multiplied by the divisor's conjugate over a constant, so that nothing overflows.
std::string cdiv(Writer& w) {
  take_two(w);
  w.write(R"(%wide = abs %c
    %high = abs %d
    %larger = max %wide, %high
    %size = stop_gradient %larger
    %p = div %c, %size
    %q = div %d, %size
    %minus_q = neg %q
    %factor = tuple %p, %minus_q
    %above = cmul %z, %factor
    %below = cmul %w, %factor
    %re = extract #0 %above
    %im = extract #1 %above
    %norm = extract #0 %below)");
  return give_each(w, "div %re, %norm", "div %im, %norm");
}

// (f(a) cos b, g(a) sin b), which keeps a part that is exactly zero when g overflows.
std::string polar(Writer& w, const std::string& f, const std::string& g) {
  take_one(w);
  w.write("%cos = cos %b\n%sin = sin %b\n%f = " + f + " %a\n%g = " + g + " %a");
  const Name re = w.value("mul %cos, %f");
  return give(w, re, w.times("%sin", "%g"));
}

std::string cexp(Writer& w) { return polar(w, "exp", "exp"); }
std::string csinh(Writer& w) { return polar(w, "sinh", "cosh"); }
std::string ccosh(Writer& w) { return polar(w, "cosh", "sinh"); }

std::string clog(Writer& w) {
  take_one(w);
  return give_each(w, "log " + w.value("hypot %a, %b"), "atan2 %b, %a");
}

// At a base of 0, the cases give the derivative too, as far as there is one.
std::string cpow(Writer& w) {
  take_two(w);
  w.write(R"(%a_is_zero = eq %a, 0.0:$T
    %b_is_zero = eq %b, 0.0:$T
    %is_zero = and %a_is_zero, %b_is_zero
    %is_real = eq %d, 0.0:$T
    %real_power = select %is_real, %c, nan:$T
    if %is_zero {
      %is_none = eq %real_power, 0.0:$T
      if %is_none {
        %one = tuple 1.0:$T, 0.0:$T
        return %one
      }
      %is_first = eq %real_power, 1.0:$T
      if %is_first {
        return %z
      }
      %is_second = eq %real_power, 2.0:$T
      if %is_second {
        %square = cmul %z, %z
        return %square
      }
      %is_flat = gt %c, 1.0:$T
      if %is_flat {
        return zero:($T, $T)
      }
      %is_steep = gt %c, 0.0:$T
      if %is_steep {
        %root = csqrt %z
        return %root
      }
    }
    %log = clog %z
    %exponent = cmul %w, %log)");
  return give(w, w.value("cexp %exponent"));
}

std::string by_parts(Writer& w, const std::string& name) {
  take_one(w);
  return give_each(w, name + "_re %a, %b", name + "_im %a, %b");
}

std::string csqrt(Writer& w) { return by_parts(w, "csqrt"); }
std::string ctanh(Writer& w) { return by_parts(w, "ctanh"); }
std::string casinh(Writer& w) { return by_parts(w, "casinh"); }
std::string cacos(Writer& w) { return by_parts(w, "cacos"); }
std::string catanh(Writer& w) { return by_parts(w, "catanh"); }

// f(i z)
Name of_turned(Writer& w, const std::string& f) {
  take_one(w);
  return w.value(f + " " + w.value("tuple " + w.value("neg %b") + ", %a"));
}

// -i f(i z)
std::string turned_back(Writer& w, const std::string& f) {
  const Name y = of_turned(w, f);
  return give_each(w, "extract #1 " + y, "neg " + w.value("extract #0 " + y));
}

std::string ccos(Writer& w) { return give(w, of_turned(w, "ccosh")); }
std::string csin(Writer& w) { return turned_back(w, "csinh"); }
std::string ctan(Writer& w) { return turned_back(w, "ctanh"); }
std::string casin(Writer& w) { return turned_back(w, "casinh"); }
std::string catan(Writer& w) { return turned_back(w, "catanh"); }

// i acos(z) above the real axis, and -i acos(z) below it.
std::string cacosh(Writer& w) {
  take_one(w);
  w.write(R"(%side = copysign 1.0:$T, %b
    %other_side = neg %side
    %re = cacos_re %a, %b
    %im = cacos_im %a, %b)");
  return give_each(w, "mul %other_side, %im", "mul %side, %re");
}

constexpr std::array complex_rows{
    operation<cadd>("cadd"),     operation<csub>("csub"),     operation<cmul>("cmul"),
    operation<cdiv>("cdiv"),     operation<cneg>("cneg"),     operation<conj>("conj"),
    operation<cabs>("cabs"),     operation<carg>("carg"),     operation<cexp>("cexp"),
    operation<clog>("clog"),     operation<cpow>("cpow"),     operation<csqrt>("csqrt"),
    operation<csin>("csin"),     operation<ccos>("ccos"),     operation<ctan>("ctan"),
    operation<csinh>("csinh"),   operation<ccosh>("ccosh"),   operation<ctanh>("ctanh"),
    operation<casin>("casin"),   operation<cacos>("cacos"),   operation<catan>("catan"),
    operation<casinh>("casinh"), operation<cacosh>("cacosh"), operation<catanh>("catanh"),
};

}  // namespace

std::span<const ir::Primitive> complex_operations() { return complex_rows; }

}  // namespace adjoin::rules
