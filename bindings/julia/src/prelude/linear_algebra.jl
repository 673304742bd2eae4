# Products and solves, cut high: LinearAlgebra's own are long, and take shortcuts for matrices that
# happen to be triangular or symmetric, which lose the derivatives of the other entries.

const Bare{T,N} = Union{Array{T,N},SubArray{T,N,<:Union{Array,Base.ReshapedArray{T,<:Any,<:StridedArray}}},
                        Base.ReshapedArray{T,N,<:Union{Array,SubArray{T,<:Any,<:Array}}}}
const DenseMatrixLike{T} = Union{Bare{T,2},AdjOrTrans{T,<:Union{Bare{T,1},Bare{T,2}}}}
const DenseLike{T} = Union{Bare{T,1},DenseMatrixLike{T}}

@inline function check_product(C, A, B)
    if size(A, 2) != size(B, 1)
        throw(DimensionMismatch("the first factor has $(size(A, 2)) columns, and the second $(size(B, 1)) rows"))
    end
    if (size(C, 1) != size(A, 1)) | (size(C, 2) != size(B, 2))
        throw(DimensionMismatch("the product is $(size(A, 1)) by $(size(B, 2)), and its destination is not"))
    end
end

"`C *= β`, where a zero clears NaN."
@inline function rescale!(C, β)
    β === true && return C
    each_index(axes(C)) do I
        old = C[I...]
        C[I...] = β === false ? zero(old) : ifelse(iszero(β) & !isfinite(old), zero(old), old) * β
    end
    return C
end

@overlay @inline function LinearAlgebra.mul!(C::DenseLike{R}, A::DenseLike{S}, B::DenseLike{T},
                                             α::Number, β::Number) where {R<:Number,S<:Number,T<:Number}
    check_product(C, A, B)
    if !(R === S === T && T <: Float)
        return multiply_by_loops!(rescale!(C, β), A, B, α)
    end
    a, b = as_matrix(readable(A)), readable(B)
    updating(C) do c
        @inline
        if ndims(B) == ndims(C) == 1
            @op "gemv"(T(α), a, b, T(β), c)
        else
            @op "gemm"(T(α), a, as_matrix(b), T(β), as_matrix(c))
        end
    end
    return C
end

function multiply_by_loops!(C, A, B, α)
    for j in axes(B, 2), k in axes(A, 2)
        factor = α === true ? B[k, j] : B[k, j] * α
        for i in axes(A, 1)
            C[i, j] += A[i, k] * factor
        end
    end
    return C
end

@overlay function LinearAlgebra.dot(x::Bare{S}, y::Bare{T}) where {S<:Number,T<:Number}
    if length(x) != length(y)
        throw(DimensionMismatch("the first array has $(length(x)) elements, and the second $(length(y))"))
    end
    total = zero(dot(zero(S), zero(T)))
    for i in 1:length(x)
        total += dot(x[i], y[i])
    end
    return total
end

@overlay LinearAlgebra.norm(x::Bare{<:Union{Float,Complex{<:Float}}}) = LinearAlgebra.norm2(x)
@overlay LinearAlgebra.norm1(x::Bare{<:Float}) = sum(abs, x)
@overlay LinearAlgebra.norm2(x::Bare{T}) where {T<:Float} = @op "nrm2"(readable(vec(x)))::T
@overlay LinearAlgebra.norm2(x::Bare{Complex{T}}) where {T<:Float} = LinearAlgebra.norm2(abs.(x))

@overlay function Base.:\(A::DenseMatrixLike{S}, B::DenseLike{T}) where {S<:Float,T<:Real}
    if size(A, 1) != size(B, 1)
        throw(DimensionMismatch("the matrix has $(size(A, 1)) rows, and the right-hand side $(size(B, 1))"))
    end
    R = promote_type(S, T)
    a, X = S === R ? A : R.(A), T === R ? dense_copy(B) : R.(B)
    size(A, 1) == size(A, 2) || return least_squares(a, X)
    info = @op "solve"(readable(a), view_of(X))::Int
    info == 0 || throw(SingularException(info))
    return X
end

"`A = Q R`, by Gram and Schmidt's method. Taking each projection twice keeps `Q` orthogonal."
function thin_qr(A::AbstractMatrix{T}) where {T}
    Q, R = dense_copy(A), zeros(T, size(A, 2), size(A, 2))
    for j in axes(Q, 2)
        column = view(Q, :, j)
        before = norm(column)
        for _ in 1:2, k in 1:j-1
            along = dot(view(Q, :, k), column)
            R[k, j] += along
            for i in axes(Q, 1)
                Q[i, j] -= along * Q[i, k]
            end
        end
        R[j, j] = norm(column)
        if R[j, j] <= eps(T) * size(Q, 1) * before
            @refuse("cannot differentiate `\\` for a matrix that lacks full rank",
                    "Regularise it, or drop the dependent columns")
        end
        for i in axes(Q, 1)
            Q[i, j] /= R[j, j]
        end
    end
    return Q, R
end

function least_squares(A::AbstractMatrix{T}, B) where {T}
    is_tall = size(A, 1) > size(A, 2)
    Q, R = thin_qr(is_tall ? dense_copy(A) : dense_copy(A'))
    if is_tall
        X = Q' * B
        @op "trsm.upper"(one(T), view_of(R), as_matrix(view_of(X)))
        return X
    end
    @op "trsm.lower"(one(T), view_of(R'), as_matrix(view_of(B)))
    return Q * B
end

@overlay function Base.inv(A::Bare{T,2}) where {T<:Float}
    n = LinearAlgebra.checksquare(A)
    return A \ Matrix{T}(I, n, n)
end

@overlay LinearAlgebra.det(A::Bare{<:Float,2}) = det(nonsingular_lu(A))
@overlay LinearAlgebra.logabsdet(A::Bare{<:Float,2}) = logabsdet(lu(A; check=false))

function nonsingular_lu(A)
    factors = lu(A; check=false)
    if factors.info != 0
        @refuse("cannot differentiate `det` of a singular matrix",
                "Expand it by cofactors, or use `ignore_derivatives`")
    end
    return factors
end

function symmetric_eigen!(jobz, uplo, A::AbstractMatrix{T}) where {T}
    values = Vector{T}(undef, LinearAlgebra.checksquare(A))
    vectors = dense_copy(A)
    a, w = view_of(vectors), view_of(values)
    info = uplo == 'U' ? (@op "syevd.upper"(a, w)::Int) : @op "syevd.lower"(a, w)::Int
    info == 0 || throw(LAPACKException(info))
    return values, jobz == 'V' ? vectors : Matrix{T}(undef, length(values), 0)
end

@overlay function LAPACK.syevr!(jobz::AbstractChar, range::AbstractChar, uplo::AbstractChar,
                                A::AbstractMatrix{<:Float}, _, _, _, _, _)
    if range != 'A'
        @refuse("cannot differentiate a choice of eigenvalues",
                "Compute them all, and index the result")
    end
    return symmetric_eigen!(jobz, uplo, A)
end

for name in (:syev!, :syevd!)
    @eval @overlay function LAPACK.$name(jobz::AbstractChar, uplo::AbstractChar, A::AbstractMatrix{<:Float})
        values, vectors = symmetric_eigen!(jobz, uplo, A)
        return jobz == 'V' ? (values, copyto!(A, vectors)) : values
    end
end
