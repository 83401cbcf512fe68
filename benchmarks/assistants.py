"""The time that an assistant's choice adds to a turn. Run: python -m benchmarks.assistants

Real processes and stores, the built-in embedding model, and a scripted model that answers at once. Each message goes
to the assistant, and to its task alone. Takes a minute. Exits with 1 if the median difference is over 50 ms.
"""

import json
import random
import sys
import tempfile
from datetime import datetime
from itertools import product
from pathlib import Path
from statistics import median, quantiles

from errandry.settings import Settings
from errandry.testing import ScriptedModel
from errandry_services.launcher.local_embeddings import LocalEmbeddings
from tests.support.stack import Stack
from tests.support.stores import CACHE

TARGET_MS = 50
ACTS = ["order", "return", "repair", "insure", "clean", "sell", "borrow", "paint", "measure", "photograph"]
THINGS = [
    *["bicycle", "piano", "laptop", "sofa", "tent", "camera", "ladder", "kayak", "fridge", "lamp"],
    *["carpet", "guitar", "printer", "suitcase", "mirror", "drill", "oven", "scooter", "desk", "clock"],
]
EXAMPLES = [
    *["I want to {} my {}", "Can you help me {} a {}?", "Please {} the {}", "How do I {} a {}?", "I need to {} our {}"],
    *["Who can {} this {}?", "Let's {} that {} today", "We should {} the old {}", "{} {}", "Time to {} my new {}"],
]
MESSAGE = "Hello, I would like you to {} my {} this week"


def write_tasks(folder):
    folder.mkdir()
    tasks = {
        f"{act}_{thing}": {"examples": [example.format(act, thing) for example in EXAMPLES]}
        for act, thing in product(ACTS, THINGS)
    }
    for name, fields in (tasks | {"shop": {"tasks": list(tasks)}}).items():
        whole = {"name_for_system": name, "definition_for_system": name.replace("_", " "), "final_instruction": "Help"}
        (folder / f"{name}.json").write_text(json.dumps(whole | fields))
    return list(tasks)


def timed(stack, task, text):
    """The turn's milliseconds, from its acceptance to its end, and how many model calls it made."""
    before = len(stack.model.requests)
    turn = stack.say(stack.conversation(task), text)
    took = datetime.fromisoformat(turn["ended_at"]) - datetime.fromisoformat(turn["created_at"])
    return took.total_seconds() * 1000, len(stack.model.requests) - before


def measure(stack, names):
    print(f"The first turn, which embeds the examples: {timed(stack, 'shop', 'Hello')[0] / 1000:.1f} s")
    added = []
    for name in random.Random(0).sample(names, len(names)):
        text = MESSAGE.format(*name.split("_"))
        (chosen, calls), (alone, _) = timed(stack, "shop", text), timed(stack, name, text)
        added += [chosen - alone] if calls == 1 else []
    print(f"{len(added)} of {len(names)} choices among {len(names)} tasks needed no model call.")
    print(f"They added {median(added):.0f} ms at the median, and {quantiles(added, n=20)[-1]:.0f} ms at the 95th.")
    return median(added)


def main():
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel("Gladly.") as model:
        folder = Path(scratch)
        names = write_tasks(folder / "shop")
        with LocalEmbeddings(Settings.model_fields["local_embeddings"].default, folder / "log", CACHE) as served:
            env = {"ERRANDRY_EMBEDDINGS__BASE_URL": served.profile.base_url, "ERRANDRY_EMBEDDINGS__MODEL": "local"}
            with Stack(folder, model, env=env, tasks=folder / "shop") as stack:
                sys.exit(measure(stack, names) > TARGET_MS)


if __name__ == "__main__":
    main()
