@testset "products" begin
    @test agrees((A, B, v) -> tr(A' * B) + sum(abs2, A * B' * v) + v' * A * B[1, :] + sum(v * v'), sample(3, 2), sample(3, 2), sample(3))
    @test agrees(sample(4, 4), sample(4, 4), 1.0, 0.0) do A, C, α, β
        mul!(view(C, 1:2:3, :), view(A, 4:-1:3, :), transpose(A), α, β)
        sum(abs2, C) + sum([1 2; 3 4] * A[1:2, 1]) + dot(view(A, 1, :), view(C, :, 2))
    end
    @test agrees(sample(3, 3), sample(3)) do A, v
        sum(abs2, Symmetric(A) * v + UpperTriangular(A) * v + Diagonal(v) * A * v) + sum(abs2, kron(v, v)) +
        norm(A) + norm(v, 1) + norm(v, 3) + normalize(v)[1] + sum(cross(v, A[:, 1]))
    end
    @test agrees(sample(20, 20), sample(20, 2)) do A, B
        C = zeros(20, 2)
        BLAS.gemm!('T', 'N', 2.0, A, B, 0.0, C)
        BLAS.axpy!(0.5, view(B, :, 1), view(C, :, 2))
        BLAS.nrm2(C) + sum(BLAS.gemv('N', A, B[:, 1]))
    end
end

@testset "solves and factorisations" begin
    # A diagonal matrix has derivatives off its diagonal.
    @test agrees((A, b) -> sum(abs2, A \ b) + sum(inv(A)) + det(A), [2.0 0; 0 3], sample(2))
    @test agrees((A, b) -> sum(abs2, A \ b) + sum(abs2, A' \ b[1:2]), sample(4, 2), sample(4))
    @test agrees((A, B) -> logabsdet(A)[1] + sum(abs2, lu(A) \ B) + sum(abs2, LowerTriangular(A) \ B), sample(3, 3) + 3I, sample(3, 2))
    @test agrees(sample(3, 3), sample(3)) do A, y
        factor = cholesky(A * A' + I)
        dot(y, factor \ y) + logdet(factor) + sum(abs2, factor.L \ y)
    end
    @test agrees((A, B) -> sum(inv(cholesky(A'A + I)) * exp(B)), sample(2, 2), Const(sample(2, 2)))
    @test agrees(A -> (E = eigen(Symmetric(A)); sum(E.values .* (1:3)) + E.vectors[1, 1]^2), sample(3, 3))
end

@testset "values for which the library has a shortcut" begin
    function scaled(A, X, C, α, β)
        mul!(view(C, :, 1), Diagonal(A[:, 1]), X[:, 1], α, β)
        mul!(view(C, :, 2), Symmetric(A), X[:, 2], α, β)
        sum(abs2, C) + sum(abs2, mul!(copy(X), UpperTriangular(A), X, α, β) + mul!(copy(A), X, 2.0, α, β))
    end
    for (α, β) in ((1.0, 0.0), (0.0, 1.0))
        @test agrees(scaled, sample(2, 2), sample(2, 2), sample(2, 2), α, β)
    end
    @test gradient(Reverse, x -> sum(mul!(fill(NaN, 2), Diagonal(x), x, 1.0, 0.0)), [1.0, 2.0]) == ([2.0, 4.0],)
    @test agrees(sample(2), sample(2, 2), [0.0, 1.0], 0.0) do x, A, y, α
        dot(x, A, y) + dot(x, UpperTriangular(A), y) + sum(abs2, axpy!(α, 1:2, copy(x)))
    end
    @test agrees(Const(sample(4, 4)), [1.0 0 0 0; 0 2 0 0; 0 0 3 0; 0 0 0 4]) do A, B
        sum(abs2, view(A, [2, 1, 4, 3], :) * Symmetric(B))
    end
    for p in (1.0, 2.0)
        @test agrees(norm, sample(3), p)
    end
    @test agrees([2.0 0; 0 3], sample(2, 2)) do A, B
        sum(abs2, Symmetric(A) \ B) + sum(abs2, Tridiagonal([A[2, 1]], diag(A), [0.5]) \ B[:, 1]) + det(lu(B))
    end
    @test_throws Adjoin.UnsupportedError gradient(Reverse, A -> det(lu(A; check=false)), ones(2, 2))
    for f in (sqrt, log)
        @test_throws Adjoin.UnsupportedError gradient(Reverse, A -> sum(f(UpperTriangular(A))), [2.0 0; 0 3])
    end
    power(A, p) = sum(A^p)
    @test agrees(power, [2.0 0; 0 3], Const(2.0); forward=false)
    @test_throws Adjoin.UnsupportedError gradient(Reverse, power, Const([2.0 1; 0 3]), 2.0)
end

@testset "a broadcast over a structured matrix keeps the derivatives of its zeros" begin
    @test gradient(Reverse, (d, a) -> sum(Diagonal(d) .+ a), [1.0, 2.0], 0.0) == ([1.0, 1.0], 4.0)
    @test gradient(Reverse, (A, a) -> sum(a .* cos.(UpperTriangular(A))), Const(zeros(2, 2)), 0.0)[2] == 4
    @test gradient(Reverse, (d, a) -> sum(((a .* Diagonal(d))::Diagonal).diag), [1.0, 2.0], 3.0) == ([3.0, 3.0], 3.0)
end

@testset "sparse matrices" begin
    S = sparse([1, 2, 3, 1], [1, 3, 2, 3], sample(4))
    @test agrees((S, X, v) -> sum(abs2, S * v) + sum(abs2, X * S) + sum(abs2, S' * X') + v' * S * v + S[1, 3]^2, S, sample(2, 3), sample(3))

    # A zero that is not stored has no derivative.
    times(A, v) = sum(sparse(A) * v)
    @test agrees(times, sample(2, 2), Const(sample(2)))
    @test_throws Adjoin.UnsupportedError gradient(Reverse, times, [1.0 0; 0 2], Const(sample(2)))
    scale(S, a) = sum(nonzeros(a * S))
    @test agrees(scale, S, 2.0)
    @test_throws Adjoin.UnsupportedError gradient(Reverse, scale, Const(S), 0.0)
    @test agrees((S, a) -> (C = copy(S); C .*= a; sum(abs2, C ./ (a + 1))), S, 2.0)
    shifted(S, a) = sum(S .+ a)
    @test gradient(Reverse, shifted, Const(S), 0.5)[2] == 9
    @test_throws Adjoin.UnsupportedError gradient(Reverse, shifted, Const(S), 0.0)
    @test_throws Adjoin.UnsupportedError gradient(Reverse, (S, a) -> sum(map(x -> x + a, S)), Const(S), 0.0)
    @test gradient(Reverse, (S, a) -> sum(sum(x -> x + a, S; dims=2)), Const(S), 0.0)[2] == 9
    entry(a) = (Z = spzeros(2, 2); Z[1, 1] = 0.0; Z[1, 2] = a; Z[1, 2])
    @test agrees(entry, 2.0)
    @test_throws Adjoin.UnsupportedError gradient(Reverse, entry, 0.0)
end
