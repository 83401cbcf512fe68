"""The search of passages, on a Postgres without pgvector and on one with it."""

import asyncio
import random
import uuid

import psycopg
import pytest

from errandry.formats.passages import Passage, index_of
from errandry.formats.ranking import rank
from errandry.formats.terms import parse_query
from errandry.store import Database, passages
from errandry.store.migration import migrate
from errandry.store.passages import Vector, search
from tests.support.passages import add_collection, add_file, delete_file
from tests.support.stores import databases_with_pgvector

HANDBOOK = [
    "Staff get thirty days of leave a year.",
    "Travel is booked through the office, and the office pays for travel.",
    "The kitchen is cleaned on Fridays.",
]


@pytest.fixture(scope="module")
def vector_databases(tmp_path_factory):
    with databases_with_pgvector(tmp_path_factory.mktemp("pgvector")) as databases:
        yield databases


@pytest.fixture(params=["databases", pytest.param("vector_databases", marks=pytest.mark.slow)])
def url(request):
    with request.getfixturevalue(request.param).fresh() as url:
        yield url


@pytest.fixture
async def db(url):
    db = Database(url)
    yield db
    await db.close()


with_pgvector = pytest.mark.parametrize(
    "url", [pytest.param("vector_databases", marks=pytest.mark.slow)], indirect=True
)


def texts(found):
    return [each["text"] for each in found]


def axis(number, dimensions=64):
    return [float(each == number) for each in range(dimensions)]


def prose(count, seed=0):
    """Texts whose words are as unevenly frequent as those of a language."""
    chance, words = random.Random(seed), [f"w{number}" for number in range(3000)]
    weights = [1 / (number + 1) for number in range(len(words))]
    return [" ".join(chance.choices(words, weights, k=chance.randint(20, 60))) for _ in range(count)]


async def test_a_match_says_where_it_is_from(db):
    owner = await add_collection(db, "handbook")
    file = await add_file(db, owner, [Passage(text, page) for page, text in enumerate(HANDBOOK, 4)], "rules.pdf")
    [found] = await search(db, [owner], "kitchen cleaned", 5)
    assert 0 < found.pop("score") < 1
    place = {"file_id": file, "document": "rules.pdf", "collection": "handbook"}
    assert found == place | {"number": 2, "text": HANDBOOK[2], "page": 6, "coverage": pytest.approx(1)}
    assert 0 < (await search(db, [owner], "kitchen submarine", 5))[0]["coverage"] < 0.5

    opening = await passages.first(db, file, 2)
    assert texts(opening) == HANDBOOK[:2]
    assert opening[0].keys() == {"score", *found}


@pytest.mark.parametrize("query", ["", "submarine", "?! ' \\ %s {}", "\x00\ud800", "\u0301", "ﷺ" * 2000, "語彙" * 9000])
async def test_a_query_that_shares_no_word_finds_nothing(db, query):
    owner = await add_collection(db)
    await add_file(db, owner, [*HANDBOOK, "---"])
    assert await search(db, [owner], query, 5) == []


async def test_owners_are_searched_together_and_no_other_is(db):
    first, second, other, empty = [await add_collection(db) for _ in range(4)]
    await add_file(db, first, HANDBOOK[:1])
    await add_file(db, second, HANDBOOK[1:])
    before = await search(db, [first, second], "travel days", 5)
    assert texts(before) == [HANDBOOK[1], HANDBOOK[0]]

    await add_file(db, other, ["travel"] * 50)
    assert await search(db, [first, second, second, empty], "travel days", 5) == before
    assert await search(db, [empty], "travel", 5) == await search(db, [], "travel", 5) == []


async def test_the_store_ranks_as_memory_does_also_after_a_deletion(db):
    owner, kept = await add_collection(db), prose(120)
    await add_file(db, owner, kept)
    await delete_file(db, await add_file(db, owner, prose(300, seed=1)))
    for query in prose(10, seed=2):
        expected = [(each.index, each.score) for each in rank([Passage(text, None) for text in kept], query, 10)]
        found = await search(db, [owner], query, 10)
        assert [(each["number"], pytest.approx(each["score"])) for each in found] == expected


