# Julia's intrinsics on numbers.

const ARITHMETIC = Dict{Symbol,String}(
    :neg_int => "neg", :add_int => "add", :sub_int => "sub", :mul_int => "mul", :and_int => "and",
    :or_int => "or", :xor_int => "xor", :not_int => "not", :sdiv_int => "div", :srem_int => "rem",
    :udiv_int => "div.unsigned", :urem_int => "rem.unsigned", :checked_sdiv_int => "div.checked",
    :checked_srem_int => "rem.checked", :checked_udiv_int => "div.unsigned.checked",
    :checked_urem_int => "rem.unsigned.checked", :neg_float => "neg", :add_float => "add",
    :sub_float => "sub", :mul_float => "mul", :div_float => "div", :rem_float => "fmod",
    :fma_float => "fma", :abs_float => "abs", :copysign_float => "copysign", :max_float => "max",
    :min_float => "min", :ceil_llvm => "ceil", :floor_llvm => "floor", :trunc_llvm => "trunc",
    :rint_llvm => "rint", :sqrt_llvm => "sqrt")

const COMPARISONS = Dict{Symbol,String}(
    :eq_int => "eq", :ne_int => "ne", :slt_int => "lt", :sle_int => "le", :ult_int => "lt.unsigned",
    :ule_int => "le.unsigned", :eq_float => "eq", :ne_float => "ne", :lt_float => "lt",
    :le_float => "le")

const CONVERSIONS = Dict{Symbol,String}(
    :sext_int => "convert", :zext_int => "convert.unsigned", :trunc_int => "convert",
    :fptosi => "convert", :fptoui => "convert.unsigned", :sitofp => "convert",
    :uitofp => "convert.unsigned", :fptrunc => "convert", :fpext => "convert", :bitcast => "bitcast")

const SHIFTS = Dict{Symbol,String}(:shl_int => "shl", :ashr_int => "shr", :lshr_int => "shr.unsigned")
const OVERFLOWS = Dict{Symbol,String}(:checked_sadd_int => "add", :checked_ssub_int => "sub",
                                      :checked_smul_int => "mul")
const IN_PRELUDE = (:ctpop_int, :cttz_int, :ctlz_int, :flipsign_int, :checked_uadd_int,
                    :checked_usub_int, :checked_umul_int, :fpiseq)

function intrinsic_name(f::Core.IntrinsicFunction)
    name = ccall(:jl_intrinsic_name, Ptr{UInt8}, (Core.IntrinsicFunction,), f)
    return Symbol(chopsuffix(unsafe_string(name), "_fast"))
end

"`base + offset`, which does not wrap. Julia's indices from 1 so fold back into counters from 0."
function affine!(e::Emitter, base::String, offset::Int)
    int = represent(e, Int)
    v = offset == 0 ? Value(int, base, 0) : value!(e, int, "add.exact ", base, ", ", offset)
    v.base, v.offset = base, offset
    return v
end

function add_constant!(e::Emitter, v::Value, n::Int)
    is_constant(v) || return affine!(e, v.base, v.offset + n)
    sum = constant(e, value_of(v)::Int + n)
    text!(e, sum)
    return sum
end

function exact!(e::Emitter, opcode::String, a::Value, b::Value)
    opcode == "mul" && return value!(e, Int, "mul.exact ", text!(e, a), ", ", text!(e, b))
    sign = opcode == "add" ? 1 : -1
    is_constant(b) && return add_constant!(e, a, sign * value_of(b)::Int)
    is_constant(a) && sign == 1 && return add_constant!(e, b, value_of(a)::Int)
    text!(e, a)
    return affine!(e, op!(e, opcode, ".exact ", a.base, ", ", b.base), a.offset + sign * b.offset)
end

"A `Bool` as a byte, for the operations that the IR's do not have."
function as_number!(e::Emitter, v::Value)
    return type_of(v) === Bool ? value!(e, Int8, "convert ", text!(e, v), " : i8") : v
end

