"The supertype of the errors that Adjoin itself throws. A program's own errors stay Julia's."
abstract type AdjoinError <: Exception end

"Code that cannot be differentiated was reached. `trace` leads to it, innermost call first."
struct UnsupportedError <: AdjoinError
    message::String
    trace::Vector{Frame}
end

"An activity, a shadow or a tape does not suit the call."
struct ActivityError <: AdjoinError
    message::String
    trace::Vector{Frame}
end
ActivityError(message::String) = ActivityError(message, Frame[])

"A fault in Adjoin or its installation."
struct InternalError <: AdjoinError
    message::String
    trace::Vector{Frame}
end
InternalError(message::String) = InternalError(message, Frame[])

function Base.showerror(io::IO, error::AdjoinError)
    print(io, nameof(typeof(error)), ": ", error.message)
    isempty(error.trace) || print(io, "\nIn the differentiated code:")
    for (k, frame) in enumerate(error.trace)
        print(io, "\n [", k, "] ", frame.name, "\n   @ ", frame.file, ":", frame.line)
    end
end

"Stands in a `BoundsError` for an array that lived in compiled code."
struct Indexed
    description::String
end
Base.summary(io::IO, array::Indexed) = print(io, array.description)
