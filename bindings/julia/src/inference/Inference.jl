"""
Julia's own inference and optimiser, run with a table of overlays. It gives typed SSA in which Base's
arrays, locks and tasks are still the calls that the prelude made of them.
"""
module Inference

using Core: CodeInfo, CodeInstance, MethodInstance

const CC = Core.Compiler

"A call that stays a call, with this result. A pure one may be removed, or run on constants."
struct Kept
    result::Any
    pure::Bool
end

"""
What an interpreter asks its owner. `prepare(source, instance)` may edit a method's lowered code
before it is inferred. `intercept(arguments, signature)` gives a `Kept` for a call that is not to be
looked into, and otherwise `nothing`. Both run in `world`.
"""
struct Policy
    table::Core.MethodTable
    prepare::Any
    intercept::Any
    world::UInt
end

"What has been inferred under one policy. It may serve later worlds: see `is_current`."
struct Cache
    owner::Symbol
    code::IdDict{MethodInstance,CodeInstance}
    lookups::Base.IdSet{Any}
end

# A package image keeps what was inferred while it was made, so no other process may reuse the name.
function Cache()
    owner = Symbol(:adjoin, getpid(), :_, time_ns())
    return Cache(owner, IdDict{MethodInstance,CodeInstance}(), Base.IdSet{Any}())
end

struct Interpreter <: CC.AbstractInterpreter
    world::UInt
    policy::Policy
    cache::Cache
    results::Vector{CC.InferenceResult}
end

Interpreter(world::UInt, policy, cache) = Interpreter(world, policy, cache, CC.InferenceResult[])

"One frame of a statement's inlining stack."
struct Frame
    name::Symbol
    file::Symbol
    line::Int
end

"A method instance's optimised code. `types` holds lattice elements."
struct Body
    ir::CC.IRCode
    statements::Vector{Any}
    types::Vector{Any}
    blocks::Vector{UnitRange{Int}}
    result::Any
end

include("releases.jl")

# An operation of the prelude looks like a dynamic call, whose usual cost would stop all inlining.
function CC.OptimizationParams(::Interpreter)
    return CC.OptimizationParams(compilesig_invokes=false, inline_cost_threshold=200,
                                 inline_nonleaf_penalty=4)
end
CC.get_inference_cache(interpreter::Interpreter) = interpreter.results
CC.method_table(i::Interpreter) = CC.OverlayMethodTable(i.world, i.policy.table)
CC.may_compress(::Interpreter) = false

function CC.InferenceState(result::CC.InferenceResult, mode::CacheMode, interpreter::Interpreter)
    source = CC.retrieve_code_info(result.linfo, interpreter.world)
    source === nothing && return nothing
    Base.invoke_in_world(interpreter.policy.world, interpreter.policy.prepare, source, result.linfo)
    return CC.InferenceState(result, source, mode, interpreter)
end

function CC.abstract_call_gf_by_type(interpreter::Interpreter, @nospecialize(f), call::CC.ArgInfo,
                                     info::CC.StmtInfo, @nospecialize(signature),
                                     state::CC.AbsIntState, limit::Int)
    policy = interpreter.policy
    kept = Base.invoke_in_world(policy.world, policy.intercept, call.argtypes, signature)
    if kept isa Kept
        return call_result(kept.result, kept.pure ? CC.EFFECTS_TOTAL : CC.Effects())
    end
    note_lookup(interpreter.cache, signature)
    return @invoke CC.abstract_call_gf_by_type(interpreter::CC.AbstractInterpreter, f::Any,
                                               call::CC.ArgInfo, info::CC.StmtInfo, signature::Any,
                                               state::CC.AbsIntState, limit::Int)
end

# An overlay computes what Base's method does, so that one may fold constants in its place.
# Semi-concrete evaluation is left out, since it inlines even where `prepare` has forbidden that.
function CC.concrete_eval_eligible(::Interpreter, @nospecialize(f), result::CC.MethodCallResult,
                                   call::CC.ArgInfo, ::CC.AbsIntState)
    folds = f !== nothing && result.edge !== nothing && is_foldable(result.effects)
    return folds && CC.is_all_const_arg(call, 2) ? :concrete_eval : :none
end

"The one method instance that every call with this signature runs, or `nothing`."
function find(interpreter::Interpreter, @nospecialize(signature))
    found = CC.findall(signature, CC.method_table(interpreter); limit=4)
    (found === nothing || found === missing) && return nothing
    matches = matches_of(found)
    length(matches) == 1 || return nothing
    match = matches[1]::Core.MethodMatch
    return match.fully_covers ? CC.specialize_method(match)::MethodInstance : nothing
end

"The `Body` of a method instance, or `nothing` if it has no code."
function infer(interpreter::Interpreter, instance::MethodInstance)
    ir, result = optimised(interpreter, instance)
    empty!(interpreter.results)
    ir isa CC.IRCode || return nothing
    blocks = UnitRange{Int}[block.stmts.start:block.stmts.stop for block in ir.cfg.blocks]
    return Body(ir, statements_of(ir), ir.stmts.type, blocks, result)
end

"The type that plain Julia infers for a call."
native_result(@nospecialize(signature), world::UInt) = CC.return_type(signature, world)

"The type of a lattice element."
widen(@nospecialize(element)) = CC.widenconst(element)

function name_of(@nospecialize(method))
    method isa MethodInstance && (method = method.def)
    return method isa Method ? method.name : method isa Symbol ? method : :unknown
end

callee_of(@nospecialize(target)) = (target isa CodeInstance ? target.def : target)::MethodInstance

"Keeps calls of this code from being inlined."
function forbid_inlining!(source::CodeInfo)
    source.inlining = 0x02
    source.inlining_cost = typemax(UInt16)
    return
end

"Drops `@inline` at this code's call sites, which would override `forbid_inlining!`."
function forget_inline_requests!(source::CodeInfo)
    for k in eachindex(source.ssaflags)
        source.ssaflags[k] &= ~CC.IR_FLAG_INLINE
    end
end

end
