# The protocol that `for` loops are rewritten to. Julia's own tests at the end of the body, on a
# union; this one tests a counter at the start, which the core knows as a counted loop.
#
#     plan = loop_plan(x); state = loop_start(plan)
#     while loop_more(plan, state)
#         item, after = loop_item(plan, state); body; state = loop_next(plan, after)
#     end

"Visits `item(source, k)` for `k` from `start` up to but not including `stop`."
struct Counted{S}
    source::S
    start::Int
    stop::Int
end

"Visits a vector, whose length the body may change."
struct Along{T}
    source::Vector{T}
end

"Its items are the counter plus one."
struct Successors end

const IntRange = Union{UnitRange{Int},OneTo{Int},Base.Slice{OneTo{Int}},Base.Slice{UnitRange{Int}},
                       Base.IdentityUnitRange{UnitRange{Int}},LinearIndices}
const LinearArray = Union{Array,SubArray{<:Any,1},Base.FastSubArray,StepRange{Int,Int},
                          StepRangeLen,LinRange}

is_countable(x) = x isa Union{IntRange,LinearArray,Tuple{Any,Vararg}}
is_countable(x::Iterators.Enumerate) = is_countable(x.itr)
is_countable(x::Base.Generator) = is_countable(x.iter)
is_countable(x::Iterators.Zip) = !isempty(x.is) && all(map(is_countable, x.is))

count_of(x) = length(x)
count_of(x::Iterators.Enumerate) = count_of(x.itr)
count_of(x::Base.Generator) = count_of(x.iter)
count_of(x::Iterators.Zip) = min(typemax(Int), map(count_of, x.is)...)

"The item that has `k` others before it."
@inline item(::Successors, k::Int) = exact_add(k, 1)
@inline item(x::IntRange, k::Int) = exact_add(first(x), k)
@inline item(x::StepRange, k::Int) = first(x) + k * step(x)
@inline item(x, k::Int) = @inbounds x[exact_add(k, firstindex(x))]
@inline item(x::Iterators.Enumerate, k::Int) = (exact_add(k, 1), item(x.itr, k))
@inline item(x::Base.Generator, k::Int) = x.f(item(x.iter, k))
@generated function item(x::Iterators.Zip{Sources}, k::Int) where {Sources}
    items = (:(item(x.is[$j], k)) for j in 1:fieldcount(Sources))
    return Expr(:block, Expr(:meta, :inline), Expr(:tuple, items...))
end

@inline function loop_plan(x)
    x isa IntRange && return Counted(Successors(), exact_add(first(x), -1), last(x))
    x isa Vector && return Along(x)
    return is_countable(x) ? Counted(x, 0, count_of(x)) : x
end

@inline loop_start(plan) = iterate(plan)
@inline loop_start(plan::Counted) = plan.start
@inline loop_start(::Along) = 0

@inline loop_more(_, state) = state !== nothing
@inline loop_more(plan::Counted, k::Int) = before(k, plan.stop)
@inline loop_more(plan::Along, k::Int) = before(k, length(plan.source))

@inline loop_item(_, state) = state === nothing ? (@op "unreachable"()::Union{}) : state
@inline loop_item(plan::Union{Counted,Along}, k::Int) = (item(plan.source, k), exact_add(k, 1))

@inline loop_next(plan, after) = iterate(plan, after)
@inline loop_next(::Union{Counted,Along}, k::Int) = k

"Stands for the range of a loop that runs once."
struct Once
    index::Int
end
Base.iterate(once::Once) = (once.index, nothing)
Base.iterate(::Once, _) = nothing
once(first::Int, _) = Once(first)

"Calls `f` on each tuple of indices, the first changing fastest."
@generated function each_index(f, axes::NTuple{N,Any}) where {N}
    indices = [Symbol(:i, k) for k in 1:N]
    body = :(f(($(indices...),)))
    for k in 1:N
        body = :(for $(indices[k]) in axes[$k]
            $body
        end)
    end
    return Expr(:block, Expr(:meta, :inline), body, nothing)
end
