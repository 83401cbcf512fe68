"""The system prompt: one template, whose named blocks a task may replace, and the sandbox that renders them."""
