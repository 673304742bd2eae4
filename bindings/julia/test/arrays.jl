@testset "broadcasts and views" begin
    @test agrees((A, v) -> sum(tanh.(A .* v .+ v[1]) ./ sum(abs2, A; dims=1)), sample(3, 2), sample(3))
    @test agrees(x -> (x .= 2 .* @view(x[end:-1:1]) .* x; @views x[2:4] .+= x[1:3]; sum(abs2, x)), sample(4))
    @test agrees(x -> sum(ifelse.(x .> 0, x .^ 2, -x)) + prod(x[x.<0.5]) + sum(x[[1, 3, 3]]), sample(5))
    @test agrees(x -> sum(abs2, (v -> v > 0 ? v : 0).(x)), [-0.5, 0.4, 0.8])
    @test agrees(sample(2, 3, 2, 1, 2)) do A
        B = reshape(A, 6, :)
        B[2, 1] *= A[end]
        sum(abs2, permutedims(A, (2, 1, 3, 5, 4))[:, 1, :, :, 1]) + sum(dropdims(A; dims=4)) * fill(A[1])[]
    end
    @test agrees(p -> sum(abs2, reshape(view(p, 1:6), 2, 3) * view(p, 7:9)), sample(9))
    @test agrees(A -> sum(norm, eachcol(A)) + sum(prod, eachrow(A)) + sum(abs2, vec(view(A, 1:2, :))), sample(3, 2))
end

@testset "reductions" begin
    @test agrees(x -> maximum(x) * minimum(abs, x) + findmax(x)[1] + extrema(x)[1] + x[argmin(x)], sample(5))
    @test agrees(A -> sum(abs2, maximum(A; dims=2) .* prod(A; dims=1)) + mapreduce(*, +, A, A), sample(3, 2))
    @test agrees(x -> sum(abs2, cumsum(x) .* cumprod(x)) + sum(diff(x) .^ 2) + foldr((a, b) -> a * b + 1, x), sample(4))
    @test agrees(x -> sum(sort(x; rev=true) .* (1:5)) + x[sortperm(x)[2]]^2 + count(>(0), x) * x[1], sample(5))
    @test agrees(A -> sum(sortslices(A; dims=1) .* [1 2; 3 4]), sample(2, 2))
    @test agrees(A -> sum(sum(A[i, j] * j for j in axes(A, 2))^2 for i in axes(A, 1)), sample(2, 3))
end

@testset "building arrays" begin
    @test agrees((x, a) -> sum(abs2, [a x[1]; x[2] 1] * [x; ]) + sum(abs2, [x; a; 2x]) + sum(abs2, hcat(x, x .^ 2)), sample(2), 0.4)
    @test agrees(x -> sum(abs2, [a * b for a in x, b in x]) + sum(map((a, k) -> a^k, x, 1:3)), sample(3))
    @test agrees(x -> sum(repeat(x, 2) .* (1:6)) + sum(circshift(reverse(x), 1) .* x) + sum(abs2, stack([x, 2x])), sample(3))
    @test agrees(xs -> sum(abs2, reduce(vcat, [x .* xs[1][1] for x in xs])), [sample(2), sample(3)])
    @test agrees(A -> sum(abs2, cat(A, 2A; dims=3)) + sum(abs2, copy(A')) + sum(abs2, filter(>(0), A)), sample(2, 3))
end

@testset "copies and reinterpretations" begin
    @test agrees(x -> (z = reinterpret(ComplexF64, x); z[1] *= z[2]; sum(reinterpret(Float64, z .^ 2))), sample(4))
    @test agrees(sample(2)) do x
        copies = deepcopy((a=x, b=[x], c=Ref(x[1])))
        copies.a[1] *= copies.c[]
        sum(abs2, copies.b[1]) + x[1]
    end
end

@testset "vectors that change length" begin
    @test agrees(sample(5)) do x
        v = Float64[]
        for a in x
            push!(v, a * sum(v; init=1.0))
        end
        append!(v, x)
        pushfirst!(v, pop!(v)^2)
        insert!(v, 3, popfirst!(v))
        deleteat!(v, 2:3)
        resize!(v, 7)
        sum(v .* (1:7))
    end
    history = [1.0]
    @test autodiff(Reverse, (h, x) -> (push!(h, x^2); sum(h)), Active, Const(history), Active(3.0)) == ((nothing, 6.0),)
    @test history == [1.0, 9.0]
end

@testset "pointers" begin
    @test agrees(sample(6)) do x
        GC.@preserve x begin
            p = pointer(x, 2) + sizeof(Float64)
            unsafe_store!(p, unsafe_load(p, 2) * unsafe_load(p - 8))
            unsafe_copyto!(pointer(x), p, 2)
            sum(abs2, unsafe_wrap(Array, pointer(x), (2, 2)))
        end
    end
end
