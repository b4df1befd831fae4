"""Formats measurements for the Markdown tables that the benchmarks print."""


def format_number(value: float) -> str:
    """Round `value` to three significant digits and at most two decimals."""
    decimal_count = 0 if value >= 100 else 1 if value >= 10 else 2
    return f"{float(f'{value:.3g}'):,.{decimal_count}f}"


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*titles: object) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")
