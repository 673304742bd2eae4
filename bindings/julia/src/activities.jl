"Says whether and how a value of type `T` is differentiated."
abstract type Annotation{T} end

"A value with no derivative."
struct Const{T} <: Annotation{T}
    val::T
end
Const(::Type{T}) where {T} = Const{Type{T}}(T)

"Floats held by value, in reverse mode. Their derivative is returned."
struct Active{T} <: Annotation{T}
    val::T
end
Active(x::Integer) = Active(float(x))

"A value and its shadow: the tangent in forward mode, and where the gradient is added in reverse."
struct Duplicated{T} <: Annotation{T}
    val::T
    dval::T
end

"Like `Duplicated`, where the caller will not read the primal afterwards."
struct DuplicatedNoNeed{T} <: Annotation{T}
    val::T
    dval::T
end

"A value with `N` shadows, for as many derivatives from one run."
struct BatchDuplicated{T,N} <: Annotation{T}
    val::T
    dval::NTuple{N,T}
end

"Like `BatchDuplicated`, where the caller will not read the primal afterwards."
struct BatchDuplicatedNoNeed{T,N} <: Annotation{T}
    val::T
    dval::NTuple{N,T}
end

"A value that holds both floats and references to floats. Its shadow is in a `Ref`."
struct MixedDuplicated{T} <: Annotation{T}
    val::T
    dval::Base.RefValue{T}
end

"A `MixedDuplicated` with `N` shadows."
struct BatchMixedDuplicated{T,N} <: Annotation{T}
    val::T
    dval::NTuple{N,Base.RefValue{T}}
end

for name in (:Duplicated, :DuplicatedNoNeed, :BatchDuplicated, :BatchDuplicatedNoNeed,
             :MixedDuplicated, :BatchMixedDuplicated)
    # Enzyme's third argument turns off a check that Adjoin makes when the call starts.
    @eval $name(x, dx, ::Bool) = $name(x, dx)
end

const Batched{T,N} = Union{BatchDuplicated{T,N},BatchDuplicatedNoNeed{T,N},BatchMixedDuplicated{T,N}}
const Mixed = Union{MixedDuplicated,BatchMixedDuplicated}

Base.eltype(::Type{<:Annotation{T}}) where {T} = T

abstract type Mode end

struct ForwardMode{Primal} <: Mode end
struct ReverseMode{Primal} <: Mode end

"`Modified` is `true`, or says for the function and each argument whether it may be overwritten."
struct ReverseModeSplit{Primal,Width,Modified} <: Mode end

const Forward = ForwardMode{false}()
const ForwardWithPrimal = ForwardMode{true}()
const Reverse = ReverseMode{false}()
const ReverseWithPrimal = ReverseMode{true}()
const ReverseSplitNoPrimal = ReverseModeSplit{false,0,true}()
const ReverseSplitWithPrimal = ReverseModeSplit{true,0,true}()

"""
    ReverseSplitModified(mode, Val((f, args...)))

Says which of the function and its arguments may be overwritten between the two passes. `false` is
a promise, which spares the tape a copy.
"""
function ReverseSplitModified(::ReverseModeSplit{Primal,Width}, ::Val{M}) where {Primal,Width,M}
    return ReverseModeSplit{Primal,Width,M}()
end

"The split mode for batches of `W` derivatives."
function ReverseSplitWidth(::ReverseModeSplit{Primal,<:Any,M}, ::Val{W}) where {Primal,M,W}
    return ReverseModeSplit{Primal,W,M}()
end

returning(::ForwardMode, ::Val{P}) where {P} = ForwardMode{P}()
returning(::ReverseMode, ::Val{P}) where {P} = ReverseMode{P}()
returning(::ReverseModeSplit{<:Any,W,M}, ::Val{P}) where {W,M,P} = ReverseModeSplit{P,W,M}()

"The mode that also returns the function's result."
WithPrimal(mode::Mode) = returning(mode, Val(true))
"The mode that does not return the function's result."
NoPrimal(mode::Mode) = returning(mode, Val(false))

needs_primal(::Union{ForwardMode{P},ReverseMode{P},ReverseModeSplit{P}}) where {P} = P

"Gives `mode`: activity is always decided at run time where it has to be."
set_runtime_activity(mode::Mode, _=true) = mode
clear_runtime_activity(mode::Mode) = mode
"Gives `mode`: a zero derivative always stays zero."
set_strong_zero(mode::Mode, _=true) = mode
clear_strong_zero(mode::Mode) = mode
