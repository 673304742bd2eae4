"""`precompile` and `load_bundle`: compiled code that an application ships.

For each name, a bundle has its thunks, the front end's entries, and a recipe from which the
transformed function can be made again. Calls check those entries as they check the disk cache's, so
a bundle can only save work: it never decides an answer.
"""

import functools
import importlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Final

import _adjoin
from adjoin import _matrices, _transforms
from adjoin._errors import AdjoinError
from adjoin._objects import home_of
from adjoin._runtime import cache
from adjoin._transformed import Transformed
from adjoin._warm import store
from adjoin._warm.entries import KEY_SIZE

Function = Callable[..., Any]
Path = str | os.PathLike[str]
Item = tuple[str, _adjoin.Thunk | None, bytes]

# What an item's data starts with. Other hosts' bundles have data of their own.
_RECIPE: Final = b"python recipe 1\n"
_ENTRY: Final = b"python entry 1\n"
_TRANSFORMS: Final[dict[str, Function]] = {
    each.__name__: each for each in (_transforms.jit, _transforms.grad, _transforms.value_and_grad)
} | {each.__name__: each for each in (_matrices.jacobian, _matrices.hessian)}


def precompile(
    examples: Mapping[str, tuple[Function, Sequence[Any]]], /, path: Path | None = None
) -> bytes:
    """Makes a bundle, and writes it to `path` if one is given.

    `examples` maps each name to `(function, arguments)`. The function is the result of `grad`,
    `value_and_grad` or `jit`, or any function that uses Adjoin. It is called once, and the bundle
    gets all that the call needed, which serves any arguments of the same types.
    """
    if not isinstance(examples, Mapping):
        raise TypeError("precompile takes a dict, such as {'loss': (adjoin.grad(loss), (x, y))}")
    items = [item for name, example in examples.items() for item in _items(name, example)]
    try:
        return _adjoin.write_bundle(items, None if path is None else os.fsencode(path))
    except _adjoin.Failure as failure:
        raise AdjoinError(failure.args[2]) from None


def _items(name: str, example: Any) -> Iterator[Item]:
    if not isinstance(name, str) or not name or not name.isprintable() or "#" in name:
        raise ValueError(f"a name in a bundle is a printable string without '#', not {name!r}")
    match example:
        case (function, tuple() | list() as arguments) if callable(function):
            with cache.collecting() as programs:
                function(*arguments)
        case _:
            raise TypeError(f"the example for {name!r} must be (function, tuple of arguments)")
    used = [compiled for each in programs.values() for compiled in each]
    thunks = [plan.thunk for compiled in used for plan in compiled.plans.values()]
    if not thunks:
        raise AdjoinError(
            f"there is nothing to precompile for {name!r}: its call did not use Adjoin. "
            "Pass adjoin.grad(f) or adjoin.jit(f), rather than f."
        )
    yield name, thunks[0], _RECIPE + json.dumps(_recipe(function)).encode()
    for i, thunk in enumerate(thunks[1:], 1):
        yield f"{name}#{i}", thunk, b""
    for i, compiled in enumerate(used):
        if compiled.stored:
            yield f"{name}#entry{i}", None, b"".join((_ENTRY, *compiled.stored))


def _recipe(function: Any) -> dict[str, Any]:
    """The transforms, from the innermost, and where the function under them can be imported."""
    transforms: list[tuple[str, dict[str, Any]]] = []
    while (home := home_of(function)) is None and isinstance(function, Transformed):
        transform, function, options = function._origin
        transforms.insert(0, (transform, options))
    return {"home": home, "transforms": transforms}


class Bundle(Mapping[str, Function]):
    """An open bundle, as a mapping from its names to their functions.

    Until it is closed, every call in the process can use its code, whether or not it is by name.
    """

    __module__ = "adjoin"

    def __init__(self, title: str, handle: _adjoin.Bundle) -> None:
        self._title, self._handle = title, handle
        self._recipes: dict[str, dict[str, Any]] = {}
        entries: dict[bytes, list[bytes]] = {}
        for name, data in handle.items():
            if data.startswith(_RECIPE):
                self._recipes[name] = json.loads(data.removeprefix(_RECIPE))
            elif data.startswith(_ENTRY):
                data = data.removeprefix(_ENTRY)
                entries.setdefault(data[:KEY_SIZE], []).append(data[KEY_SIZE:])
        store.shipped[handle] = entries

    def __getitem__(self, name: str) -> Function:
        """Imports the function as it now is, and transforms it as it was for `precompile`."""
        advice = f"Pass it in: bundle.bind({name!r}, function)."
        if (home := self._recipes[name]["home"]) is None:
            raise AdjoinError(f"the function for {name!r} in {self._title} has no name. {advice}")
        module, path = home
        try:
            found: Any = functools.reduce(getattr, path.split("."), importlib.import_module(module))
        except (ImportError, AttributeError) as error:
            raise AdjoinError(
                f"{name!r} in {self._title} is for {module}.{path}, which is not here. {advice}"
            ) from error
        return self.bind(name, found)

    def bind(self, name: str, function: Function, /) -> Function:
        """For what cannot be imported: transforms `function` as the example for `name` was."""
        for transform, options in self._recipes[name]["transforms"]:
            if transform not in _TRANSFORMS:
                raise AdjoinError(f"{name!r} in {self._title} needs an Adjoin that has {transform}")
            function = _TRANSFORMS[transform](function, **options)
        return function

    def close(self) -> None:
        """Frees it. The functions that it gave still work, and compile what they have not used."""
        store.shipped.pop(self._handle, None)
        self._handle.close()

    def __contains__(self, name: object) -> bool:
        return name in self._recipes

    def __iter__(self) -> Iterator[str]:
        return iter(self._recipes)

    def __len__(self) -> int:
        return len(self._recipes)

    def __repr__(self) -> str:
        return f"<adjoin.Bundle {self._title}: {', '.join(self)}>"


def load_bundle(source: Path | bytes | bytearray | memoryview, /) -> Bundle:
    """Opens what `precompile` made, from a path or bytes. It is code: load only what you trust."""
    if isinstance(source, bytes | bytearray | memoryview):
        title, data = "<bytes>", bytes(source)
    else:
        title, data = os.fspath(source), None
    try:
        with cache.compiling:
            return Bundle(title, _adjoin.Bundle.open(os.fsencode(title), data))
    except _adjoin.Failure as failure:
        raise AdjoinError(failure.args[2]) from None
