"""Decision trees as a library: a networkx graph of prompts, walked in the caller's process."""
