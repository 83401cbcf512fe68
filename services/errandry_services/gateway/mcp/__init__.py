"""Tasks as MCP tools. Only `server` and `elicitation` import the SDK, and `route` loads them on first use."""
