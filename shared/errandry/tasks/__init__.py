"""Tasks: what a task file holds, how it is read and checked, and its forms and actions."""
