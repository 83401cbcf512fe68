"""The FastAPI application."""

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from errandry import __version__
from errandry.runtime import tracing
from errandry.settings import Settings
from errandry_services.console.site import serve_console
from errandry_services.gateway.ag_ui import route as ag_ui
from errandry_services.gateway.chat_completions import route as chat_completions
from errandry_services.gateway.consent import route as consent
from errandry_services.gateway.docs import serve_docs
from errandry_services.gateway.mcp import route as mcp
from errandry_services.gateway.openapi import DocumentedApp
from errandry_services.gateway.problems import add_problem_handlers
from errandry_services.gateway.routes import (
    account,
    approvals,
    cases,
    conversations,
    drafts,
    events,
    files,
    health,
    knowledge,
    messages,
    schedules,
    tasks,
    threads,
    transcripts,
    turns,
    users,
    webhooks,
    workbench,
)
from errandry_services.gateway.slashes import redirect_slashes

# Routes are tried in order, so the busiest come first.
_ROUTERS = [
    messages.router,
    events.router,
    turns.router,
    conversations.router,
    approvals.router,
    drafts.router,
    files.router,
    knowledge.router,
    schedules.router,
    transcripts.router,
    users.router,
    ag_ui.router,
    chat_completions.router,
    mcp.router,
    threads.router,
    workbench.router,
    cases.router,
    tasks.router,
    webhooks.router,
    account.router,
    consent.router,
    health.router,
]


def make_app(settings: Settings) -> FastAPI:
    """The caller must set `app.state.gateway`."""
    app = DocumentedApp(
        title="Errandry",
        version=__version__,
        summary="A self-hosted backend for task-centric assistants.",
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        telemetry={
            "tracing": tracing.provider is not None,
            "tracer_provider": tracing.provider,
            "operation_spans": False,
            "metrics": False,
            "logs": False,
            # Other URLs may hold a token or a user's id, or be a consent link.
            "exclude": lambda scope: (
                scope.get("method") != "POST" or not scope["path"].startswith("/v1/") or bool(scope["query_string"])
            ),
        },
    )
    add_problem_handlers(app)
    for router in _ROUTERS:
        app.include_router(router)
    serve_console(app)
    serve_docs(app)
    redirect_slashes(app)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],  # OpenAI's SDK sends a dozen of its own.
            expose_headers=[
                "Retry-After",
                "Content-Disposition",
                "X-Conversation-Id",
                "X-Should-Retry",
                "Mcp-Session-Id",
            ],
        )
    return app
