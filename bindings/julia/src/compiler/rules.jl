# EnzymeRules as the IR's rules. A call with a rule goes through a function of its own, to which
# each rule is tied, with parts that build the annotations and call the user's methods.

const MOST_CHOICES = 6  # arguments for which both `Const` and another activity are tried

"A call, as its rules see it."
struct Ruled
    parameters::Vector{Repr}
    first::Int               # where the function stands, after any keywords
    returned::Repr
    result::Repr             # the same, or `Nothing` if the call's result is not used
end

function annotation_for(r::Repr, is_active::Bool, is_forward::Bool)
    (is_active && reaches_floats(r)) || return Const{r.type}
    (is_forward || !holds_floats(r)) && return Duplicated{r.type}
    return refers_to_floats(r) ? MixedDuplicated{r.type} : Active{r.type}
end

result_annotation(c::Ruled, is_forward::Bool) = annotation_for(c.returned, c.result === c.returned, is_forward)

function configuration(c::Ruled, is_forward::Bool)
    primal = !is_void(c.result)
    shadow = result_annotation(c, is_forward) <: Duplicated
    is_forward && return EnzymeRules.FwdConfig{primal,shadow,1,false,false}
    overwritten = Core.tuple(Any[true for _ in c.first:length(c.parameters)]...)
    return EnzymeRules.RevConfig{primal,shadow,1,overwritten,false,false}
end

"The types or the values of a call of a rule: `middle` goes between the function and its arguments."
function rule_call(c::Ruled, head::Vector, marked::Vector, middle::Vector)
    return Any[marked[1:c.first-1]; head; marked[c.first:c.first]; middle; marked[c.first+1:end]]
end

"The methods that would serve the call with these arguments active, or `nothing`."
function rule_methods(c::Ruled, active::Vector{Bool}, is_forward::Bool)
    marked = Any[k < c.first ? r.type : annotation_for(r, active[k], is_forward) for (k, r) in enumerate(c.parameters)]
    config, RT = configuration(c, is_forward), result_annotation(c, is_forward)
    RT <: MixedDuplicated && return nothing
    rule = is_forward ? EnzymeRules.forward : EnzymeRules.augmented_primal
    instance = find(signature_of(rule_call(c, Any[typeof(rule), config], marked, Any[Type{RT}])))
    instance === nothing && return nothing
    is_forward && return Any[instance.def]
    body = body_of(instance)
    made = body === nothing ? Any : body.result
    tape = isconcretetype(made) && made <: EnzymeRules.AugmentedReturn ? fieldtype(made, :tape) : Any
    middle = Any[RT <: Active ? RT : Type{RT}, tape]
    halves = methods_for(signature_of(rule_call(c, Any[typeof(EnzymeRules.reverse), config], marked, middle)),
                         context().world)
    return isempty(halves) ? nothing : Any[instance.def; halves]
end

"The choices of active arguments that get a rule, the most specific first."
function rule_patterns(c::Ruled, is_forward::Bool)
    free = Int[k for (k, r) in enumerate(c.parameters) if k >= c.first && reaches_floats(r)]
    all_of = (1 << length(free)) - 1
    masks = length(free) <= MOST_CHOICES ? collect(all_of:-1:1) :
            Int[all_of; Int[all_of ⊻ (1 << j) for j in 0:length(free)-1]; Int[1 << j for j in 0:length(free)-1]]
    found = Tuple{Int,Vector{Bool},Vector{Any}}[]
    for mask in masks
        active = fill(false, length(c.parameters))
        for (j, k) in enumerate(free)
            active[k] = isodd(mask >> (j - 1))
        end
        methods = rule_methods(c, active, is_forward)
        methods === nothing && continue
        # The core gives a constant a derivative of zero, so a wider choice of the same methods will do.
        any(wider -> wider[1] & mask == mask && are_same(wider[3], methods), found) && continue
        pushfirst!(found, (mask, active, methods))
    end
    return Vector{Bool}[pattern[2] for pattern in found]
end

