"""A study's instrument: from its [measurement] table, or from the scatter of measured modes."""

import numpy as np

from eft_fe_plugin.core.normality import LEAST_FREE_SHARE
from eft_fe_plugin.core.observations import Observations, unit_shapes
from eft_fe_plugin.core.pairing import pair_modes
from eft_fe_plugin.core.references import learn_features
from eft_fe_plugin.measured.readers import read_table
from eft_fe_plugin.measured.table import ModeTable
from eft_fe_plugin.simulation.instrument import Instrument
from eft_fe_plugin.simulation.states import States
from eft_fe_plugin.study.definition import Definition
from fe_models.arrays import Array
from fe_models.errors import InputError


def instrument_of(study: Definition, intact: States, varied: States) -> Instrument:
    table = study.spec.measurement
    noise = np.full(intact.shapes.shape[1:], 10 ** (-table.snr_db / 20))
    frequency_noise = np.full(len(noise), table.frequency_noise)
    if table.noise_from is not None:
        names = [sensor.name for sensor in study.sensors]
        noise, scatter = estimate_noise(
            read_table(study.path(table.noise_from), sensors=names).at(names, "the study"), intact
        )
        frequency_noise = np.where(scatter > 0, scatter, frequency_noise)
    return Instrument(noise, frequency_noise, table.frequency_noise, intact, varied)


def estimate_noise(table: ModeTable, intact: States) -> tuple[Array, Array]:
    """An `Instrument`'s two kinds of noise from the scatter of repeated measurements; NaN where not known."""
    if len(table.observations) < 10:
        raise InputError(f"{table.source}: the noise needs at least 10 observations to be estimated")
    with table.naming_faults():
        features, healthy = learn_features(
            Observations.of(table.shapes, table.known_frequencies), None, False
        )
    values, missing = features.of(healthy)
    rows = len(features.row_cluster) * features.sensors
    variances = np.ma.masked_array(values, missing).var(0, ddof=1).filled(np.nan)[:rows]
    variances = (variances / np.maximum((features.tangent[:rows] ** 2).sum(1), LEAST_FREE_SHARE)).reshape(
        -1, features.sensors
    )
    scatter, typical = np.full(table.shapes.shape[1:], np.nan), features.typical
    for index, cluster in enumerate(features.clusters):
        scatter[cluster.modes] = np.sqrt(variances[features.row_cluster == index].mean(0))
    model, hertz = intact.shapes[0], intact.frequencies[0]
    ascending = np.argsort(np.nan_to_num(features.frequencies), kind="stable")
    if len(typical) < len(model):
        raise InputError(
            f"{table.source} has {len(typical)} modes, but the study measures {len(model)}, "
            "counting any that repeat a listed mode; give a table with all of them"
        )
    order, mac = pair_modes(model, hertz, unit_shapes(typical)[ascending], features.frequencies[ascending])
    if mac.min() < 0.5:
        raise InputError(
            f"{table.source} has no mode like the model's at {hertz[mac.argmin()]:.4g} Hz; see eft-fe correlate"
        )
    order = ascending[order]
    noise = scatter[order] * (np.linalg.norm(model, axis=1) / intact.rms[0])[:, None]
    logs = np.ma.masked_invalid(
        np.log(table.frequencies if healthy.frequencies is None else healthy.frequencies)
    )
    return np.where(np.isnan(noise), np.nanmean(noise), noise), logs.std(0).filled(np.nan)[order]
