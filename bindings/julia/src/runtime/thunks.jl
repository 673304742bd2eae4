# From annotations to the core's thunks, and to where each value stands in a call.

"""
The type of a request. `pass` is `:forward`, `:reverse`, `:gradient` (whose shadows are disposable)
or `:split`. `RT` is the result's activity, or `Nothing` to choose one. `Marks` are the annotations
of the function and its arguments, and `modified` is `true` or has an entry for each.
"""
struct Request{pass,primal,RT,width,modified,Marks} end

"Where a value, its shadows and its gradients are, in the buffer of a call. Each takes `stride`."
mutable struct Slot
    const repr::Repr
    const activity::Activity
    const stride::Int
    const primal::Int
    const shadow::Int   # or seed
    const gradient::Int
end

mutable struct Thunk
    const entry::Entry
    const width::Int
    const parameters::Vector{Slot}  # the environment, the function and its arguments
    const results::Vector{Slot}
    const tape::Int
    const words::Int
    const handles::Vector{Address}  # with the pullback's second, if there is one
    const inputs::Vector{Vector{Int}}
    const outputs::Vector{Vector{Int}}
    bundle::Int                     # its position in the package that is being precompiled, or 0
end

const THUNKS = IdDict{Any,Thunk}()
const WORLD = Ref(UInt(0))
const BATCHABLE = IdDict{Any,Bool}()

# The core finds the code of whatever has not changed by its content.
function forget_if_redefined!()
    world = Base.get_world_counter()
    WORLD[] == world && return
    empty!(THUNKS)
    empty!(BATCHABLE)
    @c session_invalidate(session()::Address, NULL::Address)::Cvoid
    WORLD[] = world
    return
end

function thunk_for(request::DataType)::Thunk
    @lock Compiler.LOCK begin
        forget_if_redefined!()
        known = get(THUNKS, request, nothing)
        return known !== nothing ? known : THUNKS[request] = at_home(make_thunk, request)::Thunk
    end
end

subject(k::Int) = k == 1 ? "the function" : "argument $(k - 1)"

function activity_for(A, r::Repr, is_forward::Bool, k::Int)
    objection(why::String) = throw(ActivityError("$(subject(k)), a $(r.type), cannot be `$(nameof(A))`: $why"))
    A <: Const && return CONST
    if r.type <: Union{AbstractFloat,AbstractArray{<:AbstractFloat}} && !Compiler.reaches_floats(r)
        Compiler.is_void(r) || objection("only Float32 and Float64 have derivatives")
    end
    is_forward && A <: Active && objection("forward mode needs a tangent. Make it `Duplicated`")
    Compiler.reaches_floats(r) || return CONST
    is_forward && return DUPLICATED
    holds, refers = Compiler.holds_floats(r), Compiler.refers_to_floats(r)
    A <: Active && ismutabletype(r.type) && objection("its floats are in memory. Make it `Duplicated`")
    A <: Active && return refers ? MIXED : ACTIVE
    A <: Mixed && return MIXED
    refers || objection("it is passed by value, so no shadow could receive its gradient. Make it `Active`")
    return holds ? MIXED : DUPLICATED
end

function result_activities(RT, results::Vector{Repr}, pass::Symbol)
    r = results[1]
    length(results) == 2 && return Activity[CONST, ACTIVE]
    (RT <: Const || !Compiler.reaches_floats(r)) && return Activity[CONST]
    pass === :forward && return Activity[DUPLICATED]
    holds, refers = Compiler.holds_floats(r), Compiler.refers_to_floats(r)
    objection(why::String) = throw(ActivityError("the function returns a $(r.type), $why"))
    if pass !== :split
        Compiler.is_float(r) || objection("where reverse mode needs a real number. Use `jacobian` or " *
                                          "`autodiff_thunk`, or make the result `Const` and write it into " *
                                          "a `Duplicated` argument")
    elseif holds && refers
        objection("which has floats both by value and in memory. Return one kind, or put them in a mutable struct")
    elseif RT !== Nothing && (RT <: Active) != holds
        objection(holds ? "which has no shadow. Make the result `Active`" :
                  "whose floats are in memory. Make the result `Duplicated`")
    end
    return Activity[holds ? ACTIVE : DUPLICATED]
end

function wanted_of(RT, pass::Symbol, primal::Bool)
    RT <: Const && return primal ? Compiler.PRIMAL : Compiler.NOTHING
    pass === :forward && RT <: Active &&
        throw(ActivityError("forward mode's result cannot be `Active`. Make it `Duplicated`"))
    pass === :forward && return Compiler.SHADOWED
    RT <: Active && return Compiler.MUST_SEED
    RT === Nothing && return Compiler.SEEDED
    pass === :split && return Compiler.SHADOWED
    throw(ActivityError("the result's shadow must be seeded between the two passes. Use " *
                        "`autodiff_thunk`, or make the result `Active` or `Const`"))
end

