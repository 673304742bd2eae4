"""Each limit of docs/limits.md lets a program reach it, and refuses the next by name."""

import pytest
from test_cli import LOGSUMEXP, ROOT, adjoin


def function(body="", parameters=""):
    return f"func @f({parameters}) {{\n{body}}}\n"


def nested(n):
    return function("if %c {\n" * n + "}\n" * n, "%c: bool")


def listed(item, n):
    return ", ".join(item.format(k) for k in range(n))


LIMITS = {
    "regions": (1000, nested),
    "types": (1000, lambda n: function(parameters=f"%x: {'(' * n}f64{')' * n}")),
    "rank": (32, lambda n: function(parameters=f"%x: f64[{listed(':', n)}]")),
    "parts": (65536, lambda n: function(parameters=f"%x: ({listed('f64', n - 1)})")),
    "alternatives": (255, lambda n: function(parameters=f"%x: union({listed('f64', n)})")),
    "fields": (16384, lambda n: f"layout @L {{ {listed('x{}: f64', n)} }}\n" + function()),
    "layouts": (4096, lambda n: "".join(f"layout @L{k} {{ }}\n" for k in range(n)) + function()),
    "name": (65536, lambda n: function(parameters=f"%{'x' * (n - 1)}: f64")),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_where_the_manual_says(name):
    limit, make = LIMITS[name]
    adjoin("check", "-", stdin=make(limit))
    assert str(limit) in adjoin("check", "-", stdin=make(limit + 1), code=1)
    assert f"{limit:,}" in (ROOT / "docs/limits.md").read_text()


def test_a_short_text_cannot_stand_for_a_vast_program():
    uses = "".join(f"%y{k} = tuple %x\n" for k in range(200))
    text = function(uses, f"%x: ({listed('f64', 60000)})")
    assert "more than 16777216 operations" in adjoin("check", "-", stdin=text, code=1)


def test_runaway_recursion_is_an_error():
    text = "func @f(%x: f64) -> f64 {\n%y = call @f(%x)\n%z = sin %y\nreturn %z\n}"
    assert "the recursion is too deep" in adjoin("grad", "-", "1", stdin=text, code=1)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("  ", "\t").encode(),
        lambda text: text.replace("%sum", "%Σ_größe").encode(),
        lambda text: text.rstrip().encode(),
    ],
)
def test_a_file_means_the_same_however_it_is_saved(save, tmp_path):
    (path := tmp_path / "größe.ir").write_bytes(saved := save((ROOT / LOGSUMEXP).read_text()))
    assert saved != (ROOT / LOGSUMEXP).read_bytes()
    assert adjoin("grad", path, "[1, 2]") == adjoin("grad", LOGSUMEXP, "[1, 2]")


def test_utf_16_is_refused_by_name(tmp_path):
    (path := tmp_path / "wide.ir").write_text(function(), "utf-16")
    assert "save it as UTF-8" in adjoin("check", path, code=1)
