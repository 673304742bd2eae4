# Runs while the package is precompiled, so that Julia's compiler and Adjoin's are ready in its image.

module Workload

using LinearAlgebra
using ..Adjoin
using ..Adjoin: Compiler, InternalError, Runtime

mutable struct Layer
    weights::Matrix{Float64}
    shift::Union{Nothing,Float64}
    @atomic calls::Int
end

const SCALE = [2.0]

function dense(p, x; power=2)
    h = tanh.(p.W * x .+ p.b)
    return sum(abs2, h[:, 1]) / size(x, 2) + sum([sqrt(v^power + SCALE[1]) for v in h]) + dot(p.b, p.b)
end

function mixed(layers, x, guard, table)
    kept = Float64[]
    for layer in layers
        @atomic layer.calls += 1
        try
            @lock guard push!(kept, x * layer.weights[table[:index]] + something(layer.shift, 0))
        catch error
            error isa BoundsError || rethrow()
        end
    end
    Threads.@threads for k in 1:1
        kept[k] = smooth(kept[k])
    end
    return sum(kept) * fetch(Threads.@spawn x)
end

smooth(x) = x
EnzymeRules.forward(_, ::Const{typeof(smooth)}, ::Type, x::Duplicated) = x
EnzymeRules.augmented_primal(_, ::Const{typeof(smooth)}, ::Type, x::Active) =
    EnzymeRules.AugmentedReturn(x.val, nothing, nothing)
EnzymeRules.reverse(_, ::Const{typeof(smooth)}, dy::Active, _, ::Active) = (dy.val,)

cubes(x) = x[1]^3 * log(x[2])

function differentiate_some()
    x = [1.0, 2.0]
    gradient(Reverse, dense, (W=ones(2, 2), b=x), Const(ones(2, 2)))
    gradient(ReverseWithPrimal, mixed, Any[Layer(ones(1, 1), 1.0, 0)], 1.0, Const(ReentrantLock()),
             Const(Dict(:index => 1)))
    autodiff(Forward, smooth, Duplicated(1.0, 1.0))
    autodiff(Reverse, *, Active, Active(1.0), Const(2.0))
    hvp(cubes, x, copy(x))
    jacobian(Forward, reverse, ones(4))
    marks = (Const(cubes), Duplicated(x, zero(x)))
    forward, pull_back = autodiff_thunk(ReverseSplitWithPrimal, typeof(marks[1]), Active, typeof(marks[2]))
    pull_back(marks..., 1.0, forward(marks...)[1])
    for (f, given) in ((cubes, -x), (cubes, [1.0]), (hash, 1.0), (x -> Dict(1 => x)[1], 1.0))
        try
            gradient(Reverse, f, given)
        catch error
            sprint(showerror, error)
        end
    end
end

function run()
    has_library = try
        Runtime.open_session!(nothing)
        true
    catch error
        error isa InternalError || rethrow()
        false
    end
    if has_library
        differentiate_some()
    else
        parameters = NamedTuple{(:W, :b),Tuple{Matrix{Float64},Vector{Float64}}}
        Compiler.entry_for(Any[typeof(dense), parameters, Matrix{Float64}], false, Compiler.SEEDED)
    end
    # So that the check of what a later world has changed is compiled too.
    Compiler.Inference.is_current(Compiler.context().cache, Compiler.context().world)
    Runtime.reset!()
end

end

Runtime.is_precompiling() && Workload.run()
