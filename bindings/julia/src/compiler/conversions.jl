# Between the representations of one value, and tests of its type and identity.

are_disjoint(S, T) = typeintersect(S, T) === Union{}

function either!(e::Emitter, a::Value, b::Value)
    is_constant(a) && return value_of(a) ? a : b
    is_constant(b) && return value_of(b) ? b : a
    return value!(e, Bool, "or ", a.text, ", ", b.text)
end

function both!(e::Emitter, a::Value, b::Value)
    is_constant(a) && return value_of(a) ? b : a
    is_constant(b) && return value_of(b) ? a : b
    v = value!(e, Bool, "and ", a.text, ", ", b.text)
    v.parts = Any[a, b]
    return v
end

negate!(e::Emitter, v::Value) = is_constant(v) ? constant(e, !value_of(v)) : value!(e, Bool, "not ", v.text)

has_tag!(e::Emitter, v::Value, k::Int) = value!(e, Bool, "eq ", op!(e, "tag ", v.text), ", ", k - 1)
alternative!(e::Emitter, v::Value, k::Int) =
    value!(e, v.repr.parts[k], "project.unchecked #", k - 1, " ", v.text)

"Joins `arm` of each alternative of a union that could be an instance of `within`."
function by_alternatives!(arm, e::Emitter, v::Value, result::Repr, within=Any)
    live = Int[k for (k, part) in enumerate(v.repr.parts) if !are_disjoint(part.type, within)]
    isempty(live) && return zero_of(e, result)
    length(live) == 1 && return arm(alternative!(e, v, live[1]))::Value
    return choose!(k -> arm(alternative!(e, v, live[k])), k -> has_tag!(e, v, live[k]), e, length(live), result)
end

"The same value as `to` holds it. Inference has shown that it is of that type."
function coerce!(e::Emitter, v::Value, to::Repr)::Value
    from = v.repr
    from === to && return v
    (is_void(to) || are_disjoint(from.type, to.type)) && return zero_of(e, to)
    from.kind == UNION && return by_alternatives!(part -> coerce!(e, part, to), e, v, to, to.type)
    from.kind == ANY && return to.kind == ANY ? Value(to, v.text, v.line) : unbox!(e, v, to)
    to.kind == ANY && return Value(to, box!(e, v), 0)
    if to.kind == UNION
        fitting = findfirst(part -> from.type <: part.type, to.parts)
        fitting === nothing && return to_union!(e, v, to)
        return inject!(e, v, to, fitting)
    end
    fields = parts!(e, v)
    return record(e, to, Value[narrow!(e, fields[k], to.parts[k].type) for k in eachindex(fields)])
end

"The value, with a type that lies within `T`."
narrow!(e::Emitter, v::Value, T) = type_of(v) <: T ? v : coerce!(e, v, represent(e, T))

inject!(e::Emitter, v::Value, to::Repr, k::Int) =
    value!(e, to, "inject #", k - 1, " ", text!(e, v, to.parts[k]), " : ", to.text)

function to_union!(e::Emitter, v::Value, to::Repr)
    return choose!(k -> inject!(e, v, to, k), k -> is_instance!(e, v, to.parts[k].type), e, length(to.parts), to)
end

function box!(e::Emitter, v::Value)::String
    r, any = v.repr, represent(e, Any)
    is_object(r) && return op!(e, "cast ", text!(e, v), " : any")
    if r.kind == RECORD && !isconcretetype(r.type)
        fields = parts!(e, v)
        if Base.any(field -> !isconcretetype(type_of(field)) && kind(field) != GHOST, fields)
            return text!(e, dispatch!(e, Value[constant(e, tuple); fields], Any), any)
        end
        types = Any[kind(field) == GHOST ? typeof(value_of(field)) : type_of(field) for field in fields]
        return box!(e, record(e, represent(e, signature_of(types)), fields))
    end
    content = text!(e, v)
    box = op!(e, "new : @", layout_of(r))
    is_void(r) || line!(e, "set.unchecked \"value\" ", box, ", ", content)
    return op!(e, "cast ", box, " : any")
end

function unbox!(e::Emitter, v::Value, to::Repr)
    to.kind == UNION && return to_union!(e, v, to)
    if to.kind == RECORD && !isconcretetype(to.type)
        field(k) = dispatch!(e, Value[constant(e, getfield), v, constant(e, k)], to.parts[k].type)
        return record(e, to, Value[narrow!(e, field(k), to.parts[k].type) for k in eachindex(to.parts)])
    end
    is_object(to) && return value!(e, to, "cast ", v.text, " : ", to.text, at(e))
    return value!(e, to, "get.unchecked \"value\" ", op!(e, "cast ", v.text, " : @", layout_of(to), at(e)))
end

