"""The error that a user can mend, and the signal that ends work early."""


class UserError(Exception):
    """Says in one sentence what happened and what to do. Shown without a traceback."""


class Cancelled(BaseException):
    """Raised by a progress callback to end the work that called it.

    Not an `Exception`, so that a library's catch-all does not swallow it.
    """
