using Base.Threads: @spawn, @threads, Atomic, SpinLock, atomic_add!

mutable struct Tally
    @atomic total::Float64
    @atomic count::Int
end

mutable struct Ledger
    entries::Vector{Int}
    count::Int
end

@testset "parallel loops" begin
    @test agrees(sample(40), 0.7) do x, a
        y = similar(x)
        @threads for i in eachindex(x)
            y[i] = a * x[i] * x[mod1(i + 1, 40)]
        end
        sum(abs2, y)
    end
    @test agrees(sample(20)) do x
        sums = zeros(Threads.maxthreadid())
        @threads :static for v in x
            sums[Threads.threadid()] += v^2
        end
        sum(sums)
    end
end

@testset "locks and atomics" begin
    @test agrees(sample(30), Const(SpinLock())) do x, spin
        product, total, guard = Ref(1.0), Atomic{Float64}(0.0), ReentrantLock()
        @threads for i in 1:30
            lock(() -> product[] *= 1 + x[i] / 4, guard)
            @lock spin atomic_add!(total, x[i]^2)
        end
        product[] + total[]
    end
    @test agrees(Tally(0.5, 0), sample(30)) do tally, x
        @threads for v in x
            @atomic tally.total += v^2
            @atomic tally.count += 1
        end
        old = @atomicswap tally.total = x[1]
        @atomicreplace tally.count 30 => 2
        old * tally.total * tally.count
    end
end

@testset "tasks" begin
    @test agrees(x -> sum(fetch.([@spawn sum(abs2, x) * k for k in 1:3])), sample(3))
    @test agrees(sample(4)) do x
        y = zeros(2, 4)
        @sync for j in 1:4
            @spawn for i in 1:2
                @spawn y[i, j] = i * x[j]^2
            end
        end
        sum(abs2, y)
    end
    @test agrees(x -> try fetch(@spawn sqrt(-x))::Float64 catch; x^2 end, 0.7)
    @test_throws DomainError gradient(Reverse, x -> fetch(@spawn sqrt(-x))::Float64, 0.7)
end

@testset "calls on many threads share locks, atomics and what those guard" begin
    guard, ledger, tally = ReentrantLock(), Ledger(Int[], 0), Tally(0.0, 0)
    function work(x, k)
        @atomic tally.count += 1
        lock(() -> (push!(ledger.entries, k); ledger.count += 1; yield()), guard)
        k * x^2
    end
    slopes = fetch.([@spawn gradient(Reverse, work, 0.5, k)[1] for k in 1:100])
    @test slopes == 1:100
    @test (sort(ledger.entries), ledger.count, tally.count) == (1:100, 100, 100)
end
