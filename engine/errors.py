"""Errors, split by what the caller can do. Each takes its message alone, so it pickles."""


class ManyhopError(Exception):
    """A failure whose one-line message is safe to show to the caller."""

    code = "INTERNAL"
    status = 500


class BadInput(ManyhopError):
    """Change the request, file or setting."""

    code = "BAD_INPUT"
    status = 422


class TooLarge(BadInput):
    code = "TOO_LARGE"
    status = 413


class NotFound(ManyhopError):
    code = "NOT_FOUND"
    status = 404


class Conflict(ManyhopError):
    """The request does not fit what is stored."""

    code = "CONFLICT"
    status = 409


class Overloaded(ManyhopError):
    """Back off and try again."""

    code = "OVERLOADED"
    status = 429


class Unavailable(ManyhopError):
    """A model, shard or store is down; another attempt may work."""

    code = "UNAVAILABLE"
    status = 503
