# Walks a method's blocks from its entry, and writes those that are reached.

mutable struct Walk
    const emitter::Emitter
    const instance::MethodInstance
    const body::Body
    const result::Repr
    const arguments::Vector{Value}
    const values::Vector{Any}
    const is_used::Vector{Bool}
    const is_index::Vector{Bool}
    const arrivals::Vector{Int}                 # for each block, how many edges lead to it
    const is_queued::Vector{Bool}
    const queue::Vector{Tuple{Int,Vector{Int}}} # blocks, negative if they catch, with their handlers
    handlers::Vector{Int}                       # their blocks, or 0 for one that catches nothing
end

"The variables that hold the failure that was last caught, as `catch` gives it."
const CAUGHT = String["%code", "%thrown", "%site", "%quoted1", "%quoted2", "%quoted3"]
caught_type(k::Int) = k == 2 ? "any" : "i64"

function successors(body::Body, b::Int)
    last = isempty(body.blocks[b]) ? nothing : body.statements[body.blocks[b][end]]
    last isa GotoNode && return Int[last.label]
    last isa ReturnNode && return Int[]
    last isa GotoIfNot && return last.cond === true ? Int[b+1] : last.cond === false ? Int[last.dest] :
                                 Int[b+1, last.dest]
    handler = Inference.handler_of(last)
    return handler > 0 ? Int[b+1, handler] : b < length(body.blocks) ? Int[b+1] : Int[]
end

function count_arrivals(body::Body)
    arrivals, pending = zeros(Int, length(body.blocks)), Int[1]
    arrivals[1] = 1
    while !isempty(pending)
        for next in successors(body, pop!(pending))
            (arrivals[next] += 1) == 1 && push!(pending, next)
        end
    end
    return arrivals
end

function operands_of(statement)::Vector{Any}
    statement isa Expr && return statement.args
    if statement isa Union{PhiNode,PhiCNode}
        return Any[statement.values[k] for k in eachindex(statement.values) if isassigned(statement.values, k)]
    end
    statement isa GotoIfNot && return Any[statement.cond]
    statement isa Union{PiNode,ReturnNode,UpsilonNode} &&
        return isdefined(statement, :val) ? Any[statement.val] : NO_PARTS
    return Any[statement]
end

"Whether the statement builds a part of a type such as `Vector{<:Real}`, which inference knows whole."
function is_spare_type(f::Walk, k::Int)
    statement = f.body.statements[k]
    is_call(statement) && (!f.is_used[k] || f.body.types[k] isa Core.Const) || return false
    callee = known_constant(f, statement.args[statement.head === :invoke ? 2 : 1])
    g = callee === nothing ? nothing : callee.value
    return f.body.types[k] !== Union{} &&
           (g === Core.apply_type || g === Core._typevar || g === TypeVar || g === UnionAll)
end

"Notes which results are used, and which reach an index or a loop's bound by sums and products."
function note_uses!(f::Walk)
    for statement in f.body.statements, x in (statement isa PhiNode ? operands_of(statement) : NO_PARTS)
        x isa SSAValue && (f.is_used[x.id] = true)
    end
    for k in length(f.body.statements):-1:1
        statement = f.body.statements[k]
        is_spare_type(f, k) && continue
        operands, first_index = operands_of(statement), typemax(Int)
        if isexpr(statement, :call) && (callee = known_constant(f, operands[1])) !== nothing
            g = callee.value
            first_index = g isa Op{:load} ? 4 : g isa Op{:store} ? 5 :
                          g === Prelude.range_last || g === Prelude.before || g === Prelude.exact_add ? 2 :
                          f.is_index[k] && (g === Base.add_int || g === Base.sub_int || g === Base.mul_int) ? 2 :
                          typemax(Int)
        end
        for (j, x) in enumerate(operands)
            x isa SSAValue || continue
            f.is_used[x.id] = true
            f.is_index[x.id] |= j >= first_index
        end
    end
end

function global_constant(ref::GlobalRef)
    world = context().world
    is_fixed = Base.invoke_in_world(world, isconst, ref.mod, ref.name)::Bool &&
               Base.invoke_in_world(world, isdefined, ref.mod, ref.name)::Bool
    return is_fixed ? Some{Any}(Base.invoke_in_world(world, getglobal, ref.mod, ref.name)) : nothing
end

