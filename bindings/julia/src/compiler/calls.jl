# Calls: static ones, those that are dispatched at run time, and those that Julia runs.

"What a call to Julia may do with its operands."
@enum Access::UInt8 READS KEEPS WRITES

"A call that Julia runs. An operand is a `Repr` if compiled code passes it, and otherwise `Some`."
struct HostCall
    operands::Core.SimpleVector
    result::Repr
    access::Access
end

"A call that is resolved at run time. An operand's type is `nothing` if compiled code passes it."
struct DynamicCall
    types::Core.SimpleVector
    is_forward::Bool
    is_precise::Bool
end

function site_name(site, values::Vector{Value}, flags::UInt)
    types = types_of(values)
    h = digest(types, flags)
    for v in values
        is_constant(v) && (h = digest(value_of(v), h))
    end
    return name!(string(plain_name(origin(types[callee_position(types)])[1]), ".", hexadecimal(h)), site)
end

# By Julia's convention only a function whose name ends in `!` changes its arguments.
function access_of(values::Vector{Value})
    types = types_of(values)
    is_reader(types) && return READS
    any(v -> holds_references(v.repr), values) || return KEEPS
    name = origin(types[callee_position(types)])[1]
    runs_code = any(v -> holds_references(v.repr) && !are_disjoint(type_of(v), Function), values)
    changes = endswith(String(name), '!') || name in (:Foreign, :rand, :randn, :write, :read, :unsafe_read)
    return changes || runs_code || any(v -> kind(v) == POINTER, values) ? WRITES : KEEPS
end

function host!(e::Emitter, values::Vector{Value}, R, access::Access)
    p, result = e.program, represent(e, R)
    is_passed(v) = !is_constant(v) || holds_references(v.repr)
    operands = Any[is_passed(v) ? v.repr : v.constant for v in values]
    for v in (access == WRITES ? values : Value[])
        can_reach(v.repr) do r
            (r.kind == ANY || (r.kind == ARRAY && rank(r) == 1)) && need_growable!(p, r.kind == ANY ? Vector : r.type)
            false
        end
    end
    type_of(values[1]) === typeof(Threads.threadid) && need!(p, :is_serial)
    site = HostCall(Core.svec(operands...), result, access)
    name = site_name(site, values, digest(R, p.dialect.tag + UInt(access)))
    call = string("host", access == READS ? ".reads" : access == KEEPS ? ".reads.watched" : "", " \"", name,
                  "\"(", texts!(e, filter(is_passed, values)), ")")
    is_void(result) || return value!(e, result, call, " : ", result.text, at(e))
    line!(e, call, at(e))
    return result.kind == NEVER ? exit!(e, "unreachable") : zero_of(e, result)
end

function dispatch!(e::Emitter, values::Vector{Value}, R)
    p, any = e.program, represent(e, Any)
    need_growable!(p, Vector)
    p.can_batch = false
    known(v) = kind(v) == GHOST ? type_of(v) :
               is_constant(v, Symbol) || (is_constant(v) && v.repr.plain) ? Prelude.Fixed{value_of(v)} : nothing
    site = DynamicCall(Core.svec(Any[known(v) for v in values]...), p.is_forward, p.needs.is_precise)
    name = name!(string(plain_name(origin(type_of(values[1]))[1]), ".", hexadecimal(digest(site, UInt(0)))), site)
    operands = String[text!(e, v, any) for v in values if known(v) === nothing]
    result = value!(e, any, "dynamic \"", name, "\"(", join(operands, ", "), ")", at(e))
    return R === Union{} ? exit!(e, "unreachable") : narrow!(e, result, R)
end

function operands!(e::Emitter, parameters::Vector{Repr}, values::Vector{Value})
    given = String[text!(e, values[k], r) for (k, r) in enumerate(parameters) if !is_void(r)]
    is_void(e.program.environment) || pushfirst!(given, "%env")
    return join(given, ", ")
end

function call_function!(e::Emitter, callee::Callee, values::Vector{Value})
    call = string("call @", callee.name, "(", operands!(e, callee.parameters, values), ")", at(e))
    is_void(callee.result) || return value!(e, callee.result, call)
    line!(e, call)
    return callee.result.kind == NEVER ? exit!(e, "unreachable") : zero_of(e, callee.result)
end

"The function of the prelude that takes these values, and its operands."
function static_callee!(e::Emitter, values::Vector{Value})
    instance = find(signature_of(types_of(values)))::MethodInstance
    callee = callee_for(e.program, instance, body_of(instance)::Body)
    return callee, operands!(e, callee.parameters, values)
end

"Whether the library's code is one that only Julia can run."
function needs_julia(method::Method, body::Body)
    (is_library(method.module) && method.module !== Prelude) || return false
    for (k, statement) in enumerate(body.statements)
        T = Inference.widen(body.types[k])
        (isexpr(statement, :foreigncall) || (T !== Union{} && T <: Inference.InternalStorage)) && return true
        isexpr(statement, :call) && statement.args[1] isa GlobalRef && statement.args[1].name === :llvmcall &&
            return true
    end
    return false
end

function is_thrower(method::Method)
    name = String(method.name)
    return (contains(name, "throw") || contains(name, "err")) && is_library(method.module)
end

"Whether it is a tuple whose exact type, which may choose a method, is known only at run time."
is_loose_tuple(v::Value) = kind(v) == RECORD && !isconcretetype(type_of(v))

