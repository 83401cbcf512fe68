"""Attachments as the API takes them, and what a model was sent of them."""

import base64

from tests.support.waiting import wait_until


def inline(name, data, **fields):
    return {"name": name, "data": base64.b64encode(data.encode() if isinstance(data, str) else data).decode(), **fields}


def upload(api, name, data, media_type="application/octet-stream", **options):
    response = api.http.post("/v1/files", files={"file": (name, data, media_type)}, **options)
    assert response.status_code == 201, response.text
    return response.json()


def put_document(api, collection, name, data):
    """The document, once it is ready or has failed."""
    path = f"/v1/knowledge/{collection}/documents/{name}"
    response = api.http.put(path, content=data)
    assert response.status_code == 202, response.text
    return wait_until(lambda: (found := api.get(path))["status"] != "processing" and found, f"{name} to be read")


def found(api, collection, query, **fields):
    return api.post(f"/v1/knowledge/{collection}/search", {"query": query, **fields})["items"]


def images_in(call):
    parts = (part for message in call.messages if isinstance(message["content"], list) for part in message["content"])
    return [part["image_url"]["url"] for part in parts if "image_url" in part]