"The operand's value as `Some`, if inference knows it."
function known_constant(f::Walk, x)::Union{Some{Any},Nothing}
    if x isa SSAValue
        T = f.body.types[x.id]
        T isa Core.Const && return Some{Any}(T.val)
        return T isa Type && T !== Union{} && is_ghost(T) && !is_call(f.body.statements[x.id]) ?
               Some{Any}(only_value(T)) : nothing
    end
    x isa Argument && return f.arguments[x.n].constant
    x isa GlobalRef && return global_constant(x)
    isexpr(x, :boundscheck) && return Some{Any}(true)
    if isexpr(x, :static_parameter)
        value = f.instance.sparam_vals[x.args[1]::Int]
        return value isa TypeVar ? nothing : Some{Any}(value)
    end
    return x isa Expr ? nothing : Some{Any}(unquoted(x))
end

is_call(statement) = isexpr(statement, :call) || isexpr(statement, :invoke)

function operand_type(f::Walk, x)
    known = known_constant(f, x)
    known === nothing || return Core.Typeof(known.value)
    x isa Argument && return type_of(f.arguments[x.n])
    return x isa SSAValue ? Inference.widen(f.body.types[x.id]) : Any
end

function operand!(f::Walk, x)::Value
    e = f.emitter
    x isa Argument && return f.arguments[x.n]
    known = known_constant(f, x)
    known === nothing || return constant(e, known.value)
    x isa SSAValue && return f.values[x.id] === nothing ? never(e) : f.values[x.id]
    x isa GlobalRef && return read_global!(e, x, Any)
    return refuse!(e, "cannot differentiate a method whose type parameter is undefined. Give the parameter a value")
end

function read_global!(e::Emitter, ref::GlobalRef, T)
    return host!(e, Value[constant(e, getglobal), constant(e, ref.mod), constant(e, ref.name)], T, READS)
end

operands!(f::Walk, list::Vector{Any}) = Value[operand!(f, x) for x in list]

function rethrow!(e::Emitter)
    if e.body === nothing || !any(s -> Inference.handler_of(s) > 0, e.body.statements)
        return refuse!(e, "cannot differentiate `rethrow()` outside the function that caught the " *
                          "error. Use `throw(error)`")
    end
    read = String[op!(e, "read ", name) for name in CAUGHT]
    return exit!(e, "raise ", join(read[Int[2, 1, 3, 4, 5, 6]], ", "))
end

function the_exception!(e::Emitter)
    need!(e.program, :is_precise)
    thrown, code = value!(e, Any, "read %thrown"), value!(e, Int, "read %code")
    return choose!(k -> k == 1 ? call!(e, Prelude.exception_for, Value[code]) : thrown,
                   _ -> value!(e, Bool, "is_null ", thrown.text), e, 2, thrown.repr)
end

function set_handlers!(f::Walk, handlers::Vector{Int})
    f.handlers = handlers
    k = findlast(!=(0), handlers)
    f.emitter.handler = k === nothing ? "" : string(" catch ^b", handlers[k])
end

"Starts a block of the IR, under these handlers."
function continue_under!(f::Walk, handlers::Vector{Int})
    e, next = f.emitter, fresh_label(f.emitter)
    e.has_ended && return
    exit!(e, "jump ", next)
    set_handlers!(f, handlers)
    label!(e, next)
end

function expression!(f::Walk, k::Int, x::Expr, T)
    e, head = f.emitter, x.head
    head === :call && return apply!(e, operands!(f, x.args), T, f.is_used[k], f.is_index[k])
    head === :invoke_modify && return apply!(e, operands!(f, x.args[2:end]), T)
    if head === :invoke
        return resolved_call!(e, Inference.callee_of(x.args[1]), operands!(f, x.args[2:end]), T, f.is_used[k])
    elseif head === :new || head === :splatnew
        given = operands!(f, x.args)
        if is_constant(given[1], Type) && (head === :new || !is_vague(given[2]))
            return new!(e, value_of(given[1]), head === :new ? given[2:end] : parts!(e, given[2]))
        end
        return apply!(e, Value[constant(e, head === :new ? Prelude.construct : Prelude.construct_from); given], T)
    elseif head === :the_exception
        return the_exception!(e)
    elseif head === :leave
        continue_under!(f, f.handlers[1:end-Inference.handlers_left(x)])
    elseif head === :pop_exception
        e.program.recovers = true
        saved = x.args[1] isa SSAValue ? f.values[x.args[1].id] : nothing
        for (name, old) in zip(CAUGHT, saved isa Vector{String} ? saved : String[])
            line!(e, "write ", name, ", ", old)
        end
    elseif head === :throw_undef_if_not
        check!(e, narrow!(e, operand!(f, x.args[2]), Bool), UndefVarError, x.args[1])
    elseif head === :(=) && x.args[1] isa GlobalRef
        target = Value[constant(e, setglobal!), constant(e, x.args[1].mod), constant(e, x.args[1].name)]
        return apply!(e, push!(target, operand!(f, x.args[2])), T)
    elseif head === :isdefined && x.args[1] isa GlobalRef
        asked = Value[constant(e, isdefined), constant(e, x.args[1].mod), constant(e, x.args[1].name)]
        return host!(e, asked, Bool, READS)
    elseif head === :isdefined
        return constant(e, known_constant(f, x.args[1]) !== nothing || x.args[1] isa Union{Argument,SSAValue})
    elseif head === :boundscheck || head === :static_parameter
        return operand!(f, x)
    elseif head === :copyast
        return host!(e, Value[constant(e, deepcopy), operand!(f, x.args[1])], T, READS)
    elseif head === :foreigncall
        return refuse!(e, "cannot differentiate this call to `$(foreign_target(x.args[1])[1])`. Give the " *
                          "function that makes it a rule, or mark it with `EnzymeRules.inactive`")
    elseif !(head in (:meta, :loopinfo, :inbounds, :gc_preserve_begin, :gc_preserve_end,
                      :code_coverage_effect, :aliasscope, :popaliasscope))
        return refuse!(e, "cannot differentiate a `$head` expression. Move it out of the differentiated code")
    end
    return constant(e, nothing)
