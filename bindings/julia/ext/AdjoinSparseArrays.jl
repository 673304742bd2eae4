"Products with sparse matrices as plain loops, which are far quicker to infer than SparseArrays' own."
module AdjoinSparseArrays

using LinearAlgebra, SparseArrays
using LinearAlgebra: AdjOrTrans
using SparseArrays: getcolptr
using Adjoin.Prelude: @overlay, DenseLike, DenseMatrixLike, check_product, rescale!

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

end
