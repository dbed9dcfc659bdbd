"""A scene without joints: which slot is driven, a nudged camera, and covered objects."""

import numpy as np
import pytest

import oat_tf
from oat_data import worlds
from oat_tf.layers.geometry import AREA, CENTRE, COLOUR, SPREAD
from oat_tf.layers.scene.drive import Drive
from oat_tf.layers.scene.nudge import Nudge, Sight
from oat_tf.layers.scene.survey import SurveyingStage
from oat_tf.scene_settings import SceneSettings
from oat_tf.training.pools import Pool
from oat_tf.training.sources import Clip
from tests.model import tiny

LATENT, RED, BLUE = 15, (1, -1, -1), (-1, -1, 1)


def test_until_the_survey_the_dynamics_are_the_plain_ones():
    plain, (frames, actions, _) = tiny.stirred(), tiny.windows(2, 7, seed=0)
    batch = {"frames": frames, "actions": actions}
    surveyed = oat_tf.adapt(plain, tiny.SPEC, scene={"surveyed": True})
    np.testing.assert_allclose(surveyed(batch)["slots"], plain(batch)["slots"], atol=1e-6)


def test_what_moves_only_when_it_is_touched_is_not_driven():
    random, before = np.random.default_rng(0), np.zeros((400, 3, 1 + LATENT), "float32")
    before[..., 0], latents = 1, before[:, 1:, 1:]
    latents[..., COLOUR], latents[..., CENTRE] = (RED, BLUE), random.uniform(-0.9, 0.9, (400, 2, 2))
    latents[:300, 1, CENTRE] = latents[:300, 0, CENTRE] + 0.1
    after, drive = before.copy(), Drive(SceneSettings())
    after[:, 1, 1] += 0.1
    after[:300, 2, 1] += 0.1  # so the blue one moves in most steps
    drive.fit(before, after, np.ones(LATENT), random)
    assert np.asarray(drive.driven(latents[:1])).ravel().tolist() == [1, 0]


@pytest.mark.parametrize("obeys", [True, False])
def test_a_shift_is_read_only_where_the_robots_place_follows_from_the_actions(obeys):
    random, nudge = np.random.default_rng(0), Nudge(LATENT, 2, SceneSettings(nudge_features=16))
    command, shifts = (random.uniform(-most, most, (500, 1, n)).astype("float32") for most, n in ((1, 4), (0.08, 2)))
    latents, driven = np.zeros((500, 2, LATENT), "float32"), np.ones((500, 1, 1), "float32")
    latents[:, 1:, CENTRE] = 0.7 * command[..., :2] if obeys else random.uniform(-0.7, 0.7, (500, 1, 2))
    moved = latents.copy()
    moved[:, 1:, CENTRE] += shifts
    nudge.fit(Sight(latents, driven, command), Sight(moved, driven, command), shifts[:, 0], random)
    np.testing.assert_allclose(nudge.read(Sight(moved, driven, command)), obeys * shifts, atol=0.005)


def test_the_survey_at_the_end_of_perception_tells_the_arm_and_reads_a_shifted_camera():
    shipped = oat_tf.load("builtin:tabletop")
    model = oat_tf.adapt(shipped, shipped.spec, scene={"nudge_features": 32, "drive_features": 16})
    for weight in (*model.dynamics.drive.weights, *model.dynamics.nudge.weights):
        weight.assign(0 * weight)
    episodes = worlds.simulate("tabletop", 12, seed=77, length=20, careless=1)
    clips = [Clip(model.feed.select(each.observations), each.actions) for each in episodes]
    SurveyingStage(model).end(Pool(clips, 240))

    (episode,) = worlds.simulate("tabletop", 1, seed=78, length=6, camera_shift=0.03)
    for dynamics, pixels in (model.dynamics, 1), (shipped.dynamics, 0.5):
        detections = np.asarray(model.perceive(episode.frames).detections)[:, None]
        state = dynamics.start(detections[0])
        for action, detected in zip(episode.actions, detections[1:], strict=True):
            state = dynamics.observe(dynamics.step(state, action[None]), detected)
        arm = 1 + np.argmax(state.latent[0, 1:, AREA])
        np.testing.assert_allclose(32 * state.robot_shift[0, arm], (-0.03 * 64, 0), atol=pixels)
        assert state.passive[0, arm] == 0 and np.sum(state.passive) >= 2


@pytest.mark.parametrize("passive", [True, False])
def test_a_centroid_does_not_slide_as_the_object_is_covered_but_follows_a_push(passive):
    model = oat_tf.OAT.from_preset("debug", tiny.SPEC, scene={"surveyed": True})
    dynamics = model.dynamics
    dynamics.drive.resting.assign(passive * np.eye(dynamics.drive.features.width, 1, -4, "float32"))  # the bias

    def seen(state, x, share):
        detections = tiny.detections(model, (x, 0, BLUE), (x - 0.2, 0, RED))
        detections[0, 1, 1 + SPREAD.start], detections[0, 1, 1 + AREA.start] = np.log(share), np.log(share) / 2
        if state is None:
            return dynamics.start(detections)
        return dynamics.observe(dynamics.step(state, np.zeros((1, 2), "float32")), detections)

    def place(state):
        return float(dynamics.centred(state)[0, np.argmax(state.latent[0, :, COLOUR.stop - 1]), 0])

    covered = seen(seen(None, 0, 1), 0.09, 0.5)
    assert place(covered) == pytest.approx(0 if passive else 0.09, abs=1e-6)
    assert place(seen(covered, 0.3, 0.5)) == pytest.approx(0.2 if passive else 0.3, abs=1e-6)
    assert place(seen(covered, 0.05, 1)) == pytest.approx(0.05, abs=1e-6)
