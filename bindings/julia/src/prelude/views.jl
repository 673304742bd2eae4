# Julia's strided vectors and matrices as the IR's views, with their axes in Julia's order.

transposed(v::View{T,2,U}) where {T,U} = @op "transpose #0"(v)::View{T,2,U == 0 ? 0 : 3 - U}
loosened(v::View{T,N,U}) where {T,N,U} = U == 0 ? v : @op "cast ~ : ?"(v)::View{T,N,0}

const Steps = Union{Int,UnitRange{Int},OneTo{Int},Base.Slice{OneTo{Int}},StepRange{Int,Int}}
const Sliced{T,N} = SubArray{T,N,<:Array,<:Tuple{Vararg{Steps}}}
const Contiguous{T} = SubArray{T,<:Any,<:Array,<:Tuple{Union{Base.Slice,UnitRange},Vararg},true}

"Whether `view_of` takes it."
is_viewable(A) = A isa Union{Array,Sliced}
is_viewable(A::Base.ReshapedArray{T}) where {T} = parent(A) isa Contiguous{T}
is_viewable(A::AdjOrTrans{<:Real}) = is_viewable(parent(A))

view_of(x::Vector) = elements(x)
view_of(A::Matrix) = transposed(elements(A))
view_of(A::AdjOrTrans) = transposed(as_matrix(view_of(parent(A))))

@generated function view_of(A::SubArray{T,N,P,I}) where {T,N,P,I}
    code, rank = Expr(:block, :(v = loosened(elements(parent(A))))), ndims(P)
    for (k, index) in enumerate(fieldtypes(I))
        axis, i = ndims(P) - k, :(A.indices[$k])
        if index === Int
            pick = Instruction{Symbol("pick #", axis)}()
            push!(code.args, :(v = $pick(View{T,$(rank -= 1),0}, v, $i - 1)))
        else
            slice = Instruction{Symbol("slice #", axis)}()
            push!(code.args, :(v = $slice(View{T,$rank,0}, v, first($i) - 1, length($i), step($i))))
        end
    end
    push!(code.args, N == 2 ? :(transposed(v)) : :v)
    return code
end

function view_of(A::Base.ReshapedArray{T}) where {T}
    run = parent(A)
    v = @op "slice #0 ~, ~, ~, 1"(flat(parent(run)), run.offset1, length(run))::View{T,1,1}
    ndims(A) == 1 && return v
    return transposed(@op "reshape ~, ~, ~ : ?"(v, size(A, 2), size(A, 1))::View{T,2,2})
end

as_matrix(v::View{T,2}) where {T} = v
as_matrix(v::View{T,1}) where {T} = @op "reshape ~, ~, 1 : ?"(v, extent(v))::View{T,2,0}

function dense_copy(A::AbstractArray{T,N}) where {T,N}
    B = Array{T,N}(undef, size(A))
    each_index(I -> B[I...] = A[I...], axes(A))
    return B
end

"A view of `A`, or of a copy."
readable(A) = view_of(is_viewable(A) ? A : dense_copy(A))

"Calls `f` on a view whose changes reach `A`."
@inline function updating(f, A)
    is_viewable(A) && return f(view_of(A))
    B = dense_copy(A)
    result = f(view_of(B))
    copyto!(A, B)
    return result
end

"The vector that BLAS finds at a pointer."
function strided(p::Ptr{T}, n::Int, step::Int) where {T}
    v, k = locate(p)
    return @op "slice #0"(loosened(v), step < 0 ? k - (n - 1) * step : k, n, step)::View{T,1,0}
end

"The matrix that BLAS finds at a pointer."
function strided(p::Ptr{T}, rows::Int, columns::Int, leading::Int) where {T}
    v, k = locate(p)
    if min(rows, columns) < 0 || leading < rows || max(leading, columns) > typemax(Int32)
        throw(ArgumentError("BLAS cannot take $rows by $columns elements with a leading dimension of $leading"))
    end
    reach = k + (columns - 1) * leading + rows
    rows == 0 || columns == 0 || (k >= 0 && reach <= extent(v)) || Base.throw_boundserror(v, reach)
    # The last column may stop short of `leading`, so only the final view lies within the array.
    padded = @op "slice.unchecked #0 ~, ~, ~, 1"(v, k, columns * leading)::View{T,1,1}
    whole = @op "reshape.unchecked ~, ~, ~ : ?"(padded, columns, leading)::View{T,2,2}
    return loosened(transposed(@op "slice.unchecked #1 ~, 0, ~, 1"(whole, rows)::View{T,2,2}))
end
