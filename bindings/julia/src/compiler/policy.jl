# Which calls inference does not look into: operations, calls that have rules, and calls that Julia
# runs. Also holds what has been inferred, for as long as that is valid.

"Functions that only look at their arguments, and keep nothing that has a derivative."
const READERS = (:print, :println, :printstyled, :show, :display, :string, :repr, :print_to_string,
                 :sprint, :summary, :error, :LazyString, :flush, :objectid, :gc, :time, :time_ns,
                 :sleep, :yield, :threadid, :nthreads, :maxthreadid, :threadpoolsize, :threadpool,
                 :depwarn, :getpid, :dump, :format, :return_type, :catch_backtrace, :backtrace)
const GENERATORS = (:rand, :randn)
"These take shortcuts for a matrix that happens to be diagonal or symmetric, which lose derivatives."
const MATRIX_FUNCTIONS = (:exp, :log, :sqrt, :cbrt, :cis, :sin, :cos, :sincos, :tan, :sinh, :cosh, :tanh,
                          :asin, :acos, :atan, :asinh, :acosh, :atanh, :pinv, :factorize, :eigen,
                          :eigen!, :eigvals, :eigvals!, :eigvecs, :schurpow)
const JULIA_MODULES = (:Printf, :CoreLogging, :Logging, :Test)

"Inference computes with these, so it must see the calls that take them."
const Reflective = Union{Module,TypeVar,Core.SimpleVector,Core.TypeName,Core.TypeofVararg}

mutable struct Context
    world::UInt
    rules::Vector{Any}       # the methods of EnzymeRules, and the number of overlays
    ruled::Vector{Any}       # bounds on the types of the functions that have rules
    inactive::Vector{Any}
    has_met_rule::Bool       # the type of such a call is not watched for redefinitions
    cache::Inference.Cache
    const bodies::IdDict{MethodInstance,Any}
end

const CONTEXT = Ref{Union{Context,Nothing}}(nothing)
context() = CONTEXT[]::Context

"The world in which the compiler runs. Methods that are defined later cannot make it compile again."
const HOME = Ref(typemax(UInt))
home() = min(HOME[], Base.get_world_counter())

function methods_for(signature, world::UInt)
    matches = Base._methods_by_ftype(signature, -1, world)
    return matches isa Vector ? Any[(match::Core.MethodMatch).method for match in matches] : Any[]
end

"The bound on the argument at `k` of a method, counting the function."
function parameter(method::Method, k::Int)
    parameters = (Base.unwrap_unionall(method.sig)::DataType).parameters
    T = Base.unwrapva(parameters[min(k, length(parameters))])
    return Base.rewrap_unionall(T, method.sig)
end

"The bound on `T` in a type such as `Const{T}` or `Type{<:T}`."
function wrapped_bound(W)
    inner = Base.unwrap_unionall(W)
    inner isa Union && return Union{wrapped_bound(Base.rewrap_unionall(inner.a, W)),
                                    wrapped_bound(Base.rewrap_unionall(inner.b, W))}
    (inner isa DataType && !isempty(inner.parameters)) || return Any
    return Base.rewrap_unionall(inner.parameters[1], W)
end

"Brings the context up to the latest world."
function refresh!()
    world, old = Base.get_world_counter(), CONTEXT[]
    old !== nothing && old.world == world && return old
    rules, ruled, inactive = Any[length(Base.MethodList(Prelude.OVERLAYS))], Any[], Any[]
    for (f, k) in ((EnzymeRules.forward, 3), (EnzymeRules.augmented_primal, 3), (EnzymeRules.inactive, 2),
                   (EnzymeRules.inactive_noinl, 2), (EnzymeRules.inactive_type, 2)),
        method in methods_for(Tuple{typeof(f),Vararg{Any}}, world)

        push!(rules, method)
        bound = parameter(method, k)
        if f !== EnzymeRules.inactive_type
            push!(ruled, k == 3 ? wrapped_bound(bound) : bound)
        elseif method.module !== EnzymeRules && Base.invokelatest(f, wrapped_bound(bound)) === true
            push!(inactive, wrapped_bound(bound))
        end
    end
    keeps = old !== nothing && !old.has_met_rule && are_same(old.rules, rules) &&
            Inference.is_current(old.cache, old.world)
    cache = keeps ? old.cache : Inference.Cache()
    return CONTEXT[] = Context(world, rules, ruled, inactive, false, cache, IdDict{MethodInstance,Any}())
end

function interpreter()
    policy = Inference.Policy(Prelude.OVERLAYS, prepare, intercept, home())
    return Inference.Interpreter(context().world, policy, context().cache)
end

find(signature) = Inference.find(interpreter(), signature)

