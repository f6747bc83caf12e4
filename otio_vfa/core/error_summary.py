"""One-line descriptions of third-party exceptions, for use inside our own error messages."""


def summarize_error(error: BaseException) -> str:
    """Return the first line of `error` without its final period, or its type name if it is empty."""
    return str(error).strip().partition("\n")[0].rstrip(". ") or type(error).__name__
