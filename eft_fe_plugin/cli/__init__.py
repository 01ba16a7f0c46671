"""The ``eft-fe`` command: arguments, progress and messages."""

from eft_fe_plugin.cli.commands import main

__all__ = ["main"]
