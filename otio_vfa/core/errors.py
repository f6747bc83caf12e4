"""The package's exceptions. Each message states the cause and the remedy."""


class OtioVfaError(Exception):
    """The base class of all exceptions of this package."""


class InputError(OtioVfaError):
    """A timeline, transcript, corpus or setting is unusable."""


class ArgumentError(InputError):
    """A setting is invalid, or a path or track that the caller named does not exist."""


class OutputError(OtioVfaError):
    """A result cannot be written."""


class ModelError(OtioVfaError):
    """Weights or an engine are missing, damaged or unusable."""


class MediaError(OtioVfaError):
    """A media file exists but cannot be decoded. Its clip fails; other clips are processed."""


class WorkerCrashError(MediaError):
    """A worker process died repeatedly on one range, from a damaged file or a lack of memory."""


class NoEvidenceError(OtioVfaError):
    """There is nothing to measure. The clip is skipped; other clips are processed."""


class OfflineError(NoEvidenceError):
    """A clip's media cannot be found."""


class UnknownAngleError(NoEvidenceError):
    """A timeline does not record which angle of a multicam clip plays."""


class NoPathError(NoEvidenceError):
    """No alignment path exists: the text needs more frames than there are."""


class SyncError(OtioVfaError):
    """A hook was asked to check sync, and the timeline did not pass."""
