# A branch that only builds an exception and throws it becomes a `check`, which the core can hoist
# out of loops. Julia builds the exception afterwards, from a recipe and up to three numbers that
# the check's message quotes.

const BOUNDS = 1        # the core knows that such a check is of one interval
const THROWN = 256      # the failure carries the exception
const DEFERRED = 257
const MOST_QUOTED = 3

"A call of a recipe's first operand on the rest. Each is a `Recipe`, a quoted `Repr`, or `Some`."
struct Recipe
    operands::Core.SimpleVector
end

function recipe_digest(x, h::UInt)::UInt
    x isa Repr && return digest(x.type, h)
    x isa Some && return digest(x.value, h)
    for operand in (x::Recipe).operands
        h = recipe_digest(operand, h)
    end
    return h
end

function failure_text(recipe::Recipe, is_bounds::Bool, numbers::Vector{Value})
    name = name!("error." * hexadecimal(recipe_digest(recipe, UInt(0))), recipe)
    places = join(String[is_float(v.repr) ? " {f}" : " {}" for v in numbers])
    return string("#", is_bounds ? BOUNDS : DEFERRED, " \"!", name, places, "\" ")
end

"Unless the condition holds, throws `E(details...)`."
function check!(e::Emitter, condition::Value, E, details...)
    is_constant(condition) && value_of(condition) && return
    if e.program.needs.is_precise
        throws() = builtin!(e, :throw, Value[constant(e, E(details...))], Union{})
        choose!(k -> k == 1 ? constant(e, nothing) : throws(), _ -> condition, e, 2, represent(e, Nothing))
        return
    end
    made = Recipe(Core.svec(Some{Any}(E), Any[Some{Any}(x) for x in details]...))
    failure = failure_text(Recipe(Core.svec(Some{Any}(throw), made)), E === BoundsError, Value[])
    is_constant(condition) ? exit!(e, "fail ", failure, at(e)) : line!(e, "check ", failure, condition.text, at(e))
    return
end

leaf_count(r::Repr) = r.kind == SCALAR ? 1 : sum(Int[leaf_count(part) for part in r.parts])

function quote_leaves!(e::Emitter, v::Value, numbers::Vector{Value})
    if kind(v) == SCALAR
        T = is_float(v.repr) ? Float64 : Int
        x = is_float(v.repr) ? op!(e, "stop_gradient ", text!(e, v)) : text!(e, v)
        push!(numbers, value!(e, T, "convert ", x, " : ", represent(e, T).text))
    elseif kind(v) == RECORD
        foreach(part -> quote_leaves!(e, part, numbers), parts!(e, v))
    end
    return
end

"How the statements that end in a throw divide into those that Julia replays and the rest."
mutable struct Throw
    const statements::Vector{Int}
    const replayed::Vector{Int}
    const inputs::Vector{Any}  # operands, in the order that the recipe takes them
    is_bounds::Bool
    recipe::Any
end

"The operands of a statement that Julia can replay, or `nothing`."
function replayable(f, k::Int, is_last::Bool)
    statement = f.body.statements[k]
    if isexpr(statement, :new)
        T = operand_type(f, statement.args[1])
        return is_one_type(T) ? Any[QuoteNode(Prelude.construct); statement.args] : nothing
    end
    isexpr(statement, :call) || isexpr(statement, :invoke) || return nothing
    operands = statement.head === :invoke ? statement.args[2:end] : statement.args
    types = Any[operand_type(f, x) for x in operands]
    (types[1] === typeof(throw) || types[1] === typeof(tuple)) && return operands
    types[1] === typeof(Prelude.if_caught) && return Any[QuoteNode(identity), QuoteNode(missing)]
    name, m = origin(types[1])
    is_library(m) || return nothing
    is_one_type(types[1]) && only_value(types[1]) <: Exception && return operands
    name in (:string, :print_to_string, :LazyString, :error) && return operands
    throws = is_last && name !== :rethrow && statement.head === :invoke &&
             is_thrower(Inference.callee_of(statement.args[1]).def::Method)
    return throws ? operands : nothing
end

