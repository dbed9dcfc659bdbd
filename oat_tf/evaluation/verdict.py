"""Turns a few figures into plain warnings, for the report and for training."""

from typing import Any

FEWEST_SLOTS = 1.5  # a robot's scene holds the robot and something else
LEAST_GAIN = 0.02
LEAST_SHUFFLED_RISE = 0.05
MOST_SWITCHES = 0.1
LEAST_STAYING, LEAST_IN_ONE_SLOT = 0.9, 0.8
# A test of cause and effect with fewer cases is left out of the verdict. A small split has few episodes to start.
FEWEST_CASES = {"robot_in_one_slot": 2, "stay_when_missed": 5, "stay_when_still": 5}


def judged(figures: dict[str, Any]) -> dict[str, float]:
    """The shares of the tests of cause and effect that had enough cases."""
    causes = figures.get("causes") or {}
    return {test: result["share"] for test, result in causes.items() if result["cases"] >= FEWEST_CASES[test]}


def diagnose(
    *,
    slots_in_use: float | None = None,
    error: float | None = None,
    repeat_error: float | None = None,
    shuffled_error: float | None = None,
    baseline_error: float | None = None,
    switch_rate: float | None = None,
    objects_in_view: float | None = None,
    robot_in_one_slot: float | None = None,
    stay_when_missed: float | None = None,
    stay_when_still: float | None = None,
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
        robot_in_one_slot: the share of the robot's motion that one slot holds.
        stay_when_missed: the share of windows in which objects stay when another episode's actions miss them.
        stay_when_still: the same when the robot keeps still.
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
    elif robot_in_one_slot is not None and robot_in_one_slot < LEAST_IN_ONE_SLOT:
        warnings.append(
            f"the robot is not one slot: a slot holds only {robot_in_one_slot:.0%} of its motion, and its other parts "
            "pass for objects; convert with --joints, and train again"
        )
    if stay_when_missed is not None and stay_when_missed < LEAST_STAYING:
        warnings.append(
            f"objects move without contact: in {1 - stay_when_missed:.0%} of the windows, actions from another episode "
            "move one that they miss; a plan will rely on that, so record some misses too"
        )
    if stay_when_still is not None and stay_when_still < LEAST_STAYING:
        warnings.append(
            f"objects move by themselves: in {1 - stay_when_still:.0%} of the windows, one leaves its place while the "
            "robot keeps still; train longer, and record some pauses too"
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
