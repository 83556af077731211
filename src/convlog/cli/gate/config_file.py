"""Finds and reads the gate's settings."""

import sys
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from convlog.checks.gate.config import Config, known_keys, parse_acceptances, parse_config
from convlog.cli.gate import history
from convlog.client.service import Client
from convlog.errors import ConvlogError, FormatError, ServiceError
from convlog.runtimes import profiles
from convlog.runtimes.profiles import Profile

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PYPROJECT = "pyproject.toml"
MAX_BYTES = 1 << 20


class ConfigFile(NamedTuple):
    settings: Config
    path: Path | None = None


def load(given: Path | None, connection: dict[str, Any]) -> ConfigFile:
    for path in [given] if given else _pyprojects():
        try:
            with path.open("rb") as file:
                table = _gate_table(file.read(MAX_BYTES + 1), path)
            if table is not None:
                return ConfigFile(_parse(table, path, connection), path)
            if given:
                raise FormatError("it has no [tool.convlog.gate]")
        except ServiceError:
            raise
        except ConvlogError as error:
            raise FormatError(f"{path}: {error}") from error
    return ConfigFile(Config())


def without_merged_acceptances(config: ConfigFile, base: str) -> tuple[ConfigFile, list[str]]:
    """An entry that the base has too was for an earlier change. Also gives a note on each."""
    if not (config.path and config.settings.accepted):
        return config, []
    merged = []
    with suppress(FormatError):
        table = _gate_table(history.file_at(base, config.path), config.path)
        merged = list(parse_acceptances(table)) if isinstance(table, dict) else []
    own = [each for each in config.settings.accepted if each not in merged]
    notes = [
        f"The acceptance of {each.rule} for {each.model} is on the base already, and has lapsed."
        for each in config.settings.accepted
        if each in merged
    ]
    return config._replace(settings=replace(config.settings, accepted=own)), notes


def _pyprojects() -> list[Path]:
    """From the working folder up to the top of the checkout."""
    folders = [Path.cwd(), *Path.cwd().parents]
    top = next((i for i, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return [folder / PYPROJECT for folder in folders[: top + 1] if (folder / PYPROJECT).is_file()]


def _gate_table(data: bytes, path: Path) -> object | None:
    """A file of the gate's own may leave out `[tool.convlog.gate]`."""
    if len(data) > MAX_BYTES:
        raise FormatError(f"it is over the limit of {MAX_BYTES:,} bytes")
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"it is not TOML in UTF-8: {error}") from error
    if "tool" not in document and path.name != PYPROJECT:
        return document
    tools = document["tool"] if isinstance(document.get("tool"), dict) else {}
    # Other tools' tables are theirs, but one that is meant for the gate must not go unread.
    for prefix, tables in (("", document), ("tool.", tools)):
        for name in get_close_matches("convlog", tables, cutoff=0.8):
            is_gate = isinstance(tables[name], dict) and "gate" in tables[name]
            if is_gate and prefix + name != "tool.convlog":
                raise FormatError(f"[{prefix}{name}.gate]: did you mean [tool.convlog.gate]?")
    return known_keys(tools.get("convlog", {}), "tool.convlog.", ["gate"]).get("gate")


def _parse(table: object, path: Path, connection: dict[str, Any]) -> Config:
    @cache
    def profile(name: str) -> Profile:
        if name.lower().endswith(".json"):
            return profiles.read_profile(path.parent / name)
        if found := profiles.shipped().get(profiles.folded(name)):
            return found
        with Client(**connection) as client:
            return Profile.from_json(client.runtime(profiles.profile_name(name), whole=True))

    return parse_config(table, profile)
