abstract type Shape end
struct Disc <: Shape
    radius::Float64
end
mutable struct Slab <: Shape
    sides::Vector{Float64}
    uses::Int
end
area(s::Disc) = π * s.radius^2
area(s::Slab) = (s.uses += 1; prod(s.sides))

struct Branch
    weight::Float64
    children::Vector{Branch}
end
weigh(b::Branch) = b.weight * (1 + sum(weigh, b.children; init=0.0))

mutable struct Cell
    value::Float64
    next::Union{Nothing,Cell}
end

Base.@kwdef struct Options{T}
    rate::T = 0.5
    kind::Symbol = :square
    floor::Union{Nothing,Float64} = nothing
    label::String = "none"
end

struct Overflowed <: Exception
    by::Float64
end

struct Halving
    start::Float64
    count::Int
end
Base.iterate(h::Halving, (x, k)=(h.start, 0)) = k == h.count ? nothing : (x, (x / 2, k + 1))

struct Noise
    width::Float64
end
Base.rand(rng::AbstractRNG, noise::Noise) = noise.width * randn(rng)

@enum Phase solid liquid
level::Float64 = 1.5
scratch = zeros(2)
const CALLS = Ref(0)

@testset "structs, unions and dispatch" begin
    @test agrees(shapes -> sum(area, shapes), Shape[Disc(0.7), Slab([0.3, 1.2], 0), Disc(0.2)])
    @test agrees(weigh, Branch(0.5, [Branch(0.3, []), Branch(-0.8, [Branch(1.1, [])])]))
    @test agrees(sample(4)) do x
        head = nothing
        for v in x
            head = Cell(v, head)
        end
        total = 1.0
        while head !== nothing
            total, head = total * head.value + 1, head.next
        end
        total
    end
    @test agrees(Options(rate=0.3, floor=0.1), 0.8) do options, x
        y = options.kind === :square && options.label == "none" ? x^2 : x
        options.rate * y + something(options.floor, 0)
    end
    @test agrees((x, phase) -> phase == liquid ? x^3 : x, 0.7, Const(liquid))
    @test agrees(x -> sum(v -> v isa Missing ? 0.0 : v^2, Union{Missing,Float64}[x, missing, 2x]), 0.7)
    @test agrees(x -> sum(Real[x, 2, x * x, 1.5f0]), 0.7)
    @test agrees((p, name) -> getproperty(p, name)^2, (a=0.5, b=0.7), Const(:b))
    @test agrees((x, k) -> (sin, cos, abs2)[k](x), 0.7, Const(2))
    @test agrees((x, T) -> sum(T[x, 2x])^2, 0.7, Const(Float64))
end

@testset "closures, tuples and keywords" begin
    @test agrees(sample(3)) do x
        total = Ref(0.0)
        foreach(v -> total[] = total[] * v + v, x)
        total[]
    end
    @test agrees(0.4) do x
        count, y = 0, x
        step!() = (count += 1; y = sin(y) * count)
        step!(), step!()
        y
    end
    @test agrees(p -> (q = merge(p, (c=p.a * p.b,)); sum(map(abs2, values(q)))), (a=0.5, b=0.7))
    @test agrees(t -> sum(ntuple(k -> t[k] * t[4-k], 3)) + prod(t .+ 1), (0.2, 0.5, 0.9))
    scaled(x; by=2, rest...) = by * x + sum(values(rest); init=0.0)
    @test agrees(x -> scaled(x; by=x, extra=x^3), 0.6)
    @test agrees(x -> hypot(x...) + +(x...) + (sin ∘ first)(x), sample(2))
    @test agrees(x -> sum(abs2, hcat([x .* k for k in 1:3]...)), sample(2))
    @test agrees(x -> (total = 0.0; for v in Halving(x, 4); total += v^2; end; total), 0.9)
    fibonacci(x, n) = n < 2 ? x^n : x * fibonacci(x, n - 1) + fibonacci(x, n - 2)
    @test agrees(fibonacci, 0.7, Const(6))
end

@testset "loops" begin
    @test agrees(sample(6), sample(6)) do x, y
        total = 0.0
        for (k, (a, b)) in enumerate(zip(x, y))
            k == 2 && continue
            total += k * a * b
            k == 5 && break
        end
        for i in 6:-2:1, j in 1:i
            total += x[i] * y[j]
        end
        @inbounds @simd for i in eachindex(x, y)
            total += x[i]^2
        end
        total
    end
    @test agrees(A -> sum(A[I] * I[1] for I in CartesianIndices(A)) + sum(v^2 for v in A if v > 0), sample(2, 3))
    @test agrees(x -> sum(a * b for (a, b) in Iterators.product(x, x)) + sum(Iterators.flatten((x, x))), sample(3))
    @test agrees((x, n) -> (y = x; for _ in 1:last(5:n); y *= x; end; y), 0.7, Const(2))
    @test agrees(2.0) do x
        root = x
        while abs(root^2 - x) > 1e-14
            root = (root + x / root) / 2
        end
        root
    end
end

@testset "errors that are caught" begin
    @test agrees(sample(4)) do x
        total = 0.0
        for i in 1:5
            try
                total += x[i]^2
                i == 2 && throw(Overflowed(3x[i]))
                total += log(i == 3 ? -1.0 : 2 + x[i])
            catch error
                total += error isa Overflowed ? error.by : error isa BoundsError ? x[1] :
                         error isa DomainError ? 2x[2] : rethrow()
            finally
                total *= 1.5
            end
        end
        total
    end
    @test agrees(x -> try x * parse(Float64, "no") catch; x^2 end, 0.7)
end

@testset "inactive code runs in Julia" begin
    @test agrees(0.7, Const(Dict(:a => 2.0, :b => 3.0)), Const("1.5 2.5")) do x, table, text
        seen = Set{Int}()
        push!(seen, 3)
        x^length(seen) * sum(values(table)) + get(table, :c, 4.0) * x^2 + x * parse(Float64, split(text)[2])
    end
    @test agrees(x -> (rng = Xoshiro(1); sum(x .* randn(rng, 2)) * rand(rng)), sample(2))
    @test agrees(x -> x^2 * ccall(:abs, Cint, (Cint,), -3) + ccall(:erf, Float64, (Float64,), x), 0.7)
    @test agrees(noise -> rand(Xoshiro(2), noise)^2, Noise(0.4))
    io = IOBuffer()
    @test gradient(Reverse, x -> (println(io, "at $x"); sum(abs2, x)), [1.0, 2.0]) == ([2.0, 4.0],)
    @test String(take!(io)) == "at [1.0, 2.0]\n"
    @test @test_logs((:info, "seen"), gradient(Reverse, x -> (@info("seen", x); x^2), 3.0)) == (6.0,)
end

@testset "globals" begin
    @test agrees(x -> (CALLS[] += 1; level * x^2), 0.7)
    @test agrees(x -> (scratch .= x .^ 2; sum(scratch) * scratch[1]), sample(2))
    CALLS[] = 0
    gradient(Reverse, x -> (CALLS[] += 1; global level = 2.5; x), 1.0)
    @test (CALLS[], level) == (1, 2.5)
end
