"""Which episodes train, validate and test.

By default they go 7:2:1 by a hash of their names, so that an episode keeps its split when others are added.
"""

import collections
import hashlib
from collections.abc import Iterator, Sequence

import numpy as np

SHARES = {"train": (0.0, 0.7), "validation": (0.7, 0.9), "test": (0.9, 1.0)}
SPLITS = tuple(SHARES)
_STARVED = 0.85  # of the episodes that exact shares would train on


def assign(names: Sequence[str], digests: Sequence[str]) -> list[str]:
    """The split of each episode. Exact copies have one digest, and stay together so that none leaks into a test."""
    if len(set(digests)) < len(SPLITS):
        digests = [str(index) for index in range(len(names))]
    positions: dict[str, float] = {}
    for name, digest in zip(names, digests, strict=True):
        positions.setdefault(digest, _position(name))
    members = {
        split: [digest for digest, position in positions.items() if low <= position < high]
        for split, (low, high) in SHARES.items()
    }
    # Chance can leave a split of a tiny set empty. It then takes the nearest episode that another can spare.
    for rank, (split, (low, _)) in enumerate(SHARES.items()):
        spare = [held for held in members.values() if len(held) > 1] or [members[later] for later in SPLITS[rank + 1 :]]
        if not members[split] and any(spare):
            giver = max(spare, key=len)
            members[split].append(min(giver, key=lambda digest: abs(positions[digest] - low)))
            giver.remove(members[split][0])
    split_of = {digest: split for split, held in members.items() for digest in held}
    return [split_of[digest] for digest in digests]


def deal(names: Sequence[str], digests: Sequence[str], shares: Sequence[float]) -> list[str]:
    """In these shares, as exactly as can be while copies stay together, and the parts of one name."""
    first_names: dict[str, str] = {}
    groups = [first_names.setdefault(digest, name) for name, digest in zip(names, digests, strict=True)]
    sizes, room = collections.Counter(groups), quotas(len(names), shares)
    split_of: dict[str, str] = {}
    for group in sorted(sizes, key=lambda group: (-sizes[group], _position(group))):
        fitting = np.flatnonzero(room >= sizes[group])
        rank = fitting[0] if fitting.size else room.argmax()
        split_of[group] = SPLITS[rank if split_of else 0]
        room[SPLITS.index(split_of[group])] -= sizes[group]
    return [split_of[group] for group in groups]


def quotas(count: int, shares: Sequence[float]) -> np.ndarray:
    """Episodes for each split. None with a share is empty while there are enough."""
    due, dealt = count * np.array(shares) / sum(shares), np.zeros(len(shares), int)
    dealt[np.flatnonzero(due)[:count]] = 1
    for _ in range(count - dealt.sum()):
        dealt[(due - dealt).argmax()] += 1
    return dealt


def warnings(assigned: Sequence[str], shares: Sequence[float] | None) -> Iterator[str]:
    count, trained = len(assigned), assigned.count("train")
    wanted = shares or [high - low for low, high in SHARES.values()]
    if empty := [split for split, share in zip(SPLITS, wanted, strict=True) if share and split not in assigned]:
        cause = "three splits need three episodes" if count < len(SPLITS) else "too few episodes differ"
        yield f"{cause}: {' and '.join(empty)} will be empty"
    fair = quotas(count, wanted)[0]
    if not shares and trained < min(_STARVED * fair, fair - 1):
        yield f"the split by names trains on only {trained} of {count} episodes; --split 70,20,10 would train on {fair}"


def _position(name: str) -> float:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6], "big") / 2**48