"The function to call in place of one that may have rules, or `nothing` if none applies."
function ruled_callee(p::Program, types::Vector{Any}, is_used::Bool)
    key = Core.svec(is_used, types...)
    haskey(p.callees, key) && return p.callees[key]
    first, returned = callee_position(types), represent(p.dialect, native_result(types))
    is_inactive = any((EnzymeRules.inactive, EnzymeRules.inactive_noinl)) do marker
        find(signature_of(Any[typeof(marker); types[first:end]])) !== nothing
    end
    c = Ruled(represent_all(p, types), first, returned,
              is_used || is_void(returned) ? returned : represent(p.dialect, Nothing))
    modes = is_inactive ? Bool[] : p.needs.is_nested ? Bool[true, false] : Bool[p.is_forward]
    patterns = Vector{Vector{Bool}}[rule_patterns(c, is_forward) for is_forward in modes]
    if !is_inactive && all(isempty, patterns)
        return p.callees[key] = is_used ? nothing : ruled_callee(p, types, true)
    end
    callee = p.callees[key] = Callee(function_name(p, origin(types[first])[1]), c.parameters, c.result)
    e = Emitter(p)
    result = call_without_rule!(e, Value[parameter!(e, r) for r in c.parameters], returned.type)
    return!(e, Value[result], Repr[c.result])
    finish!(e, callee.name, Repr[c.result])
    is_inactive ? push!(p.texts, string("rule @", callee.name, " inactive\n")) : (p.can_batch = false)
    for (is_forward, choices) in zip(modes, patterns), active in choices
        words = String[active[k] ? "active" : "const" for (k, r) in enumerate(c.parameters) if !is_void(r)]
        is_void(p.environment) || pushfirst!(words, reaches_floats(p.environment) ? "active" : "const")
        parts = is_forward ? write_forward(p, c, active) : write_reverse(p, c, active)
        push!(p.texts, string("rule @", callee.name, "(", join(words, ", "), ") ", parts, "\n"))
    end
    return callee
end

function without_floats!(e::Emitter, v::Value)::Value
    holds_floats(v.repr) || return v
    kind(v) == SCALAR && return zero_of(e, v.repr)
    kind(v) == UNION && return by_alternatives!(part -> without_floats!(e, part), e, v, v.repr)
    return record(e, v.repr, Value[without_floats!(e, part) for part in parts!(e, v)])
end

function annotate!(e::Emitter, A, x::Value, dx)
    A <: Union{Const,Active} && return new!(e, A, Value[x])
    A <: MixedDuplicated && (dx = new!(e, Base.RefValue{type_of(x)}, Value[without_floats!(e, dx)]))
    return new!(e, A, Value[x, dx])
end

function annotate_all!(e::Emitter, c::Ruled, active::Vector{Bool}, is_forward::Bool, xs::Vector{Value},
                       dxs::Vector{Any})
    return Value[k < c.first ? x : annotate!(e, annotation_for(c.parameters[k], active[k], is_forward), x, dxs[k])
                 for (k, x) in enumerate(xs)]
end

"Starts a `forward` or an `augmented` part. Gives its arguments, and their annotations."
function start_part!(e::Emitter, c::Ruled, active::Vector{Bool}, is_forward::Bool)
    reaches_floats(e.program.environment) && parameter!(e, e.program.environment)
    xs, dxs = Value[], Any[]
    for (k, r) in enumerate(c.parameters)
        push!(xs, parameter!(e, r))
        push!(dxs, active[k] && (is_forward || refers_to_floats(r)) ? parameter!(e, r) : nothing)
    end
    return xs, annotate_all!(e, c, active, is_forward, xs, dxs)
end

function call_rule!(e::Emitter, c::Ruled, rule, marked::Vector{Value}, middle::Vector{Value})
    config = only_value(configuration(c, rule === EnzymeRules.forward))
    values = rule_call(c, Value[constant(e, rule), constant(e, config)], marked, middle)
    return apply!(e, Value[v for v in values], Any)
end

"What a rule gave, which must be a `T`."
function demand!(e::Emitter, v::Value, T, rule::String, what::String)
    kind(v) == NEVER && return v
    are_disjoint(type_of(v), T) || return assert_type!(e, v, T)
    return refuse!(e, "the rule's `$rule` gives a $(type_of(v)) where $what is due, a $T. Correct the rule")
