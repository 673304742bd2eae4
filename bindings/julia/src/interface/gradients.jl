# `gradient`, `jacobian` and `hvp`, over `autodiff`.

with_primal(mode::Mode, derivatives, primal) = needs_primal(mode) ? (derivs=derivatives, val=primal) : derivatives

function gradient_mark(x)
    x isa Annotation && return x
    x isa Union{AbstractFloat,Complex{<:AbstractFloat}} && return Active(x)
    x isa FloatArray && return Duplicated(x, make_zero(x))
    x isa Union{Leaf,Array{<:Leaf},Nothing} && return Const(x)
    return ismutable(x) ? Duplicated(x, make_zero(x)) : MixedDuplicated(x, Ref(make_zero(x)))
end

gradient_in(::Const, _) = nothing
gradient_in(::Active, derivative) = derivative
gradient_in(mark::Duplicated, _) = mark.dval === mark.val ? nothing : mark.dval
gradient_in(mark::MixedDuplicated, _) = within_autodiff() || unseen(has_floats)(mark.val)::Bool ? mark.dval[] : nothing

"""
    gradient(Reverse, f, xs...)

A tuple with the gradient of the real function `f` by each argument, which has that argument's
structure. It is `nothing` for one that is `Const` or holds no floats. With `ReverseWithPrimal` the
result is `(derivs, val)`.
"""
function gradient(mode::ReverseMode, f::F, x, rest::Vararg{Any,N}) where {F,N}
    xs = (x, rest...)
    marks = map(gradient_mark, xs)
    is_disposable = !any(x -> x isa Annotation && !(x isa Const), (f, xs...))
    result = derive(mode, Active, (annotated(f), marks...), is_disposable ? Val(:gradient) : Val(:reverse))
    derivatives = f isa Active ? Base.tail(result[1]) : result[1]
    return with_primal(mode, map(gradient_in, marks, derivatives), result[end])
end

"""
    gradient!(Reverse, dx, f, x)

Overwrites `dx` with the gradient of `f` at `x`, and gives `(dx,)`.
"""
function gradient!(mode::ReverseMode, dx::X, f::F, x::X) where {X,F}
    make_zero!(dx)
    pass = annotated(f) isa Const ? Val(:gradient) : Val(:reverse)
    result = derive(mode, Active, (annotated(f), Duplicated(x, dx)), pass)
    return with_primal(mode, (dx,), result[end])
end

unit(x::AbstractFloat, _) = one(x)
unit(x::Tuple, k::Int) = ntuple(j -> j == k ? one(x[j]) : zero(x[j]), Val(length(x)))
function unit(x::AbstractArray{<:Real}, k::Int)
    dx = make_zero(x)
    k <= length(x) && (dx[firstindex(x)+k-1] = 1)
    return dx
end
unit(x, _) = throw(ArgumentError("forward mode takes the gradient by a real number, or an array or " *
                                 "tuple of them, not a $(typeof(x)). Use `Reverse`"))

"A tuple of arrays like `x`, each with one element that is 1."
onehot(x) = ntuple(k -> unit(x, k), length(x))

lane_count(::Val{N}) where {N} = N
lane_count(chunk::Integer) = chunk

"The tangents of `f` along each float of argument `j`, and its result."
function columns(f, xs::Tuple, j::Int, chunk, shadows)
    x = xs[j]
    count = shadows === nothing ? length(x) : length(shadows)
    direction(k) = shadows === nothing ? unit(x, k) : k <= count ? deepcopy(shadows[k]) : make_zero(x)
    # Each pass but the last gets a copy, in case `f` changes its argument.
    function marks(start, width)
        own = start + width > count ? x : deepcopy(x)
        mark = width == 1 ? Duplicated(own, direction(start)) :
               BatchDuplicated(own, ntuple(k -> direction(start + k - 1), width))
        return (annotated(f), ntuple(k -> k == j ? mark : annotated(xs[k]), length(xs))...)
    end
    width = chunk === nothing ? (count < 4 ? 1 : count < 8 ? 4 : 8) : lane_count(chunk)
    width >= 1 || throw(ArgumentError("`chunk` must be at least 1"))
    if width > 1 && !Runtime.can_batch(Any[Core.Typeof(mark.val) for mark in marks(count, 1)])
        width = 1
    end
    found, primal = Any[], nothing
    for start in 1:min(width, Runtime.MAX_WIDTH):max(count, 1)
        tangent, primal = derive(ForwardWithPrimal, Duplicated, marks(start, min(width, Runtime.MAX_WIDTH)))
        width == 1 ? push!(found, tangent) : append!(found, values(tangent))
    end
    return resize!(found, count), primal