function convert!(e::Emitter, name::Symbol, to::Repr, v::Value)
    from, x = v.repr, text!(e, v)
    from.text == to.text && return from === to ? v : Value(to, x, v.line)
    if to.type === Bool
        x = op!(e, "and ", x, ", 1:", from.text)
    elseif from.type !== Bool
        return value!(e, to, CONVERSIONS[name], " ", x, " : ", to.text, name === :bitcast ? at(e) : "")
    end
    converted = value!(e, to, "convert ", x, " : ", to.text)
    return name === :sext_int ? value!(e, to, "neg ", converted.text) : converted
end

function shift!(e::Emitter, opcode::String, v::Value, count::Value)
    r, n = v.repr, text!(e, count)
    if count.repr.size > r.size
        most = string(64, ":", count.repr.text)
        n = op!(e, "select ", op!(e, "lt.unsigned ", n, ", ", most), ", ", n, ", ", most)
    end
    count.repr.text == r.text || (n = op!(e, "convert.unsigned ", n, " : ", r.text))
    return value!(e, r, opcode, " ", text!(e, v), ", ", n)
end

raw_pointer!(e::Emitter, r::Repr, address::Value) =
    value!(e, r, "tuple zero:", view_text(element(r), 1, 1), ", ", text!(e, address))

function cast_pointer!(e::Emitter, to::Repr, v::Value)
    v.repr === to && return v
    kind(v) == SCALAR && return raw_pointer!(e, to, v)
    # An address is harmless, but what went through a pointer of another type would have no derivative.
    call = Value[constant(e, Core.bitcast), constant(e, to.type), v]
    return host!(e, call, to.type, to.kind == POINTER ? KEEPS : READS)
end

"`is_index` says that the result is used as an index, and so cannot have wrapped. May give `nothing`."
function intrinsic!(e::Emitter, f::Core.IntrinsicFunction, operands::Vector{Value}, is_index::Bool)
    name, a, b = intrinsic_name(f), operands[1], operands[end]
    name === :have_fma && return constant(e, true)
    if haskey(CONVERSIONS, name)
        to = represent(e, value_of(a))
        (to.kind == POINTER || kind(b) == POINTER) && return cast_pointer!(e, to, b)
        return to.kind == SCALAR && kind(b) == SCALAR ? convert!(e, name, to, b) : nothing
    end
    all(v -> kind(v) == SCALAR, operands) || return nothing
    name in IN_PRELUDE && return call!(e, getglobal(Prelude, name), operands)
    if type_of(a) === Bool
        name === :not_int && return negate!(e, a)
        name === :and_int && return both!(e, a, b)
        name === :or_int && return either!(e, a, b)
        if !(name in (:xor_int, :eq_int, :ne_int))
            result = intrinsic!(e, f, Value[as_number!(e, v) for v in operands], false)
            return result isa Value && type_of(result) === Int8 ? convert!(e, :trunc_int, a.repr, result) : result
        end
    end
    haskey(SHIFTS, name) && return shift!(e, SHIFTS[name], a, b)
    if type_of(a) === type_of(b) === Int && (name === :add_int || name === :sub_int || name === :mul_int)
        undoes = name === :sub_int && is_constant(b) && !is_constant(a) && value_of(b) === a.offset
        (is_index || undoes) && return exact!(e, ARITHMETIC[name], a, b)
    end
    given = texts!(e, operands)
    haskey(COMPARISONS, name) && return value!(e, Bool, COMPARISONS[name], " ", given)
    if haskey(ARITHMETIC, name)
        return value!(e, a.repr, ARITHMETIC[name], " ", given, endswith(ARITHMETIC[name], "checked") ? at(e) : "")
    elseif haskey(OVERFLOWS, name)
        opcode = OVERFLOWS[name]
        return tuple_of(e, Value[value!(e, a.repr, opcode, " ", given), value!(e, Bool, opcode, "_overflows ", given)])
    elseif name === :muladd_float
        return value!(e, a.repr, "add ", op!(e, "mul ", texts!(e, operands[1:2])), ", ", text!(e, b))
    end
    return nothing
end
