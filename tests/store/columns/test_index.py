"""The column index shows what SQL does, whoever changes the database and however."""

import contextlib
import uuid
from random import Random

import pytest
from sqlalchemy import event, select, update

from convlog.store.columns.blocks import DAYS_PER_BLOCK
from convlog.store.columns.dictionary import Dictionary
from convlog.store.columns.paging import pages, position_of
from convlog.store.engine.database import Database
from convlog.store.maintenance import warming
from convlog.store.maintenance.rebuild import rebuild
from convlog.store.maintenance.retention import delete_model, prune
from convlog.store.reading.matching import matching
from convlog.store.reading.selection import NotFound, reading
from convlog.store.schema.facts import ShortFact
from convlog.store.schema.tables import SHORT_COLUMNS, conversions, days
from convlog.store.schema.times import DAY
from tests.support.databases import CITUS_URL
from tests.support.histories import START, moment, one_sent
from tests.support.records import converted, store


def assert_same(selection):
    rows = selection.rows(select(*SHORT_COLUMNS.values()))
    facts = matching(selection).facts()
    assert sorted(facts, key=position_of) == sorted(map(ShortFact._make, rows), key=position_of)
    assert [fact.ts for fact in facts] == sorted(fact.ts for fact in facts)


def count_and_reads(db):
    statements = []
    with reading(db) as selection:
        event.listen(
            selection.connection, "before_cursor_execute", lambda *it: statements.append(it[2])
        )
        return len(matching(selection)), sum("FROM conversions" in each for each in statements)


def check(db):
    with reading(db) as selection:
        assert_same(selection)


@pytest.mark.parametrize("seed", range(3))
def test_it_follows_what_another_process_writes_and_deletes(db, database_url, seed, monkeypatch):
    monkeypatch.setattr("convlog.store.columns.blocks.BUSY_DAY", seed * 2)
    random = Random(seed)
    with Database(database_url) as other:

        def add():
            store(other, *(one_sent(random).record() for _ in range(random.randint(1, 20))))

        def delete():
            with contextlib.suppress(NotFound):
                delete_model(other, random.choice("pq"), random.choice("ab"))

        changes = [add] * 4 + [delete, lambda: prune(other, moment(random) - 20 * DAY)]
        for _ in range(12):
            for change in random.sample(changes, 2):
                change()
            check(db)


def test_a_record_replaced_by_another_is_noticed(db):
    store(db, converted("old", START, "ADD"), converted("kept", START, "ADD"))
    check(db)
    delete_model(db, "default", "old")
    store(db, converted("new", START, "ADD"))
    check(db)


@pytest.mark.parametrize("added", range(4))
def test_writes_that_a_restore_or_failover_lost_are_noticed(db, added):
    store(db, converted("m", START, "ADD"))
    with db.read() as connection:
        backup = {t: connection.execute(select(t)).mappings().all() for t in (conversions, days)}
    store(db, converted("m", START + 1, "MUL"), converted("m", START + 2, "MUL"))
    check(db)
    with db.write() as connection:
        for table, rows in backup.items():
            connection.execute(table.delete())
            connection.execute(table.insert(), list(map(dict, rows)))
    store(db, *(converted("m", START + 3, "SUB") for _ in range(added)))
    check(db)


def test_a_batch_that_commits_after_a_later_one_is_noticed(db):
    store(db, converted("m", START, "ADD"))
    check(db)
    late = converted("m", START + 1, "MUL")
    store(db, late, converted("m", START + 2, "SUB"))
    with db.write() as connection:
        its = conversions.c.id == uuid.UUID(late.id).bytes
        connection.execute(update(conversions).where(its).values(batch=1))
    check(db)


def test_what_a_rebuild_rewrites_is_noticed(db):
    store(db, converted("m", START, "ADD"))
    with db.write() as connection:
        connection.execute(update(conversions).values(decisive=False))
    check(db)
    rebuild(db)
    check(db)


def test_each_reader_keeps_its_own_snapshot(db, database_url):
    if database_url == CITUS_URL:
        pytest.skip("Citus has no snapshot across workers")
    store(db, converted("m", START, "ADD"), converted("m", START + DAY, "ADD"))
    with reading(db) as earlier:
        assert earlier.last_batch()
        store(db, converted("m", START + DAY, "MUL"))
        prune(db, START + 1)
        check(db)
        assert_same(earlier)
        assert {fact.ts for fact in matching(earlier).facts()} == {START, START + DAY}
    check(db)


def test_only_what_has_changed_is_read_again(db):
    store(db, *(converted("m", START + day * DAY, "ADD") for day in range(30)))
    check(db)
    store(db, converted("m", START + 5 * DAY, "MUL"))
    assert count_and_reads(db) == (31, 1)


def test_a_writer_reads_a_long_backlog_so_that_no_query_has_to(db, database_url, monkeypatch):
    monkeypatch.setattr(warming, "MIN_BACKLOG", 5)
    check(db)
    with Database(database_url) as other:
        backlog = warming.Backlog(other)
        for count, reads in ((4, 4), (8, 0)):
            store(db, *(converted("m", START + day * DAY, "ADD") for day in range(4)))
            backlog.add(4)
            assert count_and_reads(db) == (count, reads)


def test_numbers_of_any_size_and_ids_that_end_in_zeros_come_back_whole(db):
    records = [
        converted(
            "m", START + n * DAY // 2, "ADD", duration_us=2**n - 1, output={"size_bytes": 2**n - 1}
        )
        for n in range(64)
    ]
    records[0].id = str(uuid.UUID(int=1 << 120))
    store(db, *records)
    check(db)
    with reading(db) as selection:
        assert matching(selection).values("duration") == [2**n - 1 for n in range(64)]
    digests, ids = Dictionary("S12", b""), [b"a" + bytes(11), b"", bytes(11) + b"a"]
    assert digests.decode(digests.encode(ids)) == [ids[0], None, ids[2]]


@pytest.mark.parametrize("oldest_first", [False, True])
@pytest.mark.parametrize("step", [DAY // 2, DAYS_PER_BLOCK * DAY // 2])
def test_pages_go_on_from_any_record_of_a_shared_moment(db, oldest_first, step):
    random = Random(0)
    store(db, *(converted("m", START + random.randrange(6) * step, "ADD") for _ in range(30)))
    with reading(db) as selection:
        frame = matching(selection)
        facts = sorted(frame.facts(), key=position_of, reverse=not oldest_first)
        for given, start in enumerate([None, *map(position_of, facts)]):
            size = random.randint(1, 9)
            found = list(pages(frame, start, size, oldest_first=oldest_first))
            assert found == [facts[at : at + size] for at in range(given, len(facts), size)]
