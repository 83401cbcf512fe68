"""The scripted model that every contender reads from, in a process of its own so that nobody is charged for it."""

import subprocess
import sys
import time
from contextlib import contextmanager

from errandry.testing import Reply, ScriptedModel

TOKENS = 200
TOKEN_S = 0.02
AT_ONCE, PACED, BRIEF, ONE_SECOND = "(at once)", "(paced)", "(brief)", "(one second)"
SLOW = "(slow)"

OPENING = "<missing_primary_info>no</missing_primary_info><execution><title>"
WORDS = [f" w{number:03}" for number in range(2, TOKENS)]
TEXT = "w001" + "".join(WORDS)
BRIEF_TEXT = "w001" + "".join(WORDS[:4])


def tokens(title="Note", words=WORDS):
    """200 deltas. The first already holds text to show: the title, and the draft's first word."""
    return [f"{OPENING}{title}</title><draft>w001", *words, "</draft></execution>"]


def is_whole(raw, text=TEXT):
    return raw.startswith(OPENING) and raw.endswith(f"<draft>{text}</draft></execution>")


@contextmanager
def model_server():
    """Gives its URL."""
    with subprocess.Popen(
        [sys.executable, "-m", "benchmarks.costs.model"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        yield process.stdout.readline().decode().strip()


if __name__ == "__main__":
    with ScriptedModel(record=False) as model:
        model.on(AT_ONCE, Reply(tokens()))
        # The title tells readers when the first token was due, and so when each later one was.
        model.on(PACED, lambda _: Reply(tokens(title=time.monotonic()), token_s=TOKEN_S))
        model.on(BRIEF, Reply(tokens(words=WORDS[:4]), token_s=TOKEN_S))
        model.on(ONE_SECOND, Reply(tokens(), first_token_s=1))
        model.on(SLOW, Reply(tokens(), token_s=1))
        print(model.url, flush=True)
        sys.stdin.read()
