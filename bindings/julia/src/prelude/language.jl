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
    @refuse "the function's result is not a real number, so it cannot be `Active`. Return a float, or write the result into a `Duplicated` argument"
end

"What a `catch` gets for a failure of the IR's own, by its code in adjoin.h."
function exception_for(code::Int)
    code == 1 && return BoundsError(Indexed("an array"), ())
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
