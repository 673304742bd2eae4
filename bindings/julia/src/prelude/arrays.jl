# `Array`. The IR's array has Julia's axes in the opposite order, which makes it row-major.

elements(A::Array{T,N}) where {T,N} = @op elements(A)::View{T,N,N}
flat(A::Array{T,N}) where {T,N} = @op flat(A)::View{T,1,1}
extent(v::View{T,1,U}) where {T,U} = @op "dim #0"(v)::Int

"The array of this shape over the same elements, whose number is right."
shaped(v::View{T,1,1}, dims::NTuple{N,Int}) where {T,N} = @op shaped(v, dims...)::Array{T,N}

@overlay Array{T,N}(::UndefInitializer, dims::NTuple{N,Int}) where {T,N} =
    @op allocate(dims...)::Array{T,N}
@overlay Array{T,N}(::UndefInitializer, dims::Vararg{Int,N}) where {T,N} =
    @op allocate(dims...)::Array{T,N}
@overlay Array{T,1}() where {T} = @op allocate(0)::Vector{T}

@overlay Base.length(A::Array{T,N}) where {T,N} = @op length(A)::Int
@overlay Base.size(A::Array{T,N}) where {T,N} = @op size(A)::NTuple{N,Int}
@overlay Base.sizeof(A::Array{T,N}) where {T,N} = length(A) * Base.elsize(A)
@overlay @inline function Base.size(A::Array{T,N}, d::Int) where {T,N}
    d < 1 && error("arraysize: dimension out of range")
    return d <= N ? size(A)[d] : 1
end

function position(A::Array{T,N}, I::NTuple{M,Int}) where {T,N,M}
    (M == 1 || M == N) && return I
    checkbounds(A, I...)
    return (Base._to_linear_index(A, I...),)
end

@overlay Base.getindex(A::Array{T,N}, i::Int) where {T,N} = @op load(A, i)::T
@overlay Base.getindex(A::Array{T,N}, i::Int, j::Int, I::Vararg{Int,M}) where {T,N,M} =
    @op load(A, position(A, (i, j, I...))...)::T

function store!(A::Array{T,N}, x, I::Vararg{Int,M}) where {T,N,M}
    @op store(A, x isa T ? x : convert(T, x)::T, I...)
    return A
end

@overlay Base.setindex!(A::Array{T,N}, x, i::Int) where {T,N} = store!(A, x, i)
@overlay Base.setindex!(A::Array{T,N}, x, i::Int, j::Int, I::Vararg{Int,M}) where {T,N,M} =
    store!(A, x, position(A, (i, j, I...))...)
for name in (:__inbounds_setindex!, :__safe_setindex!)
    isdefined(Base, name) || continue
    @eval @overlay Base.$name(A::Array{T,N}, x, i::Int) where {T,N} = store!(A, x, i)
end

@overlay Base._unsetindex!(A::Array{T,N}, ::Int) where {T,N} = A
@overlay function Base.isassigned(A::Array{T,N}, I::Vararg{Int,M}) where {T,N,M}
    return checkbounds(Bool, A, I...) && @op is_assigned(A, Base._to_linear_index(A, I...))::Bool
end

# The array is left out of the error: it would keep the check from being a cheap one.
const AN_ARRAY = Indexed("an array")
plain_indices(I::Tuple{Vararg{Union{Int,UnitRange{Int},CartesianIndex}}}) = I
plain_indices(I::Integer) = I
plain_indices(_) = ()
@overlay @inline Base.throw_boundserror(_, I) = throw(BoundsError(AN_ARRAY, plain_indices(I)))

@overlay function Base.reshape(A::Array{T,M}, dims::NTuple{N,Int}) where {T,M,N}
    count = prod(dims)
    if count != length(A) || min(0, 0, dims...) < 0
        throw(DimensionMismatch("new dimensions of $count elements must be consistent with array size $(length(A))"))
    end
    return shaped(flat(A), dims)
end

"Copies `n` elements, from offsets that count from 0. Those never set stay so."
function move!(to::View{T,1,1}, at::Int, from::View{T,1,1}, start::Int, n::Int) where {T}
    for k in 1:n
        x = @op "load ~[~]"(from, exact_add(start, exact_add(k, -1)))::T
        @op "store ~[~], ~"(to, exact_add(at, exact_add(k, -1)), x)
    end
end

"The same, where the two may overlap."
function move_safely!(to::View{T,1,1}, at::Int, from::View{T,1,1}, start::Int, n::Int) where {T}
    (at > start && @op "eq"(to, from)::Bool) || return move!(to, at, from, start, n)
    for k in 1:n
        @op "store ~[~], ~"(to, at + n - k, @op "load ~[~]"(from, start + n - k)::T)
    end
