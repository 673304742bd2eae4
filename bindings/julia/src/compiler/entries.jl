# The functions at which a thunk, a dynamic call and an inner derivative start.

"What a thunk's caller wants of the function's result."
@enum Wanted::UInt8 begin
    NOTHING
    PRIMAL
    SEEDED     # a real number, if it is one
    MUST_SEED  # the same, and it must be
    SHADOWED
end

"A method for the core. Its parameters are the environment and then the function and its arguments."
struct Entry
    text::String
    environment::Any
    parameters::Vector{Repr}
    results::Vector{Repr}    # the function's, and then perhaps the number that is seeded
    can_batch::Bool
end

call_site!(e::Emitter, values::Vector{Value}) = call!(e, Prelude.call_site, values)

function write_thunk(p::Program, types::Vector{Any}, wanted::Wanted)
    e = Emitter(p)
    names = String[k == 1 ? "%function" : string("%", k - 1, ".") for k in eachindex(types)]
    y = call_site!(e, Value[parameter!(e, represent(e, T), names[k]) for (k, T) in enumerate(types)])
    values = wanted == NOTHING ? Value[constant(e, nothing)] : Value[y]
    if (wanted == SEEDED || wanted == MUST_SEED) && is_vague(y)
        seeded = Value[constant(e, Prelude.as_seeded), y, constant(e, wanted == MUST_SEED)]
        push!(values, call_instance!(e, find(signature_of(types_of(seeded)))::MethodInstance, seeded, Float64))
    end
    results = Repr[v.repr for v in values]
    return!(e, values, results)
    finish!(e, "entry", results)
    return results
end

function entry_for(types::Vector{Any}, is_forward::Bool, wanted::Wanted)
    @lock LOCK begin
        refresh!()
        needs = Needs(Any[], Any[], false, false, false, false)
        p, results, text = write_program(p -> write_thunk(p, types, wanted), needs, is_forward)
        return Entry(text, environment_value(needs.constants), Repr[p.environment; represent_all(p, types)],
                     results, p.can_batch)
    end
end

"Hands a dynamically called method its constants."
struct Constants
    values::Core.SimpleVector
end
(constants::Constants)() = environment_value(Any[x for x in constants.values])

function write_target(p::Program, site::DynamicCall, passed::Vector{Any})
    e = Emitter(p)
    empty!(e.parameters)
    if !is_void(p.environment)
        fetch = Constants(Core.svec(p.needs.constants...))
        name = name!("constants." * hexadecimal(digest(p.environment.type, UInt(0))),
                     HostCall(Core.svec(Some{Any}(fetch)), p.environment, READS))
        e.lines[1] *= string("\n%env = host.reads \"", name, "\"() : ", p.environment.text)
    end
    any, next = represent(e, Any), 0
    values = Value[T === nothing ? coerce!(e, parameter!(e, any), represent(e, passed[next += 1])) :
                   constant(e, only_value(T)) for T in site.types]
    return!(e, Value[call_site!(e, values)], Repr[any])
    finish!(e, "entry", Repr[any])
end

"The text of the method that a dynamic call runs for operands of these types."
function target_for(site::DynamicCall, passed::Vector{Any})
    @lock LOCK begin
        refresh!()
        needs = Needs(Any[Vector], Any[], site.is_precise, false, false, false)
        return write_program(p -> write_target(p, site, passed), needs, site.is_forward)[3]
    end
end

"""
An inner derivative. The operands are `Val((is_forward, result_is_active, arguments_are_active...))`,
the function with its arguments, their shadows, and the seed. It gives the result, and then its
tangent or the shadows.
"""
function derive!(e::Emitter, r::Repr, a::Vector{Value})
    p, flags = e.program, Bool[flag for flag in typeof(value_of(a[1])).parameters[1]]
    need!(p, :is_nested)
    is_forward, xs, dxs, y = flags[1], parts!(e, a[2]), parts!(e, a[3]), represent(e, fieldtype(r.type, 1))
    inner, name = Emitter(p), function_name(p, :inner)
    return!(inner, Value[call_site!(inner, Value[parameter!(inner, x.repr) for x in xs])], Repr[y])
    finish!(inner, name, Repr[y])

    letters, operands = is_void(p.environment) ? ("", String[]) : ("c", String["%env"])
    moved = Int[k for k in eachindex(xs) if flags[k+2] && reaches_floats(xs[k].repr)]
    for (k, x) in enumerate(xs)
        is_void(x.repr) && continue
        letters *= k in moved ? "d" : "c"
        push!(operands, text!(e, x))
        k in moved && push!(operands, text!(e, dxs[k], x.repr))
    end
    is_seeded = flags[2] && reaches_floats(y)
    is_seeded && !is_forward && push!(operands, text!(e, a[4], y))
    result = named_value(e, y, fresh(e), 0)
    derived = Value[Value(is_forward ? y : xs[k].repr, fresh(e), 0) for k in (is_forward ? (1:Int(is_seeded)) : moved)]
    names = join(String[v.text for v in Value[result; derived] if !is_void(v.repr)], ", ")
    line!(e, names, isempty(names) ? "" : " = ", "autodiff.", is_forward ? "forward @" : "reverse @", name, " \"",
          letters, ":", is_void(y) ? "" : is_seeded ? "d" : "c", "\"(", join(operands, ", "), ")", at(e))
    is_forward && return tuple_of(e, Value[result, is_seeded ? derived[1] : result])
    dxs[moved] = derived
    return tuple_of(e, Value[result, tuple_of(e, dxs)])
end
