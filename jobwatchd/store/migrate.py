"""Running the migrations. Alembic is slow to import, so this is loaded only when one is due."""

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection


def upgrade(connection: Connection) -> None:
    """Runs inside the caller's transaction, so that a failed or racing migration leaves nothing behind."""
    config = Config()
    config.set_main_option("script_location", "jobwatchd:data/migrations")
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
