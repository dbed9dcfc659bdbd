"""Whether fine-tuning left a model worse than it was given."""

from oat_tf.model import OAT
from oat_tf.training.monitor import Monitor
from oat_tf.training.pools import Pool
from oat_tf.training.sources import Clip
from oat_tf.training.validation import Scorer, Windows

_FORGETTING = 1.1  # the old episode is one that the given model trained on, so a small rise means nothing


def compare(given: OAT, tuned: OAT, monitor: Monitor) -> tuple[dict[str, float], list[str]]:
    """Both models' errors on the new validation windows and on the given model's own sample; and warnings.

    There are none if the given model cannot take the new data at all.
    """
    if _shapes(given) != _shapes(tuned):
        return {}, []
    scorer, warnings = Scorer(given), []
    figures = {"given_error": scorer.error(monitor.windows), "error": monitor.figures["error"]}
    if figures["error"] > figures["given_error"]:
        warnings.append(
            f"fine-tuning made the model worse: its validation error is {figures['error']:.3g}, and that of the model "
            f"it started from is {figures['given_error']:.3g}; keep that one, or train for longer"
        )
    if (old := _sample_windows(given, monitor.windows)) is not None:
        figures |= {"given_old_error": scorer.error(old), "old_error": monitor.scorer.error(old)}
        if figures["old_error"] > _FORGETTING * figures["given_old_error"]:
            warnings.append(
                f"fine-tuning made the model worse on its old data: on the episode that it kept from that, its error "
                f"rose from {figures['given_old_error']:.3g} to {figures['old_error']:.3g}; if that scene still "
                "matters, pass the old data set too: oat train OLD NEW --init ..."
            )
    return figures, warnings


def _sample_windows(given: OAT, like: Windows) -> Windows | None:
    sample = given.sample_episode
    if sample is None or len(sample.frames) <= like.seen or (given.settings.true_masks and sample.masks is None):
        return None
    pool = Pool([Clip(given.feed.select(sample.observations), sample.actions)], len(sample.frames))
    return Windows(pool, len(like.actions), like.seen)


def _shapes(model: OAT) -> tuple:
    feed = model.feed
    cameras = feed.cameras if len(feed.cameras) > 1 else model.spec.size
    return cameras, feed.streams, model.spec.action_width, "joints" in feed.streams and model.spec.joint_count