"The offsets that a pass is given, and those that it writes. See adjoin_thunk_call."
function arrange(parameters::Vector{Slot}, results::Vector{Slot}, tape::Int, width::Int, pass::Pass)
    inputs, outputs = Int[], Int[]
    lanes!(list::Vector{Int}, start::Int, slot::Slot) =
        append!(list, Int[start + lane * slot.stride for lane in 0:width-1])
    pulls_back = pass == REVERSE || pass == PULLBACK
    pass == AUGMENTED && push!(outputs, tape)
    for slot in parameters
        Compiler.is_void(slot.repr) && continue
        push!(inputs, slot.primal)
        slot.activity >= DUPLICATED && lanes!(inputs, slot.shadow, slot)
    end
    for slot in results
        Compiler.is_void(slot.repr) && continue
        pass == PULLBACK || push!(outputs, slot.primal)
        slot.activity == ACTIVE ? pulls_back && lanes!(inputs, slot.shadow, slot) :
        slot.activity == DUPLICATED && pass != PULLBACK && lanes!(outputs, slot.shadow, slot)
    end
    pass == PULLBACK && push!(inputs, tape)
    for slot in parameters
        pulls_back && (slot.activity == ACTIVE || slot.activity == MIXED) && lanes!(outputs, slot.gradient, slot)
    end
    return inputs, outputs
end

function compile(method::Address, pass::Pass, flags::UInt32, parameters::Vector{Slot}, results::Vector{Slot},
                 unmodified::Vector{UInt8}, width::Int)
    given = Activity[slot.activity for slot in parameters if !Compiler.is_void(slot.repr)]
    taken = Activity[slot.activity for slot in results if !Compiler.is_void(slot.repr)]
    thunk, error, create = Ref(NULL), Ref(NULL), SESSION.create_thunk
    signature = Ref(CSignature(sizeof(CSignature), pass, flags, pointer(given), length(given), pointer(taken),
                               length(taken), pass >= AUGMENTED ? pointer(unmodified) : NULL, width, 0))
    status = GC.@preserve given taken unmodified signature thunk error begin
        a, b, c = pointer_from_objref(signature), pointer_from_objref(thunk), pointer_from_objref(error)
        Base.disable_sigint() do
            @blocking ccall(create, Status, (Address, Ptr{Nothing}, Ptr{Nothing}, Ptr{Nothing}), method, a, b, c)
        end
    end
    require(status, error)
    return thunk[]
end

function release!(thunk::Thunk)
    for handle in thunk.handles
        @c thunk_release(handle::Address)::Cvoid
    end
    empty!(thunk.handles)
    return
end

function make_thunk(request::DataType)
    pass, primal, RT, width, modified, Marks = request.parameters
    marks, width = Any[A for A in Marks.parameters], width::Int
    1 <= width <= MAX_WIDTH || throw(ActivityError("a batch has from 1 to $MAX_WIDTH shadows, not $width"))
    modified isa Bool || length(modified) == length(marks) ||
        throw(ActivityError("`ReverseSplitModified` needs an entry for the function and for each argument"))
    is_forward = pass === :forward
    entry = Compiler.entry_for(Any[A.parameters[1] for A in marks], is_forward, wanted_of(RT, pass, primal))

    size = Ref(WORD)
    function slot(r::Repr, activity::Activity)
        stride, start = Compiler.round_up(r.size, WORD), size[]
        size[] += stride * (activity == CONST ? 1 : 1 + 2width)
        return Slot(r, activity, stride, start, start + stride, start + stride * (1 + width))
    end
    parameters = Slot[slot(r, k == 1 ? CONST : activity_for(marks[k-1], r, is_forward, k - 1))
                      for (k, r) in enumerate(entry.parameters)]
    activities = result_activities(RT, entry.results, pass)
    results = Slot[slot(r, activities[k]) for (k, r) in enumerate(entry.results)]
    unmodified = UInt8[k > 1 && !(modified isa Bool ? modified : modified[k-1])::Bool
                       for (k, r) in enumerate(entry.parameters) if !Compiler.is_void(r)]
    thunk = Thunk(entry, width, parameters, results, 0, size[] ÷ WORD, Address[], Vector{Int}[], Vector{Int}[], 0)
    finalizer(release!, thunk)
    open_bundles!()
    method = method_for(entry.text)
    try
        for step in (is_forward ? Pass[FORWARD] : pass === :split ? Pass[AUGMENTED, PULLBACK] : Pass[REVERSE])
            flags = pass === :gradient ? DISPOSABLE_SHADOWS : UInt32(0)
            push!(thunk.handles, compile(method, step, flags, parameters, results, unmodified, width))
            inputs, outputs = arrange(parameters, results, thunk.tape, width, step)
            push!(thunk.inputs, inputs)
            push!(thunk.outputs, outputs)
        end
    finally
        @c method_release(method::Address)::Cvoid
    end
    keep!(thunk)
    return thunk
end

function keep!(thunk::Thunk)
    is_precompiling() && @lock Compiler.LOCK thunk.bundle = keep_in_package!(thunk.handles, thunk.bundle)
    return
end

"Whether the core can run a batch of the forward derivative of this call."
function can_batch(types::Vector{Any})
    @lock Compiler.LOCK begin
        forget_if_redefined!()
        return get!(BATCHABLE, Tuple{types...}) do
            (at_home(Compiler.entry_for, types, true, Compiler.SHADOWED)::Entry).can_batch
        end
    end
end
