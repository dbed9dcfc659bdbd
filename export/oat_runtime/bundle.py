"""The bundle's manifest: what it says, and the checksums that tie the files to it. docs/bundle.md has the format."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from oat_runtime.errors import BundleError, OatError
from oat_runtime.publishing import new_file
from oat_runtime.settings import Settings
from oat_runtime.spec import Spec

FORMAT, VERSION = "oat-bundle", 2
MANIFEST, SAMPLE, ONNX, SAVED_MODEL = "manifest.json", "sample.npz", "onnx", "saved_model"
_COPY_AGAIN = "copy the bundle again, or export it again"


@dataclasses.dataclass(frozen=True)
class Description:
    """What the runtime needs to know of a model besides its graphs.

    Attributes:
        sizes: "detections", "memory", "features" and "state".
        feature_weights: [F]; sum(weights * |a - b|) is how far apart two slots' poses are, in about model pixels.
        skips_free_slots: whether an unroll gives the same result with the free slots left out.
        fingerprint: changes with the weights.
        streams: what `encode` reads besides the first camera's frames: "joints", the other "cameras", both or none.
        robot_slot: the memory slot that is always the robot, or None.
        calibration: what was measured on sound episodes, by part. Empty if the model was never calibrated.
    """

    spec: Spec
    sizes: dict[str, int]
    feature_weights: tuple[float, ...]
    skips_free_slots: bool
    fingerprint: str
    streams: tuple[str, ...] = ()
    robot_slot: int | None = None
    settings: Settings = dataclasses.field(default_factory=Settings)
    calibration: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def cell(self) -> float:
        """The unit of the settings' lengths, in model pixels."""
        return max(1.0, max(self.spec.size) / self.settings.grid)

    def calibrated(self, part: str) -> Any:
        """That part of the calibration, for a use that cannot do without it."""
        if part not in self.calibration:
            raise OatError(f"this model is not calibrated for {part}; run `oat calibrate MODEL DATASET` on it")
        return self.calibration[part]


def write_manifest(folder: Path, description: Description, **details: Any) -> None:
    """Describe the model and every file now in `folder`. `details` are for people to read."""
    files = {
        path.relative_to(folder).as_posix(): {"bytes": path.stat().st_size, "sha256": _sha256(path.read_bytes())}
        for path in sorted(folder.rglob("*"))
        if path.is_file() and path != folder / MANIFEST
    }
    manifest = {"format": FORMAT, "version": VERSION, **dataclasses.asdict(description), **details, "files": files}
    _write(folder, manifest)


def replace_description(folder: Path, description: Description) -> None:
    """Store another description of the same graphs, in today's format."""
    _write(folder, {**read_manifest(folder), "version": VERSION, **dataclasses.asdict(description)})


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest, once it is known to be ours, whole, and of a version that this runtime reads."""
    path = folder / MANIFEST
    if not folder.exists():
        raise BundleError(f"{folder} does not exist; give the folder that `oat export` wrote")
    if not path.is_file():
        raise BundleError(f"{folder} is not a bundle: it has no {MANIFEST}. Make one with `oat export MODEL --out DIR`")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise BundleError(f"{path} is cut or damaged ({error}); {_COPY_AGAIN}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise BundleError(f"{path} is not the manifest of an OAT bundle; give the folder that `oat export` wrote")
    version = manifest.get("version")
    if isinstance(version, int) and version > VERSION:
        raise BundleError(
            f"{path} has format version {version}, newer than this runtime's {VERSION}; upgrade oat-runtime"
        )
    if manifest.pop("checksum", None) != _checksum(manifest):
        raise BundleError(f"{path} was altered after export: its checksum differs; {_COPY_AGAIN}")
    return manifest


def open_bundle(folder: Path, graphs: str) -> Description:
    """Check the files against the manifest. `graphs` is ONNX or SAVED_MODEL; a host may leave the other one out."""
    manifest = read_manifest(folder)
    left_out = [f"{name}/" for name in (ONNX, SAVED_MODEL) if name != graphs and not (folder / name).exists()]
    for name, expected in manifest["files"].items():
        if not name.startswith(tuple(left_out)):
            _check_file(folder / name, expected["bytes"], expected["sha256"])
    spec = Spec.from_dict(manifest["spec"])
    is_first_format = manifest["version"] == 1
    return Description(
        spec,
        manifest["sizes"],
        tuple(manifest["feature_weights"]),
        manifest["skips_free_slots"],
        manifest["fingerprint"],
        tuple(manifest.get("streams", ())),
        manifest.get("robot_slot"),
        Settings.of_format_1(spec.size) if is_first_format else Settings.from_dict(manifest["settings"]),
        manifest.get("calibration", {}),
    )


def read_arrays(path: Path, names: Sequence[str], optional: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """The named arrays of an .npz file, and those of the `optional` ones that it has."""
    if not path.is_file():
        raise OatError(f"{path} is not a file; give an .npz with the arrays {', '.join(names)}")
    if not zipfile.is_zipfile(path):
        raise OatError(f"{path} is cut, or is not an .npz file; write it with numpy.savez")
    with np.load(path, allow_pickle=False) as stored:
        for name in names:
            if name not in stored.files:
                raise OatError(f"{path} has no array {name!r}; it has {', '.join(stored.files) or 'none'}")
        try:
            return {name: stored[name] for name in stored.files if name in (*names, *optional)}
        except (ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise OatError(f"{path} cannot be read as plain arrays: {error}") from None


def _write(folder: Path, manifest: dict[str, Any]) -> None:
    with new_file(folder / MANIFEST) as path:
        path.write_text(json.dumps({**manifest, "checksum": _checksum(manifest)}, indent=1) + "\n", encoding="utf-8")


def _check_file(path: Path, size: int, sha256: str) -> None:
    if not path.is_file():
        raise BundleError(f"{path} is missing; {_COPY_AGAIN}")
    found = path.stat().st_size
    if found < size:
        raise BundleError(f"{path} is cut: it has {found} of {size} bytes; {_COPY_AGAIN}")
    if found > size or _sha256(path.read_bytes()) != sha256:
        raise BundleError(f"{path} was altered after export: its checksum differs; {_COPY_AGAIN}")


def _checksum(manifest: dict[str, Any]) -> str:
    # Of the content and not the bytes, so that a tool that changes line ends does not spoil a bundle.
    return _sha256(json.dumps(manifest, sort_keys=True).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
