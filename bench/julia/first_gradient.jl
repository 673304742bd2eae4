# Prints the seconds that `using Adjoin` takes, then a network's first gradient, and the thunks compiled.
loading = @elapsed using Adjoin

function network(p, x, y)
    h = tanh.(p.W2 * tanh.(p.W1 * x .+ p.b1) .+ p.b2)
    return sum(abs2, p.W3 * h .+ p.b3 .- y) / size(x, 2)
end

p = (W1=randn(32, 8), b1=randn(32), W2=randn(32, 32), b2=randn(32), W3=randn(2, 32), b3=randn(2))
x, y = randn(8, 64), randn(2, 64)
first_call = @elapsed @eval gradient(Reverse, network, p, Const(x), Const(y))
println(loading, " ", first_call, " ", Adjoin.cache_stats().compiled)
