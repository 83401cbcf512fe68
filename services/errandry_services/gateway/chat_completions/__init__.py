"""OpenAI's chat protocol, with a task as the model."""
