"""`errandry batch`: one conversation for each row of a file."""
