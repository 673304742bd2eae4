# Locks, atomics and tasks, as the IR's operations.

const Lock = Union{ReentrantLock,Threads.SpinLock}

@overlay Base.lock(l::Lock) = @op "lock.host"(l)
@overlay Base.unlock(l::Lock) = @op "unlock.host"(l)
@overlay Base.trylock(l::Lock) = @op "trylock.host"(l)::Bool

"`modifyfield!`: gives the old value and the new."
@inline function modify_field!(x, ::Val{name}, op, v) where {name}
    T = fieldtype(typeof(x), name)
    if T <: Union{Float,Base.BitInteger64} && promote_type(T, typeof(v)) === T && (op === (+) || op === (-))
        old = @op atomic(x, name, :atomic_add, op === (+) ? T(v) : -T(v))::T
        return Pair{T,T}(old, op(old, T(v)))
    end
    while true
        old = @op atomic(x, name, :atomic_load)::T
        new = op(old, v)::T
        (@op atomic(x, name, :atomic_cas, old, new)::Tuple{T,Bool})[2] && return Pair{T,T}(old, new)
    end
end

@inline function replace_field!(x, ::Val{name}, expected, new) where {name}
    T = fieldtype(typeof(x), name)
    old, success = expected isa T ? (@op atomic(x, name, :atomic_cas, expected, new::T)::Tuple{T,Bool}) :
                   ((@op atomic(x, name, :atomic_load)::T), false)
    return NamedTuple{(:old, :success),Tuple{T,Bool}}((old, success))
end

const Atomic{T<:Union{Float,Base.BitInteger64,Bool}} = Threads.Atomic{T}

@overlay Base.getindex(x::Atomic{T}) where {T} = @op atomic(x, :value, :atomic_load)::T
@overlay Base.setindex!(x::Atomic{T}, v) where {T} = @op atomic(x, :value, :atomic_store, convert(T, v))
@overlay Threads.atomic_xchg!(x::Atomic{T}, v::T) where {T} = @op atomic(x, :value, :atomic_exchange, v)::T
@overlay Threads.atomic_cas!(x::Atomic{T}, old::T, new::T) where {T} =
    replace_field!(x, Val(:value), old, new).old
for (name, op) in ((:add, +), (:sub, -), (:max, max), (:min, min), (:and, &), (:or, |), (:xor, xor))
    @eval @overlay Threads.$(Symbol(:atomic_, name, :!))(x::Atomic{T}, v::T) where {T} =
        modify_field!(x, Val(:value), $op, v).first
end

# `@threads` cuts its range into a chunk for each thread. Its closure is rewritten to take chunks of
# one iteration, so that the core sees the loop's own index, and does the cutting.
@generated function threaded_range(chunk)
    inner = fieldtype(chunk, 1)
    k = findfirst(name -> name === :range || endswith(String(name), "#range"), fieldnames(inner))
    return :(getfield(getfield(chunk, 1), $(something(k, 0))))
end

run_iteration(chunk, k::Int) = (chunk(exact_add(k, 1)); nothing)

@overlay @inline Threads.threading_run(chunk, is_static::Bool) =
    @op parallel(chunk, Int(length(threaded_range(chunk))), is_static)

"What a `Task` is in compiled code. `id` is 0 until it starts, and -1 if Julia made it."
mutable struct Job
    id::Int
    failed::Bool
    outcome::Any
end

run_task(job::Job, f) = (job.outcome = f(); nothing)

function run_task_catching(job::Job, f)
    try
        run_task(job, f)
    catch error
        job.outcome = error
        job.failed = true
    end
    return
end

@overlay Core.Task(f) = @op task(Job(0, false, nothing), f)::Task
@overlay Base.setproperty!(::Task, ::Symbol, x) = x
@overlay Threads._spawn_set_thrpool(::Task, ::Symbol) = nothing
@overlay Base.errormonitor(task::Task) = task

@overlay @inline function Base.schedule(task::Task)
    job = @op job(task)::Job
    job.id = @op start(task)::Int
    return task
end

@overlay function Base.wait(task::Task)
    job = @op job(task)::Job
    if job.id <= 0
        @refuse("cannot wait for a task that the differentiated code did not start",
                "Wait for it outside, and pass in its result")
    end
    @op "wait"(job.id)
    job.failed && throw(job.outcome)
    return
end

@overlay Base.fetch(task::Task) = (wait(task); (@op job(task)::Job).outcome)

mutable struct Awaited
    const task::Task
    next::Union{Nothing,Awaited}
end

"Stands for the channel in which `@sync` gathers its tasks. Those may add to it at once."
mutable struct Waitlist
    @atomic latest::Any
end
Waitlist() = Waitlist(nothing)

function Base.put!(list::Waitlist, task::Task)
    added = Awaited(task, nothing)
    while true
        latest = @op atomic(list, :latest, Symbol("atomic_load.acquire"))::Any
        added.next = latest::Union{Nothing,Awaited}
        swap = @op atomic(list, :latest, Symbol("atomic_cas.release"), latest, added)::Tuple{Any,Bool}
        getfield(swap, 2) && return task
    end
end

function Base.sync_end(list::Waitlist)
    while true
        next = (@atomicswap list.latest = nothing)::Union{Nothing,Awaited}
        next === nothing && return
        # A task is listed before it starts, so the one that starts it must be awaited first.
        oldest = nothing
        while next !== nothing
            oldest = Awaited(next.task, oldest)
            next = next.next
        end
        while oldest !== nothing
            wait(oldest.task)
            oldest = oldest.next
        end
    end
end
