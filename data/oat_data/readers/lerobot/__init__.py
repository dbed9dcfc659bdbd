"""LeRobot v2.0, v2.1 and v3.0, with frames in videos or in the Parquet files."""

import functools
from pathlib import Path

from oat_data.readers.files import is_downloaded, read_json
from oat_data.readers.lerobot import episode, layout
from oat_data.source import Entry, Recording
from oat_runtime.errors import OatError


def read(root: Path) -> Recording:
    info = read_json(root / "meta/info.json", "codebase_version")
    version = f"v{str(info['codebase_version']).removeprefix('v')}"
    if not version.startswith(("v2.", "v3.")):
        raise OatError(f"{root} is LeRobot {version}; only v2 and v3 are read, so upgrade it with LeRobot's scripts")
    if absent := {"features", "data_path", "fps"} - set(info):
        raise OatError(f"{root / 'meta/info.json'} lacks {min(absent)!r}")
    cameras = [key for key, feature in info["features"].items() if feature["dtype"] == "video"]
    locate = layout.locate_v2 if version.startswith("v2.") else layout.locate_v3
    listed, unlisted = locate(root.absolute(), info, cameras)
    present = [location for location in listed if is_downloaded(location.table)]
    total = max(len(listed), info.get("total_episodes", 0) - len(unlisted))
    sought = next((f", first {at.table}" for at in listed if not is_downloaded(at.table)), "")
    if not present:
        raise OatError(
            f"{root}: none of the {total} episodes that it lists has been downloaded{sought} (try `git lfs pull`)"
        )
    warnings = []
    if len(present) < total:
        warnings.append(
            f"a partial download: {total - len(present)} of the {total} episodes listed are missing{sought}"
        )
    if unlisted:
        warnings.append(
            f"left out {len(unlisted)} episode(s) that have rows but no entry in meta/episodes, first {min(unlisted)}"
        )
    for key in cameras:
        if not any(is_downloaded(location.videos[key].path) for location in present):
            warnings.append(f"the camera {key} is declared but has no videos in {present[0].videos[key].path.parent}")
    entries = [
        Entry(f"episode_{at.index:06d}", functools.partial(episode.streams, root.absolute(), info, at))
        for at in present
    ]
    return Recording(str(root), f"LeRobot {version}", entries, warnings)