function is_instance!(e::Emitter, v::Value, T)::Value
    S, r = type_of(v), v.repr
    is_constant(v) && return constant(e, value_of(v) isa T)
    S <: T && return constant(e, true)
    are_disjoint(S, T) && return constant(e, false)
    holds = constant(e, false)
    if r.kind == UNION
        for (k, part) in enumerate(r.parts)
            are_disjoint(part.type, T) && continue
            part.type <: T || return by_alternatives!(x -> is_instance!(e, x, T), e, v, represent(e, Bool))
            holds = either!(e, holds, has_tag!(e, v, k))
        end
    elseif T isa Union && (r.kind != ANY || represent(e, T).kind == UNION)
        holds = either!(e, is_instance!(e, v, T.a), is_instance!(e, v, T.b))
    elseif r.kind == RECORD && is_fixed_tuple(T)
        holds = constant(e, true)
        for (k, field) in enumerate(parts!(e, v))
            holds = both!(e, holds, is_instance!(e, field, fieldtype(T, k)))
        end
    elseif r.kind == ANY && is_known(T) && (isconcretetype(T) || is_one_type(T))
        holds = value!(e, Bool, "isa @", layout_of(represent(e, T)), " ", v.text)
    else
        holds = narrow!(e, dispatch!(e, Value[constant(e, isa), v, constant(e, T)], Bool), Bool)
    end
    return holds
end

function assert_type!(e::Emitter, v::Value, T)
    check!(e, is_instance!(e, v, T), TypeError, :typeassert, T, missing)
    return narrow!(e, v, T)
end

function are_identical!(e::Emitter, a::Value, b::Value)::Value
    bool = represent(e, Bool)
    is_constant(a) && is_constant(b) && return constant(e, value_of(a) === value_of(b))
    are_disjoint(type_of(a), type_of(b)) && return constant(e, false)
    (kind(a) == GHOST || (kind(b) in (ANY, UNION) && kind(a) != UNION)) && ((a, b) = (b, a))
    kind(b) == GHOST && return is_instance!(e, a, type_of(b))
    kind(a) == UNION && return by_alternatives!(part -> are_identical!(e, part, b), e, a, bool)
    if kind(a) == ANY
        (kind(b) != ANY && isconcretetype(type_of(b))) ||
            return narrow!(e, dispatch!(e, Value[constant(e, ===), a, b], Bool), Bool)
        return choose!(k -> k == 1 ? are_identical!(e, coerce!(e, a, b.repr), b) : constant(e, false),
                       _ -> is_instance!(e, a, type_of(b)), e, 2, bool)
    end
    r = a.repr
    if r.kind == RECORD
        holds = constant(e, true)
        for k in eachindex(r.parts)
            holds = both!(e, holds, are_identical!(e, part!(e, a, k), part!(e, b, k)))
        end
        return holds
    end
    if r.type === String || (r.kind == OBJECT && !ismutabletype(r.type))
        return host!(e, Value[constant(e, ===), a, b], Bool, READS)
    end
    x, y = text!(e, a), text!(e, b)
    equal(u::String, v::String) = value!(e, bool, "eq ", u, ", ", v)
    each(prefix::String) = equal(op!(e, prefix, x), op!(e, prefix, y))
    is_float(r) && return equal(bits!(e, r, x), bits!(e, r, y))
    r.kind == POINTER && return both!(e, each("extract #0 "), each("extract #1 "))
    holds = equal(x, y)
    for axis in 1:(r.kind == ARRAY ? rank(r) : 0)
        holds = both!(e, holds, each(string("dim #", axis - 1, " ")))
    end
    return holds
end

bits!(e::Emitter, r::Repr, x::String) = op!(e, "bitcast ", op!(e, "stop_gradient ", x), " : i", 8r.size)

"Whether what was read from a field or an element had been set."
function is_set!(e::Emitter, v::Value)::Value
    r = v.repr
    (is_constant(v) || r.plain || is_void(r) || r.kind == POINTER) && return constant(e, true)
    r.kind == HANDLE && return value!(e, Bool, "ne ", v.text, ", 0")
    if r.kind == RECORD
        k = findfirst(part -> holds_references(part) && part.kind != POINTER, r.parts)
        return k === nothing || k > always_set(r.type) ? constant(e, true) : is_set!(e, part!(e, v, k))
    elseif r.kind == UNION
        holds_references(r.parts[1]) || return constant(e, true)
        return either!(e, negate!(e, has_tag!(e, v, 1)), is_set!(e, alternative!(e, v, 1)))
    end
    return negate!(e, value!(e, Bool, "is_null ", v.text))
end

"How many of a struct's fields every constructor sets."
always_set(T) = T <: Union{Tuple,NamedTuple} ? fieldcount(T) : fieldcount(T) - Int(T.name.n_uninitialized)

function require_set!(e::Emitter, v::Value)
    check!(e, is_set!(e, v), UndefRefError)
    return v
end
