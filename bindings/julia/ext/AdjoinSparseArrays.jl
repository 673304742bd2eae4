"""
Products with sparse matrices as plain loops, which are far quicker to infer than SparseArrays' own,
and guards where that takes a stored zero for no entry.
"""
module AdjoinSparseArrays

using LinearAlgebra, SparseArrays
using LinearAlgebra: AdjOrTrans
using SparseArrays: getcolptr
using Base.Broadcast: Broadcasted, instantiate
using Adjoin.Prelude: Prelude, @op, @overlay, DenseLike, DenseMatrixLike, Inexact, check_product, rescale!

const Sparse{T} = Union{SparseMatrixCSC{T},AdjOrTrans{T,<:SparseMatrixCSC{T}}}

"Calls `f(i, j, value)` on each stored entry."
@inline function each_entry(f, A::SparseMatrixCSC)
    starts, rows, values = getcolptr(A), rowvals(A), nonzeros(A)
    for j in axes(A, 2), k in Int(starts[j]):Int(starts[j+1])-1
        f(Int(rows[k]), j, values[k])
    end
end
@inline each_entry(f, A::Adjoint) = each_entry((i, j, value) -> f(j, i, conj(value)), parent(A))
@inline each_entry(f, A::Transpose) = each_entry((i, j, value) -> f(j, i, value), parent(A))

scaled(x, α) = α === true ? x : x * α

@overlay function LinearAlgebra.mul!(C::DenseLike{<:Number}, A::Sparse{<:Number}, B::DenseLike{<:Number},
                                     α::Number, β::Number)
    check_product(C, A, B)
    rescale!(C, β)
    for column in axes(B, 2)
        each_entry((i, j, value) -> C[i, column] += scaled(value, α) * B[j, column], A)
    end
    return C
end

@overlay function LinearAlgebra.mul!(C::DenseMatrixLike{<:Number}, A::DenseMatrixLike{<:Number},
                                     B::Sparse{<:Number}, α::Number, β::Number)
    check_product(C, A, B)
    rescale!(C, β)
    each_entry(B) do i, j, value
        for row in axes(A, 1)
            C[row, j] += A[row, i] * scaled(value, α)
        end
    end
    return C
end

function Prelude.is_built_so(test, A::SparseMatrixCSC)
    (test === issymmetric || test === ishermitian) && return test(A)
    starts, rows = getcolptr(A), rowvals(A)
    for j in axes(A, 2), k in Int(starts[j]):Int(starts[j+1])-1
        (rows[k] == j || (rows[k] < j ? test === istriu : test === istril)) || return false
    end
    return true
end

# Julia is given the zero, so the call is refused if that may be differentiated.
drop_zero_from_sparse_array(x) = x
@overlay SparseArrays._isnotzero(x::T) where {T<:Inexact} =
    !iszero(x) || !iszero(@op in_julia(drop_zero_from_sparse_array, x)::T)

# A broadcast or a `map` asks this of its function's value at the entries that are not stored.
@overlay SparseArrays._iszero(x::Inexact) = !SparseArrays._isnotzero(x)

# That value has no derivative under scaling, though it is computed from a factor that has one.
const Stored = Union{SparseMatrixCSC,SparseVector}
const Scaling = Union{Broadcasted{<:Any,Nothing,<:Union{typeof(*),typeof(/)},<:Tuple{Stored,Inexact}},
                      Broadcasted{<:Any,Nothing,<:Union{typeof(*),typeof(\)},<:Tuple{Inexact,Stored}}}

@overlay function Base.materialize(scaling::Scaling)
    a, b = scaling.args
    A = a isa Stored ? a : b
    f(x) = a isa Stored ? scaling.f(x, b) : scaling.f(a, x)
    unstored = f(zero(eltype(A)))
    iszero(unstored) || return copy(instantiate(scaling))
    C = similar(A, typeof(unstored))
    for k in 1:nnz(A)
        nonzeros(C)[k] = f(nonzeros(A)[k])
    end
    return all(SparseArrays._isnotzero, nonzeros(C)) ? C : dropzeros!(C)
end

@overlay function Base.materialize!(destination::Stored, scaling::Scaling)
    C = Base.materialize(scaling)
    return size(C) == size(destination) ? copyto!(destination, C) : destination .= C
end

@overlay function Base.setindex!(A::SparseMatrixCSC{T}, value, i::Integer, j::Integer) where {T<:Inexact}
    x = convert(T, value)::T
    checkbounds(A, i, j)
    iszero(x) && !any(k -> rowvals(A)[k] == i, nzrange(A, j)) && SparseArrays._isnotzero(x)
    return SparseArrays._setindex_scalar!(A, x, i, j)
end

end
