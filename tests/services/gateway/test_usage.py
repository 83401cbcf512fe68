"""Whose usage a key may see."""

import pytest

from errandry import resources
from tests.support.api import Api
from tests.support.tenants import add_tenant
from tests.support.usage import add_usage

DAY = "2001-02-03"


@pytest.fixture(scope="module")
def pair(stack):
    """Two tenants that have usage on a day on which no other test has any."""
    pair = sorted((add_tenant(stack) for _ in range(2)), key=lambda api: api.tenant)
    for api, cost in zip(pair, ("0.1", "0.2"), strict=True):
        for _ in range(3):
            add_usage(stack, api.tenant, DAY, cost=cost)
    return pair


def usage(api, **query):
    return api.http.get("/v1/usage", params={"since": DAY, "until": DAY, **query})


def costs(response):
    rows = resources.Page[resources.DailyUsage].model_validate(response.json()).items
    return [(row.tenant, str(row.cost)) for row in rows]


def test_the_operator_sees_every_tenant_when_it_asks(stack, pair):
    first, second = (pair[0].tenant, "0.3"), (pair[1].tenant, "0.6")
    assert stack.get("/v1/key")["is_operator"] is True
    assert costs(usage(stack)) == []
    assert costs(usage(stack, tenant="*")) == [first, second]
    assert costs(usage(stack, tenant=pair[1].tenant)) == [second]


def test_pages_follow_each_other_within_a_day_and_across_days(stack, pair):
    add_usage(stack, pair[0].tenant, "2001-02-05", cost="7")
    query, pages = {"tenant": "*", "until": "2001-12-31", "limit": 1, "after": ""}, []
    while query["after"] is not None:
        pages.append(costs(page := usage(stack, **query)))
        query["after"] = page.json()["next"]
    assert pages == [[(pair[0].tenant, "0.3")], [(pair[1].tenant, "0.6")], [(pair[0].tenant, "7")]]


def test_no_other_key_sees_another_tenant_or_learns_that_it_exists(stack, pair):
    own, other = pair
    assert costs(usage(own)) == costs(usage(own, tenant=own.tenant)) == [(own.tenant, "0.3")]
    for admin in (own, add_tenant(stack, name="default")):
        assert admin.get("/v1/key")["is_operator"] is False
        refusals = [usage(admin, tenant=tenant) for tenant in ("*", other.tenant, "nobody")]
        assert len({(each.status_code, each.text) for each in refusals}) == 1
        assert refusals[0].status_code == 403
    token = stack.post(f"/v1/conversations/{stack.conversation('follow_up_email')}/tokens")["token"]
    assert usage(Api(stack.url, token), tenant="*").status_code == 403
