"""Prints Markdown tables, a row at a time."""


def print_row(*cells: str | float) -> None:
    texts = [
        cell if isinstance(cell, str) else f"{cell:.{3 if cell < 0.1 else 2}f}" for cell in cells
    ]
    print(f"| {texts[0]:14} |", *(f"{text:>12} |" for text in texts[1:]), flush=True)


def print_heading(*names: str) -> None:
    print_row(*names)
    print_row("---", *["---:"] * (len(names) - 1))
