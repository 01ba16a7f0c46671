"""The error of the statistical core."""


class DataError(ValueError):
    """Observations that cannot be used. The message names the cause and the mend."""
