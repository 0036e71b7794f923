from sluicegate import Input, Json, Output, activity


@activity
def bench(
    lines: Input[str] | None, orders: Input[Json] | None, text: Output[str] | None, kept: Output[Json] | None
) -> None:
    if lines and text:
        for line in lines:
            text.write(line.upper())
    if orders and kept:
        for order in orders:
            if order["n"] >= 500:
                kept.write(order)
