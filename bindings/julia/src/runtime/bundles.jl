# A package that takes a gradient while it is precompiled keeps the compiled code, as bundles in a
# constant of its own. They are opened when a later process first needs a thunk.

const KEPT = Symbol("#adjoin_bundles")
const SCANNED = Base.IdSet{Module}()

is_precompiling() = ccall(:jl_generating_output, Cint, ()) == 1

"The package that is being precompiled, unless it is Adjoin."
function package_in_making()
    # The high half of a build's id is the checksum of its file, which this one does not have yet.
    modules = Base.loaded_modules_array()
    k = findlast(m -> Base.module_build_id(m) >> 64 == typemax(UInt64), modules)
    is_other = k !== nothing && !(modules[k] in (Adjoin, Main)) && !Base.in_sysimage(Base.PkgId(modules[k]))
    return is_other ? modules[k] : nothing
end

kept_by(m::Module) = Base.invokelatest(isdefined, m, KEPT)::Bool ?
                     Base.invokelatest(getglobal, m, KEPT)::Vector{Vector{UInt8}} : nothing

"Saves the thunks, with the variants and dynamic methods that their calls have needed so far."
function keep_in_package!(handles::Vector{Address}, position::Int)
    package = package_in_making()
    package === nothing && return position
    kept_by(package) === nothing && Core.eval(package, :(const $KEPT = $(Vector{UInt8}[])))
    kept, names = kept_by(package)::Vector{Vector{UInt8}}, String[string(k) for k in eachindex(handles)]
    bytes, size, error = Ref(NULL), Ref(Csize_t(0)), Ref(NULL)
    GC.@preserve names begin
        items = CBundleItem[CBundleItem(pointer(names[k]), handles[k], NULL, 0) for k in eachindex(handles)]
        require(@c(bundle_write(items::Ptr{CBundleItem}, length(items)::Csize_t, NULL::Address, bytes::Ptr{Address},
                                size::Ptr{Csize_t}, error::Ptr{Address})::Status), error)
    end
    bundle = copy(unsafe_wrap(Array, bytes[], size[]))
    @c text_free(bytes[]::Address)::Cvoid
    position == 0 && return length(push!(kept, bundle))
    kept[position] = bundle
    return position
end

function open_bundles!()
    for package in Base.loaded_modules_array()
        package in SCANNED && continue
        push!(SCANNED, package)
        for bytes in something(kept_by(package), Vector{UInt8}[])
            # One that cannot be read costs only a compile. Those that can stay open.
            bundle = Ref(NULL)
            @c bundle_open(session()::Address, string(nameof(package))::Cstring, bytes::Ptr{UInt8},
                           length(bytes)::Csize_t, bundle::Ptr{Address}, NULL::Address)::Status
        end
    end
end
