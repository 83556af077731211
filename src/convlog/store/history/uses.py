"""The records whose ops count, on either side of the conversion."""

from convlog.store.columns.frame import Frame
from convlog.store.history.lines import History, active_lines
from convlog.store.reading.matching import matching
from convlog.store.reading.selection import Selection
from convlog.store.writing.graphs import OpKind


def counted(selection: Selection, kind: OpKind | None, latest: bool, history: History) -> Frame:
    """A failed conversion has source ops only, so a line's latest output may be an older one."""
    if not latest:
        return matching(selection)
    return active_lines(selection, history).records("finished" if kind == "source" else "outputs")


def on_side(kind: OpKind | None, column: str = "mix_id") -> str:
    return f"source_{column}" if kind == "source" else column
