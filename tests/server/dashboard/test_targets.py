"""The Targets page, and attachments on the pages of a conversion and of a model."""

import json

from tests.support.attachments import attach, attachment, built, compared, measured, tried
from tests.support.dashboard import MARKUP, days_ago
from tests.support.pages import read
from tests.support.records import store


def test_what_was_not_tried_is_no_pass_and_a_count_leads_to_its_outputs(api):
    db = api.app.state.backend.db
    new = built("a", days_ago(1), "new")
    store(db, built("a", days_ago(2), "old"), new, *(built(m, days_ago(90), m) for m in "bc"))
    assert "No trials match" in read(api, "/targets").text
    attach(db, tried("old", "gpu"), tried("b", "gpu", 0, "SHAPE:dynamic", ops=2, accelerated_ops=1))
    attach(db, tried("c", "gpu", loads=None))
    page = read(api, "/targets")
    assert "gpu 1 of 3 load 1 unknown · 1 not tried" in page.text
    assert "a int8 Not tried b int8 Loads 1 of 2 ops accelerated c int8 Unknown" in page.text
    for part, model in (("result=not_tried", "a"), ("op=SHAPE", "b")):
        narrowed = read(api, next(href for href in page.links if part in href)).text
        assert "1 output" in narrowed
        assert f"Model gpu {model} int8" in narrowed
    assert "gpu Not tried" in read(api, f"/conversions/{new.id}").text


def test_a_target_is_not_missed_for_a_format_that_it_does_not_take(api):
    db = api.app.state.backend.db
    onnx = built("b", days_ago(1), "b")
    onnx.output.format = "onnx"
    store(db, built("a", days_ago(1), "a"), onnx)
    attach(db, tried("a", "gpu"), tried("b", "onnxruntime"))
    assert "Loads Not for its format b int8 Not for its format Loads" in read(api, "/targets").text
    assert "Not tried" not in read(api, f"/conversions/{onnx.id}").text


def test_a_comparison_says_where_its_inputs_came_from(api):
    db = api.app.state.backend.db
    store(db, record := built("m", days_ago(1), "file"))
    for comparison, said, has_caveat in (
        (compared(record), "Agrees , on generated inputs", True),
        (attachment(record, comparison={}), "Unknown , on inputs of unknown origin", True),
        (compared(record, 0, 3, "caller"), "Does not agree , on the team's own inputs", False),
    ):
        attach(db, comparison)
        text = read(api, f"/conversions/{record.id}").text
        assert said in text
        assert ("expose a wrong calibration" in text) == has_caveat


def test_a_models_figures_are_plotted_for_each_variant_on_one_branch(api):
    db = api.app.state.backend.db
    old, new = (built("m", days_ago(days), str(days), ci={"branch": "main"}) for days in (3, 1))
    floats = built("m", days_ago(2), "floats", variant="float32")
    elsewhere = built("m", days_ago(0.5), "fix", ci={"branch": "fix"})
    store(db, old, new, floats, elsewhere)
    for record, arena in ((old, 100), (new, 200), (floats, 900), (elsewhere, 1)):
        attach(db, tried(record, "micro", arena_bytes=arena))
    attach(db, compared(new, snr_db=-3), measured(old, accuracy=0.91234))
    page = read(api, "/projects/default/models/m")
    charts = {
        attrs["aria-label"]: {s["name"]: s["y"] for s in json.loads(attrs["data-chart"])["series"]}
        for _, attrs in page.elements
        if "data-chart" in attrs
    }
    assert charts["Arena over time"] == {"int8": [100, 200], "float32": [900]}
    assert charts["Lowest SNR over time"] == {"int8": [-3]}
    assert charts["accuracy over time"] == {"int8": [0.91234]}


def test_markup_stays_text(api):
    db = api.app.state.backend.db
    store(db, record := built("m", days_ago(1), "file"))
    error = {"cause": MARKUP, "message": MARKUP, "blockers": [{"op": MARKUP}]}
    layer = {"op": MARKUP}
    comparison = {"outputs": [{"name": MARKUP}], "layers": [layer], "first_divergence": layer}
    attach(
        db,
        tried(record, MARKUP, 0, f"{MARKUP}:{MARKUP}", runtime=MARKUP, host_latency_ms=1),
        tried(record, "cpu", loads=False, error=error),
        attachment(record, comparison=comparison),
        measured(record, 0, MARKUP, **{MARKUP: 1e300}),
    )
    for url in ("/targets", f"/conversions/{record.id}", "/projects/default/models/m"):
        page = read(api, url)
        assert MARKUP in page.text
        assert not any(tag == "img" or "onerror" in attrs for tag, attrs in page.elements)


def test_a_compiler_is_not_said_to_load_a_model(api):
    db = api.app.state.backend.db
    store(db, built("a", days_ago(1), "a"))
    attach(db, tried("a", "ethos-u55-128"))
    assert "a int8 Compiles" in read(api, "/targets").text


def test_a_target_that_no_trial_has_is_named(api):
    db = api.app.state.backend.db
    store(db, built("a", days_ago(1), "a"))
    attach(db, tried("a", "gpu"))
    for asked in ("gpi", "gpu,gpi"):
        text = read(api, f"/targets?target={asked}").text
        assert "No trial has the target gpi . There are trials on gpu" in text
        assert "not tried" not in text.lower()
    assert "1 of 1 load" in read(api, "/targets?target=GPU").text
