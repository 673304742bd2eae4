# Base computes these by tricks with bits and special cases, whose derivatives would be wrong.

for f in (:cbrt, :exp, :exp2, :exp10, :expm1, :sin, :cos, :tan, :atan, :sinh, :cosh, :tanh, :asinh)
    @eval @overlay Base.$f(x::T) where {T<:Float} = $(Instruction{f}())(T, x)
end

for (f, outside, domain) in ((:sqrt, :(x < 0), "negative"), (:log, :(x < 0), "negative"),
                             (:log2, :(x < 0), "negative"), (:log10, :(x < 0), "negative"),
                             (:log1p, :(x < -1), "less than -1"), (:acosh, :(x < 1), "less than 1"),
                             (:asin, :(abs(x) > 1), "outside [-1, 1]"),
                             (:acos, :(abs(x) > 1), "outside [-1, 1]"),
                             (:atanh, :(abs(x) > 1), "outside [-1, 1]"))
    message = "$f was called with a real argument that is $domain. Try $f(Complex(x))."
    outside.args[3] = :(T($(outside.args[3])))
    @eval @overlay @inline function Base.$f(x::T) where {T<:Float}
        $outside && throw(DomainError(if_caught(x), $message))
        return $(Instruction{f}())(T, x)
    end
end

@overlay Base.atan(y::T, x::T) where {T<:Float} = @op "atan2"(y, x)::T
@overlay Base.hypot(x::T, y::T) where {T<:Float} = @op "hypot"(x, y)::T
@overlay Base.rem(x::T, y::T) where {T<:Float} = @op "fmod"(x, y)::T
@overlay Base.rem(x::T, y::T, ::RoundingMode{:Nearest}) where {T<:Float} = @op "remainder"(x, y)::T
@overlay Base.mod(x::T, y::T) where {T<:Float} =
    (r = rem(x, y); ifelse((r != 0) & ((r > 0) != (y > 0)), r + y, r))
@overlay Base.fma(x::T, y::T, z::T) where {T<:Float} = @op "fma"(x, y, z)::T
@overlay Base.ldexp(x::T, n::Integer) where {T<:Float} = @op "ldexp"(x, T(n))::T
@overlay Base.sincos(x::Float) = (sin(x), cos(x))
@overlay Base.rem2pi(x::Float64, way::RoundingMode) =
    (@op in_julia(rem2pi, stopped(x), way)::Float64) + slope_of(x)

@overlay Base.max(x::T, y::T) where {T<:Float} = ifelse(isnan(y), y, @op "max"(x, y)::T)
@overlay Base.min(x::T, y::T) where {T<:Float} = ifelse(isnan(y), y, @op "min"(x, y)::T)
@overlay Base.minmax(x::T, y::T) where {T<:Float} = (min(x, y), max(x, y))
@overlay Base._extrema_rf(x::NTuple{2,T}, y::NTuple{2,T}) where {T<:Float} =
    (min(x[1], y[1]), max(x[2], y[2]))

@overlay @inline function Base.:^(x::T, y::T) where {T<:Float}
    if (x < 0) & (abs(y - trunc(y)) > 0)
        throw(DomainError(if_caught(x), "Exponentiation yielding a complex result requires a complex argument."))
    end
    return @op "pow"(x, y)::T
end
@overlay Base.:^(x::T, n::Integer) where {T<:Float} = T(@op "pow"(Float64(x), Float64(n))::Float64)

@overlay @inline function Base.literal_pow(::typeof(^), x::T, ::Val{n}) where {T<:Float,n}
    (n isa Int && abs(n) <= 16) || return x^n
    n < 0 && return Base.literal_pow(^, inv(x), Val(-n))
    n <= 1 && return n == 0 ? one(T) : x
    root = Base.literal_pow(^, x, Val(n ÷ 2))
    return iseven(n) ? root * root : root * root * x
end

