import pytest

from convlog.store.questions import signatures
from convlog.store.questions.one_op import op_models
from convlog.store.questions.ops import list_ops
from convlog.store.reading import mixes
from convlog.store.reading import selection as selections
from convlog.store.reading.cache import ContentCache
from convlog.store.reading.selection import reading
from tests.support.records import converted, op, store


@pytest.mark.parametrize("room", [0, 4, 1_000])
def test_answers_are_the_same_whatever_fits_in_the_cache(db, monkeypatch, room):
    store(db, *(converted(f"m{n % 3}", n + 1, *[op("ADD", width=n)] * (n + 1)) for n in range(9)))
    monkeypatch.setattr(signatures, "GRAPHS_PER_STATEMENT", 2)
    for module in (mixes, signatures):
        monkeypatch.setattr(module, "_cache", ContentCache(room, lambda _: 1))
    for _ in range(2):
        with reading(db) as selection:
            [add] = list_ops(selection)
            found = signatures.op_signatures(selection, "ADD")
        assert (add.occurrences, add.conversions, add.models) == (45, 9, 3)
        assert [each.occurrences for each in found] == list(range(9, 0, -1))


@pytest.mark.parametrize("room", [0, 2, 1_000])
def test_models_have_their_own_projects_names_whatever_fits(db, monkeypatch, room):
    models = [(project, model) for project in "pq" for model in "ab"]
    store(db, *(converted(model, 1, "ADD", project=project) for project, model in models))
    monkeypatch.setattr(selections, "_model_names", ContentCache(room, lambda _: 1))
    for projects in (["q"], ["p", "q"], ["p"]):
        with reading(db, project=projects) as selection:
            found = [(each.project, each.model) for each in op_models(selection, "ADD")]
        assert found == [each for each in models if each[0] in projects]
