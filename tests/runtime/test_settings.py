"""The settings come from the bundle, and their lengths follow the frame's size."""

import dataclasses

import numpy as np
import pytest

from oat_runtime import BundleError, Settings, WorldModel
from oat_runtime.bundle import open_bundle, write_manifest
from oat_runtime.spec import Geometry
from tests.runtime.discs import draw


def test_format_1_gets_the_values_that_the_first_format_2_stored(world, robot):
    assert world.settings == dataclasses.replace(robot.settings, grid=32)


@pytest.mark.parametrize(("size", "cell"), [((48, 48), 1), ((96, 128), 2), ((256, 256), 4)])
def test_a_cell_grows_with_the_frame_except_in_format_1(robot, size, cell):
    spec = dataclasses.replace(robot.spec, geometry=Geometry.unchanged(size))
    description = dataclasses.replace(robot.description, spec=spec)
    assert description.cell == cell
    assert dataclasses.replace(description, settings=Settings.of_format_1(size)).cell == 1


def test_a_plan_follows_the_bundles_settings(bundle):
    settings = Settings.from_dict({"search": {"horizon": 3, "candidates": 10}, "goal": {"hidden_cells": 50}})
    write_manifest(bundle, dataclasses.replace(open_bundle(bundle, "onnx"), settings=settings))
    world = WorldModel(bundle)
    world.observe(draw(red=(4, 4), green=(20, 20)))
    world.observe(draw(red=(4, 4)), (4, 4))
    plan = world.plan(draw(green=(20, 20)), seed=0)
    assert plan.tried == 30
    np.testing.assert_allclose(plan.distances, [50] * 3)
    coarse = world.with_settings(Settings(grid=16)).plan(draw(green=(20, 20)), 1)
    np.testing.assert_allclose(coarse.distances, [2 * 2])


def test_a_setting_from_a_later_release_is_refused():
    with pytest.raises(BundleError, match=r"telepathy.*upgrade"):
        Settings.from_dict({"goal": {"telepathy": 1}})