async def test_a_collection_too_large_to_read_for_common_words_is_still_ranked_well(db):
    owner, kept = await add_collection(db), prose(12_000)
    await add_file(db, owner, kept)
    for number in range(0, 12_000, 1000):
        [found] = await search(db, [owner], f"{kept[number]} w0 w1 w2 w3 w4 w5 w6 w7", 1)
        assert found["number"] == number
    assert len(await search(db, [owner], "w0 w1", 50)) == 50


async def test_a_search_reads_nothing_of_a_large_neighbour_though_it_was_planned_before(db, url):
    small, large = await add_collection(db), await add_collection(db)
    await passages.save_embeddings(db, await add_file(db, small, HANDBOOK), "small", {0: axis(0)})
    query = parse_query("kitchen w0")
    lists = [[small], list(query.weights), list(query.weights.values()), list(query.words.values())]
    find = "SELECT find_passages(%s::uuid[], %s::int[], %s::float[], %s::int[], 20, 'small', %s::real[], 9)"
    rows_read = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE starts_with(relname, 'passage')"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("ANALYZE")
        connection.execute(find, [*lists, axis(0)])
        file = await add_file(db, large, [f"kitchen {text}" for text in prose(1000)])
        await passages.save_embeddings(db, file, "small", dict.fromkeys(range(1000), axis(0)))
        with connection.transaction():
            [before] = connection.execute(rows_read).fetchone()
            connection.execute(find, [*lists, axis(0)])
            assert 0 < connection.execute(rows_read).fetchone()[0] - before < 50


async def test_deleting_a_collection_leaves_no_row(db):
    owner = await add_collection(db)
    await passages.save_embeddings(db, await add_file(db, owner, HANDBOOK), "small", {0: axis(0)})
    await db.value("DELETE FROM collections RETURNING to_json(id)")
    assert await db.value("SELECT NOT EXISTS (TABLE passages) AND NOT EXISTS (TABLE passage_embeddings)")


async def test_writers_in_one_collection_do_not_wait_for_each_other(db, url):
    owner = await add_collection(db)
    old, other, new = [await add_file(db, owner, each) for each in (HANDBOOK, HANDBOOK, [])]
    with psycopg.connect(url) as unfinished:
        index = index_of([Passage("The kitchen is closed.", None)]).decode()
        unfinished.execute("SELECT add_passages(%s, %s, %s)", [new, owner, index])
        unfinished.execute("DELETE FROM files WHERE id = %s", [old])
        async with asyncio.timeout(60):
            await delete_file(db, await add_file(db, owner, HANDBOOK))
            await delete_file(db, other)
        assert texts(await search(db, [owner], "kitchen", 5)) == [HANDBOOK[2]]
    assert texts(await search(db, [owner], "kitchen", 5)) == ["The kitchen is closed."]


async def test_the_rows_that_a_search_visits_hold_no_large_value(db):
    await add_file(db, await add_collection(db), prose(1000))
    assert await db.value("SELECT pg_relation_size('passages') / 1000") < 250


async def test_without_pgvector_embeddings_are_ignored(database_url):
    db = Database(database_url)
    try:
        with psycopg.connect(database_url) as connection:
            connection.execute("DROP EXTENSION IF EXISTS vector")
        owner = await add_collection(db)
        file = await add_file(db, owner, HANDBOOK)
        await passages.save_embeddings(db, file, "small", {0: axis(0)})
        assert not await passages.has_vectors(db)
        assert len(await passages.unembedded(db, file, "small", 9)) == 3
        assert texts(await search(db, [owner], "kitchen", 5, Vector("small", axis(0)))) == [HANDBOOK[2]]
    finally:
        await db.close()


