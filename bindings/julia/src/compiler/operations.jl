# The prelude's `Op`, `Pure` and `Instruction`.

function instruction!(e::Emitter, template::String, r::Repr, operands::Vector{Value})
    given = String[text!(e, v) for v in operands]
    if '~' in template
        pieces = split(replace(template, "?" => r.text), '~')
        line = string(join(String[pieces[k] * given[k] for k in eachindex(given)]), pieces[end], at(e))
    else
        line = string(template, " ", join(given, ", "), at(e))
    end
    r.kind == NEVER && return exit!(e, line)
    (r.kind != GHOST || startswith(template, "load")) && return value!(e, r, line)
    line!(e, line)
    return constant(e, nothing)
end

function pure!(e::Emitter, name::Symbol, operands::Vector{Value})
    name === :if_caught && return operands[1]
    a, b = operands
    name === :exact_add && return exact!(e, "add", a, b)
    name === :before && return value!(e, Bool, "lt ", text!(e, a), ", ", text!(e, something(b.limit, b)))
    name === :range_last && return greater!(e, add_constant!(e, a, -1), b)
    name === :max && is_constant(a) && value_of(a) === 0 && b.is_natural && return without_limit(b)
    v = value!(e, Int, String(name), " ", texts!(e, operands))
    v.is_natural = name === :max ? a.is_natural || b.is_natural : a.is_natural && b.is_natural
    return v
end

"A limit holds only for a loop that starts where its range does."
function without_limit(v::Value)
    v.limit === nothing && return v
    same = Value(v.repr, v.text, v.line)
    same.is_natural = v.is_natural
    return same
end

function greater!(e::Emitter, floor::Value, last::Value)
    is_constant(floor) && value_of(floor) === 0 && last.is_natural && return without_limit(last)
    v = value!(e, Int, "max ", floor.text, ", ", text!(e, last))
    v.limit, v.is_natural = last, floor.is_natural || last.is_natural
    return v
end

view_repr(e::Emitter, array::Repr, rank::Int) = represent(e, View{element(array).type,rank,rank})

"An array, as the IR has it. One that the caller passes in is named once."
array!(e::Emitter, v::Value) = is_constant(v) ? passed_constant!(e, value_of(v)) : v

function elements!(e::Emitter, v::Value)
    v = array!(e, v)
    r = view_repr(e, v.repr, rank(v.repr))
    kind(v) == ARRAY && return Value(r, v.text, v.line)
    room = op!(e, "get.unchecked \"room\" ", v.text)
    return value!(e, r, "slice.unchecked #0 ", room, ", 0, ", extent!(e, v, 1).text, ", 1")
end

function extent!(e::Emitter, v::Value, axis::Int)
    v, int = array!(e, v), represent(e, Int)
    n = kind(v) == VECTOR ? value!(e, int, "get.unchecked \"length\" ", v.text) :
        value!(e, int, "dim #", rank(v.repr) - axis, " ", v.text)
    n.is_natural = true
    return n
end

size!(e::Emitter, v::Value) = tuple_of(e, Value[extent!(e, v, axis) for axis in 1:rank(v.repr)])

function flat!(e::Emitter, v::Value)
    v = array!(e, v)
    rank(v.repr) == 1 && return elements!(e, v)
    r, int = view_repr(e, v.repr, 1), represent(e, Int)
    isempty(v.flat) || return Value(r, v.flat, v.line)
    count = "1"
    for axis in 1:rank(v.repr)
        count = value_beside!(e, v, int, "mul.exact ", count, ", ",
                              value_beside!(e, v, int, "dim #", axis - 1, " ", v.text).text).text
    end
    flat = value_beside!(e, v, r, "reshape.unchecked ", v.text, ", ", count, " : ", r.text)
    v.line == 0 || (v.flat = flat.text)
    return flat
end

function length!(e::Emitter, v::Value)
    rank(v.repr) == 1 && return extent!(e, v, 1)
    n = value!(e, Int, "dim #0 ", flat!(e, v).text)
    n.is_natural = true
    return n
end

function place!(e::Emitter, v::Value, indices::Vector{Value})
    array = length(indices) == rank(v.repr) ? elements!(e, v) : flat!(e, v)
    offsets = String[add_constant!(e, index, -1).text for index in reverse(indices)]
    return string(array.text, "[", join(offsets, ", "), "]")
end

function as_array!(e::Emitter, r::Repr, view::Value)
    r.kind == ARRAY && return Value(r, view.text, view.line)
    vector = value!(e, r, "new : ", r.text, at(e))
    line!(e, "set.unchecked \"room\" ", vector.text, ", ", view.text)
    line!(e, "set.unchecked \"length\" ", vector.text, ", ", op!(e, "dim #0 ", view.text))
    return vector
end