function call_instance!(e::Emitter, instance::MethodInstance, values::Vector{Value}, R)
    method = instance.def::Method
    if method.name === :rethrow && method.module === Base
        return length(values) == 1 ? rethrow!(e) : builtin!(e, :throw, values[2:end], R)
    end
    R === Union{} && is_thrower(method) && return host!(e, values, R, READS)
    any(x -> x isa TypeVar, instance.sparam_vals) && any(is_loose_tuple, values) && return dispatch!(e, values, R)
    body = body_of(instance)
    if body === nothing || needs_julia(method, body)
        result = body === nothing || R !== Any ? R : native_result(types_of(values))
        return host!(e, values, result, access_of(values))
    end
    return call_function!(e, callee_for(e.program, instance, body), values)
end

function call_method!(e::Emitter, method::Method, values::Vector{Value}, R)
    met = ccall(:jl_type_intersection_with_env, Any, (Any, Any), signature_of(types_of(values)), method.sig)
    met[1] isa DataType || return refuse!(e, "cannot differentiate this use of `invoke`. Call the function directly")
    return call_instance!(e, Core.Compiler.specialize_method(method, met[1], met[2]), values, R)
end

"A call that inference has resolved."
function resolved_call!(e::Emitter, instance::MethodInstance, values::Vector{Value}, R, is_used::Bool)
    Base.isdispatchtuple(instance.specTypes) && return call_instance!(e, instance, values, R)
    usual = find(instance.specTypes)
    is_explicit = usual !== nothing && usual.def !== instance.def
    return is_explicit ? call_method!(e, instance.def::Method, values, R) : apply!(e, values, R, is_used)
end

call!(e::Emitter, f, operands::Vector{Value}) = apply!(e, Value[constant(e, f); operands], Any)

function special_call!(e::Emitter, f, operands::Vector{Value}, R, is_index::Bool)
    f isa Pure && return pure!(e, typeof(f).parameters[1]::Symbol, operands)
    if f isa Core.IntrinsicFunction
        any(is_vague, operands) && return nothing
        intrinsic_name(f) === :arraylen && return length!(e, operands[1])
        return intrinsic!(e, f, operands, is_index)
    end
    f isa Core.Builtin && return builtin!(e, origin(typeof(f))[1], operands, R)
    is_constant(operands[1], Type) || return nothing
    name, result = typeof(f).parameters[1]::Symbol, value_of(operands[1])
    f isa Op && return operation!(e, name, result, operands[2:end])
    return instruction!(e, String(name), represent(e, result), operands[2:end])
end

"Calls `values[1]` on the rest. Inference found the result to be an `R`."
function apply!(e::Emitter, values::Vector{Value}, R, is_used::Bool=true, is_index::Bool=false)::Value
    any(v -> kind(v) == NEVER, values) && return exit!(e, "unreachable")
    f, types = values[1], types_of(values)
    is_special = is_constant(f, Union{Core.Builtin,Op,Pure,Instruction})
    if is_special
        result = special_call!(e, value_of(f), values[2:end], R, is_index)
        result === nothing || return result
    elseif !is_vague(f) && !may_have_rule(types) && is_for_julia(types)
        return host!(e, values, R === Any ? native_result(types) : R, access_of(values))
    end
    k = findfirst(v -> kind(v) == UNION, values)
    if k !== nothing && !any(v -> kind(v) == ANY, values) &&
       prod(Int[kind(v) == UNION ? length(v.repr.parts) : 1 for v in values]) <= 2MOST_ALTERNATIVES
        with(part) = Value[j == k ? part : v for (j, v) in enumerate(values)]
        return by_alternatives!(part -> apply!(e, with(part), R, is_used), e, values[k], represent(e, R))
    end
    is_special && value_of(f) === setglobal! && return host!(e, values, R, KEEPS)
    any(is_vague, values) && return dispatch!(e, values, R)
    is_special && return builtin_in_julia!(e, values, R)
    if may_have_rule(types)
        ruled = ruled_callee(e.program, types, is_used)
        ruled === nothing || return call_function!(e, ruled, values)
    end
    return call_without_rule!(e, values, R)
end

function call_without_rule!(e::Emitter, values::Vector{Value}, R)
    types = types_of(values)
    is_for_julia(types) && return host!(e, values, R, access_of(values))
    signature = signature_of(types)
    instance = find(signature)
    instance === nothing || return call_instance!(e, instance, values, R)
    any(is_loose_tuple, values) && return dispatch!(e, values, R)
    # Julia throws its MethodError.
    return host!(e, values, R, READS)
end

function builtin_in_julia!(e::Emitter, values::Vector{Value}, R)
    name = value_of(values[1]) isa Core.IntrinsicFunction ? intrinsic_name(value_of(values[1])) :
           origin(type_of(values[1]))[1]
    subject = values[min(2, length(values))]
    if name in (:getfield, :setfield!) && kind(subject) in (ARRAY, VECTOR, TASK, POINTER)
        return refuse_internals!(e, type_of(subject))
    elseif name === :getfield && type_of(subject) <: Union{AbstractDict,AbstractSet} && R <: Array
        return refuse_internals!(e, type_of(subject))
    elseif name in (:llvmcall, :finalizer)
        return refuse!(e, "cannot differentiate `$name`. Move it out of the differentiated code, or give " *
                          "this function a rule")
    end
    only_looks = name in (:getglobal, :isdefinedglobal, :throw_methoderror, :sizeof) || R === Union{}
    return host!(e, values, R, only_looks ? READS : access_of(values))
end
