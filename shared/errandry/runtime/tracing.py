"""Optional OpenTelemetry traces, set up by the standard OTEL_* variables. While they are off, nothing is imported.

Spans hold ids, names, counts and codes, and never content. The provider is not made the global one, since
libraries would then add spans of their own, with their exceptions' messages.
"""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import metadata
from typing import TYPE_CHECKING, Any

from errandry.runtime import logs

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Tracer

provider: "TracerProvider | None" = None
_tracer: "Tracer | None" = None
_NO_SPAN = nullcontext()

logger = logging.getLogger(__name__)


def configure(role: str) -> None:
    """A platform may set these variables for every process, so ones that cannot be honoured only cause a warning."""
    global provider, _tracer
    exporter = _variable("OTEL_TRACES_EXPORTER")
    wanted = exporter or _variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or _variable("OTEL_EXPORTER_OTLP_ENDPOINT")
    if not wanted or exporter == "none" or _variable("OTEL_SDK_DISABLED") == "true":
        return
    protocol = _variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or _variable("OTEL_EXPORTER_OTLP_PROTOCOL")
    if exporter not in ("", "otlp") or protocol not in ("", "http/protobuf"):
        logger.warning("No traces are sent. Set OTEL_TRACES_EXPORTER=otlp, OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf.")
        return
    try:
        provider = _provider(role)
    except ImportError:
        logger.warning("No traces are sent. Install errandry[tracing].")
    except ValueError:  # Its message may quote a header.
        logger.warning("No traces are sent. Fix the OTEL_* variables.")
    else:
        _tracer = provider.get_tracer("errandry", metadata.version("errandry"))


def flush() -> None:
    """Sends the last spans, for a process that ends without running its exit handlers."""
    if provider:
        provider.shutdown()


def span(name: str, parent: str | None = None, *, client: bool = False) -> AbstractContextManager[None]:
    """A child of the traceparent `parent`, or else of the current span."""
    return _span(_tracer, name, parent, client) if _tracer else _NO_SPAN


def note(attributes: Mapping[str, Any]) -> None:
    """Describes the current span. A value of None is left out, and an `error.type` marks it as failed."""
    if _tracer:
        from opentelemetry.trace import StatusCode, get_current_span

        current = get_current_span()
        current.set_attributes({name: value for name, value in attributes.items() if value is not None})
        if attributes.get("error.type"):
            current.set_status(StatusCode.ERROR)


def traceparent() -> str | None:
    """The current span as a W3C traceparent, so that the workers can continue the trace."""
    if not _tracer:
        return None
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return carrier.get("traceparent")


@contextmanager
def _span(tracer: "Tracer", name: str, parent: str | None, client: bool) -> Iterator[None]:
    from opentelemetry.trace import SpanKind
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    with tracer.start_as_current_span(
        name,
        TraceContextTextMapPropagator().extract({"traceparent": parent}) if parent else None,
        SpanKind.CLIENT if client else SpanKind.INTERNAL,
        record_exception=False,
        set_status_on_exception=False,
    ) as started:
        logs.bind(trace=f"{started.get_span_context().trace_id:032x}")
        note({f"errandry.{field}": value for field, value in logs.bound().items() if field != "trace"})
        try:
            yield
        except BaseException as error:
            note({"error.type": getattr(error, "code", None) or type(error).__name__})
            raise


def _provider(role: str) -> "TracerProvider":
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    ours = Resource.create({"service.name": f"errandry-{role}", "service.version": metadata.version("errandry")})
    made = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()))
    made.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return made


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
