"Automatic differentiation of Julia, with the interface of Enzyme.jl. See docs/julia.md."
module Adjoin

export autodiff, autodiff_deferred, autodiff_thunk, tape_type
export gradient, gradient!, jacobian, hvp, hvp!, hvp_and_gradient!, onehot
export make_zero, make_zero!, remake_zero!, ignore_derivatives, within_autodiff
export Annotation, Active, Const, Duplicated, DuplicatedNoNeed, MixedDuplicated
export BatchDuplicated, BatchDuplicatedNoNeed, BatchMixedDuplicated
export Forward, ForwardWithPrimal, Reverse, ReverseWithPrimal
export ReverseSplitNoPrimal, ReverseSplitWithPrimal, ReverseSplitModified, ReverseSplitWidth
export set_runtime_activity, clear_runtime_activity, set_strong_zero, clear_strong_zero
export EnzymeRules

include("inference/Inference.jl")
using .Inference: Frame

include("errors.jl")
include("activities.jl")
include("EnzymeRules.jl")
include("prelude/Prelude.jl")
include("compiler/Compiler.jl")
include("zeros.jl")
include("runtime/Runtime.jl")
include("interface/autodiff.jl")
include("interface/gradients.jl")
include("interface/nested.jl")
include("workload.jl")

__init__() = Compiler.HOME[] = Base.get_world_counter()

end
