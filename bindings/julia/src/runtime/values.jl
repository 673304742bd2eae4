# Writes Julia's values as compiled code holds them, and reads them back.

function write!(m::Mirror, r::Repr, at::Address, x)
    kind = r.kind
    if x === UNSET
        clear!(at, r.size)
    elseif r.plain
        GC.@preserve x unsafe_copyto!(at, Address(Compiler.address_of(x)), r.size)
    elseif kind == RECORD
        for (k, part) in enumerate(r.parts)
            write!(m, part, at + r.offsets[k], field_of(x, k))
        end
    elseif kind == UNION
        k = findfirst(part -> x isa part.type, r.parts)::Int
        unsafe_load(at) == k - 1 || clear!(at, r.size)
        unsafe_store!(at, k - 1)
        write!(m, r.parts[k], at + r.offsets[k], x)
    elseif kind == ARRAY
        write_array!(m, r, at, x)
    elseif kind == HANDLE
        set_word!(at, handle!(m, x))
    elseif kind == POINTER
        clear!(at, r.size)
        set_word!(at + LENGTH, Core.bitcast(Int, x))
    elseif kind == TASK
        write!(m, element(r), at, Job(-1, false, Sealed(x)))
    elseif kind != GHOST
        write_object!(m, kind == ANY ? repr_of(m, x) : r, at, x)
    end
    return
end

repr_of(m::Mirror, x) = @lock Compiler.LOCK represent(m.dialect, Core.Typeof(x))

function write_object!(m::Mirror, r::Repr, at::Address, x)
    r.kind == ANY && throw(UnsupportedError("cannot use $x, a type with free variables, in differentiated " *
                                            "code. Build the type outside", Frame[]))
    if Compiler.is_object(r) && ismutable(x)
        known = get(tables(m).by_object, x, nothing)
        known === nothing || return set_address!(at, known.address)
        object = allocate_object!(m, r, at)
        r.kind == VECTOR && share_elements!(m, r, object, x)
        link = link!(m, x, r, object, object)
        r.kind == VECTOR && elements_at(link) == NULL && (carry_in!(m, link); note_elements!(m, link); return)
        push!(m.inward, link)
        return
    end
    # A tape has the boxes of a shadow, so a seed must go into those.
    box = get_address(at)
    m.is_shadow && box != NULL && layout_at(box) === r && Compiler.reaches_floats(r) ||
        (box = allocate_object!(m, r, at))
    r.kind == OBJECT || return write!(m, r, box, x)
    for k in eachindex(parts(r))
        write_field!(m, r, k, box, x, field_of(x, k))
    end
end

function write_field!(m::Mirror, r::Repr, k::Int, object::Address, original, x)
    at = object + r.offsets[k]
    Compiler.is_cell(r, k) || return write!(m, r.parts[k], at, x)
    get_address(at) == NULL || return write!(m, r.parts[k], get_address(at + WORD), x)
    set_address!(at + WORD, Address(pointer_from_objref(original)) + fieldoffset(r.type, k))
end

function handle!(m::Mirror, x)
    x isa Union{Symbol,Module} && return Compiler.intern(x)
    t = tables(m)
    m.is_differentiated && has_floats(x) && push!(t.differentiated, x)
    return get!(() -> length(push!(t.handles, x)), t.numbers, x)
end

# `reshape` gives a second array over the same elements, and their copies must be one too.
can_share(r::Repr, array::Array) = element(r).size > 0 && length_of(array) > 0 && !Base.isbitsunion(element(r).type)

function note_elements!(m::Mirror, link::Link)
    can_share(link.repr, link.object) && (tables(m).by_elements[data_of(link.object)] = link)
    tables(m).by_address[elements_at(link)] = link
    return
end

function sharer(m::Mirror, r::Repr, array::Array)
    (m.tables !== nothing && can_share(r, array)) || return nothing
    link = get(tables(m).by_elements, data_of(array), nothing)
    fits = link !== nothing && element(link.repr) === element(r) && length_of(link.object) == length_of(array)
    return fits ? link : nothing
end

"Leaves a vector's elements where they are, if another array has them there already."
function share_elements!(m::Mirror, r::Repr, vector::Address, x::Array)
    link = sharer(m, r, x)
    is_pinned = element(r).plain && can_share(r, x) && !isempty(pinned_at(m, data_of(x)))
    (link !== nothing || is_pinned) || return
    write_header!(vector, owner_of(link), link === nothing ? data_of(x) : elements_at(link), element(r).size, x)
    set_word!(vector + LENGTH, length_of(x))
end

owner_of(link) = link === nothing ? NULL : link.repr.kind == VECTOR ? get_address(link.address) : link.owner

function write_header!(at::Address, owner::Address, data::Address, stride::Int, array::Array)
    set_address!(at, owner)
    set_address!(at + WORD, data)
    dims = size(array)::Tuple
    rank = nfields(dims)
    for axis in 1:rank
        n = getfield(dims, axis)::Int
        set_word!(at + (2 + rank - axis) * WORD, n)
        set_word!(at + (2 + 2rank - axis) * WORD, stride)
        stride *= n
    end
