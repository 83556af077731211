"""A running demo, records full of markup, and a reader of pages."""

import csv
import io
import os
import subprocess
import sys
from contextlib import contextmanager
from html.parser import HTMLParser

from convlog.store.schema import times
from convlog.wire.messages import CheckResult, CiContext, Failure, Finding, Output
from tests.support.records import converted, failed, log_of
from tests.support.service import WAIT_SECONDS

MARKUP = """<script>alert(1)</script><img src=x onerror=alert(2)>"'<b>%{y}</b>&amp;"""


@contextmanager
def running_demo(**env):
    """Yields the process, what it printed, and its address."""
    command = [sys.executable, "-m", "convlog", "demo", "--port", "0", "--grpc-port", "0"]
    with subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = ""
            while "Ctrl-C" not in printed:
                line = demo.stdout.readline()
                assert line, f"the demo ended after printing:\n{printed}"
                printed += line
            yield demo, printed, printed.partition("Dashboard:")[2].split()[0]
        finally:
            demo.terminate()
            try:
                demo.wait(WAIT_SECONDS)
            finally:
                demo.kill()


def csv_rows(text):
    """A download of the dashboard's, as a spreadsheet shows it."""
    rows = csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline=""))
    return [{key: cell.removesuffix("\t") for key, cell in row.items()} for row in rows]


def days_ago(days):
    return times.now() - int(days * times.DAY)


def marked_up():
    """A model that converts, fails, is fixed and fails again, with markup in every field."""
    shared = {
        "project": MARKUP,
        "converter": MARKUP,
        "tags": {MARKUP: MARKUP},
        "ci": CiContext(commit=MARKUP, branch=MARKUP, job_url="javascript:alert(3)"),
        "source_log": log_of(MARKUP),
    }

    def good(days, variant, version):
        findings = [Finding(code=MARKUP, message=MARKUP)]
        return converted(
            *(MARKUP, days_ago(days), "ADD", MARKUP),
            version=version,
            output=Output(variant=variant, size_bytes=9, quantization=MARKUP, findings=findings),
            options={MARKUP: MARKUP + version},
            checks=[CheckResult(name=MARKUP, message=MARKUP)],
            **shared,
        )

    def bad(days):
        blockers = [{"op": MARKUP, "data_type": MARKUP}]
        failure = Failure(cause=MARKUP, message=MARKUP, fingerprint="<img>", blockers=blockers)
        return failed(MARKUP, days_ago(days), failure=failure, version=MARKUP, **shared)

    return [good(4, "<i>one</i>", "1"), bad(3), good(2, "<a href=/x>two</a>", MARKUP), bad(1)]


class Page(HTMLParser):
    """A page's elements, as (tag, attributes), and its text."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._text.append(data)

    @property
    def text(self):
        return " ".join(" ".join(self._text).split())

    @property
    def links(self):
        return [attrs["href"] for tag, attrs in self.elements if tag == "a" and "href" in attrs]
