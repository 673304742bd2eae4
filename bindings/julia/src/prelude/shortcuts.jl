# LinearAlgebra skips work for a factor that happens to be 0 or 1, or a matrix that happens to be
# triangular, and so loses derivatives. The compiler's shortcuts.jl calls these in place of its tests.

const Inexact = Union{Float,Complex{<:Float}}

"Whether it is zero and has no derivative."
is_exact_zero(x) = x isa Union{Inexact,AbstractArray} ? false : iszero(x)
is_not_exact_zero(x) = !is_exact_zero(x)

"`p == n`, except where `norm` would take a formula that `p` is not in."
is_special_order(p, n) = p isa Float && (n === 1 || n === 2) ? false : p == n

"`test(A)`, where that holds whatever the values of `A`'s floats are."
has_structure(test, A) = eltype(A) <: Inexact ? is_built_so(test, A) : test(A)

is_built_so(_, _) = false
is_built_so(test, A::Diagonal) = test !== ishermitian || eltype(A) <: Real
is_built_so(test, ::Union{UpperTriangular,UnitUpperTriangular}) = test === istriu
is_built_so(test, ::Union{LowerTriangular,UnitLowerTriangular}) = test === istril
is_built_so(test, A::Bidiagonal) = A.uplo == 'U' ? test === istriu : test === istril
is_built_so(test, A::AdjOrTrans) = is_built_so(test === istriu ? istril : test === istril ? istriu : test, parent(A))
function is_built_so(test, A::Union{Symmetric,Hermitian,SymTridiagonal})
    test === isdiag && return parent(A) isa Diagonal
    test === ishermitian && return A isa Hermitian || eltype(A) <: Real
    return test === issymmetric && (!(A isa Hermitian) || eltype(A) <: Real)
end

"Whether a broadcast is zero where its matrices' structure makes them so, with no derivative there."
keeps_zeros(x) = x isa Union{AbstractMatrix,Base.Broadcast.Broadcasted} && LinearAlgebra.fzeropreserving(x) && is_fixed_at_zeros(x)

is_fixed_at_zeros(x) = x isa Union{Ref,Tuple} ? !(first(x) isa Inexact) : !(x isa Inexact)
function is_fixed_at_zeros(call::Base.Broadcast.Broadcasted)
    call.f === (*) && any(map(keeps_zeros, call.args)) && return true
    (call.f === (/) || call.f === (^)) && keeps_zeros(call.args[1]) && return true
    return (call.f isa Type || Base.issingletontype(typeof(call.f))) && all(map(is_fixed_at_zeros, call.args))
end

never(_, _) = false

"`x * factor`, where a zero factor clears NaN."
times(x, factor) = x * factor
times(x::Number, factor) = ifelse(iszero(factor) & !isfinite(x), zero(x), x) * factor

"`mul!`, with the factors kept out of the library's sight."
function scaled_product!(C, A, B, α, β)
    kept = β === false ? nothing : times.(C, β)
    mul!(C, A, B, true, false)
    kept === nothing ? (C .= times.(C, α)) : (C .= times.(C, α) .+ kept)
    return C
end

# Julia is given the float, so the call is refused if that is differentiated.
whole_power_of_a_matrix(p) = p
is_whole_power(p) = isinteger(p)
is_whole_power(p::T) where {T<:Float} = isinteger(p) && isinteger(@op in_julia(whole_power_of_a_matrix, p)::T)

@overlay function LinearAlgebra.det(F::LU{T}) where {T<:Inexact}
    n = LinearAlgebra.checksquare(F.factors)
    if F.info != 0
        @refuse("cannot differentiate `det` of a singular matrix",
                "Expand it by cofactors, or use `ignore_derivatives`")
    end
    product = one(T)
    for k in 1:n
        product *= F.ipiv[k] == k ? F.factors[k, k] : -F.factors[k, k]
    end
    return product
end
