"""`errandry scripted-model`: the scripted server, for tests that are not written in Python."""

import signal
from pathlib import Path

import click

from errandry.errors import ErrandryError


@click.command("scripted-model")
@click.argument("script", required=False, type=click.Path(path_type=Path))
@click.option("--reply", "replies", multiple=True, help="A reply to calls that match no rule. Repeat for a sequence.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@click.option("--token-ms", type=click.IntRange(0, 60_000), default=0, help="Milliseconds between words.")
@click.option("--provider", metavar="NAME", help="Refuse and stream as this provider does, such as anthropic or vllm.")
@click.option("--context-tokens", type=click.IntRange(1), help="The model's window. Default with --provider: 131072.")
def command(
    script: Path | None,
    replies: tuple[str, ...],
    port: int,
    token_ms: int,
    provider: str | None,
    context_tokens: int | None,
) -> None:
    """Serve fixed replies as an OpenAI-compatible endpoint. It is not a model.

    SCRIPT is a JSON or YAML list of rules, such as [{"when": "a table", "replies": ["For how many?"]}].
    """
    from errandry.testing import Reply, ScriptedModel
    from errandry.testing.scripts import read_script

    token_s = token_ms / 1000
    rules = read_script(script, token_s) if script else {}
    otherwise = [*(Reply(text, token_s=token_s) for text in replies), *rules.pop(None, ())]
    if not rules and not otherwise:
        raise ErrandryError("no_script", "There is nothing to say. Give a SCRIPT file, or --reply TEXT.")
    model = ScriptedModel(*otherwise, port=port, record=False, provider=provider, context_tokens=context_tokens)
    for trigger, answers in rules.items():
        model.on(str(trigger), *answers)
    stop = {signal.SIGINT, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, stop)  # Before the server's thread starts, which inherits the mask.
    with model:
        click.echo("This is not a model: it repeats a script, for tests. Ctrl-C stops it.", err=True)
        click.echo(f"ERRANDRY_LLM_BASE_URL={model.url}\nERRANDRY_LLM_MODEL=scripted")
        signal.sigwait(stop)
