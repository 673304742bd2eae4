# One call of a thunk, or in split mode two.

"The buffer of a call's values, and all that they refer to."
mutable struct Call
    const thunk::Thunk
    const mirror::Mirror
    const buffer::Vector{Int}
    primals::Int  # how many of the pinned arrays the arguments themselves brought
end

Call(thunk::Thunk) = Call(thunk, Mirror(thunk.entry.parameters[1].dialect), zeros(Int, thunk.words), 0)

address(call::Call, offset::Int) = Address(pointer(call.buffer)) + offset
lane_of(slot::Slot, start::Int, lane::Int) = start + (lane - 1) * slot.stride

function shadow_of(mark::Annotation, lane::Int)
    mark isa Active && return make_zero(getfield(mark, :val))
    shadow = getfield(mark, :dval)
    mark isa Batched && (shadow = getfield(shadow, lane))
    return mark isa Mixed ? getfield(shadow, :x) : shadow
end

function write_shadows!(call::Call, marks::Tuple)
    m = call.mirror
    m.is_shadow = true
    for k in 1:nfields(marks)
        slot = call.thunk.parameters[k+1]
        for lane in 1:(slot.activity >= DUPLICATED ? call.thunk.width : 0)
            write!(m, slot.repr, address(call, lane_of(slot, slot.shadow, lane)), shadow_of(getfield(marks, k), lane))
        end
    end
    settle!(m)
    m.is_shadow = false
    return
end

function write_arguments!(call::Call, marks::Tuple)
    m, slots = call.mirror, call.thunk.parameters
    # What is differentiated goes first, so that all that it reaches is known to be.
    for is_differentiated in (true, false)
        m.is_differentiated = is_differentiated
        for k in 1:nfields(marks)
            mark, slot = getfield(marks, k), slots[k+1]
            (mark isa Const) == is_differentiated && continue
            write!(m, slot.repr, address(call, slot.primal), getfield(mark, :val))
        end
        settle!(m)
    end
    write!(m, slots[1].repr, address(call, slots[1].primal), call.thunk.entry.environment)
    settle!(m)
    call.primals = length(m.pinned)
    write_shadows!(call, marks)
end

function write_seeds!(call::Call, seeds::Vector{Any})
    slot = call.thunk.results[end]
    for lane in 1:(slot.activity == ACTIVE ? call.thunk.width : 0)
        seed = convert(slot.repr.type, seeds[lane])
        write!(call.mirror, slot.repr, address(call, lane_of(slot, slot.shadow, lane)), seed)
    end
end

"Runs one of the thunk's passes, and throws if it fails."
function run!(call::Call, pass::Int)
    thunk, m = call.thunk, call.mirror
    inputs, outputs, handle, entry = thunk.inputs[pass], thunk.outputs[pass], thunk.handles[pass], SESSION.call_thunk
    given, taken = length(inputs), length(outputs)
    words = Vector{Address}(undef, given + taken + 1 + sizeof(CCall) ÷ WORD)
    for k in 1:given+taken
        words[k] = address(call, k <= given ? inputs[k] : outputs[k-given])
    end
    status = GC.@preserve call words begin
        start = Address(pointer(words))
        error = start + (given + taken) * WORD
        unsafe_store!(Ptr{CCall}(error + WORD), call_options(m))
        Base.sigatomic_begin()
        @blocking ccall(entry, Status, (Address, Address, Address, Csize_t, Address, Csize_t, Address),
                        handle, error + WORD, start, given, start + given * WORD, taken, error)
    end
    Base.sigatomic_end()
    keep!(thunk)
    (status == OK && m.fatal === nothing) && return
    error, fatal = words[given+taken+1], m.fatal
    trace = status == OK ? Frame[] : trace_of(error)
    thrown = status == OK ? nothing : exception_for(error, m)
    publish!(m, true)
    if fatal isa Unreachable
        throw(UnsupportedError("cannot differentiate `$(describe(fatal.site))`, which only Julia can run: " *
                               "one of its arguments holds floats that are differentiated. " * WAYS_OUT, trace))
    end
    throw(fatal === nothing ? thrown : fatal)
end

function take_value!(call::Call, r::Repr, offset::Int)
    value = read(call.mirror, r, address(call, offset))
    settle!(call.mirror)
    release_arrays(r, address(call, offset))
    return value
end

batch(lanes::Vector{Any}) = length(lanes) == 1 ? lanes[1] : Core.tuple(lanes...)

"The function's result, and the shadows of that or `nothing`."
function take_result!(call::Call)
    m, slot = call.mirror, call.thunk.results[1]
    primal = take_value!(call, slot.repr, slot.primal)
    slot.activity == DUPLICATED || return primal, nothing
    m.is_shadow = true
    shadows = Any[take_value!(call, slot.repr, lane_of(slot, slot.shadow, lane)) for lane in 1:call.thunk.width]
    m.is_shadow = false
    return primal, primal isa Integer ? Any[zero(primal) for _ in shadows] : shadows
end

"Whether some of a shadow's floats are in immutable boxes, where Julia cannot see them change."
function has_boxes(r::Repr)
    Compiler.is_aggregate(r) && return any(has_boxes, r.parts)
    return r.kind == ANY || (r.kind == OBJECT && !ismutabletype(r.type))
end

function take_gradient!(call::Call, slot::Slot, mark::Annotation, lane::Int)
    slot.activity == CONST && return make_zero(getfield(mark, :val))
    slot.activity == DUPLICATED || return take_value!(call, slot.repr, lane_of(slot, slot.gradient, lane))
    shadow = read(call.mirror, slot.repr, address(call, lane_of(slot, slot.shadow, lane)))
    settle!(call.mirror)
    return shadow
end

