# Programs of ../workloads.py in Julia. An array has its axes in the opposite order, and so lies in
# memory as NumPy's does. `julia workloads.jl FOLDER SECONDS NAME...` times them for ../julia_host.py.
using Adjoin

function lse(x)
    top = x[1]
    for i in 2:length(x)
        top = max(top, x[i])
    end
    total = 0.0
    for i in 1:length(x)
        total += exp(x[i] - top)
    end
    return top + log(total)
end

function gmm(alphas, means, factors, x, gamma, dof)
    d, n = size(x)
    k = length(alphas)
    diagonal, logdet, total = Matrix{Float64}(undef, d, k), zeros(k), 0.0
    for c in 1:k
        squares = 0.0
        for i in 1:d
            diagonal[i, c] = exp(factors[i, c])
            logdet[c] += factors[i, c]
            squares += diagonal[i, c]^2
        end
        for i in d+1:size(factors, 1)
            squares += factors[i, c]^2
        end
        total += dof * logdet[c] - 0.5 * gamma * gamma * squares
    end
    centred, scores = Vector{Float64}(undef, d), Vector{Float64}(undef, k)
    for p in 1:n
        for c in 1:k
            for i in 1:d
                centred[i] = x[i, p] - means[i, c]
            end
            norm = 0.0
            for i in 1:d
                start = d + (i - 1) * (i - 2) ÷ 2
                z = diagonal[i, c] * centred[i]
                for j in 1:i-1
                    z += factors[start+j, c] * centred[j]
                end
                norm += z * z
            end
            scores[c] = alphas[c] + logdet[c] - 0.5 * norm
        end
        total += lse(scores)
    end
    return total - n * (lse(alphas) + 0.5 * d * log(2π))
end

sigmoid(x) = 1 / (1 + exp(-x))

function affine!(out, w, b, x)
    for i in axes(w, 2)
        total = b[i]
        for j in axes(w, 1)
            total += w[j, i] * x[j]
        end
        out[i] = total
    end
end

function lstm(w, b, w_out, b_out, sequence)
    steps = size(sequence, 2) - 1
    h, d = size(w_out)
    joined, gates, guess = similar(b, d + h), similar(b, 4h), similar(b, d)
    hidden, cell, loss = zeros(h), zeros(h), 0.0
    for t in 1:steps
        for i in 1:d
            joined[i] = sequence[i, t]
        end
        for i in 1:h
            joined[d+i] = hidden[i]
        end
        affine!(gates, w, b, joined)
        for i in 1:h
            keep, write, show = sigmoid(gates[i]), sigmoid(gates[h+i]), sigmoid(gates[2h+i])
            cell[i] = keep * cell[i] + write * tanh(gates[3h+i])
            hidden[i] = show * tanh(cell[i])
        end
        affine!(guess, w_out, b_out, hidden)
        for i in 1:d
            loss += (guess[i] - sequence[i, t+1])^2
        end
    end
    return loss / steps
end

function llsq(coefficients, t, y)
    total = 0.0
    for i in eachindex(t)
        residual, power = y[i], 1.0
        for c in coefficients
            residual -= c * power
            power *= t[i]
        end
        total += residual * residual
    end
    return 0.5 * total
end

function populations_rate!(out, y, growth, coupling)
    for i in eachindex(y)
        rate = growth[i]
        for j in eachindex(y)
            rate += coupling[j, i] * y[j]
        end
        out[i] = rate * y[i]
    end
end

function advance!(out, y, dt, slope)
    for i in eachindex(y)
        out[i] = y[i] + dt * slope[i]
    end
end

function ode(y0, growth, coupling, dt, steps)
    y, loss = copy(y0), 0.0
    k1, k2, k3, k4, trial = similar(y), similar(y), similar(y), similar(y), similar(y)
    for _ in 1:steps
        populations_rate!(k1, y, growth, coupling)
        advance!(trial, y, 0.5dt, k1)
        populations_rate!(k2, trial, growth, coupling)
        advance!(trial, y, 0.5dt, k2)
        populations_rate!(k3, trial, growth, coupling)
        advance!(trial, y, dt, k3)
        populations_rate!(k4, trial, growth, coupling)
        for i in eachindex(y)
            y[i] += dt / 6 * (k1[i] + 2k2[i] + 2k3[i] + k4[i])
            loss += dt * (y[i] - 1)^2
        end
    end
    return loss
end

function squared_distance(a, i, b, j)
    total = 0.0
    for f in axes(a, 1)
        total += (a[f, i] - b[f, j])^2
    end
    return total
end

function kmeans(centres, points)
    cost = 0.0
    for p in axes(points, 2)
        best = Inf
        for c in axes(centres, 2)
            distance = squared_distance(points, p, centres, c)
            if distance < best
                best = distance
            end
        end
        cost += best
    end
    return cost
end

function heat(u0, kappa, goal, dt, steps)
    u, new = copy(u0), copy(u0)
    for _ in 1:steps
        for i in 2:length(u0)-1
            curvature = u[i-1] - 2u[i] + u[i+1]
            new[i] = u[i] + dt * kappa[i] * (1 + u[i] * u[i]) * curvature
        end
        u, new = new, u
    end
    loss = 0.0
    for i in eachindex(u0)
        loss += (u[i] - goal[i])^2
    end
    return loss
end

"Each line of the index gives an argument: whether it is differentiated, then a number or an array's sizes."
function read_arguments(folder, name)
    return map(enumerate(eachline(joinpath(folder, name)))) do (k, line)
        activity, kind, numbers... = split(line)
        x = kind == "int" ? parse(Int, numbers[1]) : kind == "float" ? parse(Float64, numbers[1]) :
            read!(joinpath(folder, "$name.$k"), Array{Float64}(undef, reverse(parse.(Int, numbers))...))
        activity == "active" ? x : Const(x)
    end
end

function time_workload(folder, seconds, name)
    f, arguments = getglobal(@__MODULE__, Symbol(name)), read_arguments(folder, name)
    result = gradient(ReverseWithPrimal, f, arguments...)
    write(joinpath(folder, "$name.result"), result.val, filter(!isnothing, result.derivs)...)
    least, rounds, stop = Inf, 0, time() + seconds
    while (rounds += 1) <= 14 || time() < stop
        least = min(least, @elapsed gradient(ReverseWithPrimal, f, arguments...))
    end
    return 1e3 * least
end

for name in ARGS[3:end]
    println(time_workload(ARGS[1], parse(Float64, ARGS[2]), name))
end
