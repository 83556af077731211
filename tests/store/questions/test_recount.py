"""Every question equals a plain recount, for any history, order, batching, pruning and filter.

More finds more: CONVLOG_TEST_EXAMPLES=200 make test ARGS='-k recount'
"""

import os
from dataclasses import replace
from random import Random

import pytest

from convlog.runtimes.profiles import Profile
from convlog.store.maintenance.rebuild import rebuild
from convlog.store.maintenance.retention import prune
from convlog.store.managed.projects import change_settings
from convlog.store.managed.runtimes import save_runtime
from convlog.store.reading.filters import FILTERS
from convlog.store.reading.selection import reading
from convlog.store.schema.times import DAY
from tests.store.questions.recount_attachments import (
    after_pruning,
    check_attachments,
    some_attached,
)
from tests.store.questions.recount_failures import check_blockers, check_failures
from tests.store.questions.recount_records import (
    check_converters,
    check_models,
    check_ops,
    check_records,
    check_summary,
    check_upgrade,
)
from tests.support import records as make
from tests.support.attachments import attach
from tests.support.histories import NOW, VALUES, deliver, moment, one_sent, some_filters
from tests.support.recount import Recount

HISTORIES = int(os.environ.get("CONVLOG_TEST_EXAMPLES", "8"))
FILTERS_PER_HISTORY = 10
# Lowered, these take a short history down the paths of a long one.
LIMITS = (
    "columns.frame.MAX_COUNTERS",
    "columns.blocks.BUSY_DAY",
    "columns.blocks.ROWS_PER_FETCH",
    "columns.line_rows.ROWS_PER_STATEMENT",
    "engine.sql.MAX_LISTED_IDS",
    "questions.measurements.FACTS_AT_A_TIME",
    "reading.attached.MAX_FILTER_BITS",
    "reading.attached.ROWS_AT_A_TIME",
    "questions.standings.MODELS_AT_A_TIME",
    "questions.trials.ROWS_AT_A_TIME",
    "questions.verdicts.ROWS_AT_A_TIME",
    "history.state.ROWS_AT_A_TIME",
    "history.numbering.ROWS_AT_A_TIME",
    "history.occurrences.FIRST_LOOK",
    "columns.blocks.DAYS_PER_BLOCK",
    "questions.upgrades.ROWS_AT_A_TIME",
)
SMALL = Profile("small", "", {"ADD": frozenset([1])}, custom_ops=frozenset(["Warp"]))


def test_the_recount_knows_every_filter():
    assert {*VALUES, "since", "until"} == FILTERS.keys()


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_every_question_equals_a_recount(db, seed, monkeypatch):
    if seed % 8 in (1, 2, 4, 7):
        for limit in LIMITS:
            monkeypatch.setattr(f"convlog.store.{limit}", 3)
    random = Random(seed)
    branches = random.choice([("", "main", "main", "fix", "dev"), ("", "dev", "dev", "fix")])
    ever = list({one_sent(random, branches): None for _ in range(random.choice([30, 80, 160]))})
    early, late = ever[10:], ever[:10]
    ids, kept = deliver(db, early, random), early
    attached = some_attached(Random(seed), early)
    attach(db, *(each.message(ids) for each in attached))
    save_runtime(db, SMALL, None)
    if seed % 2:
        before = moment(random) - 10 * DAY
        kept = [each for each in early if each.ts >= before]
        assert prune(db, before) == len(early) - len(kept)
        attached = after_pruning(attached, early, kept, before)
    # Some of these are older than what was pruned.
    ids, kept = ids | deliver(db, late, random), kept + late
    choices = {
        "default_branch": [None, "dev"],
        "inactive_days": [None, 9],
        "ci_only": [False, True],
    }
    settings = {"p": {name: random.choice(values) for name, values in choices.items()}}
    change_settings(db, "p", **settings["p"])
    if seed % 3 == 0:
        rebuild(db)

    pin = None
    if seed % 4 == 2:
        with reading(db) as selection:
            pin = selection.last_batch()
        # A later page of a list must not count these. First-seen dates are not pinned.
        again = [replace(each, ts=each.ts + 1 + random.randrange(9) * DAY) for each in kept[:12]]
        make.store(db, *(each.record() for each in again))

    for by in [{}, *(some_filters(random) for _ in range(FILTERS_PER_HISTORY - 1))]:
        history, recount = (
            random.choice(["matching", "all"]),
            Recount(ever, kept, settings, by, ids),
        )
        print(by, history, settings)  # pytest shows it if a check fails
        with reading(db, now=NOW, as_of=pin, **by) as selection:
            check_ops(selection, recount, history, latest=random.random() < 0.5)
            check_failures(selection, recount, history)
            check_attachments(selection, recount, history, attached)
            for check in (
                *(check_summary, check_records, check_models),
                *(check_blockers, check_converters, check_upgrade),
            ):
                check(selection, recount, history)
