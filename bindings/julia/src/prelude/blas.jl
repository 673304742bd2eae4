# A `ccall` of BLAS or LAPACK is rewritten to `blas(Val(routine), T, arguments...)`, with its
# arguments as they were before `ccall` converted them.

const BLAS_ROUTINES = (:gemm, :gemv, :ger, :symm, :symv, :syrk, :trmm, :trsm, :trmv, :trsv, :axpy,
                       :axpby, :scal, :copy, :dot, :nrm2, :asum, :lacpy, :potrf, :potrs, :potri,
                       :getrf, :getrs, :trtrs)

scalar(x) = x isa Ptr ? unsafe_load(x) : x isa Union{Ref,Array} ? x[] : x
int(x) = Int(scalar(x))
is(letter::Char, x) = UInt32(scalar(x)) & ~0x20 == UInt32(letter)
report!(info, value::Int) = (info isa Ptr ? unsafe_store!(info, value) : info[] = value; nothing)

start_of(x) = x isa Ptr ? x : pointer(x)
vector_at(x, n, step) = strided(start_of(x), int(n), int(step))
matrix_at(A, rows, columns, leading) = strided(start_of(A), int(rows), int(columns), int(leading))

"The matrix that is `rows` by `columns` once it has been transposed, if `trans` says so."
function operand_at(trans, A, rows, columns, leading)
    plain = is('N', trans)
    a = matrix_at(A, plain ? int(rows) : int(columns), plain ? int(columns) : int(rows), leading)
    return plain ? a : transposed(a)
end

"Runs an operation on a triangle, whose name takes `.upper` or `.lower`, and then `.unit`."
@generated function on_triangle(::Val{name}, ::Type{R}, upper::Bool, unit, operands...) where {name,R}
    run(flags) = :($(Instruction{Symbol(name, flags)}())(R, operands...))
    either(flag) = :(upper ? $(run(".upper" * flag)) : $(run(".lower" * flag)))
    return Expr(:block, Expr(:meta, :inline),
                unit === Nothing ? either("") : :(unit ? $(either(".unit")) : $(either(""))))
end

function blas(::Val{:gemm}, ::Type{T}, ta, tb, m, n, k, α, A, lda, B, ldb, β, C, ldc, _...) where {T}
    @op "gemm"(T(scalar(α)), operand_at(ta, A, m, k, lda), operand_at(tb, B, k, n, ldb),
               T(scalar(β)), matrix_at(C, m, n, ldc))
end

function blas(::Val{:gemv}, ::Type{T}, trans, m, n, α, A, lda, x, incx, β, y, incy, _...) where {T}
    rows, columns = is('N', trans) ? (int(m), int(n)) : (int(n), int(m))
    @op "gemv"(T(scalar(α)), operand_at(trans, A, rows, columns, lda), vector_at(x, columns, incx),
               T(scalar(β)), vector_at(y, rows, incy))
end

function blas(::Val{:ger}, ::Type{T}, m, n, α, x, incx, y, incy, A, lda) where {T}
    @op "ger"(T(scalar(α)), vector_at(x, m, incx), vector_at(y, n, incy), matrix_at(A, m, n, lda))
end

# A product on the right is the transpose of one on the left.
function blas(::Val{:symm}, ::Type{T}, side, uplo, m, n, α, A, lda, B, ldb, β, C, ldc, _...) where {T}
    left = is('L', side)
    order, b, c = left ? int(m) : int(n), matrix_at(B, m, n, ldb), matrix_at(C, m, n, ldc)
    on_triangle(Val(:symm), Nothing, is('U', uplo), nothing, T(scalar(α)),
                matrix_at(A, order, order, lda), left ? b : transposed(b), T(scalar(β)),
                left ? c : transposed(c))
end

function blas(::Val{:symv}, ::Type{T}, uplo, n, α, A, lda, x, incx, β, y, incy, _...) where {T}
    on_triangle(Val(:symm), Nothing, is('U', uplo), nothing, T(scalar(α)), matrix_at(A, n, n, lda),
                as_matrix(vector_at(x, n, incx)), T(scalar(β)), as_matrix(vector_at(y, n, incy)))
end

function blas(::Val{:syrk}, ::Type{T}, uplo, trans, n, k, α, A, lda, β, C, ldc, _...) where {T}
    on_triangle(Val(:syrk), Nothing, is('U', uplo), nothing, T(scalar(α)),
                operand_at(trans, A, n, k, lda), T(scalar(β)), matrix_at(C, n, n, ldc))
end