end

@overlay function Base.copy(A::Array{T,N}) where {T,N}
    B = Array{T,N}(undef, size(A))
    move!(flat(B), 0, flat(A), 0, length(A))
    return B
end

@overlay function Base.unsafe_copyto!(to::Array{S,M}, at, from::Array{T,N}, start, n) where {S,M,T,N}
    if S === T
        move_safely!(flat(to), Int(at) - 1, flat(from), Int(start) - 1, Int(n))
    else
        for k in 0:Int(n)-1
            isassigned(from, Int(start) + k) && (to[at+k] = from[start+k])
        end
    end
    return to
end

@overlay function Base.copyto!(to::Array{S,M}, at::Integer, from::Array{T,N}, start::Integer,
                               n::Integer) where {S,M,T,N}
    n == 0 && return to
    n > 0 || throw(ArgumentError("Number of elements to copy must be non-negative."))
    checkbounds(to, at:at+n-1)
    checkbounds(from, start:start+n-1)
    return unsafe_copyto!(to, at, from, start, n)
end

@overlay Base.copyto!(to::Array{S,M}, from::Array{T,N}) where {S,M,T,N} =
    copyto!(to, 1, from, 1, length(from))

@overlay function Base.fill!(A::Array{T,N}, x) where {T,N}
    value = x isa T ? x : convert(T, x)::T
    for i in 1:length(A)
        A[i] = value
    end
    return A
end

@generated function vector_of(::Type{T}, values::Vararg{Any,N}) where {T,N}
    return Expr(:block, :(v = Vector{T}(undef, $N)), (:(v[$k] = values[$k]) for k in 1:N)..., :v)
end

@overlay Base.getindex(::Type{Any}, values::Vararg{Any,N}) where {N} = vector_of(Any, values...)
@overlay Base.vect(x::T, rest::Vararg{T,N}) where {T,N} = vector_of(T, x, rest...)

@overlay function Base.:(==)(A::Array{T,N}, B::Array{T,N}) where {T<:Base.BitInteger,N}
    return size(A) == size(B) && all(i -> A[i] == B[i], 1:length(A))
end

# Base tells memory apart by its address. Here an array stands for its own.
@overlay Base.dataids(A::Array{T,N}) where {T,N} = (A,)

same_memory(A::Array{T}, B::Array{T}) where {T} = @op "eq"(flat(A), flat(B))::Bool
same_memory(a, b) = a === b
is_among(_, ::Tuple{}) = false
is_among(a, others::Tuple) = same_memory(a, others[1]) | is_among(a, Base.tail(others))

@overlay Base._isdisjoint(::Tuple{}, ::Tuple) = true
@overlay Base._isdisjoint(as::Tuple{Any,Vararg}, bs::Tuple) =
    !is_among(as[1], bs) & Base._isdisjoint(Base.tail(as), bs)
@overlay Base._parentsmatch(A::Array, B::Array) = same_memory(A, B) && size(A) == size(B)

# Base reinterprets through raw bytes, which have no derivative.
const Reinterpreted{T,S} = Base.ReinterpretArray{T,<:Any,S,<:AbstractArray{S},false}

if isdefined(Base, :check_ptr_indexable)
    const Floating = Union{Float,Complex{<:Float}}
    @overlay Base.check_ptr_indexable(::Reinterpreted{<:Floating,<:Floating}, _) = false
end

@overlay Base._getindex_ra(A::Reinterpreted{Complex{T},T}, i::Int, rest) where {T<:Float} =
    Complex(parent(A)[2i-1, rest...], parent(A)[2i, rest...])
@overlay Base._getindex_ra(A::Reinterpreted{T,Complex{T}}, i::Int, rest) where {T<:Float} =
    (z = parent(A)[(i+1)>>1, rest...]; isodd(i) ? real(z) : imag(z))

@overlay function Base._setindex_ra!(A::Reinterpreted{Complex{T},T}, z, i::Int, rest) where {T<:Float}
    parent(A)[2i-1, rest...], parent(A)[2i, rest...] = reim(z)
    return A
end
@overlay function Base._setindex_ra!(A::Reinterpreted{T,Complex{T}}, x, i::Int, rest) where {T<:Float}
    z = parent(A)[(i+1)>>1, rest...]
    parent(A)[(i+1)>>1, rest...] = isodd(i) ? Complex(T(x), imag(z)) : Complex(real(z), T(x))
    return A
end
