"Calls compiled thunks through adjoin.h, and serves their calls back to Julia."
module Runtime

Base.Experimental.@optlevel 1
@nospecialize

using Libdl
using LinearAlgebra: BLAS
using ..Adjoin: Adjoin, Active, ActivityError, AdjoinError, Annotation, Batched, Const, Indexed,
                InternalError, Mixed, UnsupportedError, has_floats, make_zero
using ..Inference: Inference, Frame
using ..Prelude: Job
using ..Compiler: Compiler, Dialect, Entry, HostCall, Recipe, Repr, Sealed, element, parts, represent
using ..Compiler: ANY, ARRAY, GHOST, HANDLE, NEVER, OBJECT, POINTER, RECORD, SCALAR, TASK, UNION,
                  VECTOR, WORD

include("library.jl")
include("mirror.jl")
include("values.jl")
include("failures.jl")
include("hooks.jl")
include("session.jl")
include("bundles.jl")
include("thunks.jl")
include("calls.jl")

end
