"""Errors that say whose fault it is."""


class InfoldError(Exception):
    """Something the user can mend. The message names the cause, and the CLI prints it as one line."""


class SettingError(InfoldError, ValueError):
    """A flag, variable or settings file holds a value that infold cannot use."""


class UnfoldError(InfoldError, LookupError):
    """An unfold named an id that is not in the store, or lines that its original does not have."""


class StoreError(InfoldError):
    """The store cannot be opened, read or written."""


def why_unreadable(error: Exception) -> str:
    """What is wrong with a file that the user wrote. Its text is not quoted, since it may hold a secret."""
    from tomllib import TOMLDecodeError

    if isinstance(error, UnicodeDecodeError):
        line = error.object.count(b"\n", 0, error.start) + 1
        return f"line {line} is not UTF-8. Save the file as UTF-8"
    if isinstance(error, TOMLDecodeError):
        return f"{error}. Write values as in \"text\", 'C:\\a\\path' and true, with straight quotes"
    return getattr(error, "strerror", None) or str(error)
