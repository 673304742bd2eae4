# Takes out the shortcuts by which LinearAlgebra and SparseArrays would lose derivatives.

"Methods that skip the terms which a zero multiplies."
const SKIP_ZEROS = (:dot, :axpy!, :axpby!, :mul!, :_spmul!, :_generic_matmatmul_nonadjtrans!)
"Methods that choose an algorithm by a matrix's values."
const CHOOSE_BY_VALUES = (:\, :^, :inv, :det, :logabsdet, :factorize, :_factorize)
const STRUCTURE_TESTS = (:istriu, :istril, :isdiag, :issymmetric, :ishermitian)

function is_scaled_product(instance::MethodInstance)
    method = instance.def::Method
    (method.name === :mul! && method.nargs == 6 && !method.isva) || return false
    types = (Base.unwrap_unionall(instance.specTypes)::DataType).parameters
    may_be_float(T) = !(T isa Type) || Base.has_free_typevars(T) || typeintersect(T, Prelude.Inexact) !== Union{}
    return length(types) == 6 && (may_be_float(types[5]) || may_be_float(types[6]))
end

function remove_shortcuts!(code::Vector{Any}, instance::MethodInstance)
    method = instance.def::Method
    (nameof(method.module) in (:LinearAlgebra, :SparseArrays) && is_library(method.module)) || return
    if is_scaled_product(instance)
        fill!(code, ReturnNode(SSAValue(1)))
        code[1] = Expr(:call, Prelude.scaled_product!, Any[SlotNumber(k) for k in 2:6]...)
        return
    end
    for statement in code
        call = assigned(statement)
        isexpr(call, :call) || continue
        test = global_name(code, call.args[1])
        if method.name in SKIP_ZEROS && test in (:iszero, :_isnotzero)
            call.args[1] = test === :iszero ? Prelude.is_exact_zero : Prelude.is_not_exact_zero
        elseif method.name in CHOOSE_BY_VALUES && test in STRUCTURE_TESTS && length(call.args) == 2
            pushfirst!(call.args, Prelude.has_structure)
        elseif test === :fzeropreserving
            call.args[1] = Prelude.keeps_zeros
        elseif method.name === :_mapreducecols! && test === :isequal
            call.args[1] = Prelude.never
        elseif method.name === :^ && test === :isinteger
            call.args[1] = Prelude.is_whole_power
        elseif method.name === :norm && test === :(==)
            call.args[1] = Prelude.is_special_order
        end
    end
    return
end
