"""A task's saved cases, and their runs."""

from errandry_services.gateway import routing

router = routing.router("cases")
