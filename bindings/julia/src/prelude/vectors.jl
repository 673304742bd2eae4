# Changing a vector's length. In a program that does, a vector is a length and a longer array.

function set_length!(v::Vector{T}, n::Int) where {T}
    room = @op room(v)::View{T,1,1}
    if n > extent(room)
        larger_room = @op "alloc.zeroed ~ : ?"(max(n, 2extent(room) + 4))::View{T,1,1}
        move!(larger_room, 0, room, 0, length(v))
        @op set_room(v, larger_room)
    end
    @op set_length(v, n)
    return
end

@overlay function Base.resize!(v::Vector{T}, n::Integer) where {T}
    n < 0 && throw(ArgumentError("new length must be ≥ 0"))
    set_length!(v, Int(n))
    return v
end

@overlay Base.sizehint!(v::Vector{T}, ::Integer) where {T} = v
@overlay Core.kwcall(::NamedTuple, ::typeof(sizehint!), v::Vector{T}, ::Integer) where {T} = v

@overlay function Base.push!(v::Vector{T}, x) where {T}
    value = x isa T ? x : convert(T, x)::T
    set_length!(v, length(v) + 1)
    v[length(v)] = value
    return v
end

@overlay Base._growend!(v::Vector{T}, count::Integer) where {T} = set_length!(v, length(v) + Int(count))
@overlay Base._growbeg!(v::Vector{T}, count::Integer) where {T} = Base._growat!(v, 1, count)
@overlay function Base._growat!(v::Vector{T}, i::Integer, count::Integer) where {T}
    n = length(v)
    1 <= i <= n + 1 || Base.throw_boundserror(v, i)
    set_length!(v, n + Int(count))
    move_safely!(flat(v), Int(i + count) - 1, flat(v), Int(i) - 1, n - Int(i) + 1)
    return
end

@overlay Base._deletebeg!(v::Vector{T}, count::Integer) where {T} = Base._deleteat!(v, 1, count)
@overlay function Base._deleteend!(v::Vector{T}, count::Integer) where {T}
    0 <= count <= length(v) || Base.throw_boundserror(v, length(v) - count)
    return set_length!(v, length(v) - Int(count))
end
@overlay function Base._deleteat!(v::Vector{T}, i::Integer, count::Integer) where {T}
    n = length(v)
    (i >= 1 && count >= 0 && i + count <= n + 1) || Base.throw_boundserror(v, i)
    move!(flat(v), Int(i) - 1, flat(v), Int(i + count) - 1, n + 1 - Int(i + count))
    return set_length!(v, n - Int(count))
end