end

function statement!(f::Walk, k::Int)
    e, x, T = f.emitter, f.body.statements[k], Inference.widen(f.body.types[k])
    e.statement = k
    is_spare_type(f, k) && return
    if x isa UpsilonNode
        for (j, slot) in enumerate(f.body.statements)
            (isdefined(x, :val) && slot isa PhiCNode && has(operands_of(slot), SSAValue(k))) || continue
            line!(e, "write %slot", j, ", ", text!(e, operand!(f, x.val), repr_at(f, j)))
        end
        return
    end
    v = x isa Expr ? expression!(f, k, x, T) :
        x isa PiNode ? operand!(f, x.val) :
        x isa PhiCNode ? value!(e, repr_at(f, k), "read %slot", k) :
        x isa GlobalRef && global_constant(x) === nothing ? read_global!(e, x, T) : operand!(f, x)
    f.is_used[k] && (f.values[k] = narrow!(e, v, T))
    return
end

repr_at(f::Walk, k::Int) = represent(f.emitter, Inference.widen(f.body.types[k]))

"The φ nodes of a block that need a parameter."
function merges(f::Walk, b::Int)
    return Int[k for k in f.body.blocks[b] if f.body.statements[k] isa PhiNode && f.is_used[k] &&
               known_constant(f, SSAValue(k)) === nothing && !is_void(repr_at(f, k))]
end

function incoming!(f::Walk, k::Int, from::Int)
    phi = f.body.statements[k]::PhiNode
    j = findfirst(==(from), phi.edges)
    return j === nothing || !isassigned(phi.values, j) ? zero_of(f.emitter, repr_at(f, k)) :
           operand!(f, phi.values[j])
end

function enqueue!(f::Walk, b::Int, handlers::Vector{Int})
    f.is_queued[abs(b)] || push!(f.queue, (b, handlers))
    f.is_queued[abs(b)] = true
end

"The edge as the IR has it. This may write the conversions of its arguments."
function edge!(f::Walk, from::Int, to::Int)
    given = String[text!(f.emitter, incoming!(f, k, from), repr_at(f, k)) for k in merges(f, to)]
    f.emitter.has_ended || enqueue!(f, to, f.handlers)
    return string("^b", to, isempty(given) ? "" : "(" * join(given, ", ") * ")")
end

"Gives the block if it can be written as more of the current one, and otherwise 0."
function go_to!(f::Walk, from::Int, to::Int)
    if f.arrivals[to] > 1
        exit!(f.emitter, "jump ", edge!(f, from, to))
        return 0
    end
    for k in merges(f, to)
        f.values[k] = narrow!(f.emitter, incoming!(f, k, from), repr_at(f, k).type)
    end
    return to
end

