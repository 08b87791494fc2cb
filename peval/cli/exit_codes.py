"""The exit codes of the `peval` command."""

from enum import IntEnum


class Status(IntEnum):
    """The exit codes other than 0. docs/cli.md lists them."""

    CHECK_FAILED = 1
    USAGE = 2
    NOT_COMPILED = 3
    USER_CODE = 4
    INCOMPLETE = 5
    INTERRUPTED = 130
    BROKEN_PIPE = 141
