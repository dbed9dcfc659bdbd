"""The errors that a user can put right, and the warnings."""


class OatError(ValueError):
    """Bad input. The message names the cause and the fix, and the commands print it without a traceback."""


class BundleError(OatError):
    """A bundle that is missing, cut, altered or newer than this runtime."""


class DiskFull(OatError, OSError):
    """There was no room for something that was being written."""


class StreamWarning(UserWarning):
    """A step raised an alarm, left out one of the model's cameras, or did not come one model step after the last."""


class CalibrationWarning(UserWarning):
    """The model was calibrated on too few episodes for what is asked of it."""
