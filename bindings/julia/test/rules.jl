using .EnzymeRules: AugmentedReturn, FwdConfig, RevConfig, RevConfigWidth, needs_primal, needs_shadow

# Each rule differs from the true derivative, to show that it was used.
const RULE_CALLS = Ref(0)

cube(x; by=1) = by * x^3
function EnzymeRules.forward(::FwdConfig, f::Const{typeof(cube)}, ::Type{<:Duplicated}, x::Duplicated; by=1)
    return Duplicated(f.val(x.val; by), 10by * x.dval)
end
function EnzymeRules.augmented_primal(config::RevConfigWidth{1}, f::Const{typeof(cube)}, ::Type{<:Active}, x::Active; by=1)
    RULE_CALLS[] += 1
    return AugmentedReturn(needs_primal(config) ? f.val(x.val; by) : nothing, nothing, 2x.val)
end
function EnzymeRules.reverse(::RevConfigWidth{1}, ::Const{typeof(cube)}, dy::Active, tape, x::Active; by=1)
    RULE_CALLS[] += 1
    return (by * tape * dy.val,)
end

# The tape holds the result's shadow, which the caller adds to afterwards.
stretch(x, factors) = x .* factors
function EnzymeRules.augmented_primal(config::RevConfig, f::Const{typeof(stretch)}, ::Type{<:Duplicated}, x::Duplicated, factors::Const)
    y = f.val(x.val, factors.val)
    dy = zero(y)
    return AugmentedReturn(y, dy, dy)
end
function EnzymeRules.reverse(::RevConfig, ::Const{typeof(stretch)}, ::Type{<:Duplicated}, dy, x::Duplicated, factors::Const)
    x.dval .+= 100 .* dy .* factors.val
    return (nothing, nothing)
end

square!(y, x) = (y .= x .^ 2; y)
function EnzymeRules.augmented_primal(config, f::Const{typeof(square!)}, ::Type{<:Const}, y::Duplicated, x::Duplicated)
    kept = EnzymeRules.overwritten(config)[3] ? copy(x.val) : nothing
    f.val(y.val, x.val)
    return AugmentedReturn(nothing, nothing, kept)
end
function EnzymeRules.reverse(config, ::Const{typeof(square!)}, ::Type{<:Const}, kept, y::Duplicated, x::Duplicated)
    x.dval .+= 7 .* kept .* y.dval
    make_zero!(y.dval)
    return (nothing, nothing)
end

lopsided(x) = x^2
EnzymeRules.augmented_primal(_, f::Const{typeof(lopsided)}, ::Type, x::Active) = AugmentedReturn(f.val(x.val), nothing, nothing)

misshapen(x) = x^2
EnzymeRules.forward(_, ::Const{typeof(misshapen)}, ::Type, x::Duplicated) = x.dval

const REMEMBERED = Dict{Int,Float64}()
remember(x) = (REMEMBERED[1] = x; 2x)
EnzymeRules.inactive(::typeof(remember), _...) = nothing

struct Settings
    gain::Float64
end
EnzymeRules.inactive_type(::Type{Settings}) = true

late(x) = x^2

@testset "scalar rules" begin
    @test autodiff(Forward, x -> cube(x) + cube(x; by=2), Duplicated(3.0, 1.0)) == (30.0,)
    @test gradient(Reverse, x -> sum(cube.(x)), [1.0, 3.0]) == ([2.0, 6.0],)
    @test RULE_CALLS[] == 4
    @test gradient(Reverse, x -> cube(x; by=2) + cube(2.0), 3.0) == (12.0,)
    @test gradient(Reverse, x -> Any[cube][1](x), 3.0) == (6.0,)
end

@testset "rules for arrays" begin
    @test gradient(Reverse, (x, k) -> sum(abs2, stretch(x, k)), [1.0, 2.0], Const([1.0, 3.0])) == ([200.0, 3600.0], nothing)
    # No method takes two shadows, so this is the body's derivative.
    @test agrees((x, k) -> sum(abs2, stretch(x, k)), sample(2), sample(2))
    @test gradient(Reverse, x -> (y = similar(x); square!(y, x); x .= 0; sum(y)), [1.0, 2.0]) == ([7.0, 14.0],)
end

@testset "incomplete and wrong rules" begin
    @test gradient(Reverse, lopsided, 3.0) == (6.0,)
    @test_throws "the rule's `forward` gives a Float64" autodiff(Forward, misshapen, Duplicated(3.0, 1.0))
end

@testset "constants" begin
    @test gradient(Reverse, x -> x * remember(x), 3.0) == (6.0,)
    @test REMEMBERED == Dict(1 => 3.0)
    @test gradient(Reverse, x -> x[1] * ignore_derivatives(x[1]) + x' * ignore_derivatives(x), [2.0]) == ([4.0],)
    @test gradient(Reverse, p -> p.x * p.settings.gain, (x=2.0, settings=Settings(5.0)))[1].x == 5.0
    @test gradient(Reverse, x -> within_autodiff() ? 2x : x, 1.0) == (2.0,) && !within_autodiff()
end

@testset "a new rule is used" begin
    twice(x) = 2late(x)
    @test gradient(Reverse, twice, 3.0) == (12.0,)
    @eval EnzymeRules.inactive(::typeof(late), _) = nothing
    @test gradient(Reverse, twice, 3.0) == (0.0,)
end
