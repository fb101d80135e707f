"""Exceptions whose messages are shown to users."""


class InputError(Exception):
    """An invalid file or setting. The message names the cause and the fix."""

    def __init__(self, message: str, option_name: str | None = None) -> None:
        super().__init__(message)
        self.option_name = option_name
        """The name of the invalid option, so that a front end can indicate its control or flag."""
