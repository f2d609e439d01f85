"""The root of the exception tree, and what may be shown of other libraries' errors."""

import re

_QUOTED_COMMAND = re.compile(r"Command # \d+ \(.*\) of pipeline caused error: ", re.DOTALL)


class ForewarnError(Exception):
    """Base of every error that Forewarn raises on purpose. Its message is one readable line."""


class SettingsError(ForewarnError, ValueError):
    """A setting is unknown or has a value that it cannot take."""


class InvalidInput(ForewarnError, ValueError):
    """An argument or a file cannot be used as given."""


class Unavailable(ForewarnError):
    """A server or a model could not be reached in time."""


def cause_of(error: BaseException) -> str:
    """One line. redis-py quotes a refused command in full, and that holds somebody's text."""
    return _QUOTED_COMMAND.sub("", str(error)).partition("\n")[0]
