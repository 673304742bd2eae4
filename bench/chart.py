"""Draws the gradients' times, over the hand-written ones, as an SVG."""

import math
from pathlib import Path

COLOURS = {"adjoin": "#1f6fb2", "jax": "#e69f00", "enzyme": "#8c8c8c"}
NAMES = {"adjoin": "Adjoin", "jax": "JAX", "enzyme": "Enzyme"}
TICKS = (0.125, 0.25, 0.5, 1, 2, 4, 8, 16)
LEFT, TOP, OCTAVE, BAR, GAP = 130, 76, 80, 8, 9


def place(ratio: float) -> float:
    return LEFT + OCTAVE * math.log2(min(max(ratio, TICKS[0]), TICKS[-1]) / TICKS[0])


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{words}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.1f}" height="{height:.0f}"'
    return f'<rect x="{x:.1f}" y="{y:.0f}" {size} fill="{colour}"/>'


def draw(ratios: dict[str, dict[str, float]], path: Path) -> None:
    """`ratios` is by workload, and then by contender."""
    contenders = [who for who in COLOURS if any(who in row for row in ratios.values())]
    step = BAR * len(contenders) + GAP
    width, height = place(TICKS[-1]) + 30, TOP + step * len(ratios) + 8
    parts = [box(0, 0, width, height, "white")]
    parts.append(text(LEFT, 20, "Time of a gradient over that of hand-written C. Left is faster."))
    for k, who in enumerate(contenders):
        parts += [box(LEFT + 90 * k, 32, 11, 11, COLOURS[who])]
        parts += [text(LEFT + 90 * k + 16, 42, NAMES[who])]
    for tick in TICKS:
        parts.append(box(place(tick), TOP - 6, 1, height - TOP, "#333" if tick == 1 else "#ddd"))
        parts.append(text(place(tick), TOP - 11, f"{tick:g}", "middle"))
    for n, (name, row) in enumerate(ratios.items()):
        parts.append(text(LEFT - 10, TOP + step * n + step / 2, name, "end"))
        for k, who in enumerate(contenders):
            if who in row:
                left, right = sorted((place(1), place(row[who])))
                y = TOP + step * n + BAR * k
                parts.append(box(left, y, max(right - left, 1), BAR - 1, COLOURS[who]))
    frame = f'viewBox="0 0 {width:.0f} {height}" width="{width:.0f}"'
    font = 'font-family="sans-serif" font-size="13"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {font}>'
    path.write_text("\n".join([opening, *parts, "</svg>\n"]))