end

function write_array!(m::Mirror, r::Repr, at::Address, x::Array)
    item = element(r)
    link = m.tables === nothing ? nothing : get(tables(m).by_object, x, nothing)
    link === nothing && (link = sharer(m, r, x))
    if link === nothing && item.plain
        # Null would mean that there is no array.
        data = item.size > 0 && length_of(x) > 0 ? data_of(x) : Address(Compiler.address_of(x))
        pin!(m, data, x)
        return write_header!(at, NULL, data, item.size, x)
    elseif link === nothing
        header = zeros(Int, 4)
        GC.@preserve header allocate_elements!(m, r, length_of(x), Address(pointer(header)))
        link = link!(m, x, r, Address(header[2]), Address(header[1]))
        note_elements!(m, link)
        push!(m.inward, link)
    elseif link.object !== x
        pin!(m, elements_at(link), x)
    end
    write_header!(at, owner_of(link), elements_at(link), item.size, x)
end

function read(m::Mirror, r::Repr, at::Address)
    kind = r.kind
    kind == GHOST && return Compiler.only_value(r.type)
    r.plain && return ccall(:jl_new_bits, Any, (Any, Address), r.type, at)
    kind == NEVER && return UNSET
    kind == RECORD && return assemble(r, Any[read(m, part, at + r.offsets[k]) for (k, part) in enumerate(r.parts)])
    kind == UNION && (k = unsafe_load(at) + 1; return read(m, r.parts[k], at + r.offsets[k]))
    kind == ARRAY && return read_array(m, r, at)
    if kind == POINTER
        @c heap_keep(m.heap::Address, get_address(at)::Address)::Cvoid
        return Core.bitcast(r.type, get_word(at + WORD) + get_word(at + LENGTH))
    end
    word = get_word(at)
    word == 0 && return UNSET
    kind == HANDLE && return word < 0 ? Compiler.interned(word) : tables(m).handles[word]
    kind == TASK && return task_of(read(m, element(r), at)::Job, m)
    object = Address(word)
    kind == ANY && (r = layout_at(object))
    Compiler.is_object(r) || return read(m, r, object)
    ismutabletype(r.type) || return assemble(r, Any[read_field(m, r, k, object) for k in eachindex(parts(r))])
    known = get(tables(m).by_address, object, nothing)
    known === nothing || return visit!(m, known)
    made = r.kind == VECTOR ? r.type(undef, get_word(object + LENGTH)) :
           ccall(:jl_new_struct_uninit, Any, (Any,), r.type)
    link = link!(m, made, r, object, object)
    r.kind == VECTOR && get!(tables(m).by_address, elements_at(link), link)
    push!(m.outward, link)
    return made
end

function task_of(job::Job, m::Mirror)
    settle!(m)
    job.id < 0 && return (job.outcome::Sealed).value
    return schedule(Task(() -> job.failed ? throw(job.outcome) : job.outcome))
end

function read_field(m::Mirror, r::Repr, k::Int, object::Address)
    at = object + r.offsets[k]
    return read(m, r.parts[k], Compiler.is_cell(r, k) ? get_address(at + WORD) : at)
end

function assemble(r::Repr, fields::Vector{Any})
    count = something(findfirst(x -> x === UNSET, fields), length(fields) + 1) - 1
    count < Compiler.always_set(r.type) && return UNSET
    r.type <: Tuple && return Core.tuple(fields...)
    return ccall(:jl_new_structv, Any, (Any, Ptr{Any}, UInt32), r.type, fields, count)
end

function read_array(m::Mirror, r::Repr, at::Address)
    data, rank = get_address(at + WORD), Compiler.rank(r)
    data == NULL && return UNSET
    sizes = Int[get_word(at + (2 + rank - axis) * WORD) for axis in 1:rank]
    dims, count = Core.tuple(sizes...), prod(sizes)
    link = get(tables(m).by_address, data, nothing)
    candidates = link === nothing ? pinned_at(m, data) : pushfirst!(copy(pinned_at(m, data)), visit!(m, link))
    for x in candidates
        typeof(x) === r.type && size(x) === dims && return x
    end
    for x in candidates
        eltype(x) === element(r).type && length_of(x) == count && return reshape(x, dims)
    end
    made = r.type(undef, dims)
    push!(m.outward, link!(m, made, r, data, get_address(at)))
    return made
end

"Gives up the count that each array among a call's results comes with."
function release_arrays(r::Repr, at::Address)
    (r.kind == ARRAY || r.kind == POINTER) && return @c array_release(get_address(at)::Address)::Cvoid
    for k in (r.plain || !Compiler.is_aggregate(r) ? (1:0) : eachindex(r.parts))
        release_arrays(r.parts[k], at + r.offsets[k])
    end
end
