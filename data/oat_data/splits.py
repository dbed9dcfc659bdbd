"""Deals episodes 7:2:1 by a hash of their names, so that an episode keeps its split when others are added."""

import hashlib
from collections.abc import Sequence

SHARES = {"train": (0.0, 0.7), "validation": (0.7, 0.9), "test": (0.9, 1.0)}
SPLITS = tuple(SHARES)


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


def _position(name: str) -> float:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6], "big") / 2**48
