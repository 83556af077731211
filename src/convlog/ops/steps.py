"""A log's ops, one by one."""

from dataclasses import dataclass
from itertools import zip_longest

from convlog.wire.messages import TocoConversionLog
from convlog.wire.text import clean


@dataclass(frozen=True, slots=True)
class Step:
    number: int
    op: str
    signature: str


def steps_of(log: TocoConversionLog) -> list[Step]:
    listed = zip_longest(map(clean, log.op_list), map(clean, log.op_signatures), fillvalue="")
    return [Step(number, *op) for number, op in enumerate(listed)]
