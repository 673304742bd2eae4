# How the prelude speaks to the compiler.

Base.Experimental.@MethodTable OVERLAYS

"Defines a method that replaces Julia's in compiled code, even where that one is more specific."
macro overlay(definition)
    definition = macroexpand(__module__, definition)
    call = definition.args[1]
    while call.head !== :call
        call = call.args[1]
    end
    call.args[1] = Expr(:overlay, GlobalRef(@__MODULE__, :OVERLAYS), call.args[1])
    return esc(definition)
end

"`Op{name}()(R, operands...)` is an operation that the compiler knows by name. Its result is an `R`."
struct Op{name} end

"""
`Instruction{text}()(R, operands...)` is one line of IR. Each `~` in the text stands for the next
operand, and `?` for the type of `R`. Without a `~`, the operands follow the text.
"""
struct Instruction{text} end

(::Union{Op,Instruction})(@nospecialize(_...)) = error("this runs only in code that Adjoin compiled")

"`@op name(operands...)::R`, or `@op \"text\"(operands...)::R` for an `Instruction`."
macro op(typed)
    call, R = Meta.isexpr(typed, :(::)) ? typed.args : (typed, Nothing)
    name = call.args[1]
    f = name isa String ? Instruction{Symbol(name)}() : Op{name}()
    return esc(Expr(:call, f, R, call.args[2:end]...))
end

"An operation that Julia may fold or remove, but whose meaning the compiler wants to know."
struct Pure{name} end

"A sum that is known not to wrap."
const exact_add = Pure{:exact_add}()
"The test of a counted loop, whose counter never starts below its range."
const before = Pure{:before}()
const range_last = Pure{:range_last}()
const larger = Pure{:max}()
const smaller = Pure{:min}()
"Marks a detail of an error that is given only to a `catch`, since keeping it would slow a loop."
const if_caught = Pure{:if_caught}()

(::Pure{:exact_add})(a::Int, b::Int) = a + b
(::Pure{:before})(a::Int, b::Int) = a < b
(::Pure{:range_last})(a::Int, b::Int) = b >= a ? b : a - 1
(::Pure{:max})(a::Int, b::Int) = max(a, b)
(::Pure{:min})(a::Int, b::Int) = min(a, b)
(::Pure{:if_caught})(x) = x

"An array of the IR, whose axis `U` has adjacent elements, or none if that is 0."
struct View{T,N,U}
    token::Int
end

"Ends the call with an `UnsupportedError`, which no `catch` sees."
macro refuse(cause::String, way_out::String)
    return :($(Op{:refuse}())(Union{}, $("$cause. $way_out")))
end

const Float = Union{Float32,Float64}

"The value of a float, with no derivative."
stopped(x::T) where {T<:Float} = @op "stop_gradient"(x)::T

"Zero, with the derivative of `x`."
slope_of(x::Float) = x - stopped(x)
