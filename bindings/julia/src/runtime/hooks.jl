# What the core calls. No exception may leave a hook, and any task of a call may be in one.

mirror_at(host::Address) = unsafe_pointer_to_objref(host)::Mirror

"Hands the exception to the program, and gives the status of a failed hook."
function raise!(m::Mirror, exception, raised::Address)::Cint
    if exception isa Union{AdjoinError,InterruptException}
        m.fatal === nothing && (m.fatal = exception)
        return 1
    end
    try
        @lock m.lock begin
            write!(m, any_of(m), raised, exception)
            settle!(m)
        end
    catch
        set_address!(raised, NULL)
        m.fatal === nothing && (m.fatal = exception)
    end
    return 1
end

"Puts an operand together from its leaves, and gives the next leaf."
function gather!(r::Repr, at::Address, leaves::Ptr{Address})
    take!(to::Address, bytes::Int) = (unsafe_copyto!(to, unsafe_load(leaves), bytes); leaves + WORD)
    Compiler.is_void(r) && return leaves
    if r.kind == POINTER
        unsafe_copyto!(at + LENGTH, unsafe_load(leaves, 2), WORD)
        return take!(at, LENGTH) + WORD
    end
    Compiler.is_aggregate(r) || return take!(at, r.size)
    next = r.kind == UNION ? take!(at, 1) : leaves
    for (k, part) in enumerate(r.parts)
        next = gather!(part, at + r.offsets[k], next)
    end
    return next
end

function read_operands(m::Mirror, site::HostCall, leaves::Ptr{Address})
    operands = Any[]
    start_visit!(m)
    for operand in site.operands
        if operand isa Repr
            buffer = zeros(Int, cld(operand.size, WORD))
            GC.@preserve buffer begin
                leaves = gather!(operand, Address(pointer(buffer)), leaves)
                push!(operands, read(m, operand, Address(pointer(buffer))))
            end
            operands[end] === UNSET && throw(UndefRefError())
        else
            push!(operands, (operand::Some{Any}).value)
        end
    end
    settle!(m)
    return operands
end

function is_differentiated(m::Mirror, x)
    (m.tables === nothing || isempty(tables(m).differentiated)) && return false
    x in tables(m).differentiated && return true
    (ismutable(x) || isbits(x)) && return false
    return any(k -> isdefined(x, k) && is_differentiated(m, getfield(x, k)), 1:nfields(x))
end

"Says that a call needs floats which only Julia can reach. Its place is added when the call ends."
struct Unreachable <: AdjoinError
    site::HostCall
end

function serve_call(m::Mirror, site::HostCall, leaves::Ptr{Address}, result::Address)
    touched = Link[]
    operands = @lock m.lock begin
        given = read_operands(m, site, leaves)
        looks_inside = site.access != Compiler.READS
        looks_inside && any(x -> is_differentiated(m, x), given) && throw(Unreachable(site))
        site.access == Compiler.WRITES && append!(touched, m.visited)
        given
    end
    value = try
        Base.invokelatest(operands...)
    finally
        isempty(touched) || @lock m.lock (append!(m.inward, touched); settle!(m))
    end
    Compiler.is_void(site.result) && site.result.kind != NEVER && return
    value isa site.result.type || throw(TypeError(:return, site.result.type, value))
    @lock m.lock begin
        write!(m, site.result, result, value)
        settle!(m)
    end
    return
end

function call_hook(host::Address, name::Cstring, leaves::Ptr{Address}, ::Csize_t, result::Address,
                   raised::Address)::Cint
    m = mirror_at(host)
    try
        serve_call(m, Compiler.named(unsafe_string(name))::HostCall, leaves, result)
        return 0
    catch exception
        return raise!(m, exception, raised)
    end
end

function resolve_hook(host::Address, name::Cstring, types::Ptr{Int}, count::Csize_t, method::Address,
                      raised::Address)::Cint
    m = mirror_at(host)
    try
        numbers = Int[unsafe_load(types, k) for k in 1:count]
        0 in numbers && throw(UndefRefError())
        passed = @lock Compiler.LOCK Any[LAYOUTS[number].type for number in numbers]
        site = Compiler.named(unsafe_string(name))
        set_address!(method, method_for(at_home(Compiler.target_for, site, passed)::String))
        return 0
    catch exception
        exception isa UndefRefError || m.fatal !== nothing || (m.fatal = exception)
        return raise!(m, exception, raised)
    end
