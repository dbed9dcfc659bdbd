"""The figures as a reader sees them, in the same words on the terminal and on the page."""

from typing import Any, NamedTuple

from oat_tf.evaluation.verdict import judged

SOURCES = {
    "prediction": "prediction",
    "reconstruction": "reconstruction",
    "shuffled_actions": "shuffled actions",
    "last_frame": "last frame repeated",
    "blurred_last_frame": "last frame blurred",
    "mean_frame": "mean training frame",
}
MASK_FIGURES = {
    "encoding_ari": "Encoding ARI",
    "unroll_ari": "Unroll ARI",
    "unroll_ari_of_seen_objects": "Unroll ARI, objects that were seen",
    "video_ari": "ARI, seen and imagined together",
    "last_step_ari": "ARI at the last step",
    "iou": "IoU at the last step",
    "moved_iou": "IoU, objects that moved",
    "moved_centroid_error": "centroid error in pixels, objects that moved",
}
CAUSES = {
    "stay_when_missed": "objects stay when another episode's actions miss them",
    "stay_when_still": "objects stay when the robot keeps still",
    "robot_in_one_slot": "the robot is one slot",
}


class Table(NamedTuple):
    """The first row is the header. `note` tells a newcomer how to read the rest."""

    rows: list[list[str]]
    note: str


def number(value: float | None, style: str = ".2f") -> str:
    return "-" if value is None else format(value, style)


def setting(figures: dict[str, Any]) -> str:
    return (
        "Split: {split}. Windows: {windows}. Episodes: {episodes}. Frames seen: {seen}. Steps imagined: {horizon}."
    ).format_map(figures)


def verdict(figures: dict[str, Any]) -> list[str]:
    """The warnings, or what the model has shown that it can do."""
    if figures["warnings"]:
        return figures["warnings"]
    baseline = SOURCES[figures["best_baseline"]]
    lines = [f"it works: the error is {number(figures['error_share'])} of the best baseline's ({baseline})"]
    if "shuffled_actions" not in figures["pixels"]:
        lines.append("the use of the actions was not tested, because that takes two windows")
    elif figures["shuffled_rise"] is not None:
        lines.append(f"it uses the actions: shuffling them raises the error by {figures['shuffled_rise']:.0%}")
    passed = judged(figures)
    lines += [f"{name}: {passed[test]:.0%}" for test, name in CAUSES.items() if test in passed]
    if untested := [name for test, name in CAUSES.items() if test not in passed]:
        reason = "nothing in view keeps still" if figures.get("camera_moves") else "there are too few cases"
        lines.append(f"not tested, because {reason}: whether {'; whether '.join(untested)}")
    return lines


def pixel_table(figures: dict[str, Any]) -> Table:
    rows = [["pictures", "error", "on moving pixels", "PSNR", "SSIM"]]
    styles = {"error": ".5f", "moving_error": ".5f", "psnr": ".1f", "ssim": ".3f"}
    for key, name in SOURCES.items():
        if key in figures["pixels"]:
            rows.append([name, *(number(figures["pixels"][key][field], style) for field, style in styles.items())])
    return Table(
        rows,
        "Error is the mean squared difference from the true frames, over the imagined steps. The reconstruction is "
        "the model's picture of a frame that it is shown, so a prediction can hardly be better. Shuffled actions "
        "come from another window, and should be much worse.",
    )


def slot_table(figures: dict[str, Any]) -> Table:
    slots, masks = figures["slots"], figures["masks"]
    rows = [
        ["slots", ""],
        ["in use while observing", number(slots["in_use"], ".1f")],
        ["in use at the last imagined step", number(slots["in_use_at_last_step"], ".1f")],
        ["slot switches per step", number(slots["switch_rate"], ".1%")],
    ]
    if masks:
        rows.append(["true objects in view", number(masks["objects_in_view"], ".1f")])
        rows.append(["identity switches per step", number(masks["identity_switch_rate"], ".1%")])
    return Table(rows, "The background is not counted. Fewer slots at the last step mean that objects fade or leave.")


def cause_table(causes: dict[str, Any]) -> Table:
    rows = [["cause and effect", "share", "cases"]]
    rows += [[name, number(causes[test]["share"], ".0%"), str(causes[test]["cases"])] for test, name in CAUSES.items()]
    return Table(
        rows,
        "A model can match every recording and still move things by magic. The first two rows are the windows in "
        "which every resting object that nothing reaches stays put. The last is how much of an episode's first motion "
        "belongs to one slot. All three should be near 100%.",
    )


def mask_table(masks: dict[str, Any]) -> Table:
    rows = [["against true masks", "model", "last mask repeated", "cases"]]
    for key, name in MASK_FIGURES.items():
        rows.append([name, number(masks[key]["model"]), number(masks[key]["repeat"]), str(masks[key]["count"])])
    return Table(rows, "ARI and IoU are 1 at best. Still objects flatter both, so compare with the repeated mask.")


def object_table(masks: dict[str, Any]) -> Table:
    rows = [["true id", "IoU", "last mask repeated", "cases", "IoU when it moved", "cases"]]
    for true_id, scores in masks["by_object"].items():
        every, moved = scores["iou"], scores["moved_iou"]
        cells = number(every["model"]), number(every["repeat"]), every["count"], number(moved["model"]), moved["count"]
        rows.append([true_id, *map(str, cells)])
    return Table(rows, "At the last step. An IoU near zero is an object that the model has lost, whatever the ARI.")


def aligned(rows: list[list[str]]) -> str:
    """Rows as columns of text: the first set left, the others right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in rows)
