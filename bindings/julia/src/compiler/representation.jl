# How each Julia type is held in compiled code. Only arrays of plain data and atomic fields are
# Julia's own memory, so nothing here depends on how a release of Julia lays out its objects.

@enum Kind::UInt8 begin
    NEVER    # `Union{}`
    GHOST    # a type with one value, which takes no room
    SCALAR
    RECORD   # an immutable struct, or a tuple of known length
    UNION
    ANY      # a reference to an object, or to a box around any other value
    OBJECT   # a mutable struct, or an immutable one that contains itself
    ARRAY
    VECTOR   # an object with a length and an array, for a type of vector that the program resizes
    VIEW
    POINTER  # an array and an offset in bytes
    TASK     # a `Prelude.Job`
    HANDLE   # a number that stands for a value that only Julia can use
end

"The choice of representations that the parts of one program share."
struct Dialect
    growable::Vector{Any}  # types of vector, or `Vector` for all
    inactive::Vector{Any}
    tag::UInt
    reprs::IdDict{Any,Any}
end

mutable struct Repr
    const type::Any
    const kind::Kind
    const dialect::Dialect
    text::String
    size::Int
    alignment::Int
    plain::Bool              # its bytes are Julia's own
    parts::Vector{Repr}      # fields, alternatives, or the element: see `parts`
    offsets::Vector{Int}
    layout::String           # of the object, or of the box
    is_complete::Bool
    reaches::Int8            # whether it can reach a float, or -1
end

const DIALECTS = Dialect[]
const MOST_ALTERNATIVES = 16
const WORD = 8

function dialect_for(growable::Vector{Any}, inactive::Vector{Any})
    tag = UInt(0)
    for T in growable
        tag += digest(T, UInt(1))
    end
    tag = digest(inactive, tag)
    for known in DIALECTS
        known.tag == tag && are_same(known.growable, growable) && are_same(known.inactive, inactive) &&
            return known
    end
    return push!(DIALECTS, Dialect(copy(growable), inactive, tag, IdDict{Any,Any}()))[end]
end

has(list::Vector{Any}, x) = any(item -> item === x, list)
are_same(a::Vector{Any}, b::Vector{Any}) = length(a) == length(b) && all(x -> has(b, x), a)
is_within(T, bounds::Vector{Any}) = any(bound -> T <: bound, bounds)

"Whether a module belongs to Julia, its standard library or Adjoin."
function is_library(m::Module)
    root = Base.moduleroot(m)
    (root === Base || root === Core || root === parentmodule(@__MODULE__)) && return true
    return nameof(root) in LIBRARIES
end

const LIBRARIES = (:LinearAlgebra, :SparseArrays, :Random, :Printf, :Dates, :Logging, :Statistics,
                   :Test, :AdjoinSparseArrays)

const Opaque = Union{AbstractString,Symbol,Module,IO,Dict,IdDict,WeakKeyDict,Set,Base.IdSet,BitSet,
                     Base.EnvDict,Base.AbstractLock,Base.GenericCondition,Base.Event,Base.Semaphore,
                     AbstractChannel,Regex,RegexMatch,BigInt,BigFloat,Float16,Core.SimpleVector,Expr,
                     Method,MethodInstance,Core.TypeName,TypeVar,Core.TypeofVararg,GlobalRef,WeakRef,
                     Timer,Base.CoreLogging.AbstractLogger,Inference.InternalStorage}

"Keeps a value from being looked into."
mutable struct Sealed
    const value::Any
end

"Whether values of this concrete type are left to Julia."
function is_opaque(T)
    T isa DataType || return false
    (T === Sealed || T === Foreign) && return true
    isprimitivetype(T) && return !(T <: Ptr) && (T === Float16 || !(Core.sizeof(T) in (1, 2, 4, 8)))
    T <: Union{Base.KeySet,Base.ValueIterator} && return is_opaque(fieldtype(T, 1))
    home = T.name.module
    return (T <: Opaque || nameof(home) === :Random || nameof(home) === :Printf) && is_library(home)
end

is_one_type(T) = Base.isType(T) && !Base.has_free_typevars(T)
is_ghost(T) = Base.issingletontype(T) || is_one_type(T)
is_fixed_tuple(T) = T isa DataType && T <: Tuple && !Base.isvatuple(T)

