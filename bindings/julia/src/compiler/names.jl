# Names for what the IR refers to. They are made from content, so that every process writes the
# same text and finds the same compiled code.

"Guards these tables, and all else that the compiler keeps."
const LOCK = ReentrantLock()

"Layouts, calls to Julia, dynamic calls and errors, by their names in the IR."
const NAMED = Dict{String,Any}()

"Symbols and other constants that compiled code knows by number. The numbers are negative."
const INTERNED = Dict{Int,Any}()

"Inlining stacks. The IR gives a position in this list as the line of an operation."
const TRACES = Vector{Frame}[]
const TRACE_NUMBERS = Dict{Vector{Frame},Int}()

"A hash that is the same in every process. Julia's depends on when a type's module was built."
function digest(x, h::UInt)::UInt
    x isa Union{Symbol,String} && return hash(x, h)
    x isa Module && return hash(nameof(x), parentmodule(x) === x ? h : digest(parentmodule(x), h))
    x isa Union && return digest(x.a, h) + digest(x.b, h)
    x isa UnionAll && return digest(x.body, h + 1)
    x isa TypeVar && return h + 2
    x isa DataType && return digest(x.parameters, hash(x.name.name, digest(x.name.module, h)))
    if x isa Union{Core.SimpleVector,Vector{Any}}
        for item in x
            h = digest(item, h)
        end
        return hash(length(x), h)
    end
    h = digest(typeof(x), h)
    ismutable(x) && return h
    if isprimitivetype(typeof(x))
        x isa Ptr && return h
        return hash(GC.@preserve(x, unsafe_string(Ptr{UInt8}(address_of(x)), Core.sizeof(x))), h)
    end
    for k in 1:nfields(x)
        isdefined(x, k) && (h = digest(getfield(x, k), h))
    end
    return h
end

address_of(x) = ccall(:jl_value_ptr, Ptr{Nothing}, (Any,), x)

hexadecimal(h::UInt) = string(h >> 24; base=16)

"The letters and digits of a name."
function plain_name(name::Symbol)
    kept = UInt8[]
    for byte in codeunits(String(name))
        c = Char(byte)
        ('a' <= c <= 'z' || 'A' <= c <= 'Z' || c == '_') && push!(kept, byte)
    end
    return String(kept)
end

"The name of `x`, which starts with `stem`. Equal immutable values have one name."
function name!(stem::String, x)
    name, number = stem, 1
    while get!(NAMED, name, x) !== x
        name = string(stem, "_", number += 1)
    end
    return name
end

named(name::String) = @lock LOCK NAMED[name]

is_interned(x) = x isa Union{Symbol,String,Module} || isbits(x)

function intern(x)
    number = -1 - Int(digest(x, UInt(0)) >> 16)
    @lock LOCK while get!(INTERNED, number, x) !== x
        number -= 1
    end
    return number
end

interned(number::Int) = @lock LOCK INTERNED[number]

function trace_number(frames::Vector{Frame})
    number = get!(TRACE_NUMBERS, frames, length(TRACES) + 1)
    number > length(TRACES) && push!(TRACES, frames)
    return number
end

traced(number::Int) = @lock LOCK TRACES[number]
