// x is k ln 2 + r, with k whole and |r| at most half of ln 2. Then exp(x) is 2^k (1 + q), and
// q = r + r^2 P(r). P is the Taylor series, economised by Chebyshev polynomials on that interval.
#include "jit/inline_math.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>

#include <array>
#include <cmath>
#include <numbers>
#include <span>

namespace adjoin::jit {
namespace {

using llvm::Value;

constexpr std::array double_series{
    0.5000000000000001,    0.1666666666666667,    0.04166666666662403,    0.008333333333326119,
    0.0013888888917260632, 0.0001984126987487566, 2.4801521223491958e-05, 2.7557255330683724e-06,
    2.762012275502573e-07, 2.5105245845597674e-08};
constexpr std::array float_series{0.5000000013491729, 0.16666576872119707, 0.04166646468140099,
                                  0.008363197377014202, 0.0013933676227072776};

struct Format {
  unsigned fraction_bits;
  int bias;
  double ln2_head;  // has so few bits that its product with k is exact
  double ln2_tail;
  double least;  // exp is 0 from here down
  double most;   // and infinite from here up
  std::span<const double> series;
};

constexpr Format double_format{52,   1023, 0x1.62e42feep-1, 0x1.a39ef35793c76p-33,
                               -746, 710,  double_series};
constexpr Format float_format{23, 127, 0x1.62e4p-1, 0x1.7f7d1cp-20, -104, 89, float_series};
constexpr double tanh_is_one = 20;
constexpr std::size_t most_together = 2;  // more would not fit in sixteen registers

class Writer {
 public:
  Writer(llvm::Instruction& call, llvm::Type* type)
      : builder_(&call),
        type_(type),
        format_(type_->getScalarType()->isFloatTy() ? float_format : double_format) {}

  // 2^k is applied in two halves, so that the result overflows and underflows as it should.
  Value* exp(Value* x) {
    const auto [exponent, q] =
        reduce(at_most(at_least(x, format_.least), format_.most), 2 * format_.bias);
    Value* half = builder_.CreateLShr(exponent, 1);
    Value* first = power(half);
    return builder_.CreateFMul(mul_add(q, first, first), power(builder_.CreateSub(exponent, half)));
  }

  // With e = exp(2 |x|) - 1, it is e / (e + 2).
  Value* tanh(Value* x) {
    Value* size = at_most(builder_.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x), tanh_is_one);
    const auto [exponent, q] = reduce(builder_.CreateFAdd(size, size), format_.bias);
    Value* scale = power(exponent);
    Value* e = mul_add(q, scale, builder_.CreateFSub(scale, number(1)));
    return builder_.CreateCopySign(builder_.CreateFDiv(e, builder_.CreateFAdd(e, number(2))), x);
  }

 private:
  Value* number(double value) { return llvm::ConstantFP::get(type_, value); }

  Value* mul_add(Value* a, Value* b, Value* c) {
    return builder_.CreateIntrinsic(llvm::Intrinsic::fmuladd, {type_}, {a, b, c});
  }

  // These let a NaN through.
  Value* at_least(Value* x, double bound) {
    return builder_.CreateSelect(builder_.CreateFCmpOGT(number(bound), x), number(bound), x);
  }
  Value* at_most(Value* x, double bound) {
    return builder_.CreateSelect(builder_.CreateFCmpOLT(number(bound), x), number(bound), x);
  }

  // The power of two whose biased exponent is in these low bits.
  Value* power(Value* exponent) {
    return builder_.CreateBitCast(builder_.CreateShl(exponent, format_.fraction_bits), type_);
  }

  // Gives an integer with k + offset in its low bits, and q.
  std::pair<Value*, Value*> reduce(Value* x, int offset) {
    Value* rounder = number(std::ldexp(1.5, static_cast<int>(format_.fraction_bits)) + offset);
    Value* rounded = mul_add(x, number(std::numbers::log2e), rounder);
    Value* k = builder_.CreateFSub(rounded, rounder);
    Value* r = mul_add(k, number(-format_.ln2_tail), mul_add(k, number(-format_.ln2_head), x));
    Value* square = builder_.CreateFMul(r, r);
    // The even and the odd terms are two chains, which overlap in time.
    std::array<Value*, 2> halves{};
    for (std::size_t term = format_.series.size(); term-- > 0;) {
      Value*& sum = halves[term % 2];
      Value* coefficient = number(format_.series[term]);
      sum = sum == nullptr ? coefficient : mul_add(sum, square, coefficient);
    }
    llvm::Type* bits = llvm::VectorType::getInteger(llvm::cast<llvm::VectorType>(type_));
    return {builder_.CreateBitCast(rounded, bits),
            mul_add(mul_add(halves[1], r, halves[0]), square, r)};
  }

  llvm::IRBuilder<> builder_;
  llvm::Type* type_;
  const Format& format_;
};

// "exp" or "tanh" for a call of that in vector form, and otherwise nothing.
llvm::StringRef inline_name(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  if (callee == nullptr || !callee->getName().starts_with("_ZGV")) return {};
  llvm::StringRef name = callee->getName().rsplit('_').second;
  name.consume_back("f");
  return name == "exp" || name == "tanh" ? name : llvm::StringRef();
}

// As one long vector, so that their chains of operations alternate and share their constants.
void expand_together(llvm::SmallVectorImpl<llvm::Instruction*>& calls) {
  if (calls.empty()) return;
  llvm::IRBuilder<> builder(calls.back());
  llvm::SmallVector<Value*> pieces;
  for (const llvm::Instruction* call : calls) pieces.push_back(call->getOperand(0));
  Value* x = pieces.size() == 1 ? pieces.front() : llvm::concatenateVectors(builder, pieces);
  Writer writer(*calls.back(), x->getType());
  Value* y = inline_name(*calls.back()) == "exp" ? writer.exp(x) : writer.tanh(x);
  const unsigned lanes = llvm::cast<llvm::FixedVectorType>(pieces[0]->getType())->getNumElements();
  for (unsigned k = 0; k < calls.size(); ++k) {
    calls[k]->replaceAllUsesWith(
        builder.CreateShuffleVector(y, llvm::createSequentialMask(k * lanes, lanes, 0)));
  }
  for (llvm::Instruction* call : calls) call->eraseFromParent();
  calls.clear();
}

}  // namespace

void inline_vector_math(llvm::Function& function) {
  for (llvm::BasicBlock& block : function) {
    llvm::SmallVector<llvm::Instruction*> calls;
    for (llvm::Instruction& instruction : llvm::make_early_inc_range(block)) {
      const auto is_waiting = [&](Value* value) { return llvm::is_contained(calls, value); };
      if (llvm::any_of(instruction.operand_values(), is_waiting)) expand_together(calls);
      if (inline_name(instruction).empty()) continue;
      const auto callee = [](llvm::Instruction* call) {
        return llvm::cast<llvm::CallInst>(call)->getCalledFunction();
      };
      if (!calls.empty() && callee(calls.back()) != callee(&instruction)) expand_together(calls);
      calls.push_back(&instruction);
      if (calls.size() == most_together) expand_together(calls);
    }
    expand_together(calls);
  }
}

}  // namespace adjoin::jit
