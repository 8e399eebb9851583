"""Errors that say whose fault it is."""


class InfoldError(Exception):
    """Something the user can mend. The message names the cause, and the CLI prints it as one line."""


class SettingError(InfoldError, ValueError):
    """A flag, variable or settings file holds a value that infold cannot use."""


class UnfoldError(InfoldError, LookupError):
    """An unfold named an id that is not in the store, or lines that its original does not have."""


class StoreError(InfoldError):
    """The store cannot be opened, read or written."""
