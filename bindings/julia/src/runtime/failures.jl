# The core's errors as Julia's exceptions.

const OWN_SOURCES = normpath(@__DIR__, "..")

"The calls that led to the error, without those of the prelude."
function trace_of(error::Address)
    trace, depth = Frame[], 0
    while (found = @c(error_location(error::Address, depth::Csize_t)::Ptr{CLocation})) != C_NULL
        location = unsafe_load(found)
        unsafe_string(location.file) == "julia" && append!(trace, Compiler.traced(Int(location.line)))
        depth += 1
    end
    return filter!(frame -> !startswith(String(frame.file), OWN_SOURCES) && frame.line > 0 &&
                                frame.file !== :none, trace)
end

function describe(site::HostCall)
    types = Any[x isa Repr ? x.type : Core.Typeof(x.value) for x in site.operands]
    first = Compiler.callee_position(types)
    f = site.operands[first]
    name = f isa Some && f.value isa Compiler.Foreign ? "ccall of $(something(f.value.name, "an address"))" :
           string(f isa Some ? f.value : f.type)
    return string(name, "(", join(String["::$T" for T in types[first+1:end]], ", "), ")")
end

const WAYS_OUT = "Give it a rule with `EnzymeRules`, keep such numbers in arrays, tuples or structs, " *
                 "or use `ignore_derivatives` if they should count as constants"

"The core's message in Julia's terms."
function reworded(message::String)
    found = match(r"^cannot differentiate the host call \"([^\"]+)\"", message)
    if found !== nothing
        return "cannot differentiate `$(describe(Compiler.named(String(found[1]))))`, which only Julia " *
               "can run: it is given data that has a derivative. " * WAYS_OUT
    end
    return replace(message, r"argument `(\d+)\.`" => s"argument \1", "argument `function`" => "the function",
                   "argument `env`" => "a global constant", "stop_gradient" => "`ignore_derivatives`",
                   "Make the call static" => "Make the code type-stable")
end

function unquote(r::Repr, numbers::Vector{SubString{String}})
    r.kind == GHOST && return Compiler.only_value(r.type)
    r.kind == RECORD && return assemble(r, Any[unquote(part, numbers) for part in r.parts])
    text = popfirst!(numbers)
    Compiler.is_float(r) && return r.type(parse(Float64, text))
    word = Ref(parse(Int, text))
    return GC.@preserve word ccall(:jl_new_bits, Any, (Any, Ptr{Nothing}), r.type, pointer_from_objref(word))
end

function cook(x, numbers::Vector{SubString{String}})
    x isa Some && return x.value
    x isa Repr && return unquote(x, numbers)
    return Base.invokelatest(Any[cook(operand, numbers) for operand in (x::Recipe).operands]...)
end

"Names the user's line, for an error whose own stack trace cannot."
function place_of(trace::Vector{Frame})
    k = findfirst(frame -> isabspath(String(frame.file)) && !contains(String(frame.file), "/share/julia/") ||
                               startswith(String(frame.file), "REPL"), trace)
    return k === nothing ? "" : " (in $(trace[k].name), $(trace[k].file):$(trace[k].line))"
end

function program_error(code::Int, message::String, trace::Vector{Frame})
    if startswith(message, '!')
        words = split(message[2:end], ' ')
        thrown = try
            cook(Compiler.named(String(popfirst!(words))), words)
        catch exception
            exception
        end
        is_bare = thrown isa BoundsError && isdefined(thrown, :i) && thrown.a isa Indexed
        return is_bare ? BoundsError(Indexed(thrown.a.description * place_of(trace)), thrown.i) : thrown
    elseif code == 1
        found = match(r"index (-?\d+) .* with size (\d+)", message)
        found === nothing && return BoundsError(Indexed("an array" * place_of(trace)), ())
        return BoundsError(Indexed("an axis of $(found[2]) elements" * place_of(trace)), parse(Int, found[1]) + 1)
    end
    (code == 2 || code == 3) && return DivideError()
    code == 5 && return UndefRefError()
    E = code != 4 ? ErrorException : startswith(message, "an array cannot") ? ArgumentError : DimensionMismatch
    return E(message * place_of(trace))
end

"Takes the error over. `m` is the mirror of the call that failed, if any."
function exception_for(error::Address, m::Union{Mirror,Nothing})
    try
        status = @c error_status(error::Address)::Status
        value = Ref(@c error_value(error::Address)::Address)
        if m !== nothing && value[] != NULL
            thrown = GC.@preserve value read(m, any_of(m), Address(pointer_from_objref(value)))
            settle!(m)
            return thrown isa Sealed ? thrown.value : thrown
        end
        status == OUT_OF_MEMORY && return OutOfMemoryError()
        status == STACK_OVERFLOW && return StackOverflowError()
        status == INTERRUPTED && return InterruptException()
        message, trace = unsafe_string(@c error_message(error::Address)::Cstring), trace_of(error)
        status == PROGRAM_FAILED && return program_error(@c(error_code(error::Address)::Int), message, trace)
        status == UNSUPPORTED && return UnsupportedError(reworded(message), trace)
        status in (INVALID_ACTIVITY, INVALID_SHADOW, OVERLAP, TAPE_SPENT, TAPE_MISMATCH) &&
            return ActivityError(reworded(message), trace)
        return InternalError(message, trace)
    finally
        @c error_free(error::Address)::Cvoid
    end
end

any_of(m::Mirror) = @lock Compiler.LOCK represent(m.dialect, Any)

require(status::Status, error::Base.RefValue{Address}) = status == OK ? nothing : throw(exception_for(error[], nothing))

function bad_text(error::Address, text::String)
    found = @c error_location(error::Address, 0::Csize_t)::Ptr{CLocation}
    is_in_text = found != C_NULL && unsafe_string(unsafe_load(found).file) == "generated"
    line = is_in_text ? "\n  " * split(text, '\n')[unsafe_load(found).line] : ""
    thrown = exception_for(error, nothing)
    thrown isa InternalError || return thrown
    return InternalError("the Julia binding wrote IR that is not valid: " * thrown.message * line, thrown.trace)
end
