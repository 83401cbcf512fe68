"""Files and knowledge in a turn: what its prompts hold of them, what the user is told, and what the reply cites."""
