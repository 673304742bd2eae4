@testset "math functions" begin
    @test agrees(0.4, 1.7) do x, y
        sin(x) * cos(y) + tan(x) + exp(x) * log(y) + sqrt(y) + cbrt(y) + tanh(x) + asin(x) * acos(x) + atan(x, y) +
        log1p(x) * expm1(y) + exp2(x) * log10(y) + acosh(y) * atanh(x) + hypot(x, y) + y^x + x^-3 + x^7 + 2^x
    end
    @test agrees(0.4, 1.7) do x, y
        mod(y, x) + rem(y, x) + mod2pi(9y) + clamp(x, 0, 1) * sign(y) + copysign(x, -y) + flipsign(x, -y) + floor(y) * x +
        muladd(x, y, x) + fma(x, x, y) + evalpoly(x, (1, y, 3)) + frexp(y)[1] + ldexp(x, 3) + nextfloat(x) + sinc(x) +
        @fastmath(exp(x) * y^3 / sqrt(y)) + round(Int, y) * x + (x ≈ y) + isless(x, y) * x + max(x, y) * min(x, 0.5f0)
    end
    # Base has special cases at these points.
    @test agrees((x, y) -> sinpi(x) + sind(x) + cospi(y) + cosd(180y) + imag(exp(complex(y, x))), 0.0, 0.5)
    @test gradient(Reverse, x -> sum(abs2, x) * 2, Float32[1, 2]) == (Float32[4, 8],)
end

@testset "complex numbers" begin
    @test agrees((z, w) -> abs(sqrt(z) * log(w) / z^w + sin(z)^3 + inv(w) + cis(real(z))) + angle(z * w'), 0.3 + 0.8im, 1.1 - 0.4im)
    @test agrees((A, v) -> real(dot(v, A' * v)) + norm(A * v), complex.(sample(2, 2), sample(2, 2)), complex.(sample(2), sample(2)))
end

@testset "ranges of floats" begin
    # Base builds these from integers.
    @test agrees((a, b) -> sum(abs2, range(a, b; length=5)) + sum(abs2, collect(LinRange(a, b, 3))), 0.0, 1.0)
    @test agrees((a, h) -> sum(abs2, a:h:1.1) + sum(abs2, range(a; step=h, length=3) .* h), 0.0, 0.25)
    @test agrees(x -> sum(sin(x * t) for t in 0:0.1:1) + sum(abs2, x .* (1:3) ./ 2), 0.7)
end

@testset "integers" begin
    @test agrees(0.7, Const(0x0123456789abcdef)) do x, seed
        total = 0.0
        for _ in 1:4
            seed = seed * 0x5851f42d4c957f2d + 1
            total += x^(1 + seed >> 62) * (count_ones(seed) + leading_zeros(seed % UInt16) + trailing_zeros(seed))
        end
        total + x * (mod1(-7, 3) + fld(-7, 2) + gcd(12, 18) + 3^4 + Int8(100) + Int8(100) + factorial(4) + (3 // 4))
    end
end
