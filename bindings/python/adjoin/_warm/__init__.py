"""Lets a new process skip the front end, by storing each module with what it was made from.

The compiler starts from the types of the inputs, and reaches all else through a sequence of
lookups. A stored entry lists those, each with a fingerprint of what it found. To load it, they are
made again, in order, on the objects of the running process, and must all find the same. An object
is never named by its address or its file, only by when it was first met, so the module's references
to classes and namespaces become references to their counterparts here. Nothing is imported.
"""
