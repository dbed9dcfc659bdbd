"""`oat calibrate`."""

import dataclasses
from pathlib import Path

from tyro.conf import Positional

from oat_cli.evaluate import is_bundle


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Measure a trained model on sound episodes, for its alarms, doubt and proposals. `oat train` ends with this."""

    model: Positional[str]
    """A run folder or a bundle, which is updated in place; or a .keras file or builtin:NAME, which needs --out."""
    dataset: Positional[Path]
    """Episodes in which nothing went wrong. The model must not have trained on its validation split."""
    out: Path | None = None
    """The .keras file to write."""
    seconds: float = 300
    """After about this long, the episodes that are left are passed over."""


def run(arguments: Arguments) -> None:
    import oat_data
    import oat_tf
    from oat_runtime import OatError, WorldModel, bundle
    from oat_runtime.publishing import new_file
    from oat_tf.calibration import calibration_of
    from oat_tf.loading import locate

    dataset, out = oat_data.load(arguments.dataset), arguments.out
    if is_bundle(arguments.model):
        if out is not None:
            raise OatError("a bundle is calibrated in place, so leave out --out; copy it first to keep it as it is")
        out = Path(arguments.model)
        world = WorldModel(out)
        parts = calibration_of(world, dataset, seconds=arguments.seconds)
        bundle.replace_description(out, world.with_calibration(parts).description)
    else:
        path = locate(arguments.model)
        out = out or (path if Path(arguments.model).is_dir() else None)
        if out is None or out.suffix != ".keras":
            raise OatError("say where to write the calibrated model, with --out NAME.keras")
        model = oat_tf.load(path)
        model.calibrate(dataset, seconds=arguments.seconds)
        parts = model.calibration
        with new_file(out) as file:
            model.save(file)
    print(f"Wrote {out}, calibrated for: {', '.join(parts) or 'nothing'}.")
