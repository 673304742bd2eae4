# What the interface means inside code that is itself compiled.

using .Prelude: @op, @overlay

EnzymeRules.inactive(::typeof(ignore_derivatives), ::Any) = nothing

@overlay within_autodiff() = @op is_compiled()::Bool
@overlay make_zero(x::T) where {T} = @op make_zero(x)::T
@overlay make_zero!(x) = (zero_in_place!(x); nothing)
@overlay remake_zero!(x) = (zero_in_place!(x); nothing)

"Clears the floats that `x` refers to, and gives it without those that it holds. It has no cycles."
zero_in_place!(x::AbstractFloat) = zero(x)
zero_in_place!(x::Array) = eltype(x) <: Leaf ? x : map!(zero_in_place!, x, x)
@generated function zero_in_place!(x::T) where {T}
    (T <: Leaf || fieldcount(T) == 0) && return :x
    cleared = [:(zero_in_place!(getfield(x, $k))) for k in 1:fieldcount(T)]
    ismutabletype(T) || return T <: Tuple ? Expr(:tuple, cleared...) : Expr(:new, :T, cleared...)
    steps = (isconst(T, k) ? cleared[k] : :(setfield!(x, $k, $(cleared[k]))) for k in 1:fieldcount(T))
    return Expr(:block, steps..., :x)
end

inner_shadow(mark::Const) = mark.val
inner_shadow(mark::Active) = make_zero(mark.val)
inner_shadow(mark::MixedDuplicated) = mark.dval[]
inner_shadow(mark::Union{Duplicated,DuplicatedNoNeed}) = mark.dval
inner_shadow(::Batched) =
    Prelude.@refuse("cannot take a batch of derivatives inside differentiated code",
                    "Take them one at a time")

inner_gradient(mark::MixedDuplicated, shadow) = (mark.dval[] = shadow; nothing)
inner_gradient(mark, shadow) = mark isa Active ? shadow : nothing

@generated function inner_derivative(::Val{is_forward}, ::Type{RT}, marks::Tuple) where {is_forward,RT}
    types, count = Any[eltype(A) for A in marks.parameters], fieldcount(marks)
    flags = Val((is_forward, !(RT <: Const), (!(A <: Const) for A in marks.parameters)...))
    return quote
        Y = Base.promote_op(Prelude.call_site, $(types...))
        primals = $(Expr(:tuple, (:(marks[$k].val) for k in 1:count)...))
        shadows = $(Expr(:tuple, (:(inner_shadow(marks[$k])) for k in 1:count)...))
        if !$is_forward && !(RT <: Const) && !(Y <: Union{Prelude.Float,Integer,Nothing})
            Prelude.@refuse("the result of an inner gradient's function must be a real number whose type Julia can infer",
                            "Add a type assertion to it")
        end
        seed = Y <: Prelude.Float && isconcretetype(Y) ? one(Y) : nothing
        @op derive($flags, primals, shadows, seed)::Tuple{Y,$is_forward ? Y : typeof(shadows)}
    end
end

@overlay function derive(mode::ReverseMode, ::Type{RT}, marks::Tuple, ::Val) where {RT}
    primal, shadows = inner_derivative(Val(false), RT, marks)
    all = map(inner_gradient, marks, shadows)
    derivatives = marks[1] isa Active ? all : Base.tail(all)
    return needs_primal(mode) ? (derivatives, primal) : (derivatives,)
end

@overlay function derive(mode::ForwardMode, ::Type{RT}, marks::Tuple) where {RT}
    primal, tangent = inner_derivative(Val(true), RT, marks)
    (RT <: Const || (RT === Nothing && primal === nothing)) && return needs_primal(mode) ? (primal,) : ()
    return needs_primal(mode) ? (tangent, primal) : (tangent,)
end

@overlay function gradient(mode::ForwardMode, f::F, x::X) where {F,X<:Union{AbstractFloat,Array}}
    along(k) = derive(ForwardWithPrimal, Duplicated, (annotated(f), Duplicated(x, unit(x, k))))
    tangent, primal = along(1)
    x isa Number && return with_primal(mode, (tangent,), primal)
    J = Array{eltype(primal)}(undef, size(primal)..., size(x)...)
    for k in 1:length(x)
        column = k == 1 ? tangent : along(k)[1]
        for i in 1:length(primal)
            J[i+(k-1)*length(primal)] = column[i]
        end
    end
    return with_primal(mode, (J,), primal)
end

@overlay function Runtime.thunk_for(::DataType)
    Prelude.@refuse("cannot use `autodiff_thunk` inside differentiated code",
                    "Use `autodiff` there")
end

for f in (autodiff, autodiff_deferred, gradient, gradient!, inner_derivative, zero_in_place!), method in methods(f)
    method.recursion_relation = Prelude.never_recursive
end
Base.visit(method -> method.recursion_relation = Prelude.never_recursive, Prelude.OVERLAYS)
