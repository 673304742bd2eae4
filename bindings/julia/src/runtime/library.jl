# Finding libadjoin, and the parts of adjoin.h that need no state.

const Address = Ptr{UInt8}
const NULL = Address(0)

library::String = ""

function open_library!()
    in_checkout = normpath(@__DIR__, "..", "..", "..", "..", "build", "libadjoin.so")
    path = get(ENV, "ADJOIN_LIBRARY", isfile(in_checkout) ? in_checkout : "libadjoin.so")
    try
        Libdl.dlopen(path, Libdl.RTLD_NOW | Libdl.RTLD_LOCAL)
    catch error
        throw(InternalError("cannot open $path. Build Adjoin, and install it or set ADJOIN_LIBRARY " *
                            "to its libadjoin.so.\n" * sprint(showerror, error)))
    end
    global library = path
    return
end

"`@c name(argument::Type...)::Result` calls `adjoin_name`."
macro c(typed)
    call, result = typed.args
    name = QuoteNode(Symbol(:adjoin_, call.args[1]))
    types, values = (Expr(:tuple, (x.args[2] for x in call.args[2:end])...)), [x.args[1] for x in call.args[2:end]]
    return esc(:(ccall(($name, library), $result, $types, $(values...))))
end

"""
Runs a `ccall` whose arguments are plain, while other threads may collect. Compiled code sees nothing
of Julia's but elements and fields, of objects that its mirror keeps alive.
"""
macro blocking(call)
    return quote
        state = ccall(:jl_gc_safe_enter, Int8, ())
        result = $(esc(call))
        ccall(:jl_gc_safe_leave, Cvoid, (Int8,), state)
        result
    end
end

# `@blocking` must not run the look-up that a `ccall` by name starts with.
function_address(name::Symbol) = Libdl.dlsym(Libdl.dlopen(library), name)

@enum Status::Cint begin
    OK; MISUSE; INVALID_IR; INVALID_ACTIVITY; INVALID_SHADOW; OVERLAP; UNSUPPORTED; PROGRAM_FAILED
    OUT_OF_MEMORY; STACK_OVERFLOW; INTERRUPTED; TAPE_SPENT; TAPE_MISMATCH; INTERNAL; BAD_FILE
end
@enum Pass::Cint PRIMAL FORWARD REVERSE AUGMENTED PULLBACK
@enum Activity::Cint CONST ACTIVE DUPLICATED DUPLICATED_NO_NEED MIXED

const DISPOSABLE_SHADOWS = UInt32(2)
const MAX_WIDTH = 64

struct CSignature
    size::Csize_t
    mode::Pass
    flags::UInt32
    arguments::Ptr{Activity}
    argument_count::Csize_t
    results::Ptr{Activity}
    result_count::Csize_t
    unmodified::Ptr{UInt8}
    width::Csize_t
    tape_budget::UInt64
end

struct CCall
    size::Csize_t
    flags::UInt64
    host::Address
    heap::Address
    stack_limit::Address
end

struct CLocation
    file::Cstring
    line::Int32
    column::Int32
end

struct CBundleItem
    name::Ptr{UInt8}
    thunk::Address
    data::Address
    data_size::Csize_t
end

get_word(at::Address) = unsafe_load(Ptr{Int}(at))
get_address(at::Address) = unsafe_load(Ptr{Address}(at))
set_word!(at::Address, x::Int) = (unsafe_store!(Ptr{Int}(at), x); nothing)
set_address!(at::Address, x::Address) = (unsafe_store!(Ptr{Address}(at), x); nothing)
clear!(at::Address, bytes::Int) = (ccall(:memset, Address, (Address, Cint, Csize_t), at, 0, bytes); nothing)

"The lowest address of the current task's stack."
function stack_limit()
    bounds = Ref((NULL, NULL, NULL, NULL))
    GC.@preserve bounds begin
        at = Address(pointer_from_objref(bounds))
        ccall(:jl_active_task_stack, Cvoid, (Any, Address, Address, Address, Address), current_task(),
              at, at + WORD, at + 2WORD, at + 3WORD)
    end
    return bounds[][3]
end
