# Writes the lines of one function, and keeps what is known of each value.

mutable struct Value
    const repr::Repr
    text::String                       # empty for a constant or a record that is not yet written
    line::Int                          # after which pure operations on it may go, or 0
    constant::Union{Some{Any},Nothing}
    parts::Vector{Any}                 # a record's known fields, a task's closure, or the terms of `&`
    base::String                       # an `Int` is exactly `base + offset`
    offset::Int
    limit::Union{Value,Nothing}        # for the end of a range, what was written as that
    is_natural::Bool
    flat::String                       # an array's elements in one axis
end

Value(r::Repr, text::String, line::Int) = Value(r, text, line, nothing, NO_PARTS, text, 0, nothing, false, "")

const NO_PARTS = Any[]

mutable struct Emitter
    const program::Program
    const lines::Vector{String}
    const parameters::Vector{String}
    count::Int
    handler::String
    has_ended::Bool                    # the block has had its exit, and what follows is dropped
    body::Union{Body,Nothing}
    statement::Int
    constants::Union{Value,Nothing}
end

function Emitter(p::Program)
    e = Emitter(p, String["^entry:"], String[], 0, "", false, nothing, 0, nothing)
    is_void(p.environment) || push!(e.parameters, "%env: " * p.environment.text)
    return e
end

represent(e::Emitter, T) = represent(e.program.dialect, T)
type_of(v::Value) = v.repr.type
kind(v::Value) = v.repr.kind
types_of(values::Vector{Value}) = Any[type_of(v) for v in values]
is_constant(v::Value) = v.constant !== nothing
value_of(v::Value) = (v.constant::Some{Any}).value
is_constant(v::Value, T) = is_constant(v) && value_of(v) isa T

fresh(e::Emitter) = string("%", e.count += 1)
fresh_label(e::Emitter) = string("^l", e.count += 1)

function constant(e::Emitter, x)
    v = Value(represent(e, Core.Typeof(x)), "", 0)
    v.constant = Some{Any}(x)
    v.is_natural = x isa Int && x >= 0
    return v
end

never(e::Emitter) = Value(represent(e, Union{}), "zero:()", 0)

function named_value(e::Emitter, r::Repr, name::String, line::Int)
    return r.kind == GHOST ? constant(e, only_value(r.type)) : r.kind == NEVER ? never(e) : Value(r, name, line)
end

zero_of(e::Emitter, r::Repr) = named_value(e, r, "zero:" * r.text, 0)

function parameter!(e::Emitter, r::Repr, name::String=fresh(e))
    is_void(r) || push!(e.parameters, string(name, ": ", r.text))
    return named_value(e, r, name, 1)
end

function line!(e::Emitter, pieces...)
    e.has_ended || push!(e.lines, concatenate(pieces))
    return
end

function concatenate(pieces::Tuple)
    io = IOBuffer()
    for k in 1:nfields(pieces)
        piece = getfield(pieces, k)
        write(io, piece isa Int ? string(piece) : piece::String)
    end
    return String(take!(io))
end

"Writes an operation, and gives the name of its result."
function op!(e::Emitter, pieces...)
    name = fresh(e)
    line!(e, name, " = ", concatenate(pieces))
    return name
end

function value!(e::Emitter, r::Repr, pieces...)
    name = op!(e, concatenate(pieces))
    return named_value(e, r, name, e.has_ended ? 0 : length(e.lines))
end

value!(e::Emitter, T::Type, pieces...) = value!(e, represent(e, T), concatenate(pieces))

"Writes a pure operation on `v` where that is defined, and so outside any loop that it is not in."
function value_beside!(e::Emitter, v::Value, r::Repr, pieces...)
    v.line == 0 && return value!(e, r, concatenate(pieces))
    name = fresh(e)
    e.lines[v.line] = string(e.lines[v.line], "\n", name, " = ", concatenate(pieces))
    return named_value(e, r, name, v.line)
end

function exit!(e::Emitter, pieces...)
    line!(e, concatenate(pieces))
    e.has_ended = true
    return never(e)
end

function label!(e::Emitter, name::String, parameters::String="")
    e.has_ended = false
    line!(e, name, isempty(parameters) ? "" : "(" * parameters * ")", e.handler, ":")
end

"The location of the current statement."
function at(e::Emitter)
    body = e.body
    body === nothing && return ""
    return string(" at \"julia\":", trace_number(Inference.frames(body, e.statement)))
end

quoted(text::String) = string('"', replace(text, "\\" => "\\\\", "\"" => "\\\"", "\n" => "\\n"), '"')

"Stands for code that cannot be translated."
refuse!(e::Emitter, message::String) = exit!(e, "unsupported ", quoted(message), at(e))

