"""Work is counted in SQLite's own steps, which a busy machine does not change."""

from itertools import count, islice

from convlog.cli.admin.database import open_database
from convlog.store.maintenance.warming import warm_up
from convlog.store.questions.declare import Paging
from convlog.store.questions.models import list_models
from convlog.store.reading.selection import reading
from tests.support.records import converted, store


def steps(folder, records, work):
    counter = count()
    with open_database(str(folder / f"{len(records)}.db")) as db:
        store(db, *records)
        warm_up(db)
        with reading(db) as selection:
            driver = selection.connection.connection.driver_connection
            driver.set_progress_handler(lambda: next(counter) < 0, 10)
            work(selection)
    return next(counter)


def test_a_page_of_models_costs_the_same_however_many_there_are(tmp_path):
    def page(selection):
        rows = list_models(selection, paging=Paging(("default", "m0050", ""), 11))
        assert len(list(islice(rows, 10))) == 10

    few, many = (
        steps(tmp_path, [converted(f"m{n:04}", 1, "ADD") for n in range(size)], page)
        for size in (100, 2_000)
    )
    assert many < 2 * few
