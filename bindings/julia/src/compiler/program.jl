# A program is one text of IR: an entry, and all that it calls statically. Writing it may show that
# it needs more than was assumed, and it is then written again.

"What a program's parts must agree on."
mutable struct Needs
    const growable::Vector{Any}
    const constants::Vector{Any}  # that the text cannot spell, and so the caller passes in
    is_precise::Bool              # a `catch` looks at exceptions, so each is built when thrown
    is_nested::Bool
    is_serial::Bool               # it asks which thread it is on, so its loops must stay on one
    has_changed::Bool
end

"A function of the IR. Parameters and results that take no room are left out of its text."
struct Callee
    name::String
    parameters::Vector{Repr}
    result::Repr
end

mutable struct Program
    const needs::Needs
    const dialect::Dialect
    const is_forward::Bool
    const environment::Repr       # holds the constants, and is every function's first parameter
    const callees::IdDict{Any,Any}
    const pending::Vector{MethodInstance}
    const texts::Vector{String}
    count::Int
    can_batch::Bool               # it has no task, rule or dynamic call
    recovers::Bool                # from some failure
end

environment_type(constants::Vector{Any}) =
    isempty(constants) ? Nothing : Base.RefValue{Tuple{Any[typeof(x) for x in constants]...}}

function environment_value(constants::Vector{Any})
    isempty(constants) && return nothing
    return ccall(:jl_new_structv, Any, (Any, Ptr{Any}, UInt32), environment_type(constants),
                 Any[Core.tuple(constants...)], 1)
end

"Calls `write_entry(program)` until nothing changes. Gives the program, its result and the text."
function write_program(write_entry, needs::Needs, is_forward::Bool)
    while true
        needs.has_changed = false
        dialect = dialect_for(needs.growable, context().inactive)
        p = Program(needs, dialect, is_forward, represent(dialect, environment_type(needs.constants)),
                    IdDict{Any,Any}(), MethodInstance[], String[], 0, true, false)
        result = write_entry(p)
        while !isempty(p.pending)
            write_method(p, pop!(p.pending))
        end
        # A task must then keep its error for the one that waits.
        p.recovers && !p.can_batch && need!(p, :is_precise)
        needs.has_changed || return p, result, with_layouts(join(p.texts))
    end
end

function need_growable!(p::Program, T)
    is_within(T, p.needs.growable) && return
    T === Vector && empty!(p.needs.growable)
    push!(p.needs.growable, T)
    p.needs.has_changed = true
    return
end

function need!(p::Program, flag::Symbol)
    p.needs.has_changed |= !(getfield(p.needs, flag)::Bool)
    setfield!(p.needs, flag, true)
    return
end

function constant_position(p::Program, x)
    known = findfirst(other -> other === x, p.needs.constants)
    known === nothing || return known
    p.needs.has_changed = true
    return length(push!(p.needs.constants, x))
end

function_name(p::Program, name::Symbol) = string("f", p.count += 1, ".", plain_name(name))

function represent_all(p::Program, types)
    return Repr[represent(p.dialect, T) for T in types]
end

"The function for a method instance, which is written later."
function callee_for(p::Program, instance::MethodInstance, body::Body)::Callee
    return get!(p.callees, instance) do
        push!(p.pending, instance)
        Callee(function_name(p, (instance.def::Method).name),
               represent_all(p, (instance.specTypes::DataType).parameters),
               represent(p.dialect, body.result))
    end
end
