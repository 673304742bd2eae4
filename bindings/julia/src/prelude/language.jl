# The methods at which compiled code starts, and those that the compiler calls for it.

"An operand of a dynamic call that is known when the caller is compiled."
struct Fixed{value} end

"Calls its first argument on the rest. Inference sees each `Fixed` one as a constant."
@generated function call_site(operands...)
    operand(k) = operands[k] <: Fixed ? QuoteNode(operands[k].parameters[1]) :
                 Base.isType(operands[k]) ? operands[k].parameters[1] : :(operands[$k])
    return Expr(:call, map(operand, eachindex(operands))...)
end

"The number that reverse mode seeds, where the result's type is known only at run time."
@inline function as_seeded(y, must_be_real::Bool)
    y isa Float64 && return y
    y isa Float32 && return Float64(y)
    (y isa Int || y isa Bool || (y === nothing && !must_be_real)) && return 0.0
    @refuse("the function's result is not a real number, so it cannot be `Active`",
            "Return a float, or write the result into a `Duplicated` argument")
end

"What a `catch` gets for a failure of the IR's own, by its code in adjoin.h."
function exception_for(code::Int)
    code == 1 && return BoundsError(AN_ARRAY, ())
    (code == 2 || code == 3) && return DivideError()
    code == 4 && return DimensionMismatch("the sizes of arrays do not match")
    return UndefRefError()
end

"`f(items...)`, for a collection whose length is not in its type."
function splat(f, items)
    if items isa AbstractVector && !isempty(items)
        (f === vcat || f === hcat) && return reduce(f, items)
        (f === (+) || f === (*) || f === max || f === min) && return foldl(f, items)
    end
    return f(as_tuple(items)...)
end

function as_tuple(items)
    items isa Number && return (items,)
    items isa Base.Pairs && return as_tuple(collect(items))
    items isa Array || return as_tuple(collect(items))
    return tuple_of(Val(length(items)), items)::Tuple
end

@generated tuple_of(::Val{N}, items) where {N} = Expr(:tuple, (:(items[$k]) for k in 1:N)...)

"Holds a rule's tape by reference, so that a shadow in it is not copied."
mutable struct Held{T}
    const value::T
end

"`new`, for a type that is known only at run time."
@generated function construct(::Type{T}, fields::Vararg{Any,N}) where {T,N}
    return Expr(:new, :T, (:(fields[$k]) for k in 1:N)...)
end
construct_from(::Type{T}, fields::Tuple) where {T} = construct(T, fields...)

@overlay Base.deepcopy(x) = isbits(x) ? x : x isa Array && isbitstype(eltype(x)) ? copy(x) : copied(x, Any[])

"`made` holds each mutable value that has been met, and then its copy."
function copied(x::T, made::Vector{Any}) where {T}
    (isbitstype(T) || x isa Union{Symbol,String,Type,Module,Task}) && return x
    x isa Union{AbstractDict,AbstractSet,IO,Base.AbstractLock,BigInt,BigFloat} && ismutable(x) &&
        return @op in_julia(deepcopy, x)::T
    for k in 1:2:(ismutable(x) ? length(made) : 0)
        original = made[k]
        original isa T && original === x && return made[k+1]::T
    end
    x isa Array || return with_copied_fields(x, made)
    array = copy(x)
    push!(push!(made, x), array)
    for k in 1:(isbitstype(eltype(x)) ? 0 : length(x))
        isassigned(x, k) && (array[k] = copied(x[k], made))
    end
    return array
end

@generated function with_copied_fields(x::T, made::Vector{Any}) where {T}
    field(k) = :(copied(getfield(x, $k), made)::fieldtype(T, $k))
    ismutabletype(T) || return Expr(:new, :T, map(field, 1:fieldcount(T))...)
    # A field that can be set gets its copy afterwards, since that may lead back here.
    first(k) = isconst(T, k) ? field(k) : :(getfield(x, $k))
    order(k) = QuoteNode(Base.isfieldatomic(T, k) ? :monotonic : :not_atomic)
    later = (:(setfield!(y, $k, $(field(k)), $(order(k)))) for k in 1:fieldcount(T) if !isconst(T, k))
    return Expr(:block, :(y = $(Expr(:new, :T, map(first, 1:fieldcount(T))...))), :(push!(push!(made, x), y)),
                later..., :y)
end
