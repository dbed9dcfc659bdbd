"""Groups of settings, sizes that follow the frame, and the names of weights."""

import dataclasses
import json

import keras
import numpy as np
import pytest

import oat_tf
from oat_runtime.errors import OatError
from oat_tf.layers import geometry
from oat_tf.naming import named_weights
from oat_tf.settings import Settings, preset
from oat_tf.training.budget import Progress
from oat_tf.training.checkpoints import Checkpoints
from oat_tf.training.identity import difference
from tests.model import tiny


def test_a_dictionary_changes_only_the_fields_that_it_names_and_survives_json():
    settings = preset("fast", alignment={"eviction_cost": 1}).changed(alignment={"absence_cost": 2})
    assert dataclasses.astuple(settings.alignment) == (6, 1, 2, 4, 0.5)
    assert Settings(**json.loads(json.dumps(dataclasses.asdict(settings)))) == settings


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alignment": {"cost": 1}}, "no setting 'cost'; choose from new_object_cost"),
        ({"alignment": 3}, "given as a dictionary"),
        ({"reference_side": 0}, "number of pixels or None"),
        ({"monet": "quick"}, "monet is 'quick'; choose from .*fast"),
    ],
)
def test_a_bad_setting_is_named(changes, message):
    with pytest.raises(OatError, match=message):
        oat_tf.OAT.from_preset("debug", tiny.SPEC, **changes)


@pytest.mark.parametrize(("reference", "growth"), [(64, 0), (None, np.log(4) / 2)])
def test_an_object_has_one_latent_area_at_any_frame_size_unless_the_model_is_a_released_one(reference, growth):
    areas = []
    for side in (64, 128):
        monet = oat_tf.MONet((side, side), Settings(reference_side=reference))
        masks = np.zeros((1, 1, side, side), "float32")
        masks[..., : side // 4, : side // 4] = 1
        pixels, unit = np.zeros((1, side**2, 3), "float32"), monet.area(geometry.UNIT_AREA)
        areas.append(geometry.describe_masks(masks.reshape(1, 1, -1), pixels, monet.size, unit)[0][..., geometry.AREA])
    np.testing.assert_allclose(areas[1] - areas[0], growth, atol=1e-3)


def test_a_field_that_a_run_lacks_is_no_change_and_takes_its_default():
    stored = {"slots": 3, "alignment": {"eviction_cost": 3.0}, "data": {"stride": 1}}
    today = preset("debug", alignment={"absence_cost": 9})
    present = dataclasses.asdict(today) | {"data": {"stride": 1, "joints": None}}
    assert difference(stored, present) is None
    assert today.as_started(stored) == Settings(slots=3)
    assert difference(stored, present | {"data": {"stride": 2}}) == "other data"
    assert difference(stored, present | {"alignment": {"eviction_cost": 1}}) == "alignment.eviction_cost 3.0, not 1"


def test_a_model_that_resumes_from_before_areas_grew_keeps_them_fixed(tmp_path):
    model, checkpoints = oat_tf.OAT.from_preset("debug", tiny.SPEC, reference_side=12), Checkpoints(tmp_path, 60)
    assert model.monet.decoder.area(1) == 4
    checkpoints.identity = {
        name: value for name, value in dataclasses.asdict(model.settings).items() if "side" not in name
    }
    checkpoints.save(model, Progress())
    checkpoints.restore(model)
    assert model.monet.decoder.area(1) == 1 and model.settings.reference_side is None


def test_a_weights_name_depends_neither_on_its_place_nor_on_the_process():
    def names(*attributes):
        layer = keras.layers.Layer()
        layer.offset = layer.add_weight(shape=())
        for attribute in attributes:
            setattr(
                layer, attribute, keras.Sequential([keras.Input((1,)), keras.layers.Dense(1), keras.layers.Dense(1)])
            )
        return list(named_weights(layer))

    assert names("b") == ["offset", "b/kernel", "b/bias", "b/kernel#2", "b/bias#2"]
    assert set(names("b")) < set(names("a", "b"))
