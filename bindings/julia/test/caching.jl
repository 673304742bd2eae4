# Each of these needs processes of its own.

function in_new_process(code::String, cache::String, packages::String...)
    environment = ["ADJOIN_CACHE_DIR" => cache, "ADJOIN_CACHE" => "on",
                   "JULIA_LOAD_PATH" => join([packages...; Base.load_path()], ':')]
    isempty(packages) || push!(environment, "JULIA_DEPOT_PATH" => join([joinpath(packages[1], "depot"); DEPOT_PATH], ':'))
    return readchomp(addenv(`$(Base.julia_cmd()) --startup-file=no -e $code`, environment...))
end

@testset "a second process compiles nothing" begin
    code = """
    using Adjoin
    mutable struct Gain; factor::Float64; end
    (gain::Gain)(x) = gain.factor * x
    const BIAS = [0.5]
    chain(layers, x) = foldl((h, layer) -> layer(h), layers; init=x) + BIAS[1] * x * length("ab")
    print(gradient(Reverse, chain, Any[Gain(3.0), x -> x^2], 2.0)[2], " ", Adjoin.cache_stats().compiled > 0)
    """
    mktempdir() do cache
        @test in_new_process(code, cache) == "37.0 true"
        @test in_new_process(code, cache) == "37.0 false"
    end
end

@testset "a package keeps the gradients that it took while it was precompiled" begin
    mktempdir() do folder
        mkpath(joinpath(folder, "Fitted", "src"))
        write(joinpath(folder, "Fitted", "src", "Fitted.jl"), """
        module Fitted
        using Adjoin
        loss(A, B) = sum(Any[abs2][1](x) for x in A * B)
        slope(A, B) = gradient(Reverse, loss, A, Const(B))[1]
        slope(ones(2, 2), ones(2, 2))
        end
        """)
        in_new_process("using Fitted", joinpath(folder, "first"), folder)
        code = """
        using Fitted
        A, B = [1.0 2; 3 4], [0.0 1; 1 0]
        print(Fitted.slope(A, B), " ", Fitted.Adjoin.cache_stats().compiled, " ", A * B, " ", Fitted.loss(A, B))
        """
        @test in_new_process(code, joinpath(folder, "second"), folder) == "[2.0 4.0; 6.0 8.0] 0 [2.0 1.0; 4.0 3.0] 30.0"
    end
end
