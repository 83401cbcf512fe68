"""A conversation as plain values: a turn's context, its history, cursors, transcripts and the retry policy."""
