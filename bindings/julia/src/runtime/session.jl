# The one session of a process, and the layouts that it knows.

mutable struct Session
    handle::Address
    create_thunk::Ptr{Nothing}
    call_thunk::Ptr{Nothing}
end

const SESSION = Session(NULL, C_NULL, C_NULL)

"The session knows each of these by its position."
const LAYOUTS = Repr[]
const LAYOUTS_BY_NAME = Dict{String,Repr}()
const LAYOUTS_BY_ADDRESS = Dict{Cstring,Repr}()

at_home(f, arguments...) = Base.invoke_in_world(Compiler.home(), f, arguments...)

# Hooks call this, and opening makes them. Julia 1.10 cannot compile a `@cfunction` that it sees recurse.
session() = SESSION.handle == NULL ? Base.invokelatest(open_session!, "")::Address : SESSION.handle

"`cache` is `nothing` for no disk cache, and empty for the usual one."
function open_session!(cache::Union{String,Nothing})
    @lock Compiler.LOCK begin
        SESSION.handle == NULL || return SESSION.handle
        open_library!()
        served, nowhere, handle, error = hooks(), UInt8[0], Ref(NULL), Ref(NULL)
        GC.@preserve served nowhere begin
            options = UInt[8WORD, pointer(served), 0, 0, cache === nothing ? pointer(nowhere) : 0, 0, 0,
                           Threads.nthreads()]
            require(@c(session_create(options::Ptr{UInt}, handle::Ptr{Address}, error::Ptr{Address})::Status), error)
        end
        bind_blas(handle[])
        SESSION.create_thunk = function_address(:adjoin_thunk_create)
        SESSION.call_thunk = function_address(:adjoin_thunk_call)
        return SESSION.handle = handle[]
    end
end

function bind_blas(handle::Address)
    blas, error = Libdl.dlopen(BLAS.libblastrampoline), Ref(NULL)
    for routine in ("gemm", "gemv", "ger", "syrk", "trmm", "trmv", "trsm", "trsv", "potrf", "getrf", "syevd"),
        precision in ("s", "d")

        name = string(precision, routine, BLAS.USE_BLAS64 ? "_64_" : "_")
        address = Libdl.dlsym(blas, name; throw_error=false)
        address === nothing && continue
        require(@c(session_bind_function(handle::Address, name::Cstring, address::Ptr{Nothing},
                                         error::Ptr{Address})::Status), error)
    end
end

"Makes a method of the text's function `@entry`, and binds the layouts that it declares."
function method_for(text::String)
    method, error, handle = Ref(NULL), Ref(NULL), session()
    @lock Compiler.LOCK begin
        for line in eachsplit(text, '\n')
            startswith(line, "layout @") || break
            name = String(first(eachsplit(SubString(line, 9), ' ')))
            haskey(LAYOUTS_BY_NAME, name) && continue
            number = length(push!(LAYOUTS, Compiler.named(name)))
            require(@c(session_bind_type(handle::Address, name::Cstring, number::Int,
                                         error::Ptr{Address})::Status), error)
            LAYOUTS_BY_NAME[name] = LAYOUTS[end]
        end
        haskey(ENV, "ADJOIN_SHOW_IR") && println(stderr, text)
    end
    status = @c method_create(handle::Address, text::Ptr{UInt8}, sizeof(text)::Csize_t, "generated"::Cstring,
                              "entry"::Cstring, method::Ptr{Address}, error::Ptr{Address})::Status
    status == OK || throw(bad_text(error[], text))
    return method[]
end

"The name of the layout of an object or a box, which the session then knows with all that it names."
function declared(r::Repr)
    @lock Compiler.LOCK begin
        name = Compiler.layout_of(r)
        haskey(LAYOUTS_BY_NAME, name) && return name
        text = Compiler.with_layouts(string("func @entry(%x: @", name, ") {\nreturn\n}\n"))
        @c method_release(method_for(text)::Address)::Cvoid
        return name
    end
end

function layout_at(object::Address)
    name = @c heap_layout_of(object::Address)::Cstring
    return @lock Compiler.LOCK get!(() -> LAYOUTS_BY_NAME[unsafe_string(name)], LAYOUTS_BY_ADDRESS, name)
end

function cache_stats()
    words = UInt64[6WORD, 0, 0, 0, 0, 0]
    @c session_cache_stats(session()::Address, words::Ptr{UInt64})::Cvoid
    return (compiled=Int(words[2]), memory_hits=Int(words[3]), disk_hits=Int(words[4]), bundle_hits=Int(words[5]))
end

"Forgets all that belongs to this process, before the package's image is written."
function reset!()
    foreach(finalize, values(THUNKS))
    SESSION.handle == NULL || @c session_release(SESSION.handle::Address)::Cvoid
    SESSION.handle, SESSION.create_thunk, SESSION.call_thunk = NULL, C_NULL, C_NULL
    foreach(empty!, (LAYOUTS, LAYOUTS_BY_NAME, LAYOUTS_BY_ADDRESS, THUNKS, BATCHABLE, SCANNED,
                     Compiler.NAMED, Compiler.INTERNED, Compiler.TRACES, Compiler.TRACE_NUMBERS,
                     Compiler.DIALECTS, Compiler.FOREIGN_CALLERS))
    Compiler.CONTEXT[], WORLD[] = nothing, 0
    global library = ""
    return
end
