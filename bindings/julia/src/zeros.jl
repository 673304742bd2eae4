# Walking the floats of a value, in plain Julia.

"Hides a function from inference, which would go through all its code again for each caller's types."
unseen(f) = Base.inferencebarrier(f)

const Leaf = Union{Integer,AbstractChar,Symbol,AbstractString,Type,Module,Task,IO,Base.AbstractLock,
                   Base.GenericCondition,AbstractChannel,Ptr,Core.SimpleVector,Method,Core.TypeName,Regex}

function is_inert(@nospecialize(x))
    x isa Leaf && return true
    T = typeof(x)
    return nameof(parentmodule(T)) === :Random || Base.invokelatest(EnzymeRules.inactive_type, T) === true
end

is_container(@nospecialize(x)) = x isa Array || x isa Inference.InternalStorage && x isa AbstractArray

"Adds what `x` holds directly to the list."
function append_parts!(list::Vector{Any}, @nospecialize(x))
    x isa AbstractDict && ismutable(x) && return append!(list, values(x))
    for k in 1:(is_container(x) ? length(x)::Int : nfields(x))
        is_container(x) ? isassigned(x, k) && push!(list, x[k]) : isdefined(x, k) && push!(list, getfield(x, k))
    end
    return list
end

"Whether a float can be reached from `x`."
function has_floats(@nospecialize(x))
    x isa Union{AbstractFloat,Array{<:AbstractFloat}} && return true
    x isa Union{Leaf,Array{<:Leaf}} && return false
    seen, pending = Base.IdSet{Any}(), Any[x]
    while !isempty(pending)
        y = pop!(pending)
        y isa Union{AbstractFloat,Array{<:AbstractFloat},Array{<:Complex{<:AbstractFloat}}} && return true
        (y isa Array{<:Leaf} || is_inert(y) || y in seen) && continue
        ismutable(y) && push!(seen, y)
        append_parts!(pending, y)
    end
    return false
end

const FloatArray = Array{<:Union{Float32,Float64,ComplexF32,ComplexF64}}

"""
    make_zero(x)

A copy of `x` in which every float is zero. It keeps sharing and cycles, and parts that hold no
floats are the original's.
"""
make_zero(x::Union{AbstractFloat,Complex{<:AbstractFloat}}) = zero(x)
make_zero(x::FloatArray) = fill!(similar(x), 0)
make_zero(x::T) where {T} = unseen(zeroed_copy)(x)::T
make_zero(x::Type) = x

# A mutable copy is filled in later, so that a long list takes no stack.
struct Zeroing
    copies::IdDict{Any,Any}
    storage::Dict{Tuple{Ptr{Nothing},Int},Any}
    unfilled::Vector{Pair{Any,Any}}
end

function zeroed_copy(@nospecialize(x))
    z = Zeroing(IdDict{Any,Any}(), Dict{Tuple{Ptr{Nothing},Int},Any}(), Pair{Any,Any}[])
    made = zeroed(z, x)
    while !isempty(z.unfilled)
        fill_zeroed!(z, pop!(z.unfilled)...)
    end
    return made
end

function zeroed(z::Zeroing, @nospecialize(x))
    x isa AbstractFloat && return zero(x)
    is_inert(x) && return x
    if !ismutable(x)
        fields = Any[]
        while length(fields) < nfields(x) && isdefined(x, length(fields) + 1)
            push!(fields, zeroed(z, getfield(x, length(fields) + 1)))
        end
        isempty(fields) && return x
        return ccall(:jl_new_structv, Any, (Any, Ptr{Any}, UInt32), typeof(x), fields, length(fields))
    end
    haskey(z.copies, x) && return z.copies[x]
    x isa FloatArray && return z.copies[x] = zeroed_array(z, x)
    (could_hold_floats(typeof(x)) || has_floats(x)) || return z.copies[x] = x
    made = is_container(x) ? similar(x) : x isa Union{Dict,IdDict} ? copy(x) :
           ccall(:jl_new_struct_uninit, Any, (Any,), typeof(x))
    push!(z.unfilled, Pair{Any,Any}(made, x))
    return z.copies[x] = made
end

"Whether a program could put a float where a value of this type reaches."
function could_hold_floats(@nospecialize(T))
    return @lock Compiler.LOCK begin
        dialect = Compiler.dialect_for(Any[], Any[])
        Compiler.reaches_floats(Compiler.represent(dialect, T))
    end
end

function zeroed_array(z::Zeroing, @nospecialize(x::Array))
    key = (Ptr{Nothing}(pointer(x)), length(x)::Int)
    known = isempty(x) ? nothing : get(z.storage, key, nothing)
    known !== nothing && eltype(known) === eltype(x) && return reshape(known, size(x))
    return z.storage[key] = make_zero(x)
end

function fill_zeroed!(z::Zeroing, @nospecialize(made), @nospecialize(x))
    if x isa Union{Dict,IdDict}
        foreach(key -> made[key] = zeroed(z, x[key]), keys(x))
    elseif is_container(x)
        foreach(k -> isassigned(x, k) && (made[k] = zeroed(z, x[k])), 1:length(x)::Int)
    else
        for k in 1:nfields(x)
            isdefined(x, k) && set_field!(made, k, zeroed(z, getfield(x, k)))
        end
    end
    return
end

set_field!(@nospecialize(x), k::Int, @nospecialize(v)) =
    ccall(:jl_set_nth_field, Cvoid, (Any, Csize_t, Any), x, k - 1, v)

"""
    make_zero!(x)

Sets every float that `x` reaches to zero. Those that `x` itself holds by value must be zero already.
"""
make_zero!(x::FloatArray) = (fill!(x, 0); nothing)
function make_zero!(@nospecialize(x))
    if !isequal(clear_floats!(x), x)
        throw(ArgumentError("make_zero! cannot change the floats of an immutable $(typeof(x)). " *
                            "Put it in a Ref, or use make_zero"))
    end
    return
end

"The same as `make_zero!`, but leaves the floats that `x` holds by value as they are."
remake_zero!(@nospecialize(x)) = (clear_floats!(x); nothing)

function clear_floats!(@nospecialize(x))
    seen, pending = Base.IdSet{Any}(), Any[]
    function cleared(@nospecialize(y))
        y isa AbstractFloat && return zero(y)
        is_inert(y) && return y
        ismutable(y) && return (y in seen || (push!(seen, y); push!(pending, y)); y)
        count = something(findfirst(k -> !isdefined(y, k), 1:nfields(y)), nfields(y) + 1) - 1
        count == 0 && return y
        fields = Any[cleared(getfield(y, k)) for k in 1:count]
        return ccall(:jl_new_structv, Any, (Any, Ptr{Any}, UInt32), typeof(y), fields, count)
    end
    result = cleared(x)
    while !isempty(pending)
        y = pop!(pending)
        if y isa FloatArray
            fill!(y, 0)
        elseif y isa Union{Dict,IdDict}
            map!(cleared, values(y))
        elseif is_container(y)
            y isa Array{<:Leaf} || foreach(k -> isassigned(y, k) && (y[k] = cleared(y[k])), 1:length(y)::Int)
        else
            foreach(k -> isdefined(y, k) && set_field!(y, k, cleared(getfield(y, k))), 1:nfields(y))
        end
    end
    return result
end
