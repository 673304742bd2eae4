"Custom derivatives, with the names and call shapes of Enzyme.jl's module of this name."
module EnzymeRules

import ..needs_primal

export AugmentedReturn, FwdConfig, FwdConfigWidth, RevConfig, RevConfigWidth
export needs_primal, needs_shadow, overwritten, runtime_activity, strong_zero, width

"""
    forward(config, f::Annotation, RT::Type{<:Annotation}, args::Annotation...; kwargs...)

Add a method to replace the forward derivative of `f.val`. It gives `Duplicated(y, dy)`.
"""
function forward end

"""
    augmented_primal(config, f::Annotation, RT::Type{<:Annotation}, args::Annotation...; kwargs...)

The first half of a reverse rule. It runs in place of the call, and gives an `AugmentedReturn`.
"""
function augmented_primal end

"""
    reverse(config, f::Annotation, dret, tape, args::Annotation...; kwargs...)

The second half. `dret` is an `Active` adjoint, or else the result's activity. It updates shadows,
and gives a tuple with the derivative of each `Active` argument and `nothing` for any other.
"""
function reverse end

"Add a method for `(::typeof(f), args...)` to say that those calls have no derivative."
function inactive end

"The same as `inactive`."
function inactive_noinl end

"Return `true` for a type whose values never have a derivative."
inactive_type(::Type) = false

struct FwdConfig{NeedsPrimal,NeedsShadow,Width,RuntimeActivity,StrongZero} end
struct RevConfig{NeedsPrimal,NeedsShadow,Width,Overwritten,RuntimeActivity,StrongZero} end
const FwdConfigWidth{Width} = FwdConfig{<:Any,<:Any,Width}
const RevConfigWidth{Width} = RevConfig{<:Any,<:Any,Width}
const Config{P,S,W} = Union{FwdConfig{P,S,W},RevConfig{P,S,W}}

needs_primal(::Config{P}) where {P} = P
needs_shadow(::Config{<:Any,S}) where {S} = S
width(::Config{<:Any,<:Any,W}) where {W} = W
overwritten(::RevConfig{<:Any,<:Any,<:Any,O}) where {O} = O
runtime_activity(::Config) = false
strong_zero(::Config) = false

"What `augmented_primal` gives: the result, its shadow, and a value for `reverse`."
struct AugmentedReturn{Primal,Shadow,Tape}
    primal::Primal
    shadow::Shadow
    tape::Tape
end

primal_type(config::Config, RT::Type) = needs_primal(config) ? eltype(RT) : Nothing
shadow_type(config::Config, RT::Type) = needs_shadow(config) ? eltype(RT) : Nothing
function augmented_rule_return_type(config::RevConfig, RT::Type, Tape::Type=Any)
    return AugmentedReturn{primal_type(config, RT),shadow_type(config, RT),Tape}
end

end
