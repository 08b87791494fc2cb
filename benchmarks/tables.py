"""Printing Markdown tables a row at a time, as the figures come."""


def row(*cells: object) -> None:
    """Whole numbers get commas."""
    texts = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def header(*titles: str) -> None:
    row(*titles)
    print("|---" * len(titles) + "|")
