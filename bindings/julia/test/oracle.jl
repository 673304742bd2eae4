# Holds derivatives against central differences of plain Julia.

const RNG = Xoshiro(9)
sample(dims::Int...) = 1.8 .* rand(RNG, dims...) .- 0.9

"`x` with each float replaced by `g` of it, in a fixed order. What is mutable is changed in place."
function remap(@nospecialize(g), @nospecialize(x), seen=Base.IdSet{Any}())
    x isa AbstractFloat && return oftype(x, g(x))
    (x isa Union{Integer,Char,Symbol,String,Type,Base.AbstractLock,AbstractDict} || x in seen) && return x
    ismutable(x) && push!(seen, x)
    x isa Array && return (foreach(k -> isassigned(x, k) && (x[k] = remap(g, x[k], seen)), 1:length(x)); x)
    fields = Any[remap(g, getfield(x, k), seen) for k in 1:nfields(x)]
    ismutable(x) || return ccall(:jl_new_structv, Any, (Any, Ptr{Any}, UInt32), typeof(x), fields, length(fields))
    foreach(k -> ccall(:jl_set_nth_field, Cvoid, (Any, Csize_t, Any), x, k - 1, fields[k]), eachindex(fields))
    return x
end

floats_in(@nospecialize(x)) = (found = Float64[]; remap(v -> (push!(found, v); v), x); found)

"A copy of `x` whose floats are these."
with_floats(@nospecialize(x), values) = (k = Ref(0); remap(_ -> values[k[]+=1], deepcopy(x)))

"The gradient by the floats of the arguments that are not `Const`."
function differences(@nospecialize(f), args::Vector{Any})
    live = Bool[!(x isa Const) for x in args]
    start = floats_in(args[live])
    function at(k, h)
        moved, given = copy(start), Any[x isa Const ? deepcopy(x.val) : x for x in args]
        moved[k] += h
        given[live] = with_floats(args[live], moved)
        return Float64(f(given...))
    end
    slope(k, h) = (at(k, h) - at(k, -h)) / 2h
    return Float64[(4slope(k, 5e-5) - slope(k, 1e-4)) / 3 for k in eachindex(start)]
end

function mark(@nospecialize(x), @nospecialize(dx), is_forward::Bool)
    x isa Const && return x
    is_forward || ismutable(x) || return MixedDuplicated(x, Ref{typeof(x)}(dx))
    return Duplicated{typeof(x)}(x, dx)
end

"Whether both modes give the value and the derivatives of `f`, and leave its arguments as it does."
function agrees(@nospecialize(f), @nospecialize(given...); forward::Bool=true)
    args = Any[given...]
    live, want = Bool[!(x isa Const) for x in args], differences(f, args)
    any(!iszero, want) || error("the gradient is all zero")
    after = deepcopy(args)
    value = f(Any[x isa Const ? x.val : x for x in after]...)
    direction = sample(length(want))
    for is_forward in (forward ? (false, true) : (false,))
        xs, dxs = deepcopy(args), copy(args)
        dxs[live] = with_floats(args[live], is_forward ? direction : zero(want))
        marks = Any[mark(xs[k], dxs[k], is_forward) for k in eachindex(xs)]
        derivative, primal = is_forward ? autodiff(ForwardWithPrimal, Const(f), Duplicated, marks...) :
                             autodiff(ReverseWithPrimal, Const(f), Active, marks...)
        got = is_forward ? derivative : floats_in(Any[m isa MixedDuplicated ? m.dval[] : m.dval for m in marks[live]])
        for (what, mine, theirs) in (("value", primal, value), ("derivative", got, is_forward ? want' * direction : want),
                                     ("arguments", floats_in(xs), floats_in(after)))
            size(mine) == size(theirs) && isapprox(mine, theirs; rtol=1e-6, atol=1e-7) && continue
            error("$(is_forward ? "forward" : "reverse") mode's $what: $mine, not $theirs")
        end
    end
    return true
end

"The exception that `f()` throws."
function thrown(f)
    try
        f()
    catch exception
        return exception
    end
    error("nothing was thrown")
end
