"""What training needs of a model. `oat_tf.OAT` documents each member."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from oat_data import Episode
from oat_runtime.spec import Spec
from oat_tf.batches import Feed
from oat_tf.noise import Noise
from oat_tf.settings import Settings
from oat_tf.tensors import Tensor


class Trainable(Protocol):
    """A `Learner` that trains in stages. Their titles go into `finished`."""

    spec: Spec
    settings: Settings
    feed: Feed
    seed: int
    terms: tuple[str, ...]
    finished: tuple[str, ...]
    sample_episode: Episode | None
    calibration: Any
    monet: Any
    dynamics: Any

    @property
    def warmed_up(self) -> bool: ...

    @property
    def held(self) -> Sequence[Any]: ...

    def resume_settings(self, stored: Mapping[str, Any]) -> None: ...

    def warmup_stages(self) -> Sequence[Any]: ...

    def perceive(self, frames: Tensor, noise: Noise | None = None) -> Any: ...

    def pixel_error(self, frames: Tensor, noise: Noise, predicted: Tensor) -> Tensor: ...

    def loss_terms(self, batch: Any, noise: Noise, training: bool) -> dict[str, Tensor]: ...

    def __getattr__(self, name: str) -> Any:
        """Whatever a Keras model has."""
