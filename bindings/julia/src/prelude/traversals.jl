# Reductions, comprehensions, broadcasts and sorting, as counted loops.

# Base sums by halves, and has unrolled searches for extremes.
@overlay function Base.mapreduce_impl(f::F, op::O, A::Base.AbstractArrayOrBroadcasted, from::Integer,
                                      to::Integer) where {F,O}
    v = Base.mapreduce_first(f, op, @inbounds A[from])
    for i in from+1:to
        v = op(v, f(@inbounds A[i]))
    end
    return v
end

@overlay function Base._mapreduce(f::F, op::O, ::IndexLinear,
                                  A::Base.AbstractArrayOrBroadcasted) where {F,O}
    indices = LinearIndices(A)
    isempty(indices) && return Base.mapreduce_empty_iter(f, op, A, Base.IteratorEltype(A))
    return Base.mapreduce_impl(f, op, A, first(indices), last(indices))
end

@overlay function Base._foldl_impl(op::O, init, source) where {O}
    source isa Tuple && return Base.afoldl(op, init, source...)
    # The first step is apart, since `init` may be a marker of another type.
    plan = loop_plan(source)
    state = loop_start(plan)
    loop_more(plan, state) || return init
    next = loop_item(plan, state)
    v = op(init, getfield(next, 1))
    state = loop_next(plan, getfield(next, 2))
    while loop_more(plan, state)
        next = loop_item(plan, state)
        v = op(v, getfield(next, 1))
        state = loop_next(plan, getfield(next, 2))
    end
    return v
end

function collect_counted(::Type{T}, items::Base.Generator) where {T}
    made = Array{T}(undef, size(items))
    for k in 1:length(made)
        made[k] = item(items, exact_add(k, -1))
    end
    return made
end

const Plain = Union{Array,UnitRange{Int},OneTo{Int}}

@overlay function Base.collect(items::Base.Generator{<:Plain})
    T = Base.promote_op(items.f, eltype(items.iter))
    return isconcretetype(T) ? collect_counted(T, items) : @invoke collect(items::Base.Generator)
end

@overlay function Base.collect_similar(like::Plain, items::Base.Generator{<:Plain})
    T = Base.promote_op(items.f, eltype(items.iter))
    isconcretetype(T) && return collect_counted(T, items)
    return @invoke Base.collect_similar(like::Any, items::Any)
end

# An axis of one element is stretched by a step of zero, which keeps the index linear in the loop's.
@inline stretched(I::Tuple, keeps::Tuple{Bool,Vararg}, firsts::Tuple) =
    ((I[1] - firsts[1]) * keeps[1] + firsts[1],
     stretched(Base.tail(I), Base.tail(keeps), Base.tail(firsts))...)
@inline stretched(::Tuple{}, ::Tuple{Bool,Vararg}, firsts::Tuple) = firsts
@inline stretched(::Tuple, ::Tuple{}, ::Tuple) = ()

@overlay @inline function Broadcast._broadcast_getindex(b::Extruded, I::CartesianIndex)
    return @inbounds b.x[stretched(I.I, b.keeps, b.defaults)...]
end

array_count(x) = x isa AbstractArray ? 1 : x isa Tuple ? 2 : 0
array_count(bc::Broadcasted) = +(0, map(array_count, bc.args)...)

# The only array of a broadcast has its shape, so nothing is stretched.
struct Unstretched{A}
    x::A
end
@inline Broadcast._broadcast_getindex(b::Unstretched, I::CartesianIndex) = @inbounds b.x[I.I...]
unstretched(x) = x isa AbstractArray ? Unstretched(x) : x
unstretched(bc::Broadcasted) = Broadcasted(bc.style, bc.f, map(unstretched, bc.args), bc.axes)

for f in (array_count, unstretched), method in methods(f)
    method.recursion_relation = Returns(true)
end

@inline function fill_by_broadcast!(to::AbstractArray, bc::Broadcasted)
    each_index(axes(to)) do I
        @inline
        @inbounds to[I...] = Broadcast._broadcast_getindex(bc, CartesianIndex(I))
    end
    return to
end

@overlay function Base.copy(bc::Broadcasted{DefaultArrayStyle{N}}) where {N}
    N == 0 && return bc[CartesianIndex()]
    T = Broadcast.combine_eltypes(bc.f, bc.args)
    ready = array_count(bc) == 1 ? unstretched(bc) : Broadcast.preprocess(nothing, bc)
    (isconcretetype(T) || length(bc) == 0) && return fill_by_broadcast!(similar(bc, T), ready)
    items = fill_by_broadcast!(similar(Array{Any}, axes(bc)), ready)
    S = typeof(items[1])
    for x in items
        S = Base.promote_typejoin(S, typeof(x))
    end
    return copyto!(similar(bc, S), items)
end

@overlay function Base.copyto!(to::Union{Array,SubArray,BitArray,Base.ReshapedArray},
                               bc::Broadcasted{Nothing})
    if axes(to) != axes(bc)
        throw(DimensionMismatch("a broadcast of $(length(bc)) elements lacks the axes of its destination"))
    end
    return fill_by_broadcast!(to, Broadcast.preprocess(to, bc))
end

# A stable merge sort. Base's sorts floats by their bits.
@overlay function Base.Sort._sort!(v::AbstractVector, ::Base.Sort.Algorithm, order::Base.Ordering, kw)
    low, high = get(kw, :lo, firstindex(v)), get(kw, :hi, lastindex(v))
    left = Vector{eltype(v)}(undef, max(high - low, 0))
    run = 1
    while run <= high - low
        for start in low:2run:high-run
            for k in 1:run
                left[k] = v[start+k-1]
            end
            i, j, stop = 1, start + run, min(start + 2run - 1, high)
            while i <= run
                if j <= stop && Base.Order.lt(order, v[j], left[i])
                    v[i+j-run-1] = v[j]
                    j += 1
                else
                    v[i+j-run-1] = left[i]
                    i += 1
                end
            end
        end
        run *= 2
    end
    return nothing
end
