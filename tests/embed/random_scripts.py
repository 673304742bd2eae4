"""Random Mote functions that mutate and alias records and arrays, through closures and methods."""

import random

PRELUDE = """
record Node(weight, data, other)
fn mix(x: Num, y: Num) => sin(x) * y
fn mix(a: Array1, y) {
  a[0] = tanh(a[0] + a[1] * y)
  return a[0]
}
fn mix(n: Node, y) {
  n.weight = cos(n.weight) * y
  return mix(n.data, n.other.weight)
}
fn link(weight, data) {
  n = Node(weight, data, nil)
  n.other = n
  return n
}
fn risky(n, limit) {
  n.data[1] = n.data[1] * 0.5 + n.weight
  if n.weight > limit {
    throw n
  }
  return n.data[1]
}
"""

# Each symbol's alternatives, of which the first two do not recurse.
GRAMMAR = {
    "x": ["x", "y"],
    "a": ["a", "b"],
    "n": ["n", "m"],
    "index": ["0", "1"],
    "limit": ["0.137", "0.613"],
    "number": [
        *("<x>", "<a>[<index>]", "<node>.weight", "<array>[<index>]", "<limit>"),
        *("sin(<number> * <number>)", "(<number> - <number>)", "tanh(<number>)"),
        *("mix(<any>, <number>)", "mix(u, <number>)", "g(<number>)"),
    ],
    "array": ["<a>", "v", "<node>.data", "[<number>, <number>]", "scratch"],
    "node": [
        "<n>",
        "<n>.other",
        "link(<number>, <array>)",
        "Node(<number>, <array>, <node>)",
        "kept",
    ],
    "any": ["<x>", "<a>", "<number>", "<array>", "<node>"],
    "block": ["{\n<statement>\n}", "{\n<statement>\n<statement>\n}"],
    "statement": [
        *("<x> = <number>", "<a>[<index>] = <number>", "<a> = <array>", "<n> = <node>"),
        *("u = <any>", "<node>.weight = <number>", "<node>.data = <array>", "<n>.other = <node>"),
        *("<n>.data[<index>] = <number>", "g = fn(t) => t * <number>", "collect()"),
        "if <number> > <limit> <block> else <block>",
        "if <number> > <limit> {\nreturn <number>\n}",
        "for i in 0..2 <block>",
        "for i in 0..3 {\n<statement>\nif <number> > <limit> {\nbreak\n}\n}",
        "try {\n<statement>\n<x> = risky(<node>, <limit>)\n} catch e {\n<n> = e\n<statement>\n}",
    ],
}

# The function resets the constant memory that it has captured, so that every call is the same.
FUNCTION = """
scratch = [0, 0]
kept = link(0, nil)
check(fn(v) {{
scratch[0] = 0.3  scratch[1] = 0.9
kept.weight = 0.2  kept.data = scratch  kept.other = kept
x = v[0]  y = v[1] * v[2]  a = v  b = [y, x]  n = link(x, b)  m = Node(y, a, n)  u = x  g = sin
{body}
return x * y + a[0] * b[1] + n.weight * m.data[0] + m.other.weight + g(mix(u, 1))
}}, [0.71, -0.43, 1.19])
"""


def expand(text, rng, depth):
    before, mark, rest = text.partition("<")
    if not mark:
        return text
    symbol, _, after = rest.partition(">")
    choices = GRAMMAR[symbol] if depth > 0 else GRAMMAR[symbol][:2]
    return before + expand(rng.choice(choices), rng, depth - 1) + expand(after, rng, depth)


def random_script(seed, count):
    """A script that prints "checked" `count` times."""
    rng = random.Random(seed)
    bodies = (expand("<statement>\n" * 6, rng, 4) for _ in range(count))
    return PRELUDE + "".join(FUNCTION.format(body=body) for body in bodies)
