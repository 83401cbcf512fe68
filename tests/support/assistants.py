"""The tasks of a block of flats, and a model's answers to an assistant's short calls."""

import json
import zlib

TASKS = {
    "repair": ["The tap is dripping", "My heating is broken", "Please send a plumber", "The boiler is broken again"],
    "parking": ["I need a parking permit", "Where can my guest park", "Renew my parking space", "A permit for my car"],
    "notice": ["I want to give notice", "I am moving out in May", "End my lease", "Notice to end my tenancy"],
}
_TOPICS = [
    "tap dripping heating broken plumber boiler heizung kaputt leak",
    "parking permit park car parkplatz",
    "notice moving lease tenancy kündigen",
]


def document(name, **fields):
    definition = f"The resident's {name} request"
    return {"name_for_system": name, "definition_for_system": definition, "final_instruction": "Write it"} | fields


def documents():
    return [document(name, examples=examples) for name, examples in TASKS.items()]


def embedding(text):
    """One dimension for each topic, and sixty for all other words."""
    vector = [0.0] * (len(_TOPICS) + 60)
    for word in text.lower().replace(":", " ").split():
        topic = next((number for number, words in enumerate(_TOPICS) if word in words.split()), None)
        vector[len(_TOPICS) + zlib.crc32(word.encode()) % 60 if topic is None else topic] += 1 if topic is None else 4
    return vector


def kind_of(call):
    """Which of the short calls this is, or `reply`."""
    starts = {
        "Decide whether": "subject",
        "Name the task": "task",
        "The user comes back": "answer",
        "A text has": "from",
    }
    return next((kind for start, kind in starts.items() if call.text.lstrip().startswith(start)), "reply")


def picks(task, fits=True):
    return json.dumps({"task": task, "field": "same" if fits else "unrelated"})


def script(reply="Noted.", *, subject="same", task=None, answer="other", source="scratch"):
    """With no `task`, the model finds that none fits."""

    def respond(call):
        answers = {
            "subject": json.dumps({"subject": subject}),
            "answer": json.dumps({"reply": answer}),
            "reply": reply,
            "from": json.dumps({"from": source}),
        }
        return answers.get(kind_of(call)) or picks(task or "repair", fits=task is not None)

    return respond
