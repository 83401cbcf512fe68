"""What an editor of tasks needs: a task's text, a check of it, and a trial before it is published."""

from errandry_services.gateway import routing

router = routing.router("workbench")
