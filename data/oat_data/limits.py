"""What conversion refuses, however much time and memory there is. Each limit lies well above real use."""

from oat_runtime.errors import OatError

CAMERA_SIDE = 8192
MODEL_SIDE = 1024
EPISODE_FRAMES = 200_000
ACTION_WIDTH = 1024  # joints have the same limit
EPISODE_BYTES = 1 << 30  # an episode is one record, and a record cannot exceed 2 GB
TABLE_BYTES = 256 << 20


def check_camera(height: int, width: int) -> None:
    if max(height, width) > CAMERA_SIDE:
        raise OatError(f"its frames are {height}x{width}, past the limit of {CAMERA_SIDE} pixels a side")


def check_length(steps: int) -> None:
    if steps > EPISODE_FRAMES:
        raise OatError(f"it has {steps} steps, past the limit of {EPISODE_FRAMES}; cut it into shorter episodes")


def check_action_width(width: int) -> None:
    if width > ACTION_WIDTH:
        raise OatError(
            f"its actions or joints have {width} values, past the limit of {ACTION_WIDTH}; "
            "choose others with --action or --joints"
        )


def check_table(size: int) -> None:
    if size > TABLE_BYTES:
        raise OatError(f"it has {size >> 20} MiB, past the limit of {TABLE_BYTES >> 20} MiB for an episode's actions")


def check_record(frames: int, *sizes: tuple[int, int]) -> None:
    if frames * sum(height * width for height, width in sizes) * 3 > EPISODE_BYTES:
        raise OatError(
            f"{frames} frames of {' and '.join(f'{height}x{width}' for height, width in sizes)} pass the limit of "
            f"{EPISODE_BYTES >> 30} GiB an episode; lower --size, raise --stride or pass --cut-pauses"
        )
