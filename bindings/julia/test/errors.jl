using .Adjoin: ActivityError, UnsupportedError

function stash(x)
    table = Dict{Symbol,Float64}()
    table[:x] = x
    return table[:x]^2
end
const STASH_LINE = @__LINE__() - 3

bottomless(x, n) = n < 0 ? x : sin(bottomless(x, n + 1))

@testset "what cannot be differentiated names the line and a way out" begin
    refusal = thrown(() -> gradient(Reverse, x -> 2stash(x), 1.0))
    @test refusal isa UnsupportedError
    @test any(frame -> frame.name === :stash && frame.line == STASH_LINE, refusal.trace)
    @test contains(sprint(showerror, refusal), r"setindex!\(::Dict.*EnzymeRules.*errors\.jl:"s)

    @test_throws UnsupportedError gradient(Reverse, d -> d[:a]^2, Dict(:a => 1.0))
    @test_throws UnsupportedError gradient(Reverse, p -> try sum(p.d[1]) catch; 0.0 end, (d=Dict(1 => [1.0]),))
    @test_throws UnsupportedError gradient(Reverse, x -> reinterpret(Float64, reinterpret(Int, x) + 1), 1.0)
    @test_throws UnsupportedError gradient(Reverse, x -> Float64(big(x)^2), 1.0)
    @test_throws UnsupportedError gradient(Reverse, x -> Float64(Float16(x)), 1.0)
    @test_throws UnsupportedError gradient(Reverse, x -> ccall(:nextafter, Float64, (Float64, Float64), x, 9.0), 1.0)
    @test_throws UnsupportedError gradient(Reverse, A -> svdvals(A)[1], sample(2, 2))
    # Base has a shortcut for a diagonal matrix, which would lose the other derivatives.
    @test_throws UnsupportedError gradient(Reverse, A -> sum(exp(A)), [1.0 0; 0 2])
    @test_throws UnsupportedError gradient(Reverse, x -> (c = Channel{Float64}(1); put!(c, x); take!(c)), 1.0)
    @test gradient(Reverse, x -> x > 0 ? x^2 : stash(x), 3.0) == (6.0,)
end

@testset "the program's own errors are Julia's" begin
    slope(f, x) = thrown(() -> gradient(Reverse, f, x))
    @test slope(x -> @inbounds(x[3]), [1.0]) isa BoundsError
    @test contains(sprint(showerror, slope(x -> view(x, 1:1)[2], [1.0, 2.0])), r"errors\.jl.*\[2\]")
    @test slope(log, -1.0) isa DomainError
    @test slope(x -> x * Int(x), 1.5) == InexactError(:Int64, Int, 1.5)
    @test slope(x -> x * div(1, floor(Int, x)), 0.5) isa DivideError
    @test slope(x -> sum(x .+ [1.0, 2.0]), ones(3)) isa DimensionMismatch
    @test slope(A -> sum(A * A), ones(2, 3)) isa DimensionMismatch
    @test slope(A -> sum(A \ ones(2)), ones(2, 2)) isa SingularException
    @test slope(A -> logdet(cholesky(Symmetric(A))), -ones(2, 2)) isa PosDefException
    @test slope(x -> (@assert x < 0 "got $x"; x), 0.1).msg == "got 0.1"
    @test slope(x -> error("bad ", x), [1.0]).msg == "bad [1.0]"
    @test slope(x -> x * "text", 1.0) isa MethodError
    @test slope(x -> Any[x, "text"][2] + x, 1.0) isa MethodError
    @test slope(x -> x * Dict(1 => 2)[3], 1.0) == KeyError(3)
    @test slope(x -> sum(Vector{Vector{Float64}}(undef, 1)[1]) * x, 1.0) isa UndefRefError
    @test slope(x -> sum(fill(x, 1 << 45)), 1.0) isa OutOfMemoryError
    @test slope(x -> bottomless(x, 0), 1.0) isa StackOverflowError
    @test fetch(Threads.@spawn slope(x -> bottomless(x, 0), 1.0)) isa StackOverflowError

    # What the function did before it failed has happened, and the shadow is as it was.
    counter, dx = Ref(0), [1.0]
    @test_throws BoundsError autodiff(Reverse, (c, x) -> (c[] += 1; x[1] * x[2]), Const(counter), Duplicated([1.0], dx))
    @test (counter[], dx) == (1, [1.0])
end

@testset "wrong activities and shadows" begin
    x = [1.0, 2.0]
    @test_throws ActivityError autodiff(Reverse, sum, Active, Active(x))
    @test_throws ActivityError autodiff(Reverse, sin, Active, Duplicated(1.0, 0.0))
    @test_throws ActivityError autodiff(Forward, sin, Active(1.0))
    @test_throws ActivityError autodiff(Reverse, sin, Active, Active(big(1.0)))
    @test_throws r"argument 1.*shape" autodiff(Reverse, sum, Active, Duplicated(x, zeros(3)))
    @test_throws ActivityError autodiff(Reverse, sum, Active, Duplicated(x, x))
    @test_throws ActivityError gradient(Reverse, x -> 2x, x)
    @test_throws ActivityError autodiff(Forward, +, BatchDuplicated(1.0, (1.0, 2.0)), Duplicated(1.0, 1.0))
    @test_throws ArgumentError autodiff(Reverse, sin, 1.0)

    forward, reverse = autodiff_thunk(ReverseSplitNoPrimal, Const{typeof(prod)}, Active, Duplicated{typeof(x)})
    dx = zeros(2)
    start() = forward(Const(prod), Duplicated(x, dx))[1]
    @test_throws ArgumentError reverse(Const(prod), Duplicated(x, dx), start())
    @test_throws ActivityError reverse(Const(prod), Duplicated(x, zeros(2)), 1.0, start())
    tape = start()
    resize!(dx, 1000)
    @test_throws "resized" reverse(Const(prod), Duplicated(x, dx), 1.0, tape)
end
