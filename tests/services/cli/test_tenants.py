"""What `errandry tenants usage` prints."""

from tests.support.tenants import add_tenant


def test_usage_is_shown_whole_past_the_size_of_a_page(stack):
    tenant = add_tenant(stack).tenant
    stack.sql(
        "INSERT INTO usage (tenant, day, task, model, calls, input_tokens, output_tokens) "
        "SELECT %s, today() - n, repeat('a', 1000), 'default', 1, 1, 1 FROM generate_series(1000, 2999) n",
        tenant,
    )
    shown = stack.cli("tenants", "usage", tenant, "--days", "3660").stdout
    stack.sql("DELETE FROM usage WHERE tenant = %s", tenant)
    assert len(shown.splitlines()) == 1 + 2000