function ingredient(f, plan::Throw, x)
    known = known_constant(f, x)
    if known !== nothing
        plan.is_bounds |= known.value === BoundsError
        return holds_references(represent(f.emitter, typeof(known.value))) && !(known.value isa Type) &&
               !(known.value isa Exception) ? nothing : known
    end
    if x isa SSAValue && x.id in plan.statements
        operands = replayable(f, x.id, x.id == plan.statements[end])
        if operands !== nothing
            push!(plan.replayed, x.id)
            made = Any[ingredient(f, plan, operand) for operand in operands]
            return has(made, nothing) ? nothing : Recipe(Core.svec(made...))
        end
    end
    r = represent(f.emitter, operand_type(f, x))
    r.plain || return nothing
    push!(plan.inputs, x)
    return r
end

function uses_any(statement, positions::Vector{Int})
    operands = statement isa Expr ? statement.args : statement isa PiNode ? Any[statement.val] : NO_PARTS
    return any(x -> x isa SSAValue && x.id in positions, operands)
end

"Whether a statement can run even where its block would not."
function is_harmless(f, k::Int)
    statement = f.body.statements[k]
    statement isa GlobalRef && return known_constant(f, statement) !== nothing
    statement isa Expr || return !(statement isa Union{PiNode,UpsilonNode})
    statement.head in (:boundscheck, :meta, :static_parameter) && return true
    statement.head === :new && return isbitstype(operand_type(f, SSAValue(k)))
    statement.head === :call || return false
    callee = known_constant(f, statement.args[1])
    g = callee === nothing ? nothing : callee.value
    g isa Core.IntrinsicFunction && return !startswith(String(intrinsic_name(g)), "checked") &&
                                           represent(f.emitter, operand_type(f, SSAValue(k))).plain &&
                                           represent(f.emitter, operand_type(f, statement.args[end])).plain
    if g === getfield
        T = operand_type(f, statement.args[2])
        return known_constant(f, statement.args[3]) !== nothing && isconcretetype(T) &&
               represent(f.emitter, T).kind == RECORD && always_set(T) == fieldcount(T)
    end
    return g isa Union{Pure,Op{:size},Op{:length}} || g === tuple
end

"The plan for the statements that run from block `b` on, if all that they do is throw."
function plan_throw(f, b::Int)
    f.emitter.program.needs.is_precise && return nothing
    statements, body = Int[], f.body
    for _ in 1:16
        for k in body.blocks[b]
            statement = body.statements[k]
            statement isa Union{PhiNode,PhiCNode,GotoIfNot,ReturnNode} && return nothing
            (statement === nothing || statement isa GotoNode) && continue
            push!(statements, k)
            body.types[k] === Union{} && return finish_plan(f, Throw(statements, Int[], Any[], false, nothing))
        end
        next = successors(body, b)
        length(next) == 1 || return nothing
        b = next[1]
    end
    return nothing
end

function finish_plan(f, plan::Throw)
    plan.recipe = ingredient(f, plan, SSAValue(plan.statements[end]))
    plan.recipe isa Recipe || return nothing
    count = sum(Int[leaf_count(represent(f.emitter, operand_type(f, x))) for x in plan.inputs])
    count <= MOST_QUOTED || return nothing
    for k in plan.statements
        k in plan.replayed || (is_harmless(f, k) && !uses_any(f.body.statements[k], plan.replayed)) ||
            return nothing
    end
    return plan
end

"Throws as planned, unless the condition holds."
function check_planned!(f, condition::Value, plan::Throw)
    e, numbers = f.emitter, Value[]
    for k in plan.statements
        k in plan.replayed || statement!(f, k)
    end
    for x in plan.inputs
        quote_leaves!(e, operand!(f, x), numbers)
    end
    e.statement = plan.statements[end]
    failure = failure_text(plan.recipe, plan.is_bounds, numbers)
    if is_constant(condition)
        exit!(e, "fail ", failure, texts!(e, numbers), at(e))
        return
    end
    pending = Value[condition]
    while !isempty(pending)
        term = pop!(pending)
        isempty(term.parts) || (push!(pending, term.parts[2], term.parts[1]); continue)
        line!(e, "check ", failure, texts!(e, Value[term; numbers]), at(e))
    end
end
