"""The errors of the statistical core."""

from collections.abc import Iterator
from contextlib import contextmanager

from eft_fe_plugin.core.remarks import Names, Remark
from fe_models.errors import InputError


class DataError(InputError):
    """Observations that cannot be used. The message names the cause and the mend."""

    def __init__(self, remark: Remark | str) -> None:
        self.remark = Remark(remark) if isinstance(remark, str) else remark
        super().__init__(self.remark.worded())


class NothingToTest(DataError):
    """The sensors see no shape above the noise."""


class MixedStates(DataError):
    """The baselines are too unlike each other to be of one state."""


@contextmanager
def worded_by(source: str, names: Names) -> Iterator[None]:
    """Give the core's complaints the user's own ``names``, and the file that they come from."""
    try:
        yield
    except DataError as error:
        raise InputError(f"{source}: {error.remark.worded(names)}") from None
