import errandry


@errandry.tool(idempotent=True, approver="user", editable=["lease"], tenants=["north"], background=False)
def find_lease(lease: int) -> dict[str, object]:
    """Looks up a lease."""
    if lease != 12:
        raise errandry.ToolError("there is no such lease")
    return {"deposit": 900, "damages": []}
