"""OP3 (Veerapaneni et al. 2019, arXiv 1910.12827), at a size that trains on one core.

Each entity is a deterministic vector and a Gaussian. A frame is explained by refining the Gaussians a few times, from
the error of their own picture. A pairwise network moves them on by an action. The only loss is the pixels' ELBO.

The pixels' spread, the KL's weight and the clipping are those of the authors' code. It is smaller than theirs: frames
are averaged down to `side`, the latents are a quarter as wide, and the kernels are 1×1 and 2×2 where theirs are 5×5.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from oat_runtime.spec import Spec
from oat_tf.layers.dense import Dense
from oat_tf.learner import Learner
from oat_tf.noise import Noise
from oat_tf.tensors import Size, Tensor, flatten_pixels, grid, log_softmax, seeded

_PATCH = 2


@dataclasses.dataclass(frozen=True)
class Options:
    slots: int = 5
    latent: int = 16
    width: int = 32
    side: int = 32
    sd: float = 0.17
    kl_weight: float = 0.01
    first_refinements: int = 4
    """On a window's first frame. Each later frame that is seen gets one."""
    least_seen: int = 3
    learning_rate: float = 1e-3
    max_gradient_norm: float = 5.0


class Entities(NamedTuple):
    """[B,K,latent] each."""

    fixed: Tensor
    mean: Tensor
    log_sd: Tensor


class Explanation(NamedTuple):
    entities: Entities
    nll: Tensor
    """[B]"""
    kl: Tensor
    """[B]"""


def _network(*widths: int, last: str | None = "elu") -> keras.Sequential:
    return keras.Sequential([*(Dense(width, "elu") for width in widths[:-1]), Dense(widths[-1], last)])


class Decoder(layers.Layer):
    """The spatial broadcast decoder, shared by the entities. It draws at any size."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.entity, self.place = Dense(width), Dense(width, use_bias=False)
        self.hidden, self.paint = [Dense(width, "relu"), Dense(width, "relu")], Dense(4)
        self.built = True

    def draw(self, fixed: Tensor, sample: Tensor, size: Size) -> tuple[Tensor, Tensor]:
        """Log masks [B,K,P,1] and colours [B,K,P,3]."""
        entity = self.entity(ops.concatenate([fixed, sample], -1))
        hidden = ops.relu(entity[:, :, None] + self.place(ops.array(4 * grid(size))))
        for layer in self.hidden:
            hidden = layer(hidden)
        painted = self.paint(hidden)
        return log_softmax(painted[..., :1], 1), 0.5 + 0.3 * painted[..., 1:]


class Refinement(layers.Layer):
    """From what one entity explains and gets wrong, to a change in its Gaussian."""

    def __init__(self, width: int, latent: int) -> None:
        super().__init__()
        self.by_patch = [Dense(width, "relu"), Dense(2 * width, "relu")]
        self.summary, self.lstm = Dense(4 * width, "elu"), layers.LSTMCell(2 * width)
        self.change = Dense(2 * latent)
        self.built = True

    def step(self, maps: Tensor, vectors: Tensor, recurrent: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Takes maps [B·K,H,W,C] and vectors [B·K,·]."""
        patches = tf.nn.space_to_depth(maps, _PATCH)
        for layer in self.by_patch:
            patches = layer(patches)
        seen = ops.concatenate([self.summary(_standardised(ops.mean(patches, (1, 2)), -1)), vectors], -1)
        hidden, recurrent = self.lstm(seen, recurrent)
        return self.change(ops.concatenate([hidden, seen], -1)), recurrent


