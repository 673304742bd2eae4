# Making structs, and reading and writing their fields.

function new!(e::Emitter, T, fields::Vector{Value})
    r = represent(e, T)
    r.kind == GHOST && return constant(e, only_value(T))
    r.kind == HANDLE && return host!(e, Value[constant(e, Prelude.construct); constant(e, T); fields], T, KEEPS)
    (r.kind == RECORD || r.kind == OBJECT) || return refuse_internals!(e, T)
    slots = parts(r)
    given = Value[k <= length(fields) ? narrow!(e, fields[k], slots[k].type) : zero_of(e, slots[k])
                  for k in eachindex(slots)]
    r.kind == RECORD && return record(e, r, given)
    object = value!(e, r, "new : ", r.text, at(e))
    for k in eachindex(slots)
        if is_cell(r, k)
            cell = op!(e, "alloc : ", slots[k].text, "[]")
            line!(e, "store ", cell, "[], ", text!(e, given[k], slots[k]))
            line!(e, "set.unchecked \"f", k, "\" ", object.text, ", ", cell)
        elseif k <= length(fields)
            write_field!(e, object, k, given[k], :not_atomic)
        end
    end
    return object
end

function refuse_internals!(e::Emitter, T)
    return refuse!(e, "cannot differentiate code that looks inside Julia's `$(origin(Type{T})[1])`. " *
                      "Use its functions instead, or give the function that does this a rule")
end

"The position of the field that a constant names, or 0."
function field_position(T, name::Value)
    x = value_of(name)
    k = x isa Symbol ? Base.fieldindex(T, x, false) : x isa Int ? x : 0
    return 1 <= k <= fieldcount(T) ? k : 0
end

"The operands of an atomic that name a field."
function cell!(e::Emitter, object::Value, k::Int)
    field = string("\"f", k, "\" ", text!(e, object))
    return is_cell(object.repr, k) ? op!(e, "get.unchecked ", field) * "[]" : field
end

has_atomics(r::Repr) = r.kind == SCALAR || r.kind == ANY || r.kind == HANDLE || r.kind == TASK || is_object(r)

ordering_flags(order::Symbol) = order === :monotonic || order === :unordered ? ".relaxed " : " "

function read_field!(e::Emitter, v::Value, k::Int, order::Symbol)
    (kind(v) != OBJECT || (is_constant(v) && !ismutable(value_of(v)))) && return part!(e, v, k)
    r = parts(v.repr)[k]
    is_void(r) && return zero_of(e, r)
    is_atomic = order !== :not_atomic && has_atomics(r)
    is_atomic && return value!(e, r, "atomic_load", ordering_flags(order), cell!(e, v, k), at(e))
    return value!(e, r, is_cell(v.repr, k) ? "load.unchecked " : "get.unchecked ", cell!(e, v, k))
end

function write_field!(e::Emitter, object::Value, k::Int, v::Value, order::Symbol)
    r = parts(object.repr)[k]
    is_void(r) && return
    content = text!(e, v, r)
    opcode = order !== :not_atomic && has_atomics(r) ? "atomic_store" * ordering_flags(order) :
             is_cell(object.repr, k) ? "store.unchecked " : "set.unchecked "
    line!(e, opcode, cell!(e, object, k), ", ", content, at(e))
end

function ordering(operands::Vector{Value})
    k = findfirst(v -> type_of(v) === Symbol, operands)
    return k === nothing ? :not_atomic : is_constant(operands[k]) ? value_of(operands[k])::Symbol :
           :sequentially_consistent
end

"Joins `arm(k)` for the field that `name` turns out to name."
function by_field!(arm, e::Emitter, T, name::Value, result)
    count = fieldcount(T)
    key(k) = constant(e, type_of(name) === Symbol ? fieldname(T, k) : k)
    if is_constant(name)
        k = field_position(T, name)
        return k == 0 ? nothing : arm(k)
    end
    if type_of(name) === Int
        inside = value!(e, Bool, "lt.unsigned ", add_constant!(e, name, -1).text, ", ", count)
        check!(e, inside, BoundsError, Indexed("a tuple or struct of $count fields"), ())
    else
        count += 1
    end
    count == 0 && return never(e)
    absent() = (check!(e, constant(e, false), ErrorException, "the type has no field of that name"); never(e))
    return choose!(k -> k > fieldcount(T) ? absent() : arm(k), k -> are_identical!(e, name, key(k)), e,
                   count, represent(e, result))
end

function get_field!(e::Emitter, v::Value, name::Value, order::Symbol, R)
    T = type_of(v)
    if kind(v) in (ARRAY, VECTOR) && is_constant(name) && value_of(name) === :size
        return size!(e, v)
    end
    (kind(v) in (RECORD, OBJECT) || (kind(v) == GHOST && !is_one_type(T))) || return nothing
    if kind(v) == RECORD && !is_constant(name) && type_of(name) === Int && is_uniform(v.repr)
        return pick_field!(e, v, name)
    end
    return by_field!(e, T, name, R) do k
        field = read_field!(e, v, k, order)
        k <= always_set(type_of(v)) ? field : require_set!(e, field)
    end
end

is_uniform(r::Repr) = r.type <: Tuple && all(part -> part === r.parts[1], r.parts)

function pick_field!(e::Emitter, v::Value, index::Value)
    r, count = v.repr.parts[1], length(v.repr.parts)
    offset = add_constant!(e, index, -1).text
    inside = value!(e, Bool, "lt.unsigned ", offset, ", ", count)
    check!(e, inside, BoundsError, Indexed("a tuple of $count elements"), ())
    chosen = coerce!(e, part!(e, v, 1), r)
    for k in 2:count
        chosen = value!(e, r, "select ", op!(e, "eq ", offset, ", ", k - 1), ", ",
                        text!(e, part!(e, v, k), r), ", ", text!(e, chosen))
    end
    return chosen
end

function set_field!(e::Emitter, object::Value, name::Value, v::Value, order::Symbol)
    T = type_of(object)
    (kind(object) == OBJECT && ismutabletype(T)) || return nothing
    return by_field!(e, T, name, type_of(v)) do k
        check!(e, constant(e, !isconst(T, k)), ErrorException, "setfield!: a const field cannot be changed")
        write_field!(e, object, k, assert_type!(e, v, fieldtype(T, k)), order)
        v
    end
end

"An atomic operation on a field. It gives the old value, and for `atomic_cas` whether it swapped."
function atomic!(e::Emitter, object::Value, k::Int, opcode::String, operands::Vector{Value}, R)
    r = parts(object.repr)[k]
    has_atomics(r) || return refuse!(e, "cannot differentiate an atomic update of a field that is a " *
                                        "union or a struct. Use a number, a mutable object or a lock")
    given = String[text!(e, v, r) for v in operands]
    rest = string(opcode, " ", join(String[cell!(e, object, k); given], ", "), at(e))
    opcode == "atomic_store" && return (line!(e, rest); constant(e, nothing))
    swaps = startswith(opcode, "atomic_cas")
    (swaps || opcode == "atomic_add") || return value!(e, r, rest)
    old, other = fresh(e), fresh(e)
    line!(e, old, ", ", other, " = ", rest)
    swaps || return Value(r, old, 0)
    return record(e, represent(e, R), Value[Value(r, old, 0), Value(represent(e, Bool), other, 0)])
end