end

function stacked(columns::Vector{Any}, x, y)
    x isa Number && return columns[1]
    x isa Tuple && return Tuple(columns)
    y isa AbstractArray || return reshape(typeof(y)[column for column in columns], size(x))
    J = Array{eltype(y)}(undef, size(y)..., size(x)...)
    for (k, column) in enumerate(columns)
        copyto!(J, 1 + (k - 1) * length(y), column, 1, length(y))
    end
    return J
end

"""
    gradient(Forward, f, xs...; chunk, shadows)

The same by forward mode, `chunk` directions at a time. If `f` gives an array, each entry is a
Jacobian, whose axes are the result's and then the argument's.
"""
function gradient(mode::ForwardMode, f::F, x, rest::Vararg{Any,N}; chunk=nothing, shadows=nothing) where {F,N}
    xs, primal = (x, rest...), Ref{Any}(nothing)
    derivatives = ntuple(length(xs)) do j
        (xs[j] isa Const || !has_floats(xs[j])) && return nothing
        given = shadows === nothing || xs[j] isa Number ? nothing : shadows[j]
        found, primal[] = columns(f, xs, j, chunk, given)
        stacked(found, xs[j], primal[])
    end
    if all(isnothing, derivatives) && needs_primal(mode)
        primal[] = annotated(f).val(map(x -> annotated(x).val, xs)...)
    end
    return with_primal(mode, derivatives, primal[])
end

"""
    jacobian(mode, f, xs...; chunk)

A tuple with the Jacobian of `f` by each argument, whose axes are the result's and then the
argument's. `Forward` makes it by columns, and `Reverse` by rows.
"""
jacobian(mode::ForwardMode, f::F, xs::Vararg{Any,N}; options...) where {F,N} = gradient(mode, f, xs...; options...)

struct Component{F} <: Function
    f::F
end
(c::Component)(k::Int, xs...) = (y = c.f(xs...); y isa Number ? y : y[firstindex(y)+k-1])

function jacobian(mode::ReverseMode, f::F, x, rest::Vararg{Any,N}; chunk=nothing, n_outs=nothing) where {F,N}
    xs, g = (x, rest...), annotated(f).val
    fresh() = map(x -> x isa Annotation ? x : deepcopy(x), xs)
    y = g(map(x -> annotated(x).val, fresh())...)
    rows = [Base.tail(gradient(Reverse, Component(g), Const(k), (k == length(y) ? xs : fresh())...))
            for k in 1:length(y)]
    jacobians = ntuple(length(xs)) do j
        (xs[j] isa Const || !has_floats(xs[j])) && return nothing
        y isa Number && return rows[1][j]
        shape = y isa Tuple ? (length(y),) : size(y)
        xs[j] isa AbstractArray || return reshape(typeof(xs[j])[row[j] for row in rows], shape)
        reshape(eltype(xs[j])[row[j][i] for row in rows, i in vec(LinearIndices(xs[j]))], shape..., size(xs[j])...)
    end
    return with_primal(mode, jacobians, y)
end

add_gradient!(dx, f, x) = (autodiff(Reverse, Const(f), Active, Duplicated(x, dx)); nothing)
slope(f, x) = autodiff(Reverse, Const(f), Active, Active(x))[1][1]

"""
    hvp(f, x, v)

The product of the Hessian of `f` at `x` with `v`, by forward mode over reverse mode.
"""
function hvp(f::F, x::X, v::X) where {F,X}
    x isa AbstractFloat && return autodiff(Forward, slope, Duplicated, annotated(f), Duplicated(x, v))[1]
    product = make_zero(x)
    hvp!(product, f, x, v)
    return product
end

"Overwrites `product` with `hvp(f, x, v)`."
hvp!(product::X, f::F, x::X, v::X) where {F,X} = hvp_and_gradient!(product, make_zero(x), f, x, v)

"Overwrites `product` with `hvp(f, x, v)`, and `dx` with the gradient."
function hvp_and_gradient!(product::X, dx::X, f::F, x::X, v::X) where {F,X}
    remake_zero!(product)
    remake_zero!(dx)
    autodiff(Forward, add_gradient!, Const, Duplicated(dx, product), annotated(f), Duplicated(x, v))
    return nothing
end
