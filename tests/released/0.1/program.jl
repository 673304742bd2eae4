# A program written against release 0.1, which uses each of its Julia names.
using Adjoin, Adjoin.EnzymeRules

cubes(x) = x[1]^3 + x[2]^3
x, slope = [1.0, 2.0], [3.0, 12.0]
zeroed() = make_zero(x)

@assert gradient(Reverse, cubes, x) == (slope,)
@assert gradient!(Reverse, zeroed(), cubes, x) == (slope,)
@assert vec(jacobian(Forward, cubes, x; chunk=Val(2))[1]) == slope
@assert hvp(cubes, x, ones(2)) == [6, 12]
product, dx = zeroed(), zeroed()
hvp!(product, cubes, x, ones(2))
hvp_and_gradient!(product, dx, cubes, x, ones(2))
@assert product == [6, 12] && dx == slope
make_zero!(dx)
remake_zero!(product)
@assert dx == product == [0, 0]

mode = clear_strong_zero(set_strong_zero(clear_runtime_activity(set_runtime_activity(Reverse))))
for marked in (Duplicated(x, zeroed()), DuplicatedNoNeed(x, zeroed()))
    @assert marked isa Annotation && autodiff(mode, cubes, Active, marked) == ((nothing,),)
    @assert marked.val === x && marked.dval == slope
end
@assert autodiff_deferred(ReverseWithPrimal, Const(abs2), Active, Active(3.0)) == ((6.0,), 9.0)
@assert autodiff(ForwardWithPrimal, cubes, Duplicated(x, ones(2))) == (15.0, 9.0)
@assert collect(autodiff(Forward, cubes, BatchDuplicated(x, onehot(x)))[1]) == slope
@assert BatchDuplicatedNoNeed <: Annotation && BatchMixedDuplicated <: Annotation
pair = MixedDuplicated((2.0, x), Ref((0.0, zeroed())))
autodiff(Reverse, p -> p[1] * p[2][2], Active, pair)
@assert pair.dval[] == (2.0, [0, 2])

for split in (ReverseSplitWithPrimal, ReverseSplitWidth(ReverseSplitModified(ReverseSplitNoPrimal, Val(true)), Val(1)))
    types = (Const{typeof(abs2)}, Active, Active{Float64})
    forward, pull_back = autodiff_thunk(split, types...)
    tape, _, _ = forward(Const(abs2), Active(3.0))
    @assert tape isa tape_type(split, types...)
    @assert pull_back(Const(abs2), Active(3.0), 1.0, tape) == ((6.0,),)
end

@assert gradient(Reverse, v -> within_autodiff() ? v * ignore_derivatives(v) : 0.0, 3.0) == (3.0,)

ruled(v) = v
frozen(v) = v
EnzymeRules.inactive(::typeof(frozen), _...) = nothing
function EnzymeRules.forward(config::FwdConfig, ::Const{typeof(ruled)}, ::Type, v::Duplicated)
    return needs_primal(config) ? Duplicated(v.val, 5v.dval) : 5v.dval
end
function EnzymeRules.augmented_primal(config::RevConfigWidth{1}, ::Const{typeof(ruled)}, ::Type{<:Active}, v::Active)
    return AugmentedReturn(needs_primal(config) ? v.val : nothing, nothing, 7.0 * width(config))
end
EnzymeRules.reverse(::RevConfig, ::Const{typeof(ruled)}, dy::Active, tape, ::Active) = (tape * dy.val,)
@assert autodiff(Forward, v -> ruled(v) + frozen(v), Duplicated(1.0, 1.0)) == (5.0,)
@assert gradient(Reverse, v -> ruled(v) + frozen(v), 1.0) == (7.0,)
@assert all(f -> f isa Function, (needs_shadow, overwritten, runtime_activity, strong_zero, EnzymeRules.inactive_type))
@assert FwdConfigWidth{1} <: FwdConfig

@assert Adjoin.NoPrimal(Adjoin.WithPrimal(Reverse)) === Reverse
@assert Adjoin.UnsupportedError <: Adjoin.AdjoinError && Adjoin.ActivityError <: Adjoin.AdjoinError
@assert Adjoin.cache_stats().compiled >= 0
