"""Plain data that every layer handles: text, JSON, JSON Schema, regular expressions, URLs and language codes."""
