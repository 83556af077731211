"""What a release offered over REST and on the command line is still there.

tools/generate_stored.py writes each release's surface.json.
"""

import json

import pytest

from tests.support.needs import DATA
from tests.support.surface import surface


@pytest.mark.parametrize(
    "file", sorted(DATA.glob("stored/*/surface.json")), ids=lambda file: file.parent.name
)
def test_its_routes_ids_fields_and_flags_stay(file):
    then, now = json.loads(file.read_text()), surface()
    for name, parameters in then["parameters"].items():
        assert set(parameters) <= set(now["parameters"][name]), name
    # New fields come last, since a CSV's columns may be read by their places.
    for name, fields in then["fields"].items():
        if name in then["listed"]:
            assert now["fields"][name][: len(fields)] == fields, name
        assert set(fields) <= set(now["fields"][name]), name
