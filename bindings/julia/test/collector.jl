mutable struct Holder
    inner::Vector{Float64}
    next::Union{Nothing,Holder}
end

@noinline is_alive(weak::WeakRef) = weak.value !== nothing

refill!(h, x) = (h.inner = x .^ 2; nothing)

@testset "new shadows are Julia's objects, and survive in old ones" begin
    h, dh = Holder(zeros(2), nothing), Holder(zeros(2), nothing)
    GC.gc(), GC.gc(false)
    autodiff(Forward, refill!, Const, Duplicated(h, dh), Duplicated([1.0, 2.0], ones(2)))
    GC.gc(false)
    foreach(_ -> fill(NaN, 2), 1:10_000)
    @test (h.inner, push!(dh.inner, 0.0)) == ([1.0, 4.0], [2.0, 4.0, 0.0])
end

@testset "a tape keeps what it needs, until it is dropped" begin
    f(x, k) = (GC.gc(false); sum(x .* x .* k))
    forward, reverse = autodiff_thunk(ReverseSplitModified(ReverseSplitNoPrimal, Val((false, false, false))),
                                      Const{typeof(f)}, Active, Duplicated{Vector{Float64}}, Const{Vector{Float64}})
    dx, tapes = zeros(1000), Any[]
    @noinline function start!()
        k = fill(3.0, 1000)
        push!(tapes, forward(Const(f), Duplicated(ones(1000), dx), Const(k))[1])
        return WeakRef(k)
    end
    used, dropped = start!(), start!()
    GC.gc()
    @test is_alive(used) && is_alive(dropped)
    reverse(Const(f), Duplicated(ones(1000), dx), Const(zeros(1000)), 1.0, tapes[1])
    @test dx == fill(6.0, 1000)
    tapes[2] = nothing
    GC.gc(), GC.gc()
    @test !is_alive(used) && !is_alive(dropped)
end

@testset "dropped tapes do not pile up" begin
    long(x) = (for _ in 1:2_000_000; x = x * (1 - x) * 3; end; x)
    forward, _ = autodiff_thunk(ReverseSplitNoPrimal, Const{typeof(long)}, Active, Active{Float64})
    before = Adjoin.Runtime.resident_bytes()
    foreach(_ -> forward(Const(long), Active(0.3)), 1:120)
    @test Adjoin.Runtime.resident_bytes() - before < 1200 << 20
    GC.gc()
end

@testset "a long list takes no stack" begin
    head = foldl((next, k) -> Holder([1.0], next), 1:50_000; init=nothing)
    total(h) = (s = 0.0; while h !== nothing; s += h.inner[1]^2; h = h.next; end; s)
    @test gradient(Reverse, total, head)[1].next.next.inner == [2.0]
end
