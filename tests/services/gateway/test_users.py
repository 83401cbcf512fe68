"""Users whose ids no path can carry."""

import json

from errandry import Client
from tests.support.nginx import nginx
from tests.support.tenants import add_tenant


def test_an_id_in_the_query_names_exactly_one_user_of_the_keys_tenant(stack):
    api, stranger = add_tenant(stack), add_tenant(stack)
    ids = ["b", "export", "a/../b", "..", ".", "https://id.example//b", "%62", "a+b &user_id=b#"]
    for user_id in ids:
        api.conversation("follow_up_email", user={"id": user_id})
    for query in ({}, {"user_id": ""}):
        assert api.http.delete("/v1/users", params=query).status_code == 422
    while ids:
        query = {"user_id": ids.pop()}
        assert len(stranger.http.get("/v1/users/export", params=query).text.splitlines()) == 1
        assert stranger.http.delete("/v1/users", params=query).json()["deleted"] == 0
        lines = map(json.loads, api.http.get("/v1/users/export", params=query).text.splitlines())
        assert [line["data"].get("user", {}).get("id") for line in lines] == [query["user_id"], None]
        assert api.http.delete("/v1/users", params=query).json()["deleted"] == 1
        assert [each["user"]["id"] for each in api.get("/v1/conversations")["items"]] == ids[::-1]


def test_the_client_reaches_the_right_user_through_a_proxy_that_tidies_paths(stack, tmp_path):
    api = add_tenant(stack)
    kept, erased = (api.conversation("follow_up_email", user={"id": user_id}) for user_id in ("b", "a/../b"))
    with (
        nginx(tmp_path, f"location /errandry/ {{ proxy_pass {stack.url}/; }}") as proxy,
        Client(f"{proxy}/errandry", api.key) as client,
    ):
        assert {line.conversation_id for line in client.export_user("a/../b")} == {erased}
        assert client.delete_user("a/../b").deleted == 1
    assert [each["id"] for each in api.get("/v1/conversations")["items"]] == [kept]