class PairwiseDynamics(layers.Layer):
    """The action's effect on each entity, then the sum of every other entity's effect on it. Each is gated."""

    def __init__(self, width: int, latent: int) -> None:
        super().__init__()
        self.entity, self.action = _network(width, width), _network(width, width // 2)
        self.acted, self.pair = _network(width, width + 1, last=None), _network(width, width + 1, last=None)
        self.combine = _network(width, 3 * latent, last=None)
        self.built = True

    def step(self, fixed: Tensor, sample: Tensor, action: Tensor) -> Entities:
        count = fixed.shape[1]
        own = self.entity(ops.concatenate([fixed, sample], -1))
        own += _gated(self.acted(ops.concatenate([own, ops.repeat(self.action(action)[:, None], count, 1)], -1)))
        pairs = ops.concatenate([ops.repeat(own[:, :, None], count, 2), ops.repeat(own[:, None], count, 1)], -1)
        others = ops.sum(_gated(self.pair(pairs)) * (1 - np.eye(count, dtype="float32"))[..., None], 2)
        new, move, log_sd = ops.split(0.1 * self.combine(ops.concatenate([own, others], -1)), 3, -1)
        return Entities(fixed + new, sample + move, log_sd - 2)


class OP3(Learner):
    """Takes OAT's batches. A window of one frame trains the refinement and the decoder alone."""

    def __init__(self, spec: Spec, options: Options, seed: int = 0) -> None:
        super().__init__(("likelihood", "kl"), options.max_gradient_norm, seed)
        self.spec, self.options = spec, options
        self.pool = max(max(spec.size) // options.side, 1)
        self.size = (spec.size[0] // self.pool, spec.size[1] // self.pool)
        with seeded(seed):
            self.decoder, self.refinement = Decoder(options.width), Refinement(options.width, options.latent)
            self.dynamics = PairwiseDynamics(2 * options.width, options.latent)
            self.first_guess = self.add_weight(shape=(2, options.latent), initializer="zeros", name="first_guess")
            noise = Noise(self.seeds)
            self.advance(self.begin(ops.zeros((1, *spec.size, 3)), noise)[-1].entities, [spec.actions.mean], noise)

    def begin(self, frames: Tensor, noise: Noise) -> list[Explanation]:
        """Every entity starts from the same guess, and only the noise tells them apart."""
        zeros = ops.zeros((ops.shape(frames)[0], self.options.slots, self.options.latent))
        guess = Entities(zeros, zeros + self.first_guess[0], zeros + self.first_guess[1])
        prior = Entities(zeros, zeros, zeros)
        return list(self._explanations(guess, prior, frames, self.options.first_refinements, noise))

    def correct(self, predicted: Entities, frames: Tensor, noise: Noise) -> list[Explanation]:
        return list(self._explanations(predicted, predicted, frames, 1, noise))

    def advance(self, entities: Entities, actions: Tensor, noise: Noise | None) -> Entities:
        statistics = self.spec.actions
        scaled = (ops.cast(ops.array(actions), "float32") - np.float32(statistics.mean)) / np.float32(statistics.scale)
        return self.dynamics.step(entities.fixed, _sample(entities, noise), scaled)

    def picture(self, entities: Entities) -> tuple[Tensor, Tensor]:
        """Pixels [B,H,W,3] and each one's entity [B,H,W], at the frames' own size."""
        log_masks, colours = self.decoder.draw(entities.fixed, entities.mean, self.spec.size)
        pixels = ops.clip(ops.sum(ops.exp(log_masks) * colours, 1), 0, 1)
        return ops.reshape(pixels, (-1, *self.spec.size, 3)), ops.reshape(
            ops.argmax(log_masks, 1), (-1, *self.spec.size)
        )

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]:
        """The ELBO after every refinement and every prediction. Later ones count for more."""
        frames = ops.unstack(batch["frames"], axis=1)
        steps, least = self.begin(frames[0], noise)[1:], self.options.least_seen
        # Some windows are seen to their end, or it would drift when it is shown more frames than in training.
        seen = least + 2 * (len(frames) - least) * noise.uniform(ops.shape(frames[0])[0]) ** 2
        for t, frame in enumerate(frames[1:], 1):
            predicted = self.advance(steps[-1].entities, batch["actions"][:, t - 1], noise)
            before, after = self.correct(predicted, frame, noise)
            steps += [before, keras.tree.map_structure(functools.partial(_chosen, t < seen), after, before)]
        weights = np.linspace(1, 3, len(steps), dtype="float32") / (2 * len(steps))
        return {
            "likelihood": ops.sum(ops.stack([step.nll for step in steps], 1) * weights, 1),
            "kl": self.options.kl_weight * ops.sum(ops.stack([step.kl for step in steps], 1) * weights, 1),
        }

    def _explanations(
        self, entities: Entities, prior: Entities, frames: Tensor, refinements: int, noise: Noise
    ) -> Iterator[Explanation]:
        """One before the first refinement, and one after each."""
        options, latent = self.options, self.options.latent
        target = flatten_pixels(ops.average_pool(ops.cast(frames, "float32") / 255, self.pool, self.pool))[:, None]
        recurrent = self.refinement.lstm.get_initial_state(ops.shape(frames)[0] * options.slots)
        for left in reversed(range(refinements + 1)):
            with tf.GradientTape() as tape:
                tape.watch(entities[1:])
                sample = _sample(entities, noise)
                log_masks, colours = self.decoder.draw(entities.fixed, sample, self.size)
                joint = log_masks - ops.sum(ops.square(target - colours), -1, keepdims=True) / (2 * options.sd**2)
                likelihood = ops.logsumexp(joint, 1, keepdims=True)
                nll, kl = -ops.sum(likelihood, (1, 2, 3)), _kl(entities, prior)
                loss = nll + options.kl_weight * kl
            yield Explanation(entities, nll, kl)
            if not left:
                return
            slopes = [_standardised(ops.stop_gradient(slope), -1) for slope in tape.gradient(loss, entities[1:])]
            masks, posterior = ops.exp(log_masks), ops.exp(joint - likelihood)
            # The likelihood's slopes in the colours and in the mask logits have a closed form.
            evidence = [_standardised(posterior * (target - colours), (2, 3)), posterior - masks, posterior]
            without = ops.log(1 - posterior + 1e-3)  # the likelihood that is left if the entity is taken out
            evidence += [_standardised(log_masks, 2), _standardised(likelihood + without, 2)]
            shared = [4 * target - 2, _standardised(likelihood, 2), grid(self.size)]
            maps = [4 * colours - 2, masks, *evidence, *(ops.zeros_like(masks) + part for part in shared)]
            maps = ops.stop_gradient(ops.concatenate(maps, -1))
            change, recurrent = self.refinement.step(
                ops.reshape(maps, (-1, *self.size, maps.shape[-1])),
                ops.reshape(ops.concatenate([*entities, sample, *slopes], -1), (-1, 6 * latent)),
                recurrent,
            )
            move, narrow = ops.split(0.3 * ops.reshape(change, (-1, options.slots, 2 * latent)), 2, -1)
            entities = Entities(entities.fixed, entities.mean + move, ops.clip(entities.log_sd + narrow, -6, 2))


def _chosen(which: Tensor, one: Tensor, other: Tensor) -> Tensor:
    return ops.where(ops.reshape(which, (-1, *[1] * (len(one.shape) - 1))), one, other)


def _gated(outputs: Tensor) -> Tensor:
    return ops.sigmoid(outputs[..., :1]) * outputs[..., 1:]


def _sample(entities: Entities, noise: Noise | None) -> Tensor:
    if noise is None:
        return entities.mean
    return entities.mean + ops.exp(entities.log_sd) * noise.normal(
        ops.shape(entities.mean)[0], *entities.mean.shape[1:]
    )


def _kl(posterior: Entities, prior: Entities) -> Tensor:
    ratio, gap = posterior.log_sd - prior.log_sd, (posterior.mean - prior.mean) * ops.exp(-prior.log_sd)
    return ops.sum((ops.exp(2 * ratio) + ops.square(gap) - 1) / 2 - ratio, (1, 2))


def _standardised(values: Tensor, axis: int | tuple[int, ...]) -> Tensor:
    centred = values - ops.mean(values, axis, keepdims=True)
    return centred * ops.rsqrt(ops.mean(ops.square(centred), axis, keepdims=True) + 1e-5)
