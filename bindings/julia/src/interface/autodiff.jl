# `autodiff`, and the thunks that stand for it.

annotated(f) = f isa Annotation ? f : Const(f)

lanes_of(::Type{<:Batched{<:Any,N}}) where {N} = N
lanes_of(::Type) = 1

"The annotation of a value's own type, where that is narrower than the one that it was given."
exact_type(mark::Annotation{T}) where {T} =
    isconcretetype(T) && !(mark.val isa Type) ? typeof(mark) : with_type(typeof(mark), Core.Typeof(mark.val))

with_type(A::DataType, T) = A.name.wrapper{T,A.parameters[2:end]...}

@generated function request_for(::Val{pass}, ::Val{primal}, ::Type{RT}, ::Val{modified}, ::Val{asked},
                                ::Type{Marks}) where {pass,primal,RT,modified,asked,Marks}
    width = asked
    for A in Marks.parameters
        lanes = A <: Union{Const,Active} ? width : A <: Batched ? lanes_of(A) : 1
        if width != 0 && lanes != width
            return :(throw(ActivityError("every argument with a shadow must have the same number of them")))
        end
        width = lanes
    end
    return Runtime.Request{pass,primal,RT,max(width, 1),modified,Marks}
end

function request_for(pass::Val, mode::Mode, ::Type{RT}, marks::Tuple) where {RT}
    return request_for(pass, Val(needs_primal(mode)), RT, Val(true), Val(0), Tuple{map(exact_type, marks)...})
end

width_of(::Type{<:Runtime.Request{<:Any,<:Any,<:Any,W}}) where {W} = W

@generated function typed_gradients(gradients::Vector{Any}, marks::Tuple, ::Val{W}) where {W}
    entry(k, A) = A <: Active ? :(gradients[$k]::$(W == 1 ? eltype(A) : NTuple{W,eltype(A)})) : nothing
    # A function has an entry only if it is active.
    return Expr(:tuple, (entry(k, A) for (k, A) in enumerate(marks.parameters) if k > 1 || A <: Active)...)
end

"Enzyme names the lanes of a batch."
as_batch(lanes::Vector{Any}) = NamedTuple{ntuple(Symbol, length(lanes))}(Tuple(lanes))
as_shadow(lanes::Vector{Any}) = length(lanes) == 1 ? lanes[1] : as_batch(lanes)

function derive(mode::ReverseMode, ::Type{RT}, marks::Tuple, pass::Val=Val(:reverse)) where {RT}
    request = request_for(pass, mode, RT, marks)
    primal, _, gradients = unseen(Runtime.differentiate)(request, marks)
    derivatives = typed_gradients(gradients, marks, Val(width_of(request)))
    return needs_primal(mode) ? (derivatives, primal) : (derivatives,)
end

function derive(mode::ForwardMode, ::Type{RT}, marks::Tuple) where {RT}
    request = request_for(Val(:forward), mode, RT, marks)
    primal, tangents, _ = unseen(Runtime.differentiate)(request, marks)
    if tangents === nothing
        (RT <: Const || RT === Nothing) && return needs_primal(mode) ? (primal,) : ()
        tangents = Any[primal isa Number ? zero(primal) : primal for _ in 1:width_of(request)]
    end
    return needs_primal(mode) ? (as_shadow(tangents), primal) : (as_shadow(tangents),)
end

"""
    autodiff(mode, f, [RT], args::Annotation...)

Differentiates `f` at `args`. `RT` is the activity of the result, and is chosen by its type if it is
left out. `f` may have an annotation too.

With `Reverse` it adds to the shadows, and gives `(derivatives,)`, which has the derivative of each
`Active` argument and `nothing` for any other. With `Forward` it gives `(tangent,)`. With
`ReverseWithPrimal` or `ForwardWithPrimal`, the result of `f` follows.
"""
function autodiff(mode::Union{ForwardMode,ReverseMode}, f::F, ::Type{RT},
                  args::Vararg{Annotation,N}) where {F,RT<:Annotation,N}
    return derive(mode, RT, (annotated(f), args...))
end

function autodiff(mode::Union{ForwardMode,ReverseMode}, f::F, args::Vararg{Annotation,N}) where {F,N}
    return derive(mode, Nothing, (annotated(f), args...))
end

function autodiff(mode::Mode, _, _...)
    mode isa ReverseModeSplit && throw(ArgumentError("a split mode is for `autodiff_thunk`. Use `Reverse` here"))
    throw(ArgumentError("each argument of `autodiff` needs an annotation, such as `Const(x)`, " *
                        "`Active(x)` or `Duplicated(x, dx)`"))
