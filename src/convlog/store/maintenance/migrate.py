"""Brings a database's schema up to this release."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, exc, inspect

from convlog.errors import ConvlogError
from convlog.store.engine import locks
from convlog.store.engine.database import Database
from convlog.store.maintenance import rebuild
from convlog.store.schema.tables import REVISION

if TYPE_CHECKING:
    from alembic.config import Config

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel carries a copy. An editable install reads the repository's own.
_SHIPPED = _PACKAGE / "_migrations"
MIGRATIONS = _SHIPPED if _SHIPPED.is_dir() else _PACKAGE.parents[1] / "migrations"

log = logging.getLogger(__name__)


def stored_revision(db: Database, connection: Connection) -> str | None:
    """None if convlog has never used the database."""
    schema = inspect(connection)
    if not schema.has_table("alembic_version"):
        return None
    # The revision alone cannot tell: other applications number theirs 0001 and 0002 too.
    if not all(map(schema.has_table, ("conversions", "tokens", "runtimes"))):
        raise ConvlogError(
            f"{db}: its alembic_version table is another application's;"
            " give convlog a database of its own. The database was not changed"
        )
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def upgrade(db: Database) -> str:
    """Migrate if need be, in one transaction, and return the revision."""

    def revision(connection: Connection) -> str | None:
        found = stored_revision(db, connection)
        if found is not None and found != REVISION and found not in _revisions():
            raise ConvlogError(
                f"{db}: its schema ({found}) is newer than this convlog's ({REVISION});"
                " upgrade convlog. The database was not changed"
            )
        return found

    with db.read() as connection:
        if revision(connection) == REVISION and not rebuild.has_stale_runtimes(connection):
            return REVISION
    try:
        with db.write() as connection:
            locks.hold_schema(connection)
            # Another replica may have done it while this one waited.
            if (found := revision(connection)) != REVISION:
                if found:
                    log.warning("migrating from revision %s to %s", found, REVISION)
                _migrate(connection)
                if found:
                    rebuild.derive(connection)
            rebuild.refresh_runtimes(connection)
    except exc.ProgrammingError as error:
        reason = str(error.orig).partition("\n")[0]
        raise ConvlogError(f"{db}: cannot create convlog's tables: {reason}") from error
    return REVISION


# Alembic takes 9 MB, so it is imported only for a database that is not up to date.
def _config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def _revisions() -> list[str]:
    from alembic.script import ScriptDirectory

    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def _migrate(connection: Connection) -> None:
    from alembic import command

    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
