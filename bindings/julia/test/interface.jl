rosenbrock(x) = sum(100 * (x[i+1] - x[i]^2)^2 + (1 - x[i])^2 for i in 1:length(x)-1)

function take_and_clear(A, v)
    res = A[1] * v
    A[1] = 0
    res
end

@testset "autodiff" begin
    @test @inferred(autodiff(Reverse, *, Active, Active(3.0), Const(2.0))) == ((2.0, nothing),)
    @test autodiff(set_strong_zero(ReverseWithPrimal), abs2, Active(3.0f0)) == ((6.0f0,), 9.0f0)
    @test autodiff(Reverse, p -> p.a * p.b^2, Active((a=2.0, b=3.0))) == (((a=9.0, b=12.0),),)
    @test autodiff(Forward, x -> [x, x^2], Duplicated(3.0, 1.0)) == ([1.0, 6.0],)
    @test autodiff(ForwardWithPrimal, x -> x > 0 ? 1 : x, Duplicated, Duplicated(3.0, 1.0)) == (0, 1)
    @test autodiff(Forward, x -> nothing, Duplicated(3.0, 1.0)) == ()
    @test autodiff(x -> x^3, Reverse, Active(2.0)) == ((12.0,),)
    @test Tuple(autodiff(Forward, *, BatchDuplicated(2.0, (1.0, 0.0)), BatchDuplicated(5.0, (0.0, 1.0)))[1]) == (5.0, 2.0)

    w = [2.0]
    f = x -> w[1] * x^2
    df = make_zero(f)
    @test autodiff(Reverse, Duplicated(f, df), Active, Active(3.0)) == ((12.0,),)
    @test df.w == [9.0]

    shadow = Ref((0.0, [0.0]))
    autodiff(Reverse, t -> t[1] * t[2][1], Active, MixedDuplicated((2.0, [5.0]), shadow))
    @test shadow[] == (5.0, [2.0])
    @test_logs (:warn, r"MixedDuplicated") autodiff(Reverse, t -> t[1] * t[2][1], Active, Duplicated((2.0, [5.0]), (0.0, [0.0])))
end

@testset "split mode" begin
    A, dA = [2.2], [0.0]
    forward, reverse = autodiff_thunk(ReverseSplitWithPrimal, Const{typeof(take_and_clear)}, Active,
                                      Duplicated{typeof(A)}, Active{Float64})
    marks = (Const(take_and_clear), Duplicated(A, dA), Active(3.3))
    tape, result, _ = forward(marks...)
    GC.gc()
    @test reverse(marks..., 1.0, tape) == ((nothing, 2.2),)
    @test (result, dA, A) == (2.2 * 3.3, [3.3], [0.0])
    @test_throws "pulled back already" reverse(marks..., 1.0, tape)

    # The result is seeded in place, through whatever holds it.
    nest(x) = Any[x .^ 2, Ref(x[1]^3), x[2]]
    x, dx = [2.0, 3.0], zeros(2)
    forward, reverse = autodiff_thunk(ReverseSplitWithPrimal, Const{typeof(nest)}, Duplicated, Duplicated{typeof(x)})
    tape, y, dy = forward(Const(nest), Duplicated(x, dx))
    @test y[1] == [4.0, 9.0]
    dy[1][2], dy[2][], dy[3] = 1.0, 10.0, 100.0
    x .= NaN
    reverse(Const(nest), Duplicated(x, dx), tape)
    @test dx == [120.0, 106.0]

    forward, reverse = autodiff_thunk(ReverseSplitWidth(ReverseSplitNoPrimal, Val(2)), Const{typeof(sin)}, Active, Active{Float64})
    @test reverse(Const(sin), Active(0.0), (1.0, 2.0), forward(Const(sin), Active(0.0))[1]) == (((1.0, 2.0),),)
end

@testset "gradient and jacobian" begin
    x = sample(11)
    want = differences(rosenbrock, Any[x])
    @test gradient(Reverse, rosenbrock, x)[1] ≈ want
    @test gradient(Forward, rosenbrock, x)[1] ≈ want
    @test gradient(ForwardWithPrimal, rosenbrock, x; chunk=Val(2)).val ≈ rosenbrock(x)
    @test gradient!(Reverse, ones(11), rosenbrock, x)[1] ≈ want
    @test gradient(Reverse, (a, n, b) -> n * a' * b, x, 2, x) == (2x, nothing, 2x)
    @test gradient(Reverse, p -> p.w[1] * p.b, (w=[2.0], b=3.0, name="p")) == ((w=[3.0], b=2.0, name="p"),)
    @test gradient(Forward, v -> sum(Any[v[1], v[2]^2, v[3], v[4]]), ones(4)) == ([1.0, 2.0, 1.0, 1.0],)

    W = sample(2, 3)
    for mode in (Forward, Reverse)
        @test jacobian(mode, v -> W * v, x[1:3])[1] ≈ W
        @test jacobian(mode, (a, v) -> a * v, 2.0, [1.0, 3.0]) == ([1.0, 3.0], [2.0 0; 0 2])
    end
end

@testset "higher order" begin
    x, v = sample(4), sample(4)
    slope(k) = y -> gradient(Reverse, rosenbrock, y)[1][k]
    @test hvp(rosenbrock, x, v) ≈ [differences(slope(k), Any[x])' * v for k in 1:4]
    derivative(f, x) = autodiff_deferred(Reverse, Const(f), Active, Active(x))[1][1]
    @test autodiff(Forward, x -> derivative(sin, x), Duplicated(0.5, 1.0))[1] ≈ -sin(0.5)
    @test derivative(x -> x * derivative(y -> x * y^2, x), 2.0) == 24.0
    @test agrees(x -> sum(abs2, gradient(Reverse, rosenbrock, x)[1]) + autodiff(Forward, exp, Duplicated(x[1], x[2]))[1], x)
    @test jacobian(Forward, x -> gradient(Reverse, y -> y[1]^2 * y[2], x)[1], [1.0, 2.0]) == ([4.0 2; 2 0],)
end

@testset "make_zero" begin
    shared, indices = [1.0], [1, 2]
    z = make_zero((a=shared, b=Any[shared, 2.0f0, "s"], c=indices, d=Dict(1 => 3.0)))
    @test z == (a=[0.0], b=Any[[0.0], 0.0f0, "s"], c=[1, 2], d=Dict(1 => 0.0))
    @test z.a === z.b[1] !== shared && z.c === indices
    nested = Any[Ref(1.0), (2.0, [3.0])]
    make_zero!(nested)
    @test nested[1][] == 0 && nested[2] == (0.0, [0.0])
    @test_throws ArgumentError make_zero!((1.0, [2.0]))
end

inner_factor(x) = 2x
outer_product(x) = x * inner_factor(x)

@testset "a redefined method gives a new gradient" begin
    through_dispatch(x) = Any[inner_factor][1](x)
    both() = Base.invokelatest(() -> (gradient(Reverse, outer_product, 3.0)[1], gradient(Reverse, through_dispatch, 3.0)[1]))
    @test both() == (12.0, 2.0)
    @eval inner_factor(x::Float64) = 5x
    @test both() == (30.0, 5.0)
end
