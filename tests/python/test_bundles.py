"""`precompile` and `load_bundle`."""

import shutil

import pytest
from processes import Project

import adjoin

MODEL = """
    import adjoin
    from parts import Layer

    def loss(layers, x):
        for layer in layers:
            x = layer(x)
        return x * x

    @adjoin.jit
    def double(x):
        return 2.0 * x

    def slopes(x):
        return adjoin.vjp(cube, x)[1](1.0)[0], adjoin.jvp(cube, (x,), (2.0,))[1]

    def cube(x):
        return x**3

    def scaled(by):
        return lambda x: by * x * x
"""
PARTS = """
    class Layer:
        def __init__(self, w):
            self.w = w
        def __call__(self, x):
            return self.w * x
"""
PRECOMPILE = """
    import model
    examples = {
        "loss": (adjoin.value_and_grad(model.loss, (0, 1)), ([model.Layer(1.0)], 1.0)),
        "double": (model.double, (1.0,)),
        "slopes": (model.slopes, (1.0,)),
        "scaled": (adjoin.grad(model.scaled(1.0)), (1.0,)),
    }
    data = adjoin.precompile(examples, "model.adjoin")
    report(same=data == open("model.adjoin", "rb").read())
"""
USE = """
    bundle = adjoin.load_bundle(%s)
    from parts import Layer
    value, (layers, dx) = bundle["loss"]([Layer(2.0), Layer(3.0)], 0.5)
    import model
    others = [bundle["double"](4.0), *bundle["slopes"](2.0), adjoin.jit(model.double)(5.0)]
    others.append(bundle.bind("scaled", model.scaled(5.0))(2.0))
    report(names=list(bundle), loss=[value, layers[0].w, layers[1].w, dx], others=others)
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("built"))
    project.write("model", MODEL)
    project.write("parts", PARTS)
    assert project.run(PRECOMPILE, ADJOIN_CACHE="off")["same"]
    return project


@pytest.fixture
def installed(built, tmp_path):
    """The application, at another path."""
    project = Project(tmp_path)
    shutil.copytree(built.folder, project.folder, dirs_exist_ok=True)
    return project


@pytest.mark.parametrize(
    ("source", "cache"), [('"model.adjoin"', "off"), ('open("model.adjoin", "rb").read()', "on")]
)
def test_an_application_with_a_bundle_compiles_nothing(installed, source, cache):
    outcome = installed.run(USE % source, ADJOIN_CACHE=cache)
    assert outcome["names"] == ["loss", "double", "slopes", "scaled"]
    assert outcome["loss"] == [9.0, 9.0, 6.0, 36.0]
    assert outcome["others"] == [8.0, 12.0, 24.0, 10.0, 20.0]
    assert (outcome["lowered"], outcome["compiled"], outcome["disk_hits"]) == (0, 0, 0)
    assert outcome["bundle_hits"] >= 5


def test_a_bundle_of_code_that_has_changed_gives_the_new_answer(installed):
    installed.write("parts", PARTS.replace("self.w * x", "self.w + x"))
    outcome = installed.run(USE % '"model.adjoin"', ADJOIN_CACHE="off")
    assert outcome["loss"] == [30.25, 11.0, 11.0, 11.0]
    assert (outcome["lowered"], outcome["compiled"]) == (1, 1)


def test_a_damaged_or_absent_bundle_is_an_error_that_names_it(built, tmp_path):
    whole, path = (built.folder / "model.adjoin").read_bytes(), tmp_path / "shipped.adjoin"
    with pytest.raises(adjoin.AdjoinError, match=r"shipped\.adjoin"):
        adjoin.load_bundle(path)
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for damaged in (b"", b"not a bundle" * 9, whole[:middle], flipped):
        path.write_bytes(damaged)
        with pytest.raises(adjoin.AdjoinError, match=r"shipped\.adjoin"):
            adjoin.load_bundle(path)
        with pytest.raises(adjoin.AdjoinError, match="<bytes>"):
            adjoin.load_bundle(damaged)


def test_a_function_that_cannot_be_imported_says_how_to_pass_it(built):
    bundle = adjoin.load_bundle(built.folder / "model.adjoin")
    assert "scaled" in bundle and "other" not in bundle
    for name, cause in ("scaled", "has no name"), ("loss", "model.loss, which is not here"):
        with pytest.raises(adjoin.AdjoinError, match=rf"{cause}.*bundle\.bind"):
            bundle[name]
    with pytest.raises(KeyError):
        bundle["other"]
    bundle.close()
    assert bundle.bind("scaled", lambda x: x**4)(2.0) == 32.0


def test_precompile_checks_what_it_is_given(tmp_path):
    square = adjoin.grad(lambda x: x * x)
    with pytest.raises(TypeError, match="takes a dict"):
        adjoin.precompile(square)
    with pytest.raises(TypeError, match="tuple of arguments"):
        adjoin.precompile({"square": (square, 1.0)})
    with pytest.raises(ValueError, match="without '#'"):
        adjoin.precompile({"a#1": (square, (1.0,))})
    with pytest.raises(adjoin.AdjoinError, match="nothing to precompile for 'abs'"):
        adjoin.precompile({"abs": (abs, (1.0,))})
    with pytest.raises(adjoin.AdjoinError, match="absent"):
        adjoin.precompile({"square": (square, (1.0,))}, tmp_path / "absent" / "square.adjoin")
