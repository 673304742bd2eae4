# Compiled code uses Julia's arrays of plain data where they lie. It gets a copy of each other
# mutable value, in a heap of the call's own. A link ties the two together, and remembers what both
# last held, so that either side's changes can be carried over without undoing the other's.

mutable struct Link
    const object::Any
    const repr::Repr
    const address::Address  # of the copy, or for an array of its elements
    const owner::Address
    const is_shadow::Bool
    seen::Any               # the fields, the elements, or the bytes of plain elements; or `nothing`
    visit::Int
end

"All that one call, or one tape, has taken from Julia. It keeps that alive."
mutable struct Mirror
    const dialect::Dialect
    heap::Address
    const pinned::Vector{Tuple{Address,Any,Any}}  # where compiled code has an array, it, and its storage
    pins::Union{Dict{Address,Vector{Any}},Nothing}
    const links::Vector{Link}
    tables::Any                   # `Tables`, once there are links or handles
    const outward::Vector{Link}   # whose copies are still to be read
    const inward::Vector{Link}    # or written
    const visited::Vector{Link}   # those that were read since `visit` last changed
    visit::Int
    is_shadow::Bool               # of what is being read or written
    is_differentiated::Bool
    is_ending::Bool               # nothing will be carried over again
    fatal::Any                    # an error that the program must not get round by catching
    @atomic tasks::Int
    const lock::ReentrantLock
end

struct Tables
    by_object::IdDict{Any,Link}
    by_address::Dict{Address,Link}
    by_elements::Dict{Address,Link}  # by where Julia has them
    handles::Vector{Any}
    numbers::IdDict{Any,Int}
    differentiated::Base.IdSet{Any}  # values that are left to Julia, although their floats have shadows
    tasks::Base.IdSet{Any}
end

function Mirror(dialect::Dialect)
    heap, error = Ref(NULL), Ref(NULL)
    require(@c(heap_create(session()::Address, heap::Ptr{Address}, error::Ptr{Address})::Status), error)
    return Mirror(dialect, heap[], Tuple{Address,Any,Any}[], nothing, Link[], nothing, Link[], Link[],
                  Link[], 0, false, false, false, nothing, 0, ReentrantLock())
end

function release!(m::Mirror)
    @c heap_release(m.heap::Address)::Cvoid
    m.heap = NULL
    return
end

function tables(m::Mirror)::Tables
    m.tables === nothing || return m.tables
    return m.tables = Tables(IdDict{Any,Link}(), Dict{Address,Link}(), Dict{Address,Link}(), Any[],
                             IdDict{Any,Int}(), Base.IdSet{Any}(), Base.IdSet{Any}())
end

function link!(m::Mirror, object, r::Repr, address::Address, owner::Address)
    link, t = Link(object, r, address, owner, m.is_shadow, nothing, m.visit), tables(m)
    t.by_object[object] = t.by_address[address] = link
    @c heap_keep(m.heap::Address, owner::Address)::Cvoid
    return push!(m.links, link)[end]
end

function pin!(m::Mirror, data::Address, array::Array)
    push!(m.pinned, (data, array, Inference.storage_of(array)))
    pins = m.pins
    pins === nothing || push!(get!(Vector{Any}, pins, data), array)
    return
end

"Julia's arrays whose elements compiled code has at this address."
function pinned_at(m::Mirror, data::Address)
    if m.pins === nothing
        m.pins = Dict{Address,Vector{Any}}()
        for (address, array, _) in m.pinned
            push!(get!(Vector{Any}, m.pins, address), array)
        end
    end
    return get(m.pins::Dict{Address,Vector{Any}}, data, Compiler.NO_PARTS)
end

data_of(array::Array) = ccall(:jl_array_ptr, Address, (Any,), array)
length_of(array::Array) = length(array)::Int

function allocate!(m::Mirror, type::String, shape::Vector{Int}, into::Address)
    error = Ref(NULL)
    require(@c(heap_allocate(m.heap::Address, type::Cstring, shape::Ptr{Int}, length(shape)::Csize_t,
                             into::Address, error::Ptr{Address})::Status), error)
end

const NO_SHAPE = Int[]

function allocate_object!(m::Mirror, r::Repr, into::Address)
    allocate!(m, declared(r), NO_SHAPE, into)
    return get_address(into)
end

"Writes a new vector of `n` elements."
function allocate_elements!(m::Mirror, r::Repr, n::Int, into::Address)
    declared(r)
    allocate!(m, Compiler.view_text(element(r), 1, 1), Int[n], into)
end

"Stands for a field or an element that is not set."
struct Unset end
const UNSET = Unset()

field_of(object, k::Int) = isdefined(object, k) ? getfield(object, k) : UNSET
element_of(array::Array, k::Int) = isassigned(array, k)::Bool ? array[k] : UNSET

"Copies the words of `from` that differ from `seen` to both that and `to`."
function carry!(to::Address, from::Address, seen::Vector{UInt8}, unit::Int)
    GC.@preserve seen begin
        unit >= 8 ? carry_words!(Ptr{UInt64}(to), Ptr{UInt64}(from), Ptr{UInt64}(pointer(seen)), length(seen) >> 3) :
        unit == 4 ? carry_words!(Ptr{UInt32}(to), Ptr{UInt32}(from), Ptr{UInt32}(pointer(seen)), length(seen) >> 2) :
        carry_words!(to, from, pointer(seen), length(seen))
    end
