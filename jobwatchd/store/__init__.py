"""The only code that knows SQL. Every statement must run on SQLite 3.26."""

from sqlalchemy import Connection

# Other layers only pass a connection on, to group several calls into one transaction.
__all__ = ["Connection"]