"Whether every value of the type has the same representation, which is not `any`."
is_known(T) = is_one_type(T) || is_fixed_tuple(T) || (isconcretetype(T) && !Base.iskindtype(T))

only_value(T) = is_one_type(T) ? T.parameters[1] : T.instance

function contains_itself(T, inner, seen::Vector{Any})
    inner isa Union && return contains_itself(T, inner.a, seen) || contains_itself(T, inner.b, seen)
    (is_known(inner) && !is_ghost(inner)) || return false
    inner <: Union{Array,Ptr} && return contains_itself(T, inner.parameters[1], seen)
    has(seen, inner) && return inner === T
    ismutabletype(inner) && return false
    push!(seen, inner)
    for k in 1:fieldcount(inner)
        contains_itself(T, fieldtype(inner, k), seen) && return true
    end
    return false
end

function kind_of(dialect::Dialect, T)
    T === Union{} && return NEVER
    is_ghost(T) && return GHOST
    if T isa Union
        alternatives = Base.uniontypes(T)
        return length(alternatives) <= MOST_ALTERNATIVES && all(is_known, alternatives) ? UNION : ANY
    end
    is_known(T) || return ANY
    T <: Tuple && return RECORD
    (is_opaque(T) || is_within(T, dialect.inactive)) && return HANDLE
    T <: View && return VIEW
    T <: Ptr && return POINTER
    T <: Array && return is_within(T, dialect.growable) ? VECTOR : ARRAY
    T === Task && return TASK
    isprimitivetype(T) && return SCALAR
    return ismutabletype(T) || (!isbitstype(T) && contains_itself(T, T, Any[])) ? OBJECT : RECORD
end

function represent(dialect::Dialect, T)::Repr
    known = get(dialect.reprs, T, nothing)
    known === nothing || return known
    r = Repr(T, kind_of(dialect, T), dialect, "()", 0, 1, false, Repr[], Int[], "", true, -1)
    describe!(r)
    return dialect.reprs[T] = r
end

function view_text(element::Repr, rank::Int, unit::Int)
    return string(element.text, "[", join(String[k == unit ? "::1" : ":" for k in 1:rank], ", "), "]")
end

round_up(n::Int, unit::Int) = cld(n, unit) * unit
texts(reprs::Vector{Repr}) = join(String[r.text for r in reprs], ", ")

function describe!(r::Repr)
    T, kind = r.type, r.kind
    if kind == GHOST
        r.plain = isbitstype(T)
    elseif kind == SCALAR
        r.size = r.alignment = Core.sizeof(T)
        r.text = T === Bool ? "bool" : string(T <: Prelude.Float ? "f" : "i", 8r.size)
        r.plain = true
    elseif kind == RECORD
        r.parts = Repr[represent(r.dialect, fieldtype(T, k)) for k in 1:fieldcount(T)]
        r.size, r.alignment = place!(r, 0)
        r.text = string("(", texts(r.parts), ")")
        r.plain = isbitstype(T) && all(part -> part.plain, r.parts) && r.size == Core.sizeof(T)
    elseif kind == UNION
        r.parts = Repr[represent(r.dialect, alternative) for alternative in Base.uniontypes(T)]
        r.size, r.alignment = place!(r, 1)
        r.text = string("union(", texts(r.parts), ")")
    elseif kind == ARRAY || kind == VIEW || kind == POINTER
        r.parts = Repr[represent(r.dialect, T.parameters[1] isa Type ? T.parameters[1] : Nothing)]
        axes = rank(r)
        r.text = view_text(r.parts[1], axes, kind == VIEW ? T.parameters[3]::Int : axes)
        r.size, r.alignment = 2WORD * (1 + axes), WORD
        kind == POINTER && ((r.text, r.size) = (string("(", r.text, ", i64)"), r.size + WORD))
    elseif kind != NEVER
        r.size = r.alignment = WORD
        r.is_complete = kind == ANY || kind == HANDLE
        r.text = kind == ANY ? "any" : kind == HANDLE ? "i64" :
                 kind == TASK ? represent(r.dialect, Prelude.Job).text : "@" * layout_of(r)
    end
    return
end

rank(r::Repr) = r.kind == POINTER ? 1 : r.type.parameters[2]::Int