"An entry for each mark: the derivative if it is `Active`, and otherwise `nothing`."
function take_gradients!(call::Call, marks::Tuple)
    gradients = Vector{Any}(undef, nfields(marks))
    call.mirror.is_shadow = true
    for k in eachindex(gradients)
        mark, slot = getfield(marks, k), call.thunk.parameters[k+1]
        gradients[k] = nothing
        if mark isa Active
            gradients[k] = call.thunk.width == 1 ? take_gradient!(call, slot, mark, 1) :
                           Core.tuple(Any[take_gradient!(call, slot, mark, lane) for lane in 1:call.thunk.width]...)
        elseif slot.activity == MIXED || (slot.activity == DUPLICATED && has_boxes(slot.repr))
            for lane in 1:call.thunk.width
                deliver!(mark, lane, take_gradient!(call, slot, mark, lane), k)
            end
        end
    end
    return gradients
end

function deliver!(mark::Annotation, lane::Int, gradient, k::Int)
    if mark isa Mixed
        (mark isa Batched ? mark.dval[lane] : mark.dval)[] = gradient
    elseif gradient !== shadow_of(mark, lane)
        @warn "$(subject(k)) holds floats by value, whose derivatives a `Duplicated` shadow cannot " *
              "receive. Make it `MixedDuplicated` to get them." maxlog = 1
    end
    return
end

const ONES = Any[1 for _ in 1:MAX_WIDTH]

"Forward mode or both sweeps of reverse mode. Gives the result, its tangents, and the gradients."
function differentiate(request::DataType, marks::Tuple)
    call = Call(thunk_for(request))
    m = call.mirror
    try
        GC.@preserve call begin
            write_arguments!(call, marks)
            write_seeds!(call, ONES)
            run!(call, 1)
            m.is_ending = true
            publish!(m, true)
            primal, tangents = take_result!(call)
            return primal, tangents, request.parameters[1] === :forward ? nothing : take_gradients!(call, marks)
        end
    finally
        release!(m)
    end
end

"What the forward pass of split mode keeps for the reverse pass. Dropping it frees that."
mutable struct Tape
    const request::DataType
    @atomic call::Union{Call,Nothing}
    const lengths::Vector{Int}  # of the pinned arrays
end

Base.show(io::IO, tape::Tape) = print(io, (@atomic tape.call) === nothing ? "Tape(spent)" : "Tape(…)")

const LIVE_TAPES = Threads.Atomic{Int}(0)
const COLLECT_AT = Threads.Atomic{Int}(0)

function release!(call::Call)
    @c tape_drop(get_address(address(call, call.thunk.tape))::Address)::Cvoid
    release!(call.mirror)
    Threads.atomic_sub!(LIVE_TAPES, 1)
    return
end

function release!(tape::Tape)
    call = @atomicswap tape.call = nothing
    call === nothing || GC.@preserve call release!(call)
    return
end

resident_bytes() = (bytes = Ref(Csize_t(0)); ccall(:uv_resident_set_memory, Cint, (Ptr{Csize_t},), bytes); Int(bytes[]))

# Julia's collector sees a tape as a few words, so it would let dropped ones fill the memory.
function collect_dropped_tapes()
    live = LIVE_TAPES[]
    live >= 2 || return
    bytes = resident_bytes()
    bytes > COLLECT_AT[] || return
    COLLECT_AT[] == 0 || GC.gc()
    # Freed memory stays resident and is used again, so the mark rises only if collecting did not help.
    COLLECT_AT[] = bytes + (2LIVE_TAPES[] <= live ? 16 << 20 : max(bytes ÷ 2, 256 << 20))
    return
end

"The forward pass. Gives the tape, the result, and the result's shadows or `nothing`."
function record(request::DataType, marks::Tuple)
    collect_dropped_tapes()
    call = Call(thunk_for(request))
    Threads.atomic_add!(LIVE_TAPES, 1)
    tape = finalizer(release!, Tape(request, call, Int[]))
    try
        GC.@preserve call begin
            write_arguments!(call, marks)
            run!(call, 1)
            publish!(call.mirror, true)
            primal, shadows = take_result!(call)
            append!(tape.lengths, Int[length_of(array) for (_, array, _) in call.mirror.pinned])
            return tape, primal, shadows
        end
    catch
        release!(tape)
        rethrow()
    end
end

"The tape has the addresses of shadows, and of what was promised to stay as it is."
function check_unmoved(tape::Tape, call::Call)
    m = call.mirror
    for (k, n) in enumerate(tape.lengths)
        data, array, _ = m.pinned[k]
        is_read = k > call.primals || tape.request.parameters[5] !== true
        is_in_place = array isa Vector && n > 0 && data != Address(Compiler.address_of(array))
        if is_read && is_in_place && (length_of(array) != n || data_of(array) != data)
            throw(ActivityError("a vector that the tape refers to was resized between the two passes. " *
                                "Resize it after the reverse pass"))
        end
    end
end

"The reverse pass, which spends the tape."
function pull_back(request::DataType, marks::Tuple, seeds::Vector{Any}, tape::Tape)
    tape.request === request ||
        throw(ActivityError("the tape was made by another thunk: pull it back with the one that " *
                            "came with its forward pass"))
    call = @atomicswap tape.call = nothing
    call === nothing && throw(ActivityError("the tape has been pulled back already: run the forward pass again"))
    m = call.mirror
    try
        GC.@preserve call begin
            check_unmoved(tape, call)
            refresh!(m, true)
            write_shadows!(call, marks)
            write_seeds!(call, seeds)
            run!(call, 2)
            publish!(m, true)
            return take_gradients!(call, marks)
        end
    finally
        GC.@preserve call release!(call)
    end
end
