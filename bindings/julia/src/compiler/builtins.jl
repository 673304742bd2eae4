# Julia's built-in functions. Each handler gives `nothing` for operands that it cannot take as they
# are, and the call is then split, dispatched or left to Julia.

is_vague(v::Value) = kind(v) == ANY || kind(v) == UNION

function builtin!(e::Emitter, name::Symbol, a::Vector{Value}, R)
    name === :tuple && return tuple_of(e, a)
    name === :donotdelete && return constant(e, nothing)
    isempty(a) && return nothing
    name === :throw && return exit!(e, "fail #", THROWN, " \"\" ", text!(e, a[1], represent(e, Any)), at(e))
    name === :compilerbarrier && return a[end]
    name in (:_call_latest, :invokelatest) && return apply!(e, a, R)
    name === :_apply_iterate && return apply_iterate!(e, a[2], a[3:end], R)
    name === :invoke && return invoke!(e, a, R)
    name === :ifelse && return select!(e, assert_type!(e, a[1], Bool), a[2], a[3], R)
    name === :(===) && return are_identical!(e, a[1], a[2])
    if name === :isa || name === :typeassert
        is_constant(a[2], Type) || return nothing
        return (name === :isa ? is_instance! : assert_type!)(e, a[1], value_of(a[2]))
    end
    name in (:arrayref, :const_arrayref, :arrayset) && (a = a[2:end])
    v = a[1]
    (is_vague(v) || (length(a) > 1 && name !== :arrayset && is_vague(a[2]))) && return nothing
    T = type_of(v)
    if name === :typeof || name === :nfields
        is_constant(v) && return constant(e, getglobal(Core, name)(value_of(v)))
        name === :nfields && return constant(e, fieldcount(T))
        return isconcretetype(T) ? constant(e, T) : dispatch!(e, Value[constant(e, typeof), v], R)
    end
    kind(v) in (ARRAY, VECTOR) && name !== :getfield && return array_builtin!(e, name, a)
    name === :getfield && return get_field!(e, v, a[2], ordering(a[3:end]), R)
    name === :setfield! && return set_field!(e, v, a[2], a[3], ordering(a[4:end]))
    if name === :isdefined && kind(v) in (RECORD, OBJECT)
        defined(k) = k <= always_set(T) ? constant(e, true) : is_set!(e, read_field!(e, v, k, :not_atomic))
        return something(by_field!(defined, e, T, a[2], Bool), constant(e, false))
    end
    if name in (:modifyfield!, :swapfield!, :replacefield!) && kind(v) == OBJECT && is_constant(a[2])
        k = field_position(T, a[2])
        k == 0 && return nothing
        name === :swapfield! &&
            return atomic!(e, v, k, "atomic_exchange", Value[assert_type!(e, a[3], fieldtype(T, k))], R)
        update = name === :modifyfield! ? Prelude.modify_field! : Prelude.replace_field!
        return apply!(e, Value[constant(e, update), v, constant(e, Val(fieldname(T, k))), a[3], a[4]], R)
    end
    return nothing
end

function array_builtin!(e::Emitter, name::Symbol, a::Vector{Value})
    name === :arraysize && return call!(e, size, a)
    name === :arrayset && return apply!(e, Value[constant(e, setindex!); a], type_of(a[1]))
    name in (:arrayref, :const_arrayref) && return apply!(e, Value[constant(e, getindex); a], element(a[1].repr).type)
    return nothing
end

function select!(e::Emitter, condition::Value, a::Value, b::Value, R)
    is_constant(condition) && return value_of(condition) ? a : b
    r = a.repr === b.repr ? a.repr : represent(e, R)
    return value!(e, r, "select ", condition.text, ", ", text!(e, a, r), ", ", text!(e, b, r))
end

function apply_iterate!(e::Emitter, f::Value, collections::Vector{Value}, R)
    any(is_vague, collections) && return nothing
    is_spread(v) = type_of(v) <: Union{Tuple,NamedTuple,Pair}
    if length(collections) == 1 && !is_spread(collections[1])
        return apply!(e, Value[constant(e, Prelude.splat), f, collections[1]], R)
    end
    if !all(is_spread, collections)
        tuples = Value[is_spread(v) ? v : call!(e, Prelude.as_tuple, Value[v]) for v in collections]
        return apply!(e, Value[constant(e, Core._apply_iterate); constant(e, iterate); f; tuples], R)
    end
    operands = Value[f]
    for collection in collections
        append!(operands, parts!(e, collection))
    end
    return apply!(e, operands, R)
end

function invoke!(e::Emitter, a::Vector{Value}, R)
    (length(a) > 1 && is_constant(a[2], Type) && !any(is_vague, a)) || return nothing
    bounds = value_of(a[2])
    wanted = Base.rewrap_unionall(Tuple{type_of(a[1]),Base.unwrap_unionall(bounds).parameters...}, bounds)
    found = Core.Compiler.findsup(wanted, Core.Compiler.method_table(interpreter()))[1]
    found === nothing && return nothing
    return call_method!(e, found.method, Value[a[1]; a[3:end]], R)
end