function array_operation!(e::Emitter, name::Symbol, r::Repr, a::Vector{Value})
    if name === :allocate || name === :shaped
        view = view_repr(e, r, rank(r))
        name === :shaped && rank(r) == 1 && return as_array!(e, r, a[1])
        opcode = name === :shaped ? "reshape.unchecked " : element(r).plain ? "alloc " : "alloc.zeroed "
        operands = name === :shaped ? Value[a[1]; reverse(a[2:end])] : reverse(a)
        return as_array!(e, r, value!(e, view, opcode, texts!(e, operands), " : ", view.text, at(e)))
    end
    v = a[1]
    name === :length && return length!(e, v)
    name === :size && return size!(e, v)
    name === :elements && return elements!(e, v)
    name === :flat && return flat!(e, v)
    if name === :load || name === :is_assigned
        loaded = value!(e, element(v.repr), "load ", place!(e, v, a[2:end]), at(e))
        return name === :load ? require_set!(e, loaded) : is_set!(e, loaded)
    elseif name === :store
        content = text!(e, a[2], element(v.repr))
        line!(e, "store ", place!(e, v, a[3:end]), ", ", content, at(e))
        return constant(e, nothing)
    end
    need_growable!(e.program, type_of(v))
    name === :room && return value!(e, r, "get.unchecked \"room\" ", text!(e, v))
    line!(e, "set.unchecked \"", name === :set_room ? "room" : "length", "\" ", texts!(e, a), at(e))
    return constant(e, nothing)
end

const ARRAY_OPERATIONS = (:allocate, :shaped, :length, :size, :elements, :flat, :load, :is_assigned,
                          :store, :room, :set_room, :set_length)

function pointer_operation!(e::Emitter, name::Symbol, r::Repr, a::Vector{Value})
    x = text!(e, a[1])
    name === :pointer && return value!(e, r, "tuple ", x, ", 0")
    name === :pointee && return value!(e, r, "extract #0 ", x)
    name === :displacement && return value!(e, r, "extract #1 ", x)
    moved = op!(e, "add ", op!(e, "extract #1 ", x), ", ", text!(e, a[2]))
    return value!(e, r, "tuple ", op!(e, "extract #0 ", x), ", ", moved)
end

function task_operation!(e::Emitter, name::Symbol, r::Repr, a::Vector{Value})
    if name === :task
        task = Value(r, text!(e, a[1]), 0)
        task.parts = Any[a[2]]
        return task
    end
    name === :job && return Value(r, text!(e, a[1]), 0)
    if name === :parallel
        index = Value(represent(e, Int), fresh(e), 0)
        callee, operands = static_callee!(e, Value[constant(e, Prelude.run_iteration), a[1], index])
        # `:static` promises each iteration a thread to itself, and a dynamic call might rely on that.
        needs, is_static = e.program.needs, !is_constant(a[3]) || value_of(a[3])::Bool
        is_serial = needs.is_serial || (is_static && has(needs.growable, Vector))
        line!(e, is_serial ? "for " : "for.parallel ", index.text, " in 0 to ", text!(e, a[2]), at(e),
              " {\ncall @", callee.name, "(", operands, ")", at(e), "\n}")
        return constant(e, nothing)
    end
    if isempty(a[1].parts) || is_vague(a[1].parts[1])
        return refuse!(e, "cannot start a task away from where it was made. Use `Threads.@spawn`")
    end
    e.program.can_batch = false
    run = e.program.needs.is_precise ? Prelude.run_task_catching : Prelude.run_task
    job = Value(represent(e, Prelude.Job), a[1].text, 0)
    callee, operands = static_callee!(e, Value[constant(e, run), job, a[1].parts[1]])
    return value!(e, r, "spawn @", callee.name, "(", operands, ")", at(e))
end

"May give `nothing`, if the types of the operands are not known well enough."
function operation!(e::Emitter, name::Symbol, R, a::Vector{Value})
    r = represent(e, R)
    name === :refuse && return refuse!(e, value_of(a[1])::String)
    name === :in_julia && return host!(e, a, R, access_of(a))
    name === :is_compiled && return constant(e, true)
    !isempty(a) && is_vague(a[1]) && return nothing
    name in ARRAY_OPERATIONS && return array_operation!(e, name, r, a)
    name in (:pointer, :pointee, :displacement, :offset) && return pointer_operation!(e, name, r, a)
    name in (:task, :job, :start, :parallel) && return task_operation!(e, name, r, a)
    name === :derive && return derive!(e, r, a)
    if name === :make_zero
        return reaches_floats(r) ? value!(e, r, "make_zero ", text!(e, a[1], r), at(e)) : a[1]
    end
    @assert name === :atomic
    return atomic!(e, a[1], field_position(type_of(a[1]), a[2]), String(value_of(a[3])::Symbol), a[4:end], R)
end
