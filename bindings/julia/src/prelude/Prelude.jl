"""
What compiled code runs in place of Base's arrays, math, linear algebra, locks and tasks: plain Julia
over a few operations of the IR. Nothing here is called by plain Julia.
"""
module Prelude

using LinearAlgebra
using LinearAlgebra: AdjOrTrans, BLAS, LAPACK
using Base: Broadcast, OneTo, TwicePrecision
using Base.Broadcast: Broadcasted, DefaultArrayStyle, Extruded
using ..Adjoin: Indexed

include("operations.jl")
include("arrays.jl")
include("vectors.jl")
include("loops.jl")
include("traversals.jl")
include("integers.jl")
include("math.jl")
include("ranges.jl")
include("pointers.jl")
include("views.jl")
include("linear_algebra.jl")
include("shortcuts.jl")
include("blas.jl")
include("tasks.jl")
include("language.jl")

# Nested loops and reductions pass through the same few methods. Inference would take that for
# recursion, and give up on their types.
never_recursive(@nospecialize(_...)) = true
Base.visit(method -> method.recursion_relation = never_recursive, OVERLAYS)
for f in (loop_item, item, fill_by_broadcast!, each_index, collect_counted, call_site,
          run_iteration, run_task, run_task_catching),
    method in methods(f)

    method.recursion_relation = never_recursive
end

end