# Whole half turns are taken off first, so that the zeros are exact.
half_turns(x::Float) = (n = round(x); (x - n, ifelse(2 * round(n / 2) == n, one(x), -one(x))))
@overlay Base.sinpi(x::Float) = ((rest, sign) = half_turns(x); sign * sin(π * rest))
@overlay function Base.cospi(x::T) where {T<:Float}
    rest, sign = half_turns(x)
    return abs(rest) < 0.25 ? sign * cos(π * rest) : sign * sin(π * (T(0.5) - abs(rest)))
end
@overlay Base.sincospi(x::Float) = (sinpi(x), cospi(x))
@overlay Base.Math.tanpi(x::Float) = sinpi(x) / cospi(x)
@overlay Base.sind(x::Float) = sinpi(x / 180)
@overlay Base.cosd(x::Float) = cospi(x / 180)

for (fast, f) in ((:exp_fast, exp), (:exp2_fast, exp2), (:exp10_fast, exp10), (:sincos_fast, sincos))
    @eval @overlay Base.FastMath.$fast(x::Float) = $f(x)
end
@overlay Base.FastMath.pow_fast(x::Float, y::Union{Integer,Float}) = x^y

# These look at bits, and give nothing that has a derivative.
bits_of(x::T) where {T<:Float} = reinterpret(Base.inttype(T), stopped(x))
@overlay Base.signbit(x::Float) = bits_of(x) < 0
@overlay Base._fpint(x::Float) = (bits = bits_of(x); ifelse(bits < 0, bits ⊻ typemax(bits), bits))
@overlay Base.issubnormal(x::T) where {T<:Float} = 0 < abs(x) < floatmin(T)
@overlay Base.flipsign(x::T, y::Float) where {T<:Float} = ifelse(signbit(y), -x, x)
@overlay function Base.exponent(x::T) where {T<:Float}
    (isfinite(x) & !iszero(x)) || throw(DomainError(x, "Cannot be NaN, Inf or ±0.0."))
    return unsafe_trunc(Int, @op "logb"(x)::T)
end
@overlay function Base.eps(x::T) where {T<:Float}
    isfinite(x) || return T(NaN)
    return ldexp(eps(T), exponent(max(abs(x), floatmin(T))))
end
@overlay Base.significand(x::Float) = isfinite(x) & !iszero(x) ? ldexp(x, -exponent(x)) : x
@overlay Base.frexp(x::Float) = isfinite(x) & !iszero(x) ? (significand(x) / 2, exponent(x) + 1) : (x, 0)
@overlay function Base.nextfloat(x::T, steps::Integer) where {T<:Float}
    next = @op in_julia(nextfloat, stopped(x), steps)::T
    return isfinite(x) ? next + slope_of(x) : next
end

fpiseq(x, y) = (isnan(x) & isnan(y)) | (bits_of(x) == bits_of(y))

for f in (:exp, :log, :sqrt, :sin, :cos, :tan, :asin, :acos, :atan, :sinh, :cosh, :tanh, :asinh,
          :acosh, :atanh)
    @eval @overlay Base.$f(z::Complex{T}) where {T<:Float} = $(Instruction{Symbol(:c, f)}())(Complex{T}, z)
end

@overlay Base.:/(z::Complex{T}, w::Complex{T}) where {T<:Float} = @op "cdiv"(z, w)::Complex{T}
@overlay Base.inv(z::Complex{T}) where {T<:Float} = one(z) / z
@overlay Base.log1p(z::Complex{T}) where {T<:Float} =
    Complex(log1p(real(z) * (2 + real(z)) + imag(z)^2) / 2, angle(1 + z))
@overlay Base.expm1(z::Complex{T}) where {T<:Float} =
    Complex(expm1(real(z)) * cos(imag(z)) - 2sin(imag(z) / 2)^2, exp(real(z)) * sin(imag(z)))
@overlay Base._cpow(z::Union{T,Complex{T}}, w::Union{T,Complex{T}}) where {T<:Float} =
    @op "cpow"(complex(z), complex(w))::Complex{T}
