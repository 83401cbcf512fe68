"""A model's reply: its tags, the grammar that enforces them, and its validation."""
