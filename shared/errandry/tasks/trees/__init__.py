"""Decision trees of prompts: their format, their checks and their traversal. No I/O."""
