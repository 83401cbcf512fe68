"""How well and how fast passages are found. Run: python -m benchmarks.knowledge [--timing] FILE...

A FILE holds articles and questions in XQuAD's format. With ERRANDRY_EMBEDDINGS__BASE_URL and __MODEL set, quality is
also measured with that model. It starts its own Postgres, and exits with 1 if a target is missed.
"""

import argparse
import asyncio
import hashlib
import json
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import asynccontextmanager
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.costs.meters import percentile
from errandry.formats.passages import Page, index_of, split
from errandry.llm.embeddings import Embedder
from errandry.settings import Settings
from errandry.store import Database, passages
from errandry.store.passages import Vector, search
from tests.support.passages import add_collection, add_file, delete_file
from tests.support.stores import Databases, private_postgres

TOP_THREE = {False: 0.94, True: 0.97}
TARGET_MS = 100
DIMENSIONS = 384
VOCABULARY = 300_000
QUERIES = 200


def articles_of(path):
    return [article["paragraphs"] for article in json.loads(path.read_bytes())["data"]]


def questions_of(articles):
    return [(each["question"], p["context"]) for article in articles for p in article for each in p["qas"]]


def is_from(text, paragraph):
    """Whether a passage is a part of the paragraph, or holds it whole."""
    text, paragraph = "".join(text.split()), "".join(paragraph.split())
    return text in paragraph or paragraph in text


@asynccontextmanager
async def closing(client):
    try:
        yield client
    finally:
        await client.close()


class Embeddings:
    """Keeps them in files, since they take far longer than the rest."""

    def __init__(self, profile):
        self.model, self._profile = profile.model, profile
        self._folder = Path(tempfile.gettempdir(), "errandry-benchmark-embeddings")
        self._folder.mkdir(exist_ok=True)

    async def __call__(self, texts):
        paths = [self._folder / hashlib.sha256(f"{self.model} {text}".encode()).hexdigest() for text in texts]
        async with closing(Embedder(self._profile.model_copy(update={"timeout_s": 300}))) as embedder:
            for path, text in zip(paths, texts, strict=True):
                if not path.exists():
                    path.write_text(json.dumps((await embedder([text]))[0]))
        return [json.loads(path.read_text()) for path in paths]


async def quality(db, path, embed):
    articles, met = articles_of(path), True
    questions = questions_of(articles)
    vectors = {False: [None] * len(questions)}
    if embed:
        vectors[True] = [Vector(embed.model, each) for each in await embed([question for question, _ in questions])]
    layouts = {
        "an article": ["\n\n".join(p["context"] for p in article) for article in articles],
        "a paragraph": [p["context"] for article in articles for p in article],
    }
    for layout, documents in layouts.items():
        owner = await add_collection(db)
        for document in documents:
            parts = split([Page(document)])
            file = await add_file(db, owner, parts)
            if embed:
                embeddings = await embed([part.text for part in parts])
                await passages.save_embeddings(db, file, embed.model, dict(enumerate(embeddings)))
        for embedded in vectors:
            first = three = 0
            for (question, paragraph), vector in zip(questions, vectors[embedded], strict=True):
                right = [is_from(each["text"], paragraph) for each in await search(db, [owner], question, 3, vector)]
                first, three = first + any(right[:1]), three + any(right)
            print(
                f"{path.name}, {layout} a document, {'with' if embedded else 'without'} embeddings: "
                f"first {first / len(questions):.1%}, top three {three / len(questions):.1%} of {len(questions)}"
            )
            met &= three / len(questions) >= TOP_THREE[embedded]
    return met


class Invented:
    """Text and embeddings on 2,000 topics.

    Words follow Zipf's law. The frequent ones are the articles' own, and the rare ones are spliced from those.
    """

    def __init__(self, articles):
        self._chance = chance = np.random.default_rng(0)
        counts = Counter(re.findall(r"\w+", " ".join(p["context"] for article in articles for p in article)))
        real = [word for word, _ in counts.most_common()]
        pairs = chance.integers(len(real), size=(VOCABULARY - len(real), 2))
        self.words = np.array(real + [real[a][:4] + real[b][-4:].lower() for a, b in pairs], dtype=object)
        self._shares = np.cumsum(1 / np.arange(1, VOCABULARY + 1) ** 1.05)
        self._topics = chance.integers(200, 50_000, size=(2000, 40))
        # As a real model's do, all of them lean one way, and their topics overlap.
        self._centres = chance.normal(size=DIMENSIONS) + 0.4 * chance.normal(size=(2000, DIMENSIONS))

    def text(self, topic):
        length = self._chance.integers(50, 170)
        numbers = np.searchsorted(self._shares, self._chance.random(length) * self._shares[-1])
        numbers[::8] = self._chance.choice(self._topics[topic % 2000], len(numbers[::8]))
        return " ".join(self.words[numbers]) + "."

    def embeddings(self, topics):
        found = self._centres[np.array(topics) % 2000] + 0.9 * self._chance.normal(size=(len(topics), DIMENSIONS))
        return (found / np.linalg.norm(found, axis=1, keepdims=True)).astype(np.float32)

    def common(self, words, among):
        return " ".join(self._chance.choice(self.words[:among], words))


