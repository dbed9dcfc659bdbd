import warnings

import keras
import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
import tf2onnx

from oat_export.rewrites import as_loop, fusing, run, shortened, simplified

KERNEL = np.arange(24, dtype="float32").reshape(3, 4, 2)


@pytest.mark.parametrize(
    "function, kept",
    [
        (lambda x: tf.maximum(tf.minimum(x, 0.5), -0.5), ["Clip"]),
        (lambda x: tf.maximum(tf.minimum(x, -0.5), 0.5), ["Clip", "Clip"]),
        (lambda x: x[:, None], ["Unsqueeze", "Identity"]),
        (lambda x: x[:, 1:], ["Slice"]),
        (lambda x: x[:, ::2], ["Slice"]),
        (lambda x: tf.tensordot(x, KERNEL[0], 1), ["MatMul"]),
        (lambda x: tf.tensordot(x, KERNEL, 2), None),
    ],
)
def test_a_rewrite_keeps_the_result_with_the_fewest_nodes(function, kept):
    model, x = converted(function, x=(None, 3, 4)), np.random.default_rng(0).normal(size=(2, 3, 4))
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x.astype("float32")})
    np.testing.assert_allclose(found, function(x.astype("float32")), atol=1e-4)
    assert kept in (None, [node.op_type for node in model.graph.node])


RANDOM = np.random.default_rng(0)
WIDE, BACK, ROW = (RANDOM.normal(size=shape).astype("float32") / 3 for shape in ((4, 64), (32, 4), (4,)))


def converted(function, **shapes):
    signature = [tf.TensorSpec(shape, name=name) for name, shape in shapes.items()]
    return simplified(tf2onnx.convert.from_function(tf.function(function, autograph=False), signature, opset=17)[0])


def gated(x):
    value, gate = tf.split((3 * x - ROW) @ WIDE + 1, 2, -1)
    return (2 * value * tf.sigmoid(gate / 4 - 1)) @ BACK


@pytest.mark.parametrize(
    "function, kept",
    [
        (lambda x: ((2 * x + ROW) @ WIDE - 1) / 3, ["MatMul", "Add"]),
        (lambda x: tf.clip_by_value((x - 0.2) / 0.5, 0, 1), ["HardSigmoid"]),
        (lambda x: tf.concat([tf.tanh(x), tf.exp(x)], -1)[..., 4:], ["Exp"]),
        (lambda x: tf.transpose(tf.reshape(tf.transpose(x[:, None], (0, 3, 1, 2)), (-1, 4, 3)), (0, 2, 1)), []),
        (lambda x: keras.ops.take(x, tf.cast(x[0, :, 0] > 0, tf.int32) - 2, axis=1), None),
        (lambda x: (x + 1000 - 1000) @ WIDE @ WIDE.T - tf.reduce_sum(x, 1, keepdims=True), None),
        (gated, None),
    ],
)
def test_a_shortened_graph_keeps_the_result_at_any_batch(function, kept):
    with warnings.catch_warnings(action="error", category=UserWarning):
        model = shortened(converted(function, x=(None, 3, 4)))
    for batch in (1, 6):
        x = RANDOM.normal(size=(batch, 3, 4)).astype("float32")
        np.testing.assert_allclose(*run(model, [{"x": x}])[0].values(), function(tf.constant(x)), atol=2e-3)
    assert kept in (None, [node.op_type for node in model.graph.node if node.op_type != "Identity"])


def test_a_joint_that_hardly_moves_keeps_its_digits():
    x = np.float32([[-1.5708, -1.5711]])
    model = shortened(converted(lambda x: ((x + 1.5708) / 3e-5) @ np.eye(2, dtype="float32") + 1, x=(None, 2)))
    np.testing.assert_allclose(*run(model, [{"x": x}])[0].values(), (x + np.float32(1.5708)) / 3e-5 + 1, atol=1e-5)


def step(state, action, described):
    """Blocks that stay, swap, come from the action and go unread; pairs of rows; and a first row of its own."""
    now, before, used, _ = tf.split(state, [4, 4, 1, 2], -1)
    gaps = tf.reduce_sum(tf.square(now[:, 1:, None] - now[:, None, 1:]), -1)
    pushed = tf.nn.softmax(-gaps) @ gated(now - before)[:, 1:] + tf.reduce_max(gaps, -1, keepdims=True) / 50
    first = tf.pad(action, ((0, 0), (1, 1))) + now[:, 0] * tf.ones_like(before[:, 0])
    after = tf.tanh(tf.concat([first[:, None], pushed], 1)) * used
    final = tf.concat([after, now, used, action[:, None] * used], -1)
    return {
        "final": final,
        "slots": described[..., :4],
        "held": described[:, 1:, 8],
        "joints": 2 * described[:, 0, 1:3],
    }


@pytest.fixture(scope="module")
def one_step():
    return converted(step, state=(None, None, 11), action=(None, 2), described=(None, None, 11))


def test_the_loop_gives_what_its_steps_do_at_any_size(one_step):
    loop = as_loop(one_step)
    for batch, rows, steps in (1, 2, 1), (1, 9, 3), (7, 3, 4), (2, 2, 2):
        state, actions = (RANDOM.random(shape, "float32") for shape in ((batch, rows, 11), (batch, steps, 2)))
        (found,) = run(loop, [{"state": state, "actions": actions}])
        for t in range(steps):
            state = step(state, actions[:, t], state)["final"]
            described = step(state, actions[:, t], state)
            for name in ("slots", "held", "joints"):
                np.testing.assert_allclose(found[name][:, t], described[name], atol=1e-5)
        np.testing.assert_allclose(found["final"], state, atol=1e-5)


def test_a_rewrite_that_changes_the_result_is_dropped_with_a_warning(one_step, monkeypatch):
    monkeypatch.setattr(
        fusing, "_step", lambda value, right=fusing._step: (run := right(value)) and run._replace(scale=-run.scale)
    )
    with pytest.warns(UserWarning, match="could not be made faster.*changed"):
        assert as_loop(one_step) is None


def test_a_graph_whose_shapes_depend_on_the_data_is_left_alone():
    model = converted(lambda x: 2 * tf.cast(tf.where(x > 0.5), tf.float32), x=(None, 3))
    assert shortened(model) is model
