"""The tables, read as they are: no view or routine of the product stands between them and the checker."""

from collections import defaultdict
from datetime import datetime


class Stored:
    def __init__(self, sql):
        def rows(table, order):
            return [one["row"] for one in sql(f"SELECT to_json(t) AS row FROM {table} t ORDER BY {order}")]

        self.turns = {turn["id"]: turn for turn in rows("turns", "id")}
        self.approvals = {approval["id"]: approval for approval in rows("approvals", "id")}
        self.events = grouped((event["data"] for event in rows("events", "sequence")), "conversation_id")
        self.drafts = {(draft["conversation_id"], draft["version"]): draft for draft in rows("drafts", "version")}
        self.jobs = rows("jobs", "subject")
        self.messages = rows("messages", "exchange, place")
        self.replies = {one["turn_id"]: one for one in self.messages if one["role"] == "assistant" and one["turn_id"]}
        self.files = {file["id"]: file for file in rows("files", "id")}
        self.documents = grouped((file for file in self.files.values() if file["collection_id"]), "name")
        sent = [one for one in self.messages if one["role"] not in ("assistant", "tool")]
        for one in sent:
            one["mark"] = one["text"].split()[0]
        self.by_mark, self._sent = grouped(sent, "mark"), grouped(sent, "conversation_id")
        self.marks = {turn_id: self._last_mark(turn) for turn_id, turn in self.turns.items()}
        """By turn: the mark of the last message that it should read."""

    def words_of(self, turn_id):
        """Those of its reply's message, or else of its draft."""
        reply = self.replies[turn_id]
        return reply["text"] or self.drafts[reply["conversation_id"], reply["draft_version"]]["text"]

    def call_of(self, turn_id):
        """The number of the model call that wrote its reply, if it has one."""
        return self.words_of(turn_id).partition("é")[0] if turn_id in self.replies else None

    def _last_mark(self, turn):
        sent = reversed(self._sent[turn["conversation_id"]])
        return next((one["mark"] for one in sent if one["exchange"] <= (turn["exchange"] or 0)), None)


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups


def timestamp(text):
    return datetime.fromisoformat(text).timestamp()
