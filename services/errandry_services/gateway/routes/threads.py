"""Conversations as a team's inbox lists them."""

from errandry_services.gateway import routing

router = routing.router("threads")
