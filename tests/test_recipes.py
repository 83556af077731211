"""The recipes of docs/recipes.md, as they are written, on the demo's records."""

import json
import re
import textwrap
from collections import Counter
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
import requests
from psycopg.rows import dict_row
from psycopg.sql import quote

import convlog
from convlog.demo.attachments import attachments
from convlog.demo.records import records
from convlog.store.schema import times
from tests.support.converters import run
from tests.support.needs import DATA, ROOT, env_python
from tests.support.service import Service

PAGE = (ROOT / "docs" / "recipes.md").read_text()
PANDAS, MLFLOW = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
[ROLE] = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
DASHBOARD = json.loads((ROOT / "examples" / "grafana.json").read_text())
PANELS = {panel["title"]: panel["targets"][0] for panel in DASHBOARD["panels"]}

NOW = datetime.now(UTC)
PERIOD = {"since": NOW - timedelta(days=30), "until": NOW - timedelta(days=1)}


@pytest.fixture(scope="module")
def demo(postgres):
    with (
        postgres.database() as url,
        Service(url) as service,
        convlog.Client(service.url) as client,
    ):
        conversions = list(records(times.now()))
        assert not client.send([*conversions, *attachments(conversions)]).rejected
        yield service, client


@pytest.fixture(scope="module")
def grafana(demo):
    """A connection with the page's role."""
    url = demo[0].database
    with psycopg.connect(url) as owner:
        owner.execute(ROLE)
    with psycopg.connect(url, user="grafana", autocommit=True, row_factory=dict_row) as connection:
        yield connection


def expanded(query, variables):
    """As Grafana's PostgreSQL data source sends it."""
    since, until = (quote(time.isoformat()) for time in PERIOD.values())
    query = re.sub(r"\$__timeFilter\((\w+)\)", rf"\1 BETWEEN {since} AND {until}", query)
    day = r'floor(extract(epoch from \1)/86400)*86400 AS "time"'
    query = re.sub(r"\$__timeGroupAlias\((\w+), '1d'\)", day, query)
    return re.sub(
        r"\$(\w+)|\$\{(\w+):sqlstring\}",
        lambda found: ",".join(map(quote, variables[found[1] or found[2]])),
        query,
    )


def panels(grafana, **chosen):
    """Each panel's rows, with every variable at "All" but those chosen."""
    variables = {}
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            name, rows = variable["name"], grafana.execute(expanded(variable["query"], variables))
            variables[name] = [value for row in rows for value in row.values()]
            if name in chosen:
                assert chosen[name] in variables[name]
                variables[name] = [chosen[name]]
    return {
        title: grafana.execute(expanded(target["rawSql"], variables)).fetchall()
        for title, target in PANELS.items()
    }


def test_every_panel_has_rows_in_the_shape_that_grafana_needs(grafana):
    for title, rows in panels(grafana, model="person-detector").items():
        assert rows, title
        if PANELS[title]["format"] == "time_series":
            assert list(rows[0]) == ["time", "metric", "value"]
            assert rows == sorted(rows, key=lambda row: row["time"])


@pytest.mark.parametrize("chosen", [{}, {"project": "vision", "branch": "main"}])
def test_the_counts_are_those_of_rest(grafana, demo, chosen):
    client, shown, filters = demo[1], panels(grafana, **chosen), PERIOD | chosen
    summary = client.summary(**filters)
    assert shown["Conversions"] == [{"conversions": summary["conversions"]}]
    rate = float(shown["Success rate"][0]["success_rate"])
    assert rate == pytest.approx(summary["success_rate"], abs=1e-4)

    by_status = Counter()
    for row in shown["Outcomes by day"]:
        by_status[row["metric"]] += row["value"]
    assert by_status == Counter(each["status"] for each in client.conversions(**filters))

    def picked(rows, *columns):
        return {tuple(row[column] for column in columns) for row in rows}

    columns = ("op", "kind", "models", "occurrences")
    ops = client.ops(sort="models", **filters)
    assert picked(shown["Top ops"], *columns) <= picked(ops, *columns)
    assert [row["models"] for row in shown["Top ops"]] == [row["models"] for row in ops[:50]]
    columns = ("converter", "converter_version", "conversions")
    versions = client.converters(**filters)
    assert picked(shown["Converter versions"], *columns) == picked(versions, *columns)
    blockers = (
        each for group in client.failures(**{"branch": "*"} | filters) for each in group["blockers"]
    )
    assert picked(shown["Blockers in the period"], "op") == picked(blockers, "op")


def test_one_models_figures_are_those_of_rest(grafana, demo):
    chosen = {"project": "vision", "branch": "main", "model": "person-detector"}
    client, shown, filters = demo[1], panels(grafana, **chosen), PERIOD | chosen

    def values(rows, column="value"):
        return sorted(row[column] for row in rows)

    outputs = client.conversions(status="succeeded", **filters)
    assert values(shown["Size of $model"]) == values(outputs, "size_bytes")
    assert values(shown["Measurements of $model"]) == values(client.measurements(**filters))
    assert {
        (row["variant"], row["target"]): "loads" if row["loads"] else "fails"
        for row in shown["Last trials of $model"]
    } == {
        (row["variant"], row["target"]): row["result"]
        for row in client.trials(**filters)
        if row["result"] != "not_tried"
    }


def test_the_role_reads_only_the_views(grafana):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        grafana.execute("SELECT * FROM tokens")


def test_pandas(demo, monkeypatch):
    service, client = demo
    monkeypatch.setenv("CONVLOG_URL", service.url)
    exec(PANDAS, names := {})

    filters = {"project": "vision", "branch": "main"}
    assert names["outcomes"]["failed"].sum() == client.summary(**filters)["failed"] > 0
    newest, *_, oldest = client.conversions(model="person-detector", variant="int8", **filters)
    sizes = names["sizes"].loc["person-detector", "int8"]
    assert list(sizes) == [oldest["size_bytes"], newest["size_bytes"]]


def test_mlflow(service, tmp_path):
    env_python("mlflow")
    converter = f"""
        from pathlib import Path
        from types import SimpleNamespace
        model = Path({str(DATA / "tflite" / "tf221_float_cnn.tflite")!r})
        converter = SimpleNamespace(convert=model.read_bytes)
    """
    script = textwrap.dedent(converter) + MLFLOW.replace("http://127.0.0.1:8470", service.url)
    script += "done = mlflow.last_active_run()\n"
    script += "print(done.info.run_id, done.data.tags['convlog.conversion'], convlog.flush())"
    private = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
    done = run("mlflow", ["python", "-c", script], tmp_path, service.url, **private)
    assert done.returncode == 0, done.stderr

    run_id, page, _ = done.stdout.split()
    with convlog.Client(service.url) as client:
        [record] = client.conversions(tag=f"mlflow.run={run_id}")
    assert page == f"{service.url}/conversions/{record['id']}"
    assert run_id in requests.get(page).text
