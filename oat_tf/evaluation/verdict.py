"""Turns a few figures into plain warnings, for the report and for training."""

FEWEST_SLOTS = 1.5  # a robot's scene holds the robot and something else
LEAST_GAIN = 0.02
LEAST_SHUFFLED_RISE = 0.05
MOST_SWITCHES = 0.1


def diagnose(
    *,
    slots_in_use: float | None = None,
    error: float | None = None,
    repeat_error: float | None = None,
    shuffled_error: float | None = None,
    baseline_error: float | None = None,
    switch_rate: float | None = None,
    objects_in_view: float | None = None,
) -> list[str]:
    """What is wrong with a model, the likeliest root cause first. A check whose figures are missing is left out.

    Args:
        slots_in_use: how many slots own pixels in a frame, on average, without the background's.
        error: of the prediction. The other three errors are in the same unit.
        repeat_error: of repeating the last seen frame.
        shuffled_error: of the prediction from another window's actions.
        baseline_error: of the best baseline that learns no dynamics.
        switch_rate: the share of regions that pass to another slot from one frame to the next.
        objects_in_view: the true number, where it is known. One slot is right for a scene with one object.
    """
    warnings = []
    expected = FEWEST_SLOTS if objects_in_view is None else min(FEWEST_SLOTS, 0.75 * objects_in_view)
    if slots_in_use is not None and slots_in_use < expected:
        warnings.append(
            f"one slot holds everything: {slots_in_use:.1f} object slots are in use; "
            "train longer or with another seed, or crop so that the objects are larger"
        )
    if switch_rate is not None and switch_rate > MOST_SWITCHES:
        warnings.append(
            f"the slots do not keep their objects: {switch_rate:.0%} switch at each step; "
            "train longer, or convert with a smaller stride"
        )
    if error is None:
        return warnings
    if repeat_error == 0:
        return [*warnings, "nothing moves in these frames, so the prediction cannot be judged"]
    if shuffled_error is not None and shuffled_error <= (1 + LEAST_SHUFFLED_RISE) * error:
        warnings.append("the actions are ignored: check their timing, and that they are the ones that move the robot")
    if repeat_error is not None and error >= (1 - LEAST_GAIN) * repeat_error:
        warnings.append(
            f"no better than repeating the last frame: the error is {error / repeat_error:.2f} times that; "
            "train longer or on more episodes"
        )
    elif baseline_error is not None and error >= (1 - LEAST_GAIN) * baseline_error:
        warnings.append("no better than a blur or the mean training frame; train longer or on more episodes")
    return warnings