function blas(name::Union{Val{:trmm},Val{:trsm}}, ::Type{T}, side, uplo, trans, diag, m, n, α, A, lda,
              B, ldb, _...) where {T}
    left = is('L', side)
    order, as_stored = left ? int(m) : int(n), left == is('N', trans)
    a, b = matrix_at(A, order, order, lda), matrix_at(B, m, n, ldb)
    on_triangle(name, Nothing, is('U', uplo) == as_stored, is('U', diag), T(scalar(α)),
                as_stored ? a : transposed(a), left ? b : transposed(b))
end

function blas(name::Union{Val{:trmv},Val{:trsv}}, ::Type, uplo, trans, diag, n, A, lda, x, incx, _...)
    on_triangle(name, Nothing, is('U', uplo) == is('N', trans), is('U', diag),
                operand_at(trans, A, n, n, lda), vector_at(x, n, incx))
end

function blas(::Val{:axpy}, ::Type{T}, n, α, x, incx, y, incy) where {T}
    @op "axpy"(T(scalar(α)), vector_at(x, n, incx), vector_at(y, n, incy))
end

function blas(::Val{:axpby}, ::Type{T}, n, α, x, incx, β, y, incy) where {T}
    blas(Val(:scal), T, n, β, y, incy)
    blas(Val(:axpy), T, n, α, x, incx, y, incy)
end

blas(::Val{:scal}, ::Type{T}, n, α, x, incx) where {T} = @op "scal"(T(scalar(α)), vector_at(x, n, incx))

function blas(::Val{:copy}, ::Type, n, x, incx, y, incy)
    @op "lacpy"(as_matrix(vector_at(x, n, incx)), as_matrix(vector_at(y, n, incy)))
end

blas(::Val{:dot}, ::Type{T}, n, x, incx, y, incy) where {T} =
    @op "dot"(vector_at(x, n, incx), vector_at(y, n, incy))::T

blas(::Val{:nrm2}, ::Type{T}, n, x, incx) where {T} = @op "nrm2"(vector_at(x, n, incx))::T

function blas(::Val{:asum}, ::Type{T}, n, x, incx) where {T}
    v, total = vector_at(x, n, incx), zero(T)
    for k in 0:int(n)-1
        total += abs(@op "load ~[~]"(v, k)::T)
    end
    return total
end

function blas(::Val{:lacpy}, ::Type, uplo, m, n, A, lda, B, ldb, _...)
    a, b = matrix_at(A, m, n, lda), matrix_at(B, m, n, ldb)
    is('U', uplo) || is('L', uplo) || return @op "lacpy"(a, b)
    on_triangle(Val(:lacpy), Nothing, is('U', uplo), nothing, a, b)
end

function blas(::Val{:potrf}, ::Type, uplo, n, A, lda, info, _...)
    report!(info, on_triangle(Val(:potrf), Int, is('U', uplo), nothing, matrix_at(A, n, n, lda)))
end

function blas(::Val{:potrs}, ::Type, uplo, n, count, A, lda, B, ldb, info, _...)
    on_triangle(Val(:potrs), Nothing, is('U', uplo), nothing, matrix_at(A, n, n, lda),
                matrix_at(B, n, count, ldb))
    report!(info, 0)
end

function blas(::Val{:potri}, ::Type{T}, uplo, n, A, lda, info, _...) where {T}
    a, inverse = matrix_at(A, n, n, lda), view_of(Matrix{T}(I, int(n), int(n)))
    on_triangle(Val(:potrs), Nothing, is('U', uplo), nothing, a, inverse)
    on_triangle(Val(:lacpy), Nothing, is('U', uplo), nothing, inverse, a)
    report!(info, 0)
end

function blas(::Val{:getrf}, ::Type, m, n, A, lda, pivots, info)
    order = vector_at(pivots, min(int(m), int(n)), 1)
    report!(info, @op "getrf"(matrix_at(A, m, n, lda), order)::Int)
end

function blas(::Val{:getrs}, ::Type, trans, n, count, A, lda, pivots, B, ldb, info, _...)
    a, order, b = matrix_at(A, n, n, lda), vector_at(pivots, n, 1), matrix_at(B, n, count, ldb)
    is('N', trans) ? (@op "getrs"(a, order, b)) : @op "getrs.transposed"(a, order, b)
    report!(info, 0)
end

function blas(::Val{:trtrs}, ::Type, uplo, trans, diag, n, count, A, lda, B, ldb, info, _...)
    report!(info, on_triangle(Val(:trtrs), Int, is('U', uplo) == is('N', trans), is('U', diag),
                              operand_at(trans, A, n, n, lda), matrix_at(B, n, count, ldb)))
end
