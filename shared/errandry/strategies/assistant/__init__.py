"""An assistant's part of a turn: choosing the task that serves it, and answering when none does."""
