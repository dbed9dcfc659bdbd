"""Calibrates doubt and the radius on sound episodes. No failure is needed."""

from __future__ import annotations

from typing import Any, Iterable, Sequence, Tuple

import numpy as np

from oat_runtime.doubt.density import Density
from oat_runtime.doubt.doubter import widening
from oat_runtime.doubt.signs import SignReader
from oat_runtime.episodes import part, quietly
from oat_runtime.imagination import Imagination
from oat_runtime.observation import Observation
from oat_runtime.results import State
from oat_runtime.world import WorldModel

Recording = Tuple[Observation, np.ndarray]
Tracked = Tuple[Sequence[State], np.ndarray]
"""The state after each of an episode's frames, and its actions."""
_REWEIGHTINGS, _MOST_FITTED_ERRORS = 40, 20_000


def fit(world: WorldModel, training: Iterable[Recording], validation: Iterable[Recording]) -> dict[str, Any] | None:
    """The density comes from the training episodes, and all that is promised from the others."""
    reader = SignReader(world.description)
    steps = [reader.steps(actions, None, observations.joints) for observations, actions in training]
    if not steps:
        return None
    density = Density.fit(np.concatenate(steps).astype(np.float32), world.settings.doubt)
    return measure(world, density, (_track(world, *episode) for episode in validation))


def measure(world: WorldModel, density: Density, episodes: Iterable[Tracked]) -> dict[str, Any] | None:
    """What `Doubter` takes, or None if these episodes show nothing to measure."""
    settings, reader = world.settings.doubt, SignReader(world.description)
    strains, strains_so_far, causes, errors, count = [], [], [], [], 0
    for states, actions in episodes:
        count += 1
        for first in range(0, len(actions), settings.hop):
            taken = actions[first : first + settings.horizon]
            imagination = Imagination(world.description, world.backend, states[first])
            unrolled, rows = imagination.unroll_one(taken), imagination.rows
            signs = reader.read(density, imagination.start, taken, unrolled)
            if len(taken) >= settings.window or not first:
                reached = min(settings.window, len(taken))
                strains.append(signs.strain[reached - 1] * settings.window / reached)
            later = [state.objects for state in states[first + 1 : first + 1 + len(taken)]]
            known = np.array([each.visible & (each.ids == states[first].objects.ids) for each in later])[:, rows]
            truths = np.array([each.centroids[rows] for each in later])
            errors.append(np.linalg.norm(world.spec.geometry.to_camera(unrolled["centroids"]) - truths, axis=-1)[known])
            causes.append(signs.causes[known])
            strains_so_far.append(signs.strain[np.nonzero(known)[0]])
    if not sum(map(len, errors)):
        return None
    # Recordings in which nothing varies have no novelty at all.
    strain = max(float(np.quantile(strains, settings.sound_share)), settings.least_spread * settings.window)
    widened = np.concatenate(causes) * widening(np.concatenate(strains_so_far) / strain)[:, None]
    weights = _quantile_weights(widened, np.concatenate(errors), settings.coverage)
    return {"density": density.to_dict(), "strain": strain, "weights": weights.tolist(), "episodes": count}


def _track(world: WorldModel, observations: Observation, actions: np.ndarray) -> Tracked:
    world.reset()
    states = []
    with quietly():
        for step, action in enumerate([None, *actions]):
            moment = part(observations, step)
            world.observe(moment.cameras, action, joints=moment.joints)
            assert world.state
            states.append(world.state)
    return states, actions


def _quantile_weights(causes: np.ndarray, errors: np.ndarray, share: float) -> np.ndarray:
    """Weights [C], none negative, with which `causes` [N,C] bound this share of the `errors` [N] most tightly.

    It is quantile regression, by reweighted least squares.
    """
    from scipy.optimize import nnls  # a robot that only runs a model should not pay for the import

    some = np.random.default_rng(0).permutation(len(errors))[:_MOST_FITTED_ERRORS]
    inputs, targets, emphasis = causes[some].astype(float), errors[some], np.ones(len(some))
    for _ in range(_REWEIGHTINGS):
        weights = nnls(inputs * emphasis[:, None], targets * emphasis, maxiter=1000)[0]
        excess = targets - inputs @ weights
        emphasis = np.sqrt(np.where(excess > 0, share, 1 - share) / np.maximum(np.abs(excess), 1e-2))
    weights += 1e-6  # so that no radius is 0
    return weights * np.quantile(errors / (causes @ weights), share)
