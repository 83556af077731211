"""A waiting record's file name: ADDRESS.PROJECT.ID.gz, or .attachment.gz for an attachment."""

import hashlib
import re

ATTACHMENT_SUFFIX = ".attachment.gz"

_NAME = re.compile(r"[0-9a-f]{16}\.[0-9a-f]{16}\.[0-9a-f-]{36}(\.attachment)?\.gz")


def key(text: str) -> str:
    """Stands for an address or a project in a file's name."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def file_name(url: str, project: str, record_id: str, suffix: str = ".gz") -> str:
    return f"{key(url)}.{key(project)}.{record_id}{suffix}"


def is_record(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def is_attachment(name: str) -> bool:
    return name.endswith(ATTACHMENT_SUFFIX)


def address_key(name: str) -> str:
    return name.split(".")[0]


def project_key(name: str) -> str:
    return name.split(".")[1]


def record_id(name: str) -> str:
    return name.split(".")[2]