function body_of(instance::MethodInstance)::Union{Body,Nothing}
    return get!(() -> Inference.infer(interpreter(), instance), context().bodies, instance)
end

signature_of(types::Vector{Any}) = Tuple{types...}

"Where the function stands among a call's operands, which is after any keywords."
callee_position(types::Vector{Any}) = types[1] === typeof(Core.kwcall) && length(types) > 2 ? 3 : 1

"The name and the module of a function or a constructor."
function origin(F)
    is_one_type(F) && (F = Base.unwrap_unionall(F.parameters[1]); F isa DataType) &&
        return (F.name.name, F.name.module)
    F isa DataType || return (:unknown, Main)
    name = String(F.name.name)
    return (Symbol(startswith(name, '#') ? name[2:end] : name), F.name.module)
end

function is_reader(types::Vector{Any})
    name, m = origin(types[callee_position(types)])
    return (name in READERS || nameof(m) in (:CoreLogging, :Logging, :Test)) && is_library(m)
end

"Whether the call is of a library function that belongs to strings, dictionaries, I/O and the like."
function is_for_julia(types::Vector{Any})
    F = types[callee_position(types)]
    name, m = origin(F)
    if (name in GENERATORS || nameof(m) === :Random) && is_library(m)
        # A sampler of the user's own may have derivatives by its parameters.
        sampler = find(signature_of(types))
        return sampler === nothing || is_library((sampler.def::Method).module)
    end
    (name in READERS || nameof(m) in JULIA_MODULES) && is_library(m) && return true
    if name in MATRIX_FUNCTIONS && is_library(m) && length(types) > callee_position(types)
        A = types[callee_position(types)+1]
        A isa Type && A <: StridedMatrix{<:Union{Prelude.Float,Complex}} && return true
        # These skip the entries that happen to be zero.
        name in (:sqrt, :log) && A isa Type && A <: AbstractTriangular && return true
    end
    if is_one_type(F)
        made = Base.unwrap_unionall(F.parameters[1])
        is_opaque(made) && !(made <: Reflective) && return true
    end
    is_foreign(T) = isconcretetype(T) && is_opaque(T) && !(T <: Union{Reflective,Symbol,Base.AbstractLock})
    any(is_foreign, types) || return false
    instance = find(signature_of(types))
    instance === nothing && return false
    method = instance.def::Method
    (is_library(method.module) && method.module !== Prelude) || return false
    return any(k -> is_foreign(types[k]) && !(Nothing <: parameter(method, k)), eachindex(types))
end

"Whether some method of EnzymeRules could apply to the call."
function may_have_rule(types::Vector{Any})
    types = types[callee_position(types):end]
    is_within(types[1], context().ruled) || return false
    any(Base.isvarargtype, types) && return true
    exists(parts...) = !isempty(methods_for(Tuple{parts...}, context().world))
    marked = Any[Annotation{<:T} for T in types]
    return exists(typeof(EnzymeRules.inactive), types...) ||
           exists(typeof(EnzymeRules.inactive_noinl), types...) ||
           exists(typeof(EnzymeRules.forward), Any, marked[1], Any, marked[2:end]...) ||
           exists(typeof(EnzymeRules.augmented_primal), Any, marked[1], Any, marked[2:end]...)
end

native_result(types::Vector{Any}) = Inference.native_result(signature_of(types), context().world)

function pure_result(f, arguments::Vector{Any})
    f === Prelude.if_caught && return Inference.widen(arguments[2])
    if arguments[2] isa Core.Const && arguments[3] isa Core.Const
        return Core.Const(f(arguments[2].val::Int, arguments[3].val::Int))
    end
    return f === Prelude.before ? Bool : Int
end

"Called by inference on each call of a generic function."
function intercept(arguments::Vector{Any}, signature)
    signature isa DataType || return nothing
    types = Any[T for T in signature.parameters]
    F = types[1]
    (F isa Type && F !== Union{}) || return nothing
    F <: Pure && return Kept(pure_result(F.instance, arguments), true)
    if F <: Union{Op,Instruction}
        return Kept(is_one_type(types[2]) ? types[2].parameters[1] : Any, false)
    end
    if F === Type{Symbol} && all(x -> x isa Core.Const && x.val isa Union{Symbol,String,Int}, arguments[2:end])
        return Kept(Core.Const(Symbol(Any[x.val for x in arguments[2:end]]...)), true)
    elseif may_have_rule(types)
        context().has_met_rule = true
    elseif !is_for_julia(types)
        return nothing
    end
    # Messages are so common, on the way to an error, that they are spared Julia's own inference.
    F === typeof(error) && return Kept(Union{}, false)
    F === typeof(Base.print_to_string) && return Kept(String, false)
    return Kept(native_result(types), false)
end