end

function safepoint_hook(host::Address, ::Address)::Cint
    try
        Base.reenable_sigint(GC.safepoint)
        return mirror_at(host).fatal !== nothing
    catch exception
        mirror_at(host).fatal = exception
        return 1
    end
end

call_options(m::Mirror) = CCall(sizeof(CCall), 0, Address(pointer_from_objref(m)), m.heap, stack_limit())

struct Runner <: Function
    mirror::Mirror
    run::Ptr{Nothing}
    job::Address
end

function (runner::Runner)()
    options, run, job = Ref(call_options(runner.mirror)), runner.run, runner.job
    Base.sigatomic_begin()
    GC.@preserve options begin
        at = pointer_from_objref(options)
        @blocking ccall(run, Cvoid, (Address, Ptr{Nothing}), job, at)
    end
    Base.sigatomic_end()
    return
end

function spawn_hook(host::Address, run::Ptr{Nothing}, job::Address)::Address
    m = mirror_at(host)
    try
        task = Task(Runner(m, run, job))
        task.sticky = false
        @lock m.lock push!(tables(m).tasks, task)
        @atomic m.tasks += 1
        schedule(task)
        return Address(pointer_from_objref(task))
    catch
        return NULL
    end
end

# The core may not go on while the task runs, whatever is thrown at the one that waits.
function wait_hook(host::Address, handle::Address)
    m = mirror_at(host)
    task = handle == NULL ? nothing : unsafe_pointer_to_objref(handle)::Task
    while true
        try
            task === nothing ? yield() : wait(task)
        catch exception
            m.fatal === nothing && (m.fatal = exception)
        end
        task === nothing && return
        istaskdone(task) && break
    end
    @lock m.lock delete!(tables(m).tasks, task)
    @atomic m.tasks -= 1
    return
end

lock_at(m::Mirror, handle::Int) = (@lock m.lock tables(m).handles[handle])::Union{ReentrantLock,Threads.SpinLock}

# What a lock guards may be shared with Julia's other threads, so changes cross over here. They cannot
# while tasks of this call may be halfway through others.
function try_lock_hook(host::Address, handle::Int, patient::Cint, taken::Ptr{Cint}, raised::Address)::Cint
    m = mirror_at(host)
    try
        success = trylock(lock_at(m, handle))
        unsafe_store!(taken, success)
        success ? (@atomic m.tasks) == 0 && refresh!(m, false) : patient != 0 && yield()
        return 0
    catch exception
        return raise!(m, exception, raised)
    end
end

function unlock_hook(host::Address, handle::Int, raised::Address)::Cint
    m = mirror_at(host)
    try
        try
            (@atomic m.tasks) == 0 && publish!(m, false)
        finally
            unlock(lock_at(m, handle))
        end
        return 0
    catch exception
        return raise!(m, exception, raised)
    end
end

"An `adjoin_hooks`, as words. Those of a collector are null."
function hooks()
    served = Ptr{Nothing}[
        @cfunction(safepoint_hook, Cint, (Address, Address)), C_NULL, C_NULL,
        @cfunction(call_hook, Cint, (Address, Cstring, Ptr{Address}, Csize_t, Address, Address)),
        @cfunction(resolve_hook, Cint, (Address, Cstring, Ptr{Int}, Csize_t, Address, Address)),
        @cfunction(spawn_hook, Address, (Address, Ptr{Nothing}, Address)),
        @cfunction(wait_hook, Cvoid, (Address, Address)),
        @cfunction(try_lock_hook, Cint, (Address, Int, Cint, Ptr{Cint}, Address)),
        @cfunction(unlock_hook, Cint, (Address, Int, Address))]
    words = UInt[zeros(UInt, 7); UInt[UInt(address) for address in served]]
    words[1] = sizeof(words)
    return words
end