end

@specialize
function carry_words!(to::Ptr{T}, from::Ptr{T}, seen::Ptr{T}, count::Int) where {T}
    for k in 1:count
        x = unsafe_load(from, k)
        x == unsafe_load(seen, k) || (unsafe_store!(to, x, k); unsafe_store!(seen, x, k))
    end
end
@nospecialize

function carry_plain!(m::Mirror, link::Link, to::Address, from::Address, n::Int)
    item, seen = element(link.repr), link.seen
    to == from && return
    seen isa Vector{UInt8} && return carry!(to, from, seen, item.alignment)
    unsafe_copyto!(to, from, n * item.size)
    m.is_ending && return
    link.seen = bytes = Vector{UInt8}(undef, n * item.size)
    GC.@preserve bytes unsafe_copyto!(pointer(bytes), from, length(bytes))
    return
end

function seen_values(link::Link, n::Int)::Vector{Any}
    link.seen === nothing && (link.seen = Any[UNSET for _ in 1:n])
    return link.seen
end

const LENGTH = 4WORD  # where a vector's length follows its array

elements_at(link::Link) = link.repr.kind == VECTOR ? get_address(link.address + WORD) : link.address
is_in_julia(link::Link, k::Int) =
    Compiler.is_cell(link.repr, k) && get_address(link.address + link.repr.offsets[k]) == NULL

"Carries the changes that compiled code made over to Julia's object."
function carry_out!(m::Mirror, link::Link)
    r, object = link.repr, link.object
    if r.kind == OBJECT
        seen = seen_values(link, length(parts(r)))
        for (k, part) in enumerate(parts(r))
            is_in_julia(link, k) && continue
            x = read_field(m, r, k, link.address)
            (x === UNSET || x === seen[k]) && continue
            seen[k] = x
            ccall(:jl_set_nth_field, Cvoid, (Any, Csize_t, Any), object, k - 1, x)
        end
        return
    end
    item, data, n = element(r), elements_at(link), length_of(object)
    if r.kind == VECTOR
        count, before = get_word(link.address + LENGTH), seen_length(link, n)
        if count != before
            resize!(object, count)
            link.seen = nothing
        elseif n != before
            return  # Julia has resized it, and compiled code has not
        end
        n = count
    end
    item.plain && return carry_plain!(m, link, data_of(object), data, n)
    seen = seen_values(link, n)
    for k in 1:n
        x = read(m, item, data + (k - 1) * item.size)
        (x === UNSET || x === seen[k]) || (object[k] = seen[k] = x)
    end
    return
end

function seen_length(link::Link, otherwise::Int)
    seen, size = link.seen, element(link.repr).size
    return seen isa Vector{Any} ? length(seen) : seen isa Vector{UInt8} && size > 0 ? length(seen) ÷ size : otherwise
end

"Carries the changes that Julia made over to the copy."
function carry_in!(m::Mirror, link::Link)
    r, object = link.repr, link.object
    if r.kind == OBJECT
        seen = seen_values(link, length(parts(r)))
        for k in eachindex(seen)
            x = field_of(object, k)
            x === seen[k] || write_field!(m, r, k, link.address, object, x)
            seen[k] = x
        end
        return
    end
    item, n = element(r), length_of(object)
    if r.kind == VECTOR && (elements_at(link) == NULL || n != seen_length(link, get_word(link.address + LENGTH)))
        allocate_elements!(m, r, n, link.address)
        set_word!(link.address + LENGTH, n)
        link.seen = nothing
    end
    data = elements_at(link)
    item.plain && return carry_plain!(m, link, data, data_of(object), n)
    seen = seen_values(link, n)
    for k in 1:n
        x = element_of(object, k)
        x === seen[k] || write!(m, item, data + (k - 1) * item.size, x)
        seen[k] = x
    end
    return
end

"Finishes what reading and writing have put off, so that a long list takes no stack."
function settle!(m::Mirror)
    is_shadow = m.is_shadow
    while !isempty(m.inward) || !isempty(m.outward)
        is_inward = !isempty(m.inward)
        link = pop!(is_inward ? m.inward : m.outward)
        m.is_shadow = link.is_shadow
        is_inward ? carry_in!(m, link) : (carry_out!(m, link); push!(m.visited, link))
    end
    m.is_shadow = is_shadow
    return
end

"Carries changes out to Julia, for primals and perhaps shadows."
function publish!(m::Mirror, with_shadows::Bool)
    start_visit!(m)
    for link in m.links
        (with_shadows || !link.is_shadow) && visit!(m, link)
    end
    settle!(m)
end

"Carries Julia's changes in, for shadows or else primals."
function refresh!(m::Mirror, shadows::Bool)
    for link in m.links
        link.is_shadow == shadows && push!(m.inward, link)
    end
    settle!(m)
end

function start_visit!(m::Mirror)
    m.visit += 1
    empty!(m.visited)
    return
end

function visit!(m::Mirror, link::Link)
    link.visit == m.visit || push!(m.outward, link)
    link.visit = m.visit
    return link.object
end
