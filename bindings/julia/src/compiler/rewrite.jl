# Edits a method's lowered code before it is inferred, where macros and syntax are still easy to
# recognise. Each statement keeps its position.

"The name of the global that an operand is, or `nothing`."
function global_name(code::Vector{Any}, x)
    x isa SSAValue && (x = code[x.id])
    return x isa GlobalRef ? x.name : nothing
end

calls(code::Vector{Any}, x, name::Symbol) = isexpr(x, :call) && global_name(code, x.args[1]) === name
assigned(x) = isexpr(x, :(=)) ? x.args[2] : x

"If `slot = iterate(...)` at `k` is followed by a `for` loop's test, the position of its branch."
function loop_test(code::Vector{Any}, k::Int, slot::SlotNumber)
    k += k < length(code) && code[k+1] === slot ? 2 : 1
    k + 3 <= length(code) || return 0
    is_test = calls(code, code[k], :(===)) && calls(code, code[k+1], :not_int) && code[k+2] isa GotoIfNot
    return is_test ? k + 2 : 0
end

function iterates(code::Vector{Any}, x, count::Int)
    return isexpr(x, :(=)) && x.args[1] isa SlotNumber && calls(code, x.args[2], :iterate) &&
           length(x.args[2].args) == 1 + count
end

"Moves the `for` loop that starts at `start` to the protocol of the prelude's loops.jl."
function rewrite_loop!(code::Vector{Any}, start::Int)
    slot, source = code[start].args[1]::SlotNumber, code[start].args[2].args[2]
    branch = loop_test(code, start, slot)
    branch == 0 && return
    item = findnext(x -> !(x isa Core.NewvarNode), code, branch + 1)::Int
    code[item] === slot || return
    # `@simd` wraps its loop in one that inference knows to run once.
    source isa SSAValue && mentions(code, code[source.id], :simd_outer_range) && return
    latch = findnext(x -> iterates(code, x, 2) && x.args[1] === slot, code, branch)
    latch === nothing && return
    again = loop_test(code, latch, slot)
    (again != 0 && code[again+1] === GotoNode(branch + 1)) || return
    (code[again]::GotoIfNot).dest == (code[branch]::GotoIfNot).dest || return

    plan = SSAValue(start)
    code[start:branch-2] .= nothing
    code[start] = Expr(:call, Prelude.loop_plan, source)
    code[start+1] = Expr(:(=), slot, Expr(:call, Prelude.loop_start, plan))
    code[branch-1] = Expr(:call, Prelude.loop_more, plan, slot)
    code[item] = Expr(:call, Prelude.loop_item, plan, slot)
    code[latch] = Expr(:(=), slot, Expr(:call, Prelude.loop_next, plan, code[latch].args[2].args[3]))
    code[latch+1:again] .= nothing
    code[again+1] = GotoNode(branch - 1)
    return
end

function mentions(code::Vector{Any}, call, name::Symbol)
    isexpr(call, :call) || return false
    f = call.args[1] isa SSAValue ? code[call.args[1].id] : call.args[1]
    return global_name(code, f) === name || (isexpr(f, :call) && f.args[end] === QuoteNode(name))
end

"Makes the closure of `@threads` run the one iteration that it is given. Gives where its loop starts."
function rewrite_chunk!(code::Vector{Any})
    division = findfirst(x -> calls(code, x, :divrem), code)
    start = findfirst(x -> iterates(code, x, 1), code)
    threads = findfirst(x -> calls(code, x, :threadpoolsize), code)
    (division === nothing || start === nothing || threads === nothing) && return 0
    code[threads], code[division] = nothing, (1, 0)
    (code[(code[start].args[2].args[2]::SSAValue).id]::Expr).args[1] = Prelude.once
    return start
end

"Whether library code looks inside an array, in which case only Julia can run it."
function touches_storage(code::Vector{Any}, x)
    isexpr(x, :call) || return false
    name = global_name(code, x.args[1])
    name in (:getfield, :getproperty, :setfield!) && return length(x.args) > 2 && x.args[3] === QuoteNode(:ref)
    return name in (:memoryref, :memoryrefnew, :llvmcall, :cglobal)
end

"Called by inference on each method's own copy of its lowered code."
function prepare(source::CodeInfo, instance::MethodInstance)
    method, code = instance.def, source.code
    method isa Method || return
    Inference.forget_inline_requests!(source)
    remove_shortcuts!(code, instance)
    is_ours = is_library(method.module)
    is_chunk = method.nargs > 3 && endswith(String(source.slotnames[2]), "onethread")
    single = is_chunk ? rewrite_chunk!(code) : 0
    loops = stays_apart = false
    for k in eachindex(code)
        statement = code[k]
        value = assigned(statement)
        if iterates(code, statement, 1)
            k == single || rewrite_loop!(code, k)
        elseif isexpr(value, :foreigncall)
            stays_apart |= !rewrite_foreign!(code, value, instance)
        elseif statement isa GotoNode
            loops |= statement.label < k
        elseif value !== statement && statement.args[1] isa SlotNumber
            starts_sync = contains(String(source.slotnames[statement.args[1].id]), "sync#")
            if starts_sync && value isa SSAValue && calls(code, code[value.id], :Channel)
                code[value.id] = Expr(:call, Prelude.Waitlist)
            end
        end
        stays_apart |= is_ours && Inference.InternalStorage !== Union{} && touches_storage(code, value)
    end
    # A loop over values of unknown type is better compiled for them at run time.
    is_vague = !Base.isdispatchtuple(instance.specTypes) &&
               (loops || any(x -> x isa TypeVar, instance.sparam_vals))
    (stays_apart || is_vague) && Inference.forbid_inlining!(source)
    return
end
