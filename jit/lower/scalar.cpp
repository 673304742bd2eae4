// ir/evaluate.cpp defines what each of these computes.
#include "jit/lower/scalar.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Intrinsics.h>

namespace adjoin::jit {
namespace {

using enum ir::Opcode;
using Builder = llvm::IRBuilder<>;
using llvm::Value;

Value* constant_like(const Value* value, std::int64_t number) {
  return llvm::ConstantInt::getSigned(value->getType(), number);
}

llvm::CmpInst::Predicate predicate(const ir::Op& op) {
  using enum llvm::CmpInst::Predicate;
  // In the order of the opcodes, from `eq`.
  constexpr std::array floats{FCMP_OEQ, FCMP_UNE, FCMP_OLT, FCMP_OLE, FCMP_OGT, FCMP_OGE};
  constexpr std::array signs{ICMP_EQ, ICMP_NE, ICMP_SLT, ICMP_SLE, ICMP_SGT, ICMP_SGE};
  constexpr std::array naturals{ICMP_EQ, ICMP_NE, ICMP_ULT, ICMP_ULE, ICMP_UGT, ICMP_UGE};
  const auto k = static_cast<std::size_t>(op.code) - static_cast<std::size_t>(eq);
  if (op.operands.front()->type.is_float()) return floats[k];
  return op.has(ir::Flag::unsigned_) ? naturals[k] : signs[k];
}

Value* lower_float(Unit& unit, const ir::Op& op, Value* a, Value* b) {
  Builder& builder = unit.builder;
  const llvm::FastMathFlags freedom = float_freedom(unit.options, op.flags);
  Value* zero = llvm::ConstantFP::getZero(a->getType());
  switch (op.code) {
    case add:
      return builder.CreateFAddFMF(a, b, freedom);
    case sub:
      return builder.CreateFSubFMF(a, b, freedom);
    case mul:
      return builder.CreateFMulFMF(a, b, freedom);
    case div:
      return builder.CreateFDiv(a, b);
    case neg:
      return builder.CreateFNeg(a);
    case min:
      return builder.CreateSelect(builder.CreateFCmpOLT(b, a), b, a);
    case max:
      return builder.CreateSelect(builder.CreateFCmpOGT(b, a), b, a);
    case scale: {
      Value* is_some = builder.CreateFCmpUNE(a, zero);
      if (unit.options.strict) return builder.CreateSelect(is_some, builder.CreateFMul(a, b), zero);
      // The product comes last, so that it can fuse with the sum that it goes into.
      return builder.CreateFMulFMF(a, builder.CreateSelect(is_some, b, zero), freedom);
    }
    default:
      return a;
  }
}

// `divisor` is neither 0 nor, if it is signed, -1.
Value* divide_safely(Builder& builder, const ir::Op& op, Value* a, Value* divisor) {
  if (op.has(ir::Flag::unsigned_)) {
    return op.is(div) ? builder.CreateUDiv(a, divisor) : builder.CreateURem(a, divisor);
  }
  if (op.is(div)) return builder.CreateSDiv(a, divisor);
  if (op.is(rem)) return builder.CreateSRem(a, divisor);

  const auto* known = llvm::dyn_cast_or_null<llvm::ConstantInt>(
      divisor->getType()->isVectorTy() ? llvm::getSplatValue(divisor) : divisor);
  if (known != nullptr && known->getValue().isStrictlyPositive()) {
    if (known->getValue().isPowerOf2()) {
      return op.is(floordiv) ? builder.CreateAShr(a, known->getValue().logBase2())
                             : builder.CreateAnd(a, known->getValue() - 1);
    }
    // For a negative a, floor(a / d) is ~(~a / d).
    Value* sign = builder.CreateAShr(a, a->getType()->getScalarSizeInBits() - 1);
    Value* quotient =
        builder.CreateXor(builder.CreateUDiv(builder.CreateXor(a, sign), divisor), sign);
    return op.is(floordiv) ? quotient : builder.CreateSub(a, builder.CreateMul(quotient, divisor));
  }
  Value* remainder = builder.CreateSRem(a, divisor);
  Value* signs_differ = builder.CreateIsNeg(builder.CreateXor(remainder, divisor));
  Value* rounded_up = builder.CreateAnd(builder.CreateIsNotNull(remainder), signs_differ);
  if (op.is(floormod)) {
    return builder.CreateSelect(rounded_up, builder.CreateAdd(remainder, divisor), remainder);
  }
  Value* quotient = builder.CreateSDiv(a, divisor);
  return builder.CreateSub(quotient, builder.CreateZExt(rounded_up, a->getType()));
}

// The CPU traps on 0, and on the least integer over -1. Dividing by 1 instead gives the remainder
// that is wanted, and the quotient is then a times the divisor.
Value* lower_division(Builder& builder, const ir::Op& op, Value* a, Value* b) {
  Value* traps = builder.CreateIsNull(b);
  if (!op.has(ir::Flag::unsigned_)) {
    traps = builder.CreateOr(traps, builder.CreateICmpEQ(b, constant_like(b, -1)));
  }
  if (traps == builder.getFalse()) return divide_safely(builder, op, a, b);
  Value* result =
      divide_safely(builder, op, a, builder.CreateSelect(traps, constant_like(b, 1), b));
  if (op.is(rem) || op.is(floormod)) return result;
  return builder.CreateSelect(traps, builder.CreateMul(a, b), result);
}

Value* lower_shift(Builder& builder, const ir::Op& op, Value* a, Value* count) {
  Value* most = constant_like(a, a->getType()->getScalarSizeInBits() - 1);
  Value* fits = builder.CreateICmpULE(count, most);
  if (op.is(shr) && !op.has(ir::Flag::unsigned_)) {
    return builder.CreateAShr(a, builder.CreateSelect(fits, count, most));
  }
  Value* shifted = op.is(shl) ? builder.CreateShl(a, count) : builder.CreateLShr(a, count);
  return builder.CreateSelect(fits, shifted, constant_like(a, 0));
}

Value* overflows(Builder& builder, llvm::Intrinsic::ID id, Value* a, Value* b) {
  return builder.CreateExtractValue(builder.CreateIntrinsic(id, {a->getType()}, {a, b}), 1);
}

Value* lower_integer(Builder& builder, const ir::Op& op, Value* a, Value* b) {
  switch (op.code) {
    case add:
      return builder.CreateAdd(a, b);
    case sub:
      return builder.CreateSub(a, b);
    case mul:
      return builder.CreateMul(a, b);
    case neg:
      return builder.CreateNeg(a);
    case min:
      return builder.CreateBinaryIntrinsic(llvm::Intrinsic::smin, a, b);
    case max:
      return builder.CreateBinaryIntrinsic(llvm::Intrinsic::smax, a, b);
    case and_:
      return builder.CreateAnd(a, b);
    case or_:
      return builder.CreateOr(a, b);
    case xor_:
      return builder.CreateXor(a, b);
    case not_:
      return builder.CreateNot(a);
    case shl:
    case shr:
      return lower_shift(builder, op, a, b);
    // Sums are tested by their signs, which vectorises where the intrinsics do not.
    case add_overflows: {
      Value* sum = builder.CreateAdd(a, b);
      Value* from_a = builder.CreateXor(sum, a);
      return builder.CreateIsNeg(builder.CreateAnd(from_a, builder.CreateXor(sum, b)));
    }
    case sub_overflows: {
      Value* from_a = builder.CreateXor(builder.CreateSub(a, b), a);
      return builder.CreateIsNeg(builder.CreateAnd(from_a, builder.CreateXor(a, b)));
    }
    case mul_overflows:
      return overflows(builder, llvm::Intrinsic::smul_with_overflow, a, b);
    case wrap: {
      Value* negative = builder.CreateIsNeg(a);
      return builder.CreateSelect(negative, builder.CreateAdd(a, b), a);
    }
    default:
      return lower_division(builder, op, a, b);
  }
}

Value* lower_convert(Builder& builder, Value* x, llvm::Type* to, bool is_unsigned) {
  llvm::Type* from = x->getType();
  if (from->isFPOrFPVectorTy()) {
    if (to->isFPOrFPVectorTy()) return builder.CreateFPCast(x, to);
    if (to->isIntOrIntVectorTy(1)) return builder.CreateFCmpUNE(x, llvm::ConstantFP::getZero(from));
    return builder.CreateIntrinsic(
        is_unsigned ? llvm::Intrinsic::fptoui_sat : llvm::Intrinsic::fptosi_sat, {to, from}, {x});
  }
  const bool is_signed = !is_unsigned && !from->isIntOrIntVectorTy(1);
  if (to->isIntOrIntVectorTy(1)) return builder.CreateIsNotNull(x);
  if (to->isIntOrIntVectorTy()) return builder.CreateIntCast(x, to, is_signed);
  return is_signed ? builder.CreateSIToFP(x, to) : builder.CreateUIToFP(x, to);
}

}  // namespace

llvm::FastMathFlags float_freedom(const Options& options, ir::Flags flags) {
  const bool reorders = !options.strict && flags.has(ir::Flag::reassoc);
  llvm::FastMathFlags freedom;
  freedom.setAllowContract(!options.strict);
  freedom.setAllowReassoc(reorders);
  freedom.setNoSignedZeros(reorders);
  return freedom;
}

Value* lower_scalar(Unit& unit, const ir::Op& op, llvm::ArrayRef<Value*> operands) {
  Builder& builder = unit.builder;
  Value* a = operands.front();
  Value* b = operands.back();
  llvm::Type* result = a->getType()->getWithNewType(unit.scalar_type(op.result()->type));
  if (ir::is_comparison(op.code)) return builder.CreateCmp(predicate(op), a, b);
  if (op.is(primitive)) return unit.math(*op.primitive, operands);
  if (op.is(convert)) return lower_convert(builder, a, result, op.has(ir::Flag::unsigned_));
  if (op.is(bitcast)) return builder.CreateBitCast(a, result);
  return result->isFPOrFPVectorTy() ? lower_float(unit, op, a, b)
                                    : lower_integer(builder, op, a, b);
}

}  // namespace adjoin::jit