async def fill(db, texts, embeddings, documents):
    owner, size = await add_collection(db), -(-len(texts) // documents)
    starts = iter(range(0, len(texts), size))

    async def add():
        for start in starts:
            file = await add_file(db, owner, texts[start : start + size], str(start))
            await passages.save_embeddings(db, file, "invented", dict(enumerate(embeddings[start : start + size])))

    await asyncio.gather(add(), add())
    return owner


async def timed(label, db, owner, queries, vectors):
    times, found = [], []
    for query, vector in zip(queries, vectors, strict=False):
        began = time.perf_counter()
        found.append(await search(db, [owner], query, 10, vector))
        times.append((time.perf_counter() - began) * 1000)
    print(f"  {label}: median {percentile(times, 0.5):.0f} ms, p95 {percentile(times, 0.95):.0f} ms")
    return found, percentile(times, 0.95) < TARGET_MS


async def large_document(db, owner, invented):
    text = "\n\n".join(invented.text(number // 50) for number in range(10_000))[:5_000_000]
    marks = [time.perf_counter()]
    parts = split([Page(text)])
    marks.append(time.perf_counter())
    index_of(parts)
    marks.append(time.perf_counter())
    file = await add_file(db, owner, parts)
    marks.append(time.perf_counter())
    await delete_file(db, file)
    cut, index, add, delete = np.diff([*marks, time.perf_counter()])
    print(
        f"  {len(text):,} characters more: split {cut:.1f} s, index {index:.1f} s, store {add - index:.1f} s, "
        f"delete {delete:.2f} s"
    )


async def timing(db, path, count, documents):
    """The real paragraphs are hidden among invented ones, and are also a small collection of their own."""
    articles = articles_of(path)
    invented, questions = Invented(articles), questions_of(articles)
    questions = questions[:: max(len(questions) // QUERIES, 1)][:QUERIES]
    real = [part.text for article in articles for p in article for part in split([Page(p["context"])])]
    topics = [number // 50 for number in range(count)]
    texts, embeddings = [invented.text(topic) for topic in topics], invented.embeddings(topics)
    for number, text in enumerate(real):
        texts[number * (count // len(real))] = text
    began = time.perf_counter()
    huge, small = await fill(db, texts, embeddings, documents), await fill(db, real, embeddings, len(articles))
    megabytes = await db.value("SELECT pg_database_size(current_database()) / 1000000")
    print(f"{count:,} passages in {documents:,} documents: {time.perf_counter() - began:.0f} s to add, {megabytes} MB")

    asked, met = invented.embeddings([topics[number * count // QUERIES] for number in range(QUERIES)]), True
    vectors = {"without": [None] * QUERIES}
    if await passages.has_vectors(db):
        vectors["with"] = [Vector("invented", each.tolist()) for each in asked]
    kinds = {
        "questions": (huge, [question for question, _ in questions]),
        "12 of the 300 commonest words": (huge, [invented.common(12, 300) for _ in range(QUERIES)]),
        "2,000 characters": (huge, [invented.common(500, 5000)[:2000] for _ in range(QUERIES)]),
        "questions, small collection": (small, [question for question, _ in questions]),
    }
    for (kind, (owner, queries)), using in product(kinds.items(), vectors):
        found, fast = await timed(f"{kind}, {using} vectors", db, owner, queries, vectors[using])
        met &= fast
        if kind.startswith("questions") and using == "without":
            pairs = zip(found, questions, strict=True)
            right = [any(is_from(each["text"], paragraph) for each in best[:3]) for best, (_, paragraph) in pairs]
            print(f"    top three: {np.mean(right):.1%}")
    if "with" in vectors:
        found, _ = await timed("a vector alone", db, huge, [""] * QUERIES, vectors["with"])
        exact = [set(np.argsort(embeddings @ each)[-10:]) for each in asked]
        numbers = [{int(each["document"]) + each["number"] for each in best} for best in found]
        recall = np.mean([len(a & b) / 10 for a, b in zip(exact, numbers, strict=True)])
        print(f"    recall of the ten nearest: {recall:.1%}")
    await large_document(db, huge, invented)
    return met


async def measure(url, arguments):
    async with closing(Database(url)) as db:
        if arguments.timing:
            return all([await timing(db, path, arguments.passages, arguments.documents) for path in arguments.files])
        profile = Settings().embeddings
        embed = Embeddings(profile) if profile and await passages.has_vectors(db) else None
        return all([await quality(db, path, embed) for path in arguments.files])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--timing", action="store_true", help="time searches of a large collection instead")
    parser.add_argument("--passages", type=int, default=100_000)
    parser.add_argument("--documents", type=int, default=100)
    parser.add_argument("--plain", action="store_true", help="use a Postgres without pgvector")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        private_postgres(Path(folder), pgvector=not arguments.plain) as postgres,
        Databases(postgres).fresh() as url,
    ):
        sys.exit(0 if asyncio.run(measure(url, arguments)) else 1)


if __name__ == "__main__":
    main()
