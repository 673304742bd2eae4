"From Julia's inferred code to the text of Adjoin's IR."
module Compiler

Base.Experimental.@optlevel 1
@nospecialize

using Core: Argument, CodeInfo, GotoIfNot, GotoNode, MethodInstance, PhiCNode, PhiNode, PiNode,
            ReturnNode, SlotNumber, SSAValue, UpsilonNode
using Base.Meta: isexpr
using LinearAlgebra: AbstractTriangular
using ..Adjoin: Active, Annotation, Const, Duplicated, EnzymeRules, Indexed, MixedDuplicated
using ..Inference: Inference, Body, Frame, Kept
using ..Prelude: Prelude, Instruction, Op, Pure, View

include("names.jl")
include("representation.jl")
include("foreign.jl")
include("shortcuts.jl")
include("rewrite.jl")
include("policy.jl")
include("program.jl")
include("emitter.jl")
include("conversions.jl")
include("objects.jl")
include("intrinsics.jl")
include("builtins.jl")
include("operations.jl")
include("calls.jl")
include("throws.jl")
include("blocks.jl")
include("rules.jl")
include("entries.jl")

end