end

autodiff(f::Function, mode::Mode, args::Vararg{Any,N}) where {N} = autodiff(mode, f, args...)

"The same as `autodiff`, which may itself be called in code that is differentiated."
autodiff_deferred(mode::Mode, f::F, args::Vararg{Any,N}) where {F,N} = autodiff(mode, f, args...)

struct ForwardThunk{M,RT,Marks} end
struct AugmentedThunk{R} end
struct PullbackThunk{R} end

(::ForwardThunk{M,RT,Marks})(marks::Annotation...) where {M,RT,Marks} = derive(M(), RT, checked(Marks, marks))

function checked(::Type{Marks}, marks::Tuple) where {Marks}
    marks isa Marks && return marks
    throw(ArgumentError("the thunk takes $(join(Marks.parameters, ", ")), and was given $(join(typeof.(marks), ", "))"))
end

"""
    forward, reverse = autodiff_thunk(ReverseSplitWithPrimal, FA, RT, argument_annotations...)

The two passes of reverse mode, for a function whose annotation is the type `FA`.

`forward(f, args...)` gives `(tape, result, shadow_of_result)`. `reverse(f, args..., seed, tape)`
takes the seed only if `RT` is `Active`, gives what `autodiff` does, and spends the tape.
"""
function autodiff_thunk(::ReverseModeSplit{P,W,M}, ::Type{FA}, ::Type{RT},
                        args::Vararg{Type{<:Annotation},N}) where {P,W,M,FA<:Annotation,RT<:Annotation,N}
    request = request_for(Val(:split), Val(P), RT, Val(M), Val(W), Tuple{FA,args...})
    unseen(is_exact)(request) && Runtime.thunk_for(request)
    return AugmentedThunk{request}(), PullbackThunk{request}()
end

function autodiff_thunk(mode::ForwardMode, ::Type{FA}, ::Type{RT},
                        args::Vararg{Type{<:Annotation},N}) where {FA<:Annotation,RT<:Annotation,N}
    return ForwardThunk{typeof(mode),RT,Tuple{FA,args...}}()
end

"The type of the tape of `autodiff_thunk`, which is the same for every function."
tape_type(::ReverseModeSplit, _...) = Runtime.Tape

is_exact(request::DataType) =
    all(A -> isconcretetype(A) && Compiler.is_known(eltype(A)), request.parameters[6].parameters)

function exact_request(::Type{Runtime.Request{:split,P,RT,W,M,Marks}}, marks::Tuple) where {P,RT,W,M,Marks}
    checked(Marks, marks)
    return request_for(Val(:split), Val(P), RT, Val(M), Val(W), Tuple{map(exact_type, marks)...})
end

function (::AugmentedThunk{R})(marks::Annotation...) where {P,RT,R<:Runtime.Request{:split,P,RT}}
    tape, primal, shadows = unseen(Runtime.record)(exact_request(R, marks), marks)
    shadow = shadows !== nothing ? as_shadow(shadows) : RT <: Union{Const,Active} ? nothing : primal
    return (tape, P ? primal : nothing, shadow)
end

function (::PullbackThunk{R})(given...) where {P,RT,W,R<:Runtime.Request{:split,P,RT,W}}
    is_seeded = RT <: Active
    if isempty(given) || !(given[end] isa Runtime.Tape) ||
       (is_seeded && (length(given) < 2 || given[end-1] isa Annotation))
        throw(ArgumentError("the reverse pass takes the function and its arguments, then " *
                            (is_seeded ? "the result's seed, then the tape" : "the tape")))
    end
    marks = is_seeded ? Base.front(Base.front(given)) : Base.front(given)
    seeds = !is_seeded ? Any[] : W == 1 ? Any[given[end-1]] : Any[seed for seed in given[end-1]]
    is_seeded && length(seeds) != W && throw(ArgumentError("a batch of $W needs a tuple of as many seeds"))
    gradients = unseen(Runtime.pull_back)(exact_request(R, marks), marks, seeds, given[end])
    return (typed_gradients(gradients, marks, Val(W)),)
end

"Gives `x`, which counts as a constant."
ignore_derivatives(x) = x

"Whether this code is being differentiated."
within_autodiff() = false

"""
    Adjoin.cache_stats()

How many thunks this process has `compiled`, and how many it found: `memory_hits`, `disk_hits`, and
`bundle_hits` in precompiled packages.
"""
cache_stats() = Runtime.cache_stats()
