import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
import tf2onnx

from oat_export.rewrites import simplified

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
    signature, x = [tf.TensorSpec((None, 3, 4), name="x")], np.random.default_rng(0).normal(size=(2, 3, 4))
    model = simplified(tf2onnx.convert.from_function(tf.function(function, autograph=False), signature, opset=17)[0])
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x.astype("float32")})
    np.testing.assert_allclose(found, function(x.astype("float32")), atol=1e-4)
    assert kept in (None, [node.op_type for node in model.graph.node])
