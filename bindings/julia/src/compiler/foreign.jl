# `ccall`. BLAS, LAPACK and C's math functions become operations; Julia makes any other call.

const C_MATH = (:sqrt, :cbrt, :exp, :exp2, :exp10, :expm1, :log, :log2, :log10, :log1p, :sin, :cos,
                :tan, :asin, :acos, :atan, :sinh, :cosh, :tanh, :asinh, :acosh, :atanh, :erf, :erfc,
                :lgamma, :tgamma, :j0, :j1, :y0, :y1)
const C_MATH_OF_TWO = (:pow, :atan2, :hypot, :fmod, :remainder, :fdim, :fmin, :fmax, :copysign)

"A `ccall` as a function. Without a `name`, its first argument is the address."
struct Foreign
    name::Union{Symbol,Nothing}
    library::Any
    result::Any
    parameters::Core.SimpleVector
    required::Int  # of a variadic function, or 0
end

const FOREIGN_CALLERS = IdDict{Foreign,Any}()

function caller_of(f::Foreign)
    names = Symbol[Symbol(:x, k) for k in 1:length(f.parameters)]
    target = f.name === nothing ? :address :
             f.library === nothing ? QuoteNode(f.name) : Expr(:tuple, QuoteNode(f.name), f.library)
    types = Expr(:tuple, f.parameters...)
    call = f.required == 0 ? Expr(:call, :ccall, target, f.result, types, names...) :
           Expr(:call, :ccall, target, Expr(:cconv, :ccall, f.required), f.result, types, names...)
    parameters = f.name === nothing ? Expr(:tuple, :address, names...) : Expr(:tuple, names...)
    return Core.eval(Module(), Expr(:->, parameters, call))
end

function (f::Foreign)(arguments...)
    return Base.invokelatest(@lock(LOCK, get!(() -> caller_of(f), FOREIGN_CALLERS, f)), arguments...)
end

unquoted(x) = x isa QuoteNode ? x.value : x

"The name and the library of what a `:foreigncall` calls. Both are `nothing` for an address."
function foreign_target(target)
    target = unquoted(target)
    target isa Union{Symbol,String} && return (Symbol(target), nothing)
    target isa Tuple && return (Symbol(target[1]), length(target) > 1 ? target[2] : nothing)
    if isexpr(target, :call) && length(target.args) > 1 && unquoted(target.args[2]) isa Union{Symbol,String}
        return (Symbol(unquoted(target.args[2])), length(target.args) > 2 ? target.args[3] : nothing)
    end
    return (nothing, nothing)
end

"The operands that start a call of the prelude's `blas`, or `nothing`."
function blas_routine(name::Symbol)
    text = String(name)
    is_c = startswith(text, "cblas_")
    text = String(rstrip(chopsuffix(chopprefix(text, "cblas_"), "64_"), '_'))
    (length(text) > 1 && (text[1] == 'd' || text[1] == 's')) || return nothing
    routine = Symbol(text[2:end])
    routine in Prelude.BLAS_ROUTINES || return nothing
    # These are the same in C and in Fortran, apart from how numbers are passed.
    is_c && !(routine in (:dot, :nrm2, :asum, :axpy, :scal, :copy)) && return nothing
    return Any[Prelude.blas, QuoteNode(Val(routine)), text[1] == 'd' ? Float64 : Float32]
end

function math_routine(name::Symbol, result, parameters::Core.SimpleVector)
    (result === Float64 || result === Float32) && all(T -> T === result, parameters) || return nothing
    result === Float32 && (name = Symbol(chopsuffix(String(name), "f")))
    is_math = length(parameters) == 1 ? name in C_MATH : length(parameters) == 2 && name in C_MATH_OF_TWO
    return is_math ? Any[QuoteNode(Instruction{name}()), result] : nothing
end

function instantiate(T, instance::MethodInstance)
    Base.has_free_typevars(T) || return T
    values = Any[value for value in instance.sparam_vals]
    return GC.@preserve values ccall(:jl_instantiate_type_in_env, Any, (Any, Any, Ptr{Any}), T,
                                     (instance.def::Method).sig, pointer(values))
end

"The argument as it was written. Its conversions are taken out."
function unconverted!(code::Vector{Any}, x)
    for step in (:unsafe_convert, :cconvert)
        (x isa SSAValue && calls(code, code[x.id], step)) || break
        given = (code[x.id]::Expr).args[3]
        code[x.id] = given
        x = given
    end
    return x
end

"Replaces the `:foreigncall` by a call, and gives whether it could."
function rewrite_foreign!(code::Vector{Any}, call::Expr, instance::MethodInstance)
    name, library = foreign_target(call.args[1])
    result = instantiate(call.args[2], instance)
    parameters = Core.svec(Any[instantiate(T, instance) for T in call.args[3]::Core.SimpleVector]...)
    head = name === nothing ? nothing : blas_routine(name)
    head === nothing && name !== nothing && (head = math_routine(name, result, parameters))
    if head === nothing
        (is_library((instance.def::Method).module) || call.args[5] === QuoteNode(:llvmcall)) && return false
        foreign = Foreign(name, library, result, parameters, call.args[4]::Int)
        is_boxed = result isa DataType && result.name === Ref.body.name
        head = Any[QuoteNode(Op{:in_julia}()), is_boxed ? result.parameters[1] : result, QuoteNode(foreign)]
        name === nothing && push!(head, call.args[1])
    end
    for k in 1:length(parameters)
        push!(head, unconverted!(code, call.args[5+k]))
    end
    call.head, call.args = :call, head
    return true
end
