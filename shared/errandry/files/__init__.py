"""Turns an uploaded file into what a model can take: text, a small image, or the kind of a recording."""
