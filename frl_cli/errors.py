"""The errors that frl raises. Each message is one line that a user can act on."""


class FrlError(Exception):
    """Something failed for a reason that the message names."""

    exit_code = 1


class UsageError(FrlError):
    """The options contradict each other, or one has an impossible value."""

    exit_code = 2


class ImageError(FrlError):
    """An image cannot be read, paired, processed or written."""


class WeightsError(FrlError):
    """A checkpoint, a manifest or a training state is missing, damaged or unsuitable."""


class DownloadError(FrlError):
    """A file is not on this machine and cannot be fetched."""


class DeviceError(FrlError):
    """The requested device cannot do the work."""


def one_line(error: BaseException) -> str:
    """Return the cause of a library's error as a single line."""
    text = getattr(error, "strerror", None) or str(error)
    return " ".join(text.split()) or type(error).__name__
