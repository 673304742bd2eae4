# Integer operations that the IR lacks, or that Base hides from its proofs about indices.

@overlay Base.max(a::Int, b::Int) = larger(a, b)
@overlay Base.min(a::Int, b::Int) = smaller(a, b)
@overlay Base.unitrange_last(first::Int, last::Int) = range_last(first, last)

# Base multiplies in 128 bits.
@overlay Base.div(a::Int, b::Base.MultiplicativeInverses.SignedMultiplicativeInverse{Int}) =
    div(a, b.divisor)

function ones_in(x::UInt64)
    x -= (x >> 1) & 0x5555555555555555
    x = (x & 0x3333333333333333) + ((x >> 2) & 0x3333333333333333)
    return (((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >> 56
end

ctpop_int(x::T) where {T} = ones_in(UInt64(unsigned(x))) % T
cttz_int(x::T) where {T} = ctpop_int(~x & (x - one(T)))

function ctlz_int(x::T) where {T}
    x |= x >>> 1
    x |= x >>> 2
    x |= x >>> 4
    x |= x >>> 8
    x |= x >>> 16
    return ctpop_int(~(x | x >>> 32))
end

flipsign_int(x, y) = ifelse(signed(y) < 0, -x, x)
checked_uadd_int(a, b) = (a + b, a + b < a)
checked_usub_int(a, b) = (a - b, a < b)
checked_umul_int(a, b) = (a * b, !iszero(a) && div(a * b, a) != b)
