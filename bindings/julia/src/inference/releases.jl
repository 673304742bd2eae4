# All that differs between Julia's releases in the compiler's interface and its IR.

@static if VERSION >= v"1.12-"
    const CacheMode = UInt8

    CC.get_inference_world(interpreter::Interpreter) = interpreter.world
    CC.InferenceParams(::Interpreter) = CC.InferenceParams()
    CC.cache_owner(interpreter::Interpreter) = interpreter.cache.owner

    # Julia keeps this cache, and drops what a definition outdates.
    note_lookup(::Cache, @nospecialize(signature)) = nothing
    is_current(::Cache, ::UInt) = true

    function call_result(@nospecialize(type), effects)
        thrown = CC.is_nothrow(effects) ? Union{} : Any
        return CC.Future(CC.CallMeta(type, thrown, effects, CC.NoCallInfo()))
    end
    is_foldable(effects) = CC.is_foldable(effects, true)
    matches_of(found) = found.matches
    optimised(interpreter, instance) = CC.typeinf_ircode(interpreter, instance, nothing)
    statements_of(ir) = ir.stmts.stmt

    handler_of(@nospecialize(s)) = s isa Core.EnterNode ? s.catch_dest : -1
    has_scope(@nospecialize(s)) = s isa Core.EnterNode && isdefined(s, :scope)
    handlers_left(leave::Expr) = count(!isnothing, leave.args)
    const HANDLERS_LEAVE = false

    function frames(body::Body, k::Int)
        lines = Base.IRShow.LineInfoNode[]
        Base.IRShow.append_scopes!(lines, k, body.ir.debuginfo, nothing)
        return Frame[Frame(name_of(at.method), at.file, at.line) for at in Iterators.reverse(lines)]
    end

    storage_of(@nospecialize(array::Array)) = getfield(getfield(array, :ref), :mem)
    const InternalStorage = Union{GenericMemory,GenericMemoryRef}
else
    const CacheMode = Symbol
    const View = CC.WorldView{Cache}

    CC.get_world_counter(interpreter::Interpreter) = interpreter.world
    CC.InferenceParams(::Interpreter) = CC.InferenceParams(unoptimize_throw_blocks=false)
    CC.code_cache(i::Interpreter) = CC.WorldView(i.cache, CC.WorldRange(i.world))
    CC.get(view::View, instance::MethodInstance, default) = get(view.cache.code, instance, default)
    CC.getindex(view::View, instance::MethodInstance) = view.cache.code[instance]
    CC.haskey(view::View, instance::MethodInstance) = haskey(view.cache.code, instance)
    function CC.setindex!(view::View, code::CodeInstance, instance::MethodInstance)
        return view.cache.code[instance] = code
    end

    note_lookup(cache::Cache, @nospecialize(signature)) = push!(cache.lookups, signature)

    "Whether no method that was defined or deleted after `world` could change what is cached."
    function is_current(cache::Cache, world::UInt)
        all(code -> code.max_world == typemax(UInt), values(cache.code)) || return false
        changed = IdDict{Any,Vector{Method}}()
        for signature in cache.lookups
            table = ccall(:jl_method_table_for, Any, (Any,), signature)
            table isa Core.MethodTable || return false
            methods = get!(changed, table) do
                found = Method[]
                Base.visit(table) do method::Method
                    is_new = method.primary_world > world
                    (is_new || world <= method.deleted_world < typemax(UInt)) && push!(found, method)
                end
                found
            end
            for method in methods
                typeintersect(method.sig, signature) === Union{} || return false
            end
        end
        return true
    end

    call_result(@nospecialize(type), effects) = CC.CallMeta(type, effects, CC.NoCallInfo())
    is_foldable(effects) = CC.is_foldable(effects)
    matches_of(found) = found.matches.matches

    function optimised(interpreter, mi)
        try
            return CC.typeinf_ircode(interpreter, mi.def, mi.specTypes, mi.sparam_vals, nothing)
        finally
            # A package that is being precompiled would save overlaid code as if it were Julia's own.
            own = interpreter.cache.code
            filter!(code -> get(own, code.def, nothing) !== code, CC.newly_inferred)
        end
    end
    statements_of(ir) = ir.stmts.inst

    "The handler's block, or 0 for none, if the statement starts a `try`; and otherwise -1."
    handler_of(@nospecialize(s)) = Meta.isexpr(s, :enter) ? s.args[1]::Int : -1
    has_scope(@nospecialize(s)) = false
    handlers_left(leave::Expr) = leave.args[1]::Int
    "Whether a handler is still in force when its block starts, and so begins with a `leave`."
    const HANDLERS_LEAVE = true

    "Where statement `k` came from, innermost first."
    function frames(body::Body, k::Int)
        found, index = Frame[], body.ir.stmts.line[k]
        while index > 0
            at = body.ir.linetable[index]::Core.LineInfoNode
            push!(found, Frame(name_of(at.method), at.file, at.line))
            index = at.inlined_at
        end
        return found
    end

    "The object that lives as long as an array's elements are in use."
    storage_of(@nospecialize(array::Array)) = array
    const InternalStorage = Union{}
end