function branch!(f::Walk, b::Int, branch::GotoIfNot)
    e = f.emitter
    condition, sides = assert_type!(e, operand!(f, branch.cond), Bool), Int[b+1, branch.dest]
    e.has_ended && return 0
    is_constant(condition) && return go_to!(f, b, sides[value_of(condition) ? 1 : 2])
    for side in 1:2
        plan = plan_throw(f, sides[side])
        plan === nothing && continue
        check_planned!(f, side == 2 ? condition : negate!(e, condition), plan)
        return go_to!(f, b, sides[3-side])
    end
    # Any other argument is made in a block of its own, which keeps a loop's header plain.
    is_ready(v, k) = v.repr === repr_at(f, k) && (kind(v) == SCALAR || !isempty(v.text))
    is_direct(to) = all(k -> is_ready(incoming!(f, k, b), k), merges(f, to))
    direct = Bool[is_direct(to) for to in sides]
    targets = String[direct[side] ? edge!(f, b, sides[side]) : fresh_label(e) for side in 1:2]
    exit!(e, "branch ", condition.text, ", ", targets[1], ", ", targets[2])
    for side in 1:2
        direct[side] && continue
        label!(e, targets[side])
        exit!(e, "jump ", edge!(f, b, sides[side]))
    end
    return 0
end

function enter!(f::Walk, k::Int, handler::Int)
    e = f.emitter
    if Inference.has_scope(f.body.statements[k])
        return refuse!(e, "cannot differentiate a block that sets a scoped value. Set it around the call to Adjoin")
    end
    if handler > 0
        f.values[k] = String[op!(e, "read ", name) for name in CAUGHT]
        enqueue!(f, -handler, Inference.HANDLERS_LEAVE ? Int[f.handlers; 0] : f.handlers)
    end
    continue_under!(f, Int[f.handlers; handler])
end

"Writes block `b`, and gives the one that continues it, or 0."
function block!(f::Walk, b::Int)
    e, plan = f.emitter, plan_throw(f, b)
    plan === nothing || (check_planned!(f, constant(e, false), plan); return 0)
    for k in f.body.blocks[b]
        x = f.body.statements[k]
        e.statement = k
        x isa GotoNode && return go_to!(f, b, x.label)
        x isa GotoIfNot && return branch!(f, b, x)
        if x isa ReturnNode
            isdefined(x, :val) ? return!(e, Value[operand!(f, x.val)], Repr[f.result]) : exit!(e, "unreachable")
        elseif Inference.handler_of(x) >= 0
            enter!(f, k, Inference.handler_of(x))
        elseif x !== nothing && !(x isa PhiNode)
            statement!(f, k)
        end
        e.has_ended && return 0
    end
    return b < length(f.body.blocks) ? go_to!(f, b, b + 1) : (exit!(e, "unreachable"); 0)
end

function open_block!(f::Walk, b::Int, is_handler::Bool)
    e = f.emitter
    positions = is_handler ? Int[] : merges(f, b)
    names = String[fresh(e) for _ in 1:(is_handler ? length(CAUGHT) : length(positions))]
    type(j) = is_handler ? caught_type(j) : repr_at(f, positions[j]).text
    label!(e, string("^b", b), join(String[string(name, ": ", type(j)) for (j, name) in enumerate(names)], ", "))
    for (j, name) in enumerate(names)
        is_handler ? line!(e, "write ", CAUGHT[j], ", ", name) :
        (f.values[positions[j]] = Value(repr_at(f, positions[j]), name, length(e.lines)))
    end
end

function write_method(p::Program, instance::MethodInstance)
    callee, body, method = p.callees[instance]::Callee, body_of(instance)::Body, instance.def::Method
    e = Emitter(p)
    arguments = Value[parameter!(e, r) for r in callee.parameters]
    if method.isva
        arguments = Value[arguments[1:method.nargs-1]; tuple_of(e, arguments[method.nargs:end])]
    end
    count, blocks = length(body.statements), length(body.blocks)
    e.body = body
    f = Walk(e, instance, body, callee.result, arguments, Any[nothing for _ in 1:count], fill(false, count),
             fill(false, count), count_arrivals(body), fill(false, blocks), Tuple{Int,Vector{Int}}[], Int[])
    note_uses!(f)
    for (k, x) in enumerate(body.statements)
        x isa PhiCNode && line!(e, "%slot", k, " = var zero:", repr_at(f, k).text)
    end
    if any(x -> Inference.handler_of(x) > 0, body.statements)
        foreach(k -> line!(e, CAUGHT[k], " = var zero:", caught_type(k)), eachindex(CAUGHT))
    end
    b = go_to!(f, 0, 1)
    while b != 0 || !isempty(f.queue)
        if b == 0
            next, handlers = popfirst!(f.queue)
            b = abs(next)
            set_handlers!(f, handlers)
            open_block!(f, b, next < 0)
        end
        b = block!(f, b)
    end
    finish!(e, callee.name, Repr[callee.result])
end
