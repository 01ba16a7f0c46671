"""How a monitoring system would be set up, as a small record that the analysis can take."""

from dataclasses import dataclass

from eft_fe_plugin.core.fitting import check_request
from eft_fe_plugin.study.definition import Definition
from fe_models.errors import InputError


@dataclass(frozen=True)
class Setup:
    """The keys of a study's [detector] and [measurement] that say how detectors are fitted.

    Attributes:
        alpha: None if the study leaves it to the method.
        fits: sets of baselines to average over; None for as many as are usual.
    """

    method: str
    alpha: float | None
    use_frequencies: bool
    baselines: int
    fits: int | None
    seed: int

    @classmethod
    def of(cls, study: Definition) -> Setup:
        detector, measurement = study.spec.detector, study.spec.measurement
        alpha = detector.alpha if "alpha" in detector.model_fields_set else None
        return cls(
            detector.method,
            alpha,
            detector.use_frequencies,
            measurement.baselines,
            measurement.fits,
            measurement.seed,
        )


def check_detector(study: Definition, sensors: int, modes: int | None = None) -> None:
    """Refuse what no detector could be fitted on. Without ``modes``, go by the fewest that the study may get."""
    table, wanted, setup = study.spec.detector, study.spec.measurement.modes, Setup.of(study)
    fewest = len(set(wanted)) if isinstance(wanted, tuple) else wanted if isinstance(wanted, int) else 1
    if table.method != "eft" and (table.directed or (table.use_frequencies and table.method != "gaussian")):
        raise InputError('detector: directed and use_frequencies need method = "eft"')
    check_request(setup.method, setup.alpha, setup.baselines, modes or fewest, sensors)