@with_pgvector
@pytest.mark.parametrize("dimensions", [64, 384, 4096])
async def test_meaning_finds_what_words_do_not(db, dimensions):
    chance = random.Random(0)
    vectors = [[chance.gauss(0, 1) for _ in range(dimensions)] for _ in range(500)]
    owner, other = await add_collection(db), await add_collection(db)
    await passages.save_embeddings(db, await add_file(db, owner, prose(500)), "small", dict(enumerate(vectors)))
    near = [each + chance.gauss(0, 0.5) for each in vectors[321]]
    await passages.save_embeddings(db, await add_file(db, other, HANDBOOK), "small", {0: near})

    best = (await search(db, [owner], "holidays", 3, Vector("small", near)))[0]
    assert (best["number"], best["coverage"]) == (321, 0)
    for unrelated in (Vector("large", near), Vector("small", near[1:]), Vector("small", [0] * dimensions)):
        assert await search(db, [owner], "holidays", 3, unrelated) == []


@with_pgvector
async def test_embeddings_are_replaced_and_a_passage_without_one_still_competes(db):
    owner = await add_collection(db)
    file = await add_file(db, owner, HANDBOOK)
    for _ in range(2):
        await passages.save_embeddings(db, file, "small", {0: axis(0), 1: axis(1), 7: axis(7)})
    assert await passages.unembedded(db, file, "small", 9) == [{"number": 2, "text": HANDBOOK[2]}]
    assert texts(await search(db, [owner], "kitchen", 5, Vector("small", axis(0)))) == [HANDBOOK[2], HANDBOOK[0]]

    await passages.save_embeddings(db, file, "large", {0: axis(0, 128)})
    assert [each["number"] for each in await passages.unembedded(db, file, "small", 9)] == [0, 2]
    assert [each["number"] for each in await passages.unembedded(db, file, "large", 1)] == [1]

    await delete_file(db, file)
    await passages.save_embeddings(db, file, "large", {1: axis(1, 128)})
    assert await passages.unembedded(db, file, "large", 9) == []


@with_pgvector
async def test_the_store_joins_words_and_meaning_as_memory_does(db):
    owner, kept, chance = await add_collection(db), prose(100), random.Random(0)
    cosines = [chance.uniform(0.4, 0.9) for _ in kept]
    embeddings = {number: [each, (1 - each**2) ** 0.5, *[0] * 62] for number, each in enumerate(cosines)}
    await passages.save_embeddings(db, await add_file(db, owner, kept), "small", embeddings)
    matches = rank([Passage(text, None) for text in kept], "w3 w40 w77", 10, cosines)
    expected = [(each.index, each.score) for each in matches]
    found = await search(db, [owner], "w3 w40 w77", 10, Vector("small", axis(0)))
    assert [(each["number"], pytest.approx(each["score"], abs=1e-5)) for each in found] == expected


@pytest.mark.slow
async def test_a_user_who_may_not_add_pgvector_is_served_and_gets_it_once_it_is_added(vector_databases):
    role = f"user_{uuid.uuid4().hex}"
    with vector_databases.fresh(migrated=False) as url, psycopg.connect(url, autocommit=True) as superuser:
        superuser.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'secret'; GRANT ALL ON SCHEMA public TO {role}")
        own_url = f"postgresql://{role}:secret@{url.partition('@')[2]}"
        migrate(own_url)
        db = Database(own_url)
        try:
            owner = await add_collection(db)
            file = await add_file(db, owner, HANDBOOK)
            assert not await passages.has_vectors(db)
            assert texts(await search(db, [owner], "kitchen", 1, Vector("small", axis(0)))) == [HANDBOOK[2]]

            superuser.execute("CREATE EXTENSION vector")
            migrate(own_url)
            assert await passages.has_vectors(db)
            await passages.save_embeddings(db, file, "small", {0: axis(0)})
            assert texts(await search(db, [owner], "vacation", 1, Vector("small", axis(0)))) == [HANDBOOK[0]]
        finally:
            await db.close()
