"""Usage on past days, which no turn can cause."""


def add_usage(stack, tenant, day, task="note", model="default", cost=None, currency="USD"):
    """Records one call of 1,000 tokens in and 100 out."""
    stack.sql(
        "INSERT INTO usage (tenant, day, task, model, calls, input_tokens, output_tokens, cost, currency) "
        "VALUES (%s, %s, %s, %s, 1, 1000, 100, %s, %s)",
        *(tenant, day, task, model, cost, currency if cost else None),
    )