"Whether the field is an array of one element, which may be the field of Julia's own object."
function is_cell(r::Repr, k::Int)
    r.kind == OBJECT && r.parts[k].kind == SCALAR || return false
    return Base.isfieldatomic(r.type, k) || r.type <: Threads.Atomic
end

function place!(r::Repr, start::Int)
    size, alignment = start, 1
    for (k, part) in enumerate(r.parts)
        bytes, unit = is_cell(r, k) ? (2WORD, WORD) : (part.size, part.alignment)
        push!(r.offsets, round_up(size, unit))
        size, alignment = r.offsets[k] + bytes, max(alignment, unit)
    end
    return round_up(size, alignment), alignment
end

"Those of an object are found on demand, since they may lead back to it."
function parts(r::Repr)
    r.is_complete && return r.parts
    @lock LOCK if !r.is_complete
        T = r.type
        types = r.kind == VECTOR ? Any[eltype(T)] : r.kind == TASK ? Any[Prelude.Job] :
                Any[fieldtype(T, k) for k in 1:fieldcount(T)]
        r.parts = Repr[represent(r.dialect, type) for type in types]
        r.kind == OBJECT && place!(r, 0)
        r.is_complete = true
    end
    return r.parts
end

element(r::Repr) = parts(r)[1]
is_object(r::Repr) = r.kind == OBJECT || r.kind == VECTOR
is_float(r::Repr) = r.kind == SCALAR && r.type <: Prelude.Float
is_void(r::Repr) = r.kind == GHOST || r.kind == NEVER

"The name of the layout that a value of this type has once it is an `any`."
function layout_of(r::Repr)
    isempty(r.layout) || return r.layout
    stem = string("T.", plain_name((r.type::DataType).name.name), ".",
                  hexadecimal(digest(r.type, r.dialect.tag)))
    return r.layout = @lock LOCK name!(stem, r)
end

function declaration(r::Repr)
    fields = String[]
    if r.kind == VECTOR
        push!(fields, "room: " * view_text(element(r), 1, 1), "length: i64")
    elseif r.kind == OBJECT
        for (k, part) in enumerate(parts(r))
            is_void(part) || push!(fields, string("f", k, ": ", part.text, is_cell(r, k) ? "[]" : ""))
        end
    elseif !is_void(r)
        push!(fields, "value: " * r.text)
    end
    return string("layout @", layout_of(r), isempty(fields) ? " size 0" : " { " * join(fields, ", ") * " }")
end

"Declares the layouts that a text names, and those that they name."
function with_layouts(text::String)
    declarations, seen, pending = String[], Set{String}(), String[text]
    while !isempty(pending)
        bytes = codeunits(pop!(pending))
        for start in 1:length(bytes)-2
            (bytes[start] == UInt8('@') && bytes[start+1] == UInt8('T') && bytes[start+2] == UInt8('.')) ||
                continue
            stop = start
            while stop < length(bytes) && !(Char(bytes[stop+1]) in " ,)[\n")
                stop += 1
            end
            name = String(bytes[start+1:stop])
            name in seen && continue
            push!(seen, name)
            push!(pending, push!(declarations, declaration(NAMED[name]::Repr))[end])
        end
    end
    return string(join(declarations, "\n"), "\n", text)
end

"Whether `test` holds of the representation, or of any that it can reach."
function can_reach(test, r::Repr, seen::Vector{Any}=Any[])
    test(r)::Bool && return true
    has(seen, r) && return false
    push!(seen, r)
    return any(part -> can_reach(test, part, seen), parts(r))
end

function reaches_floats(r::Repr)
    r.reaches < 0 && (r.reaches = can_reach(part -> part.kind == ANY || is_float(part), r))
    return r.reaches == 1
end

is_aggregate(r::Repr) = r.kind == RECORD || r.kind == UNION
holds_floats(r::Repr) = is_aggregate(r) ? any(holds_floats, r.parts) : is_float(r)
refers_to_floats(r::Repr) = is_aggregate(r) ? any(refers_to_floats, r.parts) : !is_float(r) && reaches_floats(r)
holds_references(r::Repr) = is_aggregate(r) ? any(holds_references, r.parts) :
                            !(is_void(r) || r.kind == SCALAR || r.kind == HANDLE)
