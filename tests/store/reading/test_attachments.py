"""Which conversions an attachment belongs to, and which one is the latest."""

import contextlib
import uuid
from random import Random

import pytest
from sqlalchemy import event, select, update

from convlog.store.engine.database import Database
from convlog.store.maintenance.rebuild import rebuild
from convlog.store.maintenance.retention import delete_model, delete_project, prune
from convlog.store.maintenance.verify import verify
from convlog.store.questions.records import list_conversions
from convlog.store.reading.attached import read_tried
from convlog.store.reading.attachments import read_latest
from convlog.store.reading.matching import matching, whole
from convlog.store.reading.selection import NotFound, reading
from convlog.store.reading.walk import walk
from convlog.store.schema.tables import attachments, conversions
from convlog.store.schema.times import DAY
from convlog.store.schema.trials import summary_of
from tests.support.attachments import attach, built, compared, measured, sha, tried
from tests.support.fleet import contents
from tests.support.records import at, store


def latest(db, **filters):
    with reading(db, **filters) as selection:
        facts = [fact for page in walk(selection.connection, 100) for fact in page]
        return {fact.id_text: each for fact, each in read_latest(selection, facts).items()}


def test_an_id_decides_then_a_file_then_its_content(db):
    first, again = (built("m", day, "file", "graph") for day in ("2026-01-01", "2026-01-02"))
    relabelled = built("m", "2026-01-03", "other file", "graph")
    elsewhere = built("m", "2026-01-03", "file", "graph", project="other")
    by_id = tried(first, "by-id")
    by_id.file_hash = first.log.model_hash
    attach(db, by_id, tried(("file", "graph"), "by-file"), tried(("shipped", "graph"), "by-graph"))
    store(db, first, again, relabelled, elsewhere)
    assert {id_: set(each.trials) for id_, each in latest(db).items()} == {
        first.id: {"by-id", "by-file", "by-graph"},
        again.id: {"by-file", "by-graph"},
        relabelled.id: {"by-graph"},
        elsewhere.id: set(),
    }


def test_the_latest_is_by_its_own_time_and_not_by_arrival(db):
    store(db, record := built("m", "2026-01-01", "file"))
    attach(
        db,
        tried("file", "Micro ", "2026-01-05", arena_bytes=2),
        tried(record, "micro", "2026-01-02", arena_bytes=1),
        compared(record, "2026-01-05", 10),
        compared(record, "2026-01-02", 30),
        measured(record, "2026-01-05", accuracy=0.9),
        measured(record, "2026-01-02", accuracy=0.8, recall=0.5),
        measured(record, "2026-01-02", "phone", accuracy=0.7),
    )
    for until, arena, agrees, accuracy in ((None, 2, False, 0.9), (at("2026-01-03"), 1, True, 0.8)):
        found = latest(db, until=until)[record.id]
        assert found.trials["micro"].message.trial.arena_bytes == arena
        assert found.comparison.message.comparison.agrees == agrees
        values = {key: each.value for key, each in found.measurements.items()}
        assert values == {
            ("accuracy", ""): accuracy,
            ("recall", ""): 0.5,
            ("accuracy", "phone"): 0.7,
        }


def test_outputs_that_differ_only_in_content_share_their_details(db):
    store(db, *(built("m", "2026-01-01", file) for file in "abc"))
    assert len(contents(db)["details"]) == 1


def test_commits_that_built_the_same_bytes_keep_their_own_results(db):
    base, head, unmeasured = (
        built("m", f"2026-01-0{day}", "file", ci={"commit": commit * 40})
        for day, commit in enumerate("abc", 1)
    )
    store(db, base, head, unmeasured)

    def send(day, commit, accuracy):
        sent = [
            measured("file", f"2026-01-0{day}", accuracy=accuracy),
            tried("file", "cpu", f"2026-01-0{day}", loads=accuracy > 0.6),
        ]
        for each in sent:
            each.commit = commit * 40
        attach(db, *sent)
        found = [latest(db)[record.id] for record in (base, head, unmeasured)]
        loads = [each.trials["cpu"].message.trial.loads for each in found]
        values = [each.measurements["accuracy", ""].value for each in found]
        assert loads == [value > 0.6 for value in values]
        return values

    assert send(4, "A", 0.9) == [0.9, 0.9, 0.9]
    assert send(5, "b", 0.5) == [0.9, 0.5, 0.5]
    assert send(6, "d", 0.7) == [0.7, 0.7, 0.7]  # a commit that did not build it
    assert send(7, "", 0.8) == [0.8, 0.8, 0.8]