end

function field!(e::Emitter, v::Value, name)
    return apply!(e, Value[constant(e, getfield), v, constant(e, name)], Any)
end

function write_forward(p::Program, c::Ruled, active::Vector{Bool})
    e, name, RT = Emitter(p), function_name(p, :forward), result_annotation(c, true)
    _, marked = start_part!(e, c, active, true)
    given = call_rule!(e, c, EnzymeRules.forward, marked, Value[constant(e, RT)])
    results = RT <: Duplicated ? Repr[c.result, c.result] : Repr[c.result]
    if RT <: Duplicated
        pair = demand!(e, given, Duplicated{<:c.result.type}, "forward", "the result with its tangent")
        return!(e, Value[field!(e, pair, :val), field!(e, pair, :dval)], results)
    else
        is_void(c.result) || (given = demand!(e, given, c.result.type, "forward", "the result"))
        return!(e, Value[given], results)
    end
    finish!(e, name, results)
    return "forward @" * name
end

function write_reverse(p::Program, c::Ruled, active::Vector{Bool})
    e, augmented, RT = Emitter(p), function_name(p, :augmented), result_annotation(c, false)
    xs, marked = start_part!(e, c, active, false)
    made = call_rule!(e, c, EnzymeRules.augmented_primal, marked, Value[constant(e, RT)])
    made = demand!(e, made, EnzymeRules.AugmentedReturn, "augmented_primal", "its result")
    given = Value[]
    for field in (is_void(c.result) ? () : RT <: Duplicated ? (:primal, :shadow) : (:primal,))
        push!(given, demand!(e, field!(e, made, field), c.result.type, "augmented_primal", "the $field"))
    end
    results = Repr[c.result for _ in given]
    tape = field!(e, made, :tape)
    is_held = holds_references(tape.repr)
    is_held && (tape = new!(e, Prelude.Held{type_of(tape)}, Value[tape]))
    kept = Value[named_value(e, p.environment, "%env", 0); xs; tape]
    append!(results, Repr[v.repr for v in kept])
    return!(e, Value[given; kept], results)
    finish!(e, augmented, results)
    return string("augmented @", augmented, " reverse @", write_pullback(p, c, active, tape.repr, is_held))
end

function write_pullback(p::Program, c::Ruled, active::Vector{Bool}, held::Repr, is_held::Bool)
    e, name, RT = Emitter(p), function_name(p, :reverse), result_annotation(c, false)
    xs, tape = Value[parameter!(e, r) for r in c.parameters], parameter!(e, held)
    reaches_floats(p.environment) && parameter!(e, p.environment)
    dxs = Any[active[k] && refers_to_floats(r) ? parameter!(e, r) : nothing for (k, r) in enumerate(c.parameters)]
    dy = reaches_floats(c.result) ? parameter!(e, c.result) : nothing
    marked = annotate_all!(e, c, active, false, xs, dxs)
    middle = Value[RT <: Active ? new!(e, RT, Value[dy]) : constant(e, RT), is_held ? field!(e, tape, :value) : tape]
    given = call_rule!(e, c, EnzymeRules.reverse, marked, middle)
    count = length(xs) - c.first
    gradients, results = Value[], Repr[]
    for (k, r) in enumerate(c.parameters)
        (active[k] && holds_floats(r)) || continue
        push!(results, r)
        if refers_to_floats(r)
            push!(gradients, field!(e, field!(e, marked[k], :dval), :x))
        else
            # An active function has an entry too, which is the first.
            entries = count + (active[c.first] && !refers_to_floats(c.parameters[c.first]))
            given = demand!(e, given, NTuple{entries,Any}, "reverse", "an entry for each argument")
            gradient = field!(e, given, k - length(xs) + entries)
            is_real = is_float(r) && type_of(gradient) <: Real
            is_real && (gradient = call!(e, r.type, Value[gradient]))
            push!(gradients, demand!(e, gradient, r.type, "reverse", "a derivative"))
        end
    end
    return!(e, gradients, results)
    finish!(e, name, results)
    return name
end
