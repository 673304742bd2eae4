# Ranges of floats. Base finds fractions of integers that fit the ends, which have no derivative.
# So Julia builds the range, and the ends' derivatives are put back into it.

range_type(::Type{Float64}) = StepRangeLen{Float64,TwicePrecision{Float64},TwicePrecision{Float64},Int}
range_type(::Type{Float32}) = StepRangeLen{Float32,Float64,Float64,Int}

moved(x::TwicePrecision, by) = TwicePrecision(x.hi + by, x.lo)
moved(x, by) = x + by

function with_slopes(r::R, start, step) where {R<:StepRangeLen}
    return R(moved(r.ref, start + (r.offset - 1) * step), moved(r.step, step), r.len, r.offset)
end

@overlay function Base.:(:)(start::T, step::T, stop::T) where {T<:Float}
    r = @op in_julia(:, stopped(start), stopped(step), stopped(stop))::range_type(T)
    return with_slopes(r, slope_of(start), slope_of(step))
end

@overlay function Base.range_start_step_length(start::T, step::T, n::Integer) where {T<:Float}
    r = @op in_julia(Base.range_start_step_length, stopped(start), stopped(step), Int(n))::range_type(T)
    return with_slopes(r, slope_of(start), slope_of(step))
end

@overlay function Base.range_start_stop_length(start::T, stop::T, n::Integer) where {T<:Float}
    r = @op in_julia(Base.range_start_stop_length, stopped(start), stopped(stop), Int(n))::range_type(T)
    return with_slopes(r, slope_of(start), (slope_of(stop) - slope_of(start)) / max(n - 1, 1))
end

@overlay function Base.truncbits(x::T, count) where {T<:Float}
    return reinterpret(T, bits_of(x) & (-one(bits_of(x)) << count)) + slope_of(x)
end

# Base's versions leave out the low parts when the high one is zero, and those carry derivatives.
@overlay function Base.mul12(x::T, y::T) where {T<:Float}
    high = x * y
    return (high, ifelse(isfinite(high), stopped(fma(x, y, -high)), high))
end

@overlay function Base.:*(x::TwicePrecision{Float64}, v::Union{Int,Float64})
    product = @op in_julia(*, TwicePrecision(stopped(x.hi), stopped(x.lo)), v isa Int ? v : stopped(v))::typeof(x)
    return moved(product, slope_of((x.hi + x.lo) * v))
end

@overlay function Base.:/(x::TwicePrecision{Float64}, y::TwicePrecision{Float64})
    quotient = @op in_julia(/, TwicePrecision(stopped(x.hi), stopped(x.lo)),
                            TwicePrecision(stopped(y.hi), stopped(y.lo)))::typeof(x)
    return moved(quotient, slope_of((x.hi + x.lo) / (y.hi + y.lo)))
end
