"""A message: JSON for a webhook, and the same as plain text for people."""

import json
import re
import secrets
from collections import Counter
from typing import Any

from convlog.store.events.event import EVENT_JSON, Event
from convlog.store.history.occurrences import read_occurrences
from convlog.store.reading.selection import Selection
from convlog.store.schema import identity, times

MAX_EVENTS = 1_000
MAX_EVENTS_BYTES = 900_000  # nginx takes 1 MiB unless told otherwise
MAX_LINES = 8
MAX_LINE_CHARS = 200  # With the above, within Discord's 2,000.

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Chat services act on @everyone, <!channel>, [text](address) and bare addresses, in plain text too.
_ACTIVE = re.compile(r"@|<|\](?=\()|:(?=//)")
_ZERO_WIDTH_SPACE = "\u200b"


def compose(selection: Selection, events: list[Event]) -> str:
    """Takes the events oldest first."""
    shown, room = [], MAX_EVENTS_BYTES
    models = _models_stopped(selection, events[:MAX_EVENTS])
    for event in events[:MAX_EVENTS]:
        item = EVENT_JSON.dump_python(event, mode="json")
        item["models"] = models.get((event.project, event.fingerprint), 1)
        if (room := room - len(json.dumps(item))) < 0:
            break
        shown.append(item)
    return _envelope("events", events, shown)


def message_for_test() -> str:
    return _envelope("test", [], [])


def id_of(message: str) -> str:
    return str(json.loads(message)["id"])


def as_text(message: str, service_url: str) -> tuple[str, str]:
    """A title, which has none of users' text, and a body."""
    data = json.loads(message)["data"]
    count, events = data["count"], data["events"][:MAX_LINES]
    if not count:
        return "convlog: a test", f"Alerts from {service_url} will arrive here."
    lines = [_line(event) for event in events]
    if count > len(events):
        lines.append(f"... and {count - len(events):,} more")
    title = f"convlog: {count:,} {'event' if count == 1 else 'events'} on the default branch"
    return title, "\n".join([*lines, f"{service_url}/#events"])


def _line(event: dict[str, Any]) -> str:
    text = f"{event['project']}: {event['summary']}"
    text = text if len(text) <= MAX_LINE_CHARS else text[: MAX_LINE_CHARS - 3] + "..."
    notes = [f"{event['models']:,} models in all"] * (event["models"] > 1)
    notes += [f"commit {event['commit'][:8]}"] if event["commit"] else []
    text += f" [{', '.join(notes)}]" if notes else ""
    return _ACTIVE.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", _CONTROL.sub(" ", text))


def _envelope(kind: str, events: list[Event], shown: list[Any]) -> str:
    types = Counter(event.type for event in events)
    return json.dumps(
        {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": f"convlog.{kind}",
            "timestamp": times.to_datetime(times.now()).isoformat(),
            "data": {"count": len(events), "types": types, "events": shown},
        }
    )


def _models_stopped(selection: Selection, events: list[Event]) -> dict[tuple[str, Any], int]:
    """By project and fingerprint. A run has usually broken more since its first failure."""
    counts = {}
    for project in {event.project for event in events if event.fingerprint}:
        marks = (e.fingerprint for e in events if e.project == project)
        ids = {identity.failure_id(mark): mark for mark in marks if mark}
        # Models that it still stops are listed whatever the period, so no others need counting.
        chosen = selection.where(project=[project], since=selection.now).only(failure_id=[*ids])
        found = read_occurrences(chosen, "all")
        for id_, mark in ids.items():
            stopped = found[id_].open if id_ in found else ()
            counts[project, mark] = len({each.model_id for each in stopped})
    return counts