def test_other_inputs_do_not_replace_the_callers(db):
    store(db, record := built("m", "2026-01-01", "file"))
    for day, (snr_db, source, agrees) in enumerate(
        [
            (40, "generated", True),
            (2, "caller", False),
            (40, "generated", False),
            (40, "representative_dataset", False),
            (40, "caller", True),
        ],
        2,
    ):
        attach(db, compared("file", f"2026-01-0{day}", snr_db, source))
        assert latest(db)[record.id].comparison.message.comparison.agrees is agrees


@pytest.mark.parametrize("spell", [str, str.upper, lambda text: text.replace("-", "")])
@pytest.mark.parametrize("prefix", ["", "sha256:"])
def test_an_attachment_comes_back_as_it_was_sent(db, spell, prefix):
    store(db, record := built("m", "2026-01-01", "file"))
    sent = [tried(("file", "graph"), "cpu"), tried(record, "gpu"), tried(("", "in file"), "micro")]
    sent[1].file_hash = sha("file")
    for each in sent:
        each.project, each.id = "default", spell(each.id)
        each.file_hash = each.file_hash and prefix + spell(each.file_hash)
    attach(db, *sent)
    found = latest(db)[record.id].trials
    assert [found[each.trial.target].message for each in sent] == sent
    assert [found[each.trial.target].id for each in sent] == [str(uuid.UUID(a.id)) for a in sent]


@pytest.mark.parametrize("by_an_earlier_release", [False, True])
def test_a_file_is_found_by_a_hash_that_was_sent_in_capitals(db, by_an_earlier_release):
    record = built("m", "2026-01-01", "file")
    record.log.model_hash = sha("file").upper()
    store(db, record)
    attach(db, tried("file", "gpu"))
    if by_an_earlier_release:
        with db.write() as connection:
            connection.execute(update(conversions).values(file_hash=None))
        rebuild(db)  # as its migration does
    assert set(latest(db)[record.id].trials) == {"gpu"}
    with reading(db) as selection:
        assert [each.hash for each in list_conversions(selection, sha("file"))] == [
            sha("file").upper()
        ]


def test_a_body_does_not_repeat_the_id_and_hashes(db):
    attach(db, tried(("file", "graph"), "cpu"))
    with db.read() as connection:
        assert len(connection.scalar(select(attachments.c.body))) < 32


def from_the_index(selection):
    records = matching(selection)
    rows, places, summaries = read_tried(selection, records)
    facts = records.facts()
    found = [(facts[row][:2], summaries[place]) for row, place in zip(rows, places, strict=True)]
    assert len(set(found)) == len(found)
    return set(found)


def from_the_rules(selection):
    found = read_latest(selection, whole(selection, matching(selection).facts())).items()
    return {(f[:2], summary_of(t.message.trial)) for f, it in found for t in it.trials.values()}


@pytest.mark.parametrize("seed", range(4))
def test_the_index_follows_the_trials_that_another_process_adds_and_deletes(db, database_url, seed):
    random, start, records, seen = Random(seed), at("2026-01-01"), [], 0
    pick = random.choice

    def when():
        return start + random.randrange(40 * DAY)

    def convert():
        for _ in range(4):
            file, ci = pick("abcdef"), {"commit": pick("123") * 40}
            records.append(
                built(pick("mn"), when(), file, file < "d" and "x", project=pick("pq"), ci=ci)
            )
        store(other, *records[-4:])

    def try_some():
        for _ in range(6):
            to = pick([*records[-1:], pick("abcdef"), (pick("abz"), "x")])
            trial = tried(to, pick(["cpu", "gpu"]), when(), *pick([(), (), ["ADD:no"]]))
            trial.project, trial.commit = (
                trial.project or pick("pq"),
                pick(["", "1" * 40, "2" * 40]),
            )
            attach(other, trial)

    changes = [convert, try_some] * 4 + [
        lambda: prune(other, when() - 20 * DAY),
        lambda: delete_model(other, pick("pq"), pick("mn")),
        lambda: delete_project(other, pick("pq")),
    ]
    with Database(database_url) as other:
        for _ in range(16):
            with contextlib.suppress(NotFound):
                pick(changes)()
            with reading(db, until=pick([None, None, when()])) as selection:
                wanted = from_the_rules(selection)
                assert from_the_index(selection) == wanted
                seen += len(wanted)
    assert seen > 10
    assert not verify(db).problems


def test_trials_that_agree_are_counted_without_reading_them_again(db):
    store(db, *(built(f"m{n}", "2026-01-01", f"file {n % 3}") for n in range(9)))
    attach(db, *(tried(f"file {n % 3}", "gpu", "2026-01-02", "ADD") for n in range(9)))
    statements = []
    for _ in range(2):
        with reading(db) as selection:
            statements.clear()
            event.listen(
                selection.connection, "before_cursor_execute", lambda *it: statements.append(it[2])
            )
            assert len(from_the_index(selection)) == 9
    assert statements
    assert not [each for each in statements if "FROM attachments" in each]
