"""Searches the passages of files, and keeps their embeddings. An owner is a collection or a conversation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from errandry.formats.jsontext import Json
from errandry.formats.ranking import NEAREST, Candidate, Statistics, best
from errandry.formats.terms import parse_query
from errandry.store.database import Database

_CANDIDATES = 140

_FIND = """
    SELECT find_passages(%(owners)s::uuid[], %(terms)s::int[], %(weights)s::float[], %(words)s::int[],
                         %(wanted)s, %(model)s, %(embedding)s::real[], %(by_meaning)s)"""
_FIRST = """
    SELECT to_json(ARRAY(SELECT passage_view(file_id, number, page, text) FROM passages
                         WHERE file_id = %(file)s ORDER BY number LIMIT %(limit)s))"""
_UNEMBEDDED = """
    SELECT to_json(ARRAY(
        SELECT json_build_object('number', number, 'text', text) FROM passages p
        WHERE file_id = %(file)s AND %(model)s IS DISTINCT FROM (
            SELECT model FROM passage_embeddings e WHERE e.file_id = p.file_id AND e.number = p.number)
        ORDER BY number LIMIT %(limit)s))"""


@dataclass(frozen=True, slots=True)
class Vector:
    """A query's embedding."""

    model: str
    values: Sequence[float]


async def search(
    db: Database, owners: Sequence[str], query: str, limit: int, vector: Vector | None = None
) -> list[Json]:
    """The best passages first. `coverage` is the share of the query's terms, weighed by rarity, that one holds."""
    parsed = parse_query(query)
    weights = parsed.weights
    found = await db.value(
        _FIND,
        owners=tuple({str(owner) for owner in owners}),
        terms=tuple(weights),
        weights=tuple(weights.values()),
        words=tuple(parsed.words.values()),
        wanted=_CANDIDATES,
        model=vector and vector.model,
        embedding=vector and tuple(map(float, vector.values)),
        by_meaning=NEAREST,
    )
    if found is None:
        return []
    rows = found["candidates"]
    holding = dict(zip(weights, map(float, found["holding"]), strict=True))
    statistics = Statistics(float(found["passages"]), float(found["mean_length"]), holding)
    candidates = [
        Candidate(dict(row["counts"]), row["length"], None if row["likeness"] is None else float(row["likeness"]))
        for row in rows
    ]
    return [
        rows[match.index]["passage"] | {"score": match.score, "coverage": match.coverage}
        for match in best(weights, statistics, candidates, limit)
    ]


async def first(db: Database, file_id: str, limit: int) -> list[Json]:
    """A file's opening passages. There is no query, so `score` and `coverage` are 0."""
    return [row | {"score": 0.0, "coverage": 0.0} for row in await db.value(_FIRST, file=file_id, limit=limit)]


async def has_vectors(db: Database) -> bool:
    return bool(await db.call("has_vectors"))


async def save_embeddings(db: Database, file_id: str, model: str, embeddings: Mapping[int, Sequence[float]]) -> None:
    """By passage number. They replace those of any other model."""
    given = {str(number): list(map(float, values)) for number, values in embeddings.items()}
    await db.call("add_embeddings", file=file_id, model=model, embeddings=given)


async def unembedded(db: Database, file_id: str, model: str, limit: int) -> list[Json]:
    """The `number` and `text` of the first passages that `model` has not embedded."""
    found: list[Json] = await db.value(_UNEMBEDDED, file=file_id, model=model, limit=limit)
    return found
