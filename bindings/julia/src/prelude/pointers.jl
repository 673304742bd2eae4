# A `Ptr{T}` is an array of `T` and an offset in bytes, so what goes through it is checked and has a
# derivative. One that came from elsewhere has no array, and can only be handed back to Julia.

@generated stride_of(::Type{T}) where {T} = max(Base.aligned_sizeof(T), 1)

"The array that `p` points into, and the offset of that element."
@inline function locate(p::Ptr{T}) where {T}
    v, bytes = (@op pointee(p)::View{T,1,1}), (@op displacement(p)::Int)
    if @op "is_null"(v)::Bool
        @refuse("cannot follow a pointer that was not taken from an array of its type in the differentiated code",
                "Pass the array, and take `pointer` of it there")
    end
    if rem(bytes, stride_of(T)) != 0
        @refuse("cannot follow a pointer into the middle of an element",
                "Offset it by whole elements")
    end
    return v, div(bytes, stride_of(T))
end

@overlay Base.cconvert(::Type{<:Ptr}, A::Array{T,N}) where {T,N} = A
@overlay Base.unsafe_convert(::Type{Ptr{S}}, A::Array{T,N}) where {S,T,N} =
    Ptr{S}(@op pointer(flat(A))::Ptr{T})

@overlay Base.:+(p::Ptr{T}, bytes::Integer) where {T} = @op offset(p, bytes % Int)::Ptr{T}
@overlay Base.:-(p::Ptr{T}, bytes::Integer) where {T} = p + -(bytes % Int)

@overlay function Base.unsafe_load(p::Ptr{T}, i::Integer) where {T}
    v, k = locate(p)
    return @op "load ~[~]"(v, k + Int(i) - 1)::T
end

@overlay function Base.unsafe_store!(p::Ptr{T}, x, i::Integer) where {T}
    v, k = locate(p)
    @op "store ~[~], ~"(v, k + Int(i) - 1, convert(T, x)::T)
    return p
end

@overlay function Base.unsafe_copyto!(to::Ptr{T}, from::Ptr{T}, n) where {T}
    move_safely!(locate(to)..., locate(from)..., Int(n))
    return to
end

function wrapped(p::Ptr{T}, dims::NTuple{N,Int}) where {T,N}
    v, k = locate(p)
    return shaped((@op "slice #0 ~, ~, ~, 1"(v, k, prod(dims))::View{T,1,1}), dims)
end

const Sizes = Union{Integer,Tuple{Vararg{Integer}}}
@overlay Base.unsafe_wrap(::Type{<:Array}, p::Ptr, dims::Sizes) = wrapped(p, map(Int, Tuple(dims)))
@overlay Core.kwcall(::NamedTuple, ::typeof(unsafe_wrap), A::Type{<:Array}, p::Ptr, dims::Sizes) =
    unsafe_wrap(A, p, dims)