function literal(r::Repr, x)
    x isa Bool && return x ? "true" : "false"
    if x isa Prelude.Float
        y = Float64(x)
        digits = isnan(y) ? "nan" : isinf(y) ? (y > 0 ? "inf" : "-inf") : string(y)
        return x isa Float64 ? digits : digits * ":f32"
    end
    bits = r.size == 8 ? Core.bitcast(Int64, x) : r.size == 4 ? Int(Core.bitcast(Int32, x)) :
           r.size == 2 ? Int(Core.bitcast(Int16, x)) : Int(Core.bitcast(Int8, x))
    return r.size == 8 ? string(bits) : string(bits, ":", r.text)
end

"The value as an operand."
function text!(e::Emitter, v::Value)::String
    isempty(v.text) || return v.text
    r = v.repr
    r.kind == GHOST && return "zero:()"
    if r.kind == RECORD
        fields = String[text!(e, part!(e, v, k), r.parts[k]) for k in eachindex(r.parts)]
        return op!(e, "tuple ", join(fields, ", "))
    end
    x = value_of(v)
    r.kind == SCALAR && return v.text = v.base = literal(r, x)
    r.kind == HANDLE && is_interned(x) && return v.text = string(intern(x))
    r.kind == POINTER && return text!(e, raw_pointer!(e, r, constant(e, Core.bitcast(Int, x))))
    return passed_constant!(e, x).text
end

text!(e::Emitter, v::Value, as::Repr) = text!(e, coerce!(e, v, as))
texts!(e::Emitter, values::Vector{Value}) = join(String[text!(e, v) for v in values], ", ")

function passed_constant!(e::Emitter, x)
    k, environment = constant_position(e.program, x), e.program.environment
    e.program.needs.has_changed && return zero_of(e, represent(e, typeof(x)))
    if e.constants === nothing
        e.constants = value_beside!(e, Value(environment, "%env", 1), element(environment),
                                    "get.unchecked \"f1\" %env")
    end
    return part!(e, e.constants, k)
end

function record(e::Emitter, r::Repr, fields::Vector{Value})
    r.kind == GHOST && return constant(e, only_value(r.type))
    v = Value(r, "", 0)
    v.parts = Any[field for field in fields]
    return v
end

tuple_of(e::Emitter, fields::Vector{Value}) = record(e, represent(e, signature_of(types_of(fields))), fields)

"Field `k` of a record. Its type may be narrower than the field's."
function part!(e::Emitter, v::Value, k::Int)::Value
    kind(v) == NEVER && return v
    if is_constant(v)
        return isdefined(value_of(v), k) ? constant(e, getfield(value_of(v), k)) : zero_of(e, v.repr.parts[k])
    end
    v.parts === NO_PARTS && (v.parts = Any[nothing for _ in v.repr.parts])
    v.parts[k] === nothing || return v.parts[k]
    part = value_beside!(e, v, v.repr.parts[k], "extract #", k - 1, " ", v.text)
    v.line == 0 || (v.parts[k] = part)
    return part
end

parts!(e::Emitter, v::Value) = Value[part!(e, v, k) for k in 1:fieldcount(type_of(v))]

"Joins `arm(k)` for the first `k` of `count` whose `test(k)` holds. The last is not tested."
function choose!(arm, test, e::Emitter, count::Int, result::Repr)::Value
    done, is_reached = fresh_label(e), false
    for k in 1:count
        condition = k < count ? test(k)::Value : constant(e, true)
        is_constant(condition) && !value_of(condition) && continue
        yes, no = fresh_label(e), fresh_label(e)
        is_constant(condition) || (exit!(e, "branch ", condition.text, ", ", yes, ", ", no); label!(e, yes))
        chosen = text!(e, arm(k)::Value, result)
        is_reached |= !e.has_ended
        exit!(e, "jump ", done, "(", chosen, ")")
        is_constant(condition) && break
        label!(e, no)
    end
    is_reached || return never(e)
    name = fresh(e)
    label!(e, done, string(name, ": ", result.text))
    return named_value(e, result, name, length(e.lines))
end

"Adds the function to the program."
function finish!(e::Emitter, name::String, results::Vector{Repr})
    results = filter(r -> !is_void(r), results)
    header = string("func @", name, "(", join(e.parameters, ", "), ")", isempty(results) ? "" : " -> ",
                    texts(results), " {\n")
    push!(e.program.texts, header, join(e.lines, "\n"), "\n}\n")
    return
end

function return!(e::Emitter, values::Vector{Value}, results::Vector{Repr})
    given = String[text!(e, values[k], results[k]) for k in eachindex(results) if !is_void(results[k])]
    return exit!(e, "return ", join(given, ", "))
end
