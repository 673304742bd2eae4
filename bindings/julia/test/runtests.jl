# `julia runtests.jl [FILE...]` runs the tests of those files, such as `rules`, or else of all.
using Adjoin, LinearAlgebra, Random, SparseArrays, Test

include("oracle.jl")

const FILES = ["interface", "language", "arrays", "numbers", "linear_algebra", "rules", "threads", "errors",
               "collector", "caching", "manual", "released"]

@testset "Adjoin" verbose = true begin
    @testset "$file" for file in (isempty(ARGS) ? FILES : ARGS)
        include(file * ".jl")
    end
end
