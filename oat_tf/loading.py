"""Opens a model by any of its names, and starts a new model from a trained one."""

import os
import zipfile
from pathlib import Path
from typing import Any

import keras

from oat_runtime.errors import OatError
from oat_runtime.spec import Spec
from oat_tf.model import OAT
from oat_tf.naming import named_weights
from oat_tf.tensors import seeded

MODEL_FILE = "model.keras"
WEIGHTS = Path(__file__).parent / "weights"
_BUILTIN = "builtin:"


def locate(model: str | os.PathLike[str]) -> Path:
    """The .keras file of a run folder, of builtin:NAME, or itself."""
    if str(model).startswith(_BUILTIN):
        shipped = {path.stem: path for path in sorted(WEIGHTS.glob("*.keras"))}
        if str(model).removeprefix(_BUILTIN) not in shipped:
            raise OatError(f"there is no {model}; choose from {', '.join(_BUILTIN + name for name in shipped)}")
        return shipped[str(model).removeprefix(_BUILTIN)]
    path = Path(model)
    if not path.exists():
        raise OatError(f"{path} does not exist; a model is a run folder, a .keras file or builtin:NAME")
    if path.is_dir() and not (path / MODEL_FILE).exists():
        raise OatError(f"{path} holds no {MODEL_FILE}; if it is an unfinished run, repeat its `oat train` to resume it")
    return path / MODEL_FILE if path.is_dir() else path


def load(model: str | os.PathLike[str]) -> OAT:
    """Opens a run folder, a .keras file or builtin:NAME, without an optimizer."""
    path = locate(model)
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise OatError(f"{path} is not a whole .keras file")
    try:
        loaded = keras.saving.load_model(path, compile=False)
    except (TypeError, ValueError, KeyError, zipfile.BadZipFile) as error:
        cause: BaseException = error
        while cause.__context__ and not isinstance(cause, OatError):
            cause = cause.__context__
        raise OatError(f"{path} cannot be opened: {str(cause).splitlines()[0][:300]}") from error
    if not isinstance(loaded, OAT):
        raise OatError(f"{path} holds a {type(loaded).__name__}, not an OAT model")
    return loaded


def adapt(trained: OAT, spec: Spec, seed: int = 0, **changes: Any) -> OAT:
    """A model for another data set, which starts from every weight of `trained` that still fits.

    Actions of another width, or of a quite different range, get a new action encoder. The warm-up is due again.
    `changes` are fields of `Settings` that no weight depends on, such as `slots` and `memory`.
    """
    settings = trained.settings.changed(**changes)
    for name in ("monet", "latent", "channels", "core", "width"):
        if getattr(settings, name) != getattr(trained.settings, name):
            raise OatError(
                f"{name} shapes the weights, so it must stay {getattr(trained.settings, name)} to start from them"
            )
    core, config = trained.dynamics.get_core(), trained.monet.get_config() | {"size": spec.size, "settings": settings}
    with seeded(seed):
        monet = trained.monet.from_config(config | ({"spec": spec} if "spec" in config else {}))
        model = OAT(spec, settings, seed=seed, monet=monet, core=core.from_config(core.get_config()))
    given = named_weights(trained)
    unfit = set(map(id, [*model.monet.unfit_weights(trained.monet), *model.dynamics.unfit_weights(trained.dynamics)]))
    for name, weight in named_weights(model).items():
        if name in given and given[name].shape == weight.shape and id(weight) not in unfit:
            weight.assign(given[name])
    return model
