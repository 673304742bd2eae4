@testset "the examples of docs/julia.md run" begin
    page = read(joinpath(@__DIR__, "..", "..", "..", "docs", "julia.md"), String)
    examples = [found[1] for found in eachmatch(r"^```julia\n(.*?)^```"ms, page)]
    @test length(examples) >= 3
    scope = Module()
    for example in examples
        @test (include_string(scope, example); true)
    end
end
