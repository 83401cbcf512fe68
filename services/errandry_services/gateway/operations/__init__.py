"""What routes and protocol adapters share: each operation checks a request, and then calls the store."""
