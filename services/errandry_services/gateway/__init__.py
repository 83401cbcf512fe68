"""The HTTP gateway. A route validates, calls the store once, and answers."""
