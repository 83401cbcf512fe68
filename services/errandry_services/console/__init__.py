"""The console: static files that use only the public API."""
