@testset "the program of each release runs" begin
    folder = joinpath(@__DIR__, "..", "..", "..", "tests", "released")
    programs = filter(isfile, joinpath.(readdir(folder; join=true), "program.jl"))
    @test !isempty(programs)
    for program in programs
        @test (Base.include(Module(), program); true)
    end
end
