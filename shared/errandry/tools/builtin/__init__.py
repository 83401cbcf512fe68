"""Tools that ship with Errandry. They take the same path as any other, consent included."""
