"""Events read state in their own way, which must give what the questions do."""

from random import Random

import pytest

from convlog.store.events.lines import Lines
from convlog.store.history.lines import read_lines
from convlog.store.managed.projects import change_settings
from convlog.store.reading.selection import reading
from convlog.store.schema import tables
from tests.support.histories import deliver, one_sent


def state(line):
    return frozenset(line.outputs), frozenset(line.open_failures)


@pytest.mark.parametrize("seed", range(6))
def test_events_and_questions_agree_on_state(db, seed):
    random = Random(seed)
    deliver(db, list({one_sent(random): None for _ in range(80)}), random)
    change_settings(db, "p", default_branch=[None, "dev"][seed % 2], ci_only=seed > 2)
    with reading(db) as selection:
        lines = read_lines(selection, "all")
        wanted = lines.at(lines.numbers)
        found = Lines(selection).of(selection.names(tables.models))
    assert len(found) == len(wanted) > 5
    assert set(map(state, found)) == set(map(state, wanted))
