"""The datasets that an HDF5 group reaches, through links of any kind. h5py's own `visit` follows only hard ones."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import h5py

from oat_data.readers.files import natural
from oat_runtime.errors import OatError


@dataclasses.dataclass
class Members:
    """`aliases` are further keys of a dataset that has one already. `broken` says why a key leads nowhere."""

    datasets: dict[str, h5py.Dataset] = dataclasses.field(default_factory=dict)
    aliases: set[str] = dataclasses.field(default_factory=set)
    broken: dict[str, str] = dataclasses.field(default_factory=dict)


def walk(group: h5py.Group) -> Members:
    members, linked = Members(), set()

    def visit(folder: h5py.Group, prefix: str, above: tuple[h5py.Group, ...], by_link: bool) -> None:
        for name in sorted(folder, key=natural):
            key, indirect = prefix + name, by_link or not isinstance(folder.get(name, getlink=True), h5py.HardLink)
            try:
                member = follow(folder, name)
            except OatError as error:
                members.broken[key] = str(error)
                continue
            if isinstance(member, h5py.Dataset):
                members.datasets[key] = member
                linked.update([key] if indirect else [])
            # A link back up would lead in a circle, or into the other episodes.
            elif isinstance(member, h5py.Group) and member not in above:
                visit(member, f"{key}/", (*above, member), indirect)

    visit(group, "", (group, group.parent, group.file["/"]), False)
    first_keys: dict[h5py.Dataset, str] = {}
    for key in sorted(members.datasets, key=lambda key: (key.startswith("next"), key in linked)):
        if first_keys.setdefault(members.datasets[key], key) != key:
            members.aliases.add(key)
    return members


def follow(folder: h5py.Group, name: str) -> h5py.HLObject:
    """A member whose data are all there. HDF5 reads a virtual dataset without its files as zeros."""
    here, link = Path(folder.file.filename).parent, folder.get(name, getlink=True)
    try:
        member = folder[name]
    except (KeyError, RuntimeError):
        if isinstance(link, h5py.HardLink):
            raise
        file = f" of {link.filename}" if isinstance(link, h5py.ExternalLink) else ""
        raise OatError(
            f"its {name!r} is a link to {link.path}{file}, which is missing" + (f" in {here}" if file else "")
        ) from None
    if absent := [path for path in _virtual_sources(member) if not path.exists()]:
        raise OatError(f"its {name!r} is a virtual dataset of {absent[0].name}, which is missing in {absent[0].parent}")
    return member


def leads_outside(folder: h5py.Group, name: str) -> bool:
    """Whether a member is in another file, or has parts that are, or were."""
    if not isinstance(folder.get(name, getlink=True), h5py.HardLink) or not isinstance(folder[name], h5py.Group):
        return True
    members = walk(folder[name])
    return bool(members.broken) or any(d.is_virtual or d.file != folder.file for d in members.datasets.values())


def files_reached(file: h5py.File) -> frozenset[Path]:
    """The other files that hold parts of this one, and so are no episodes of their own."""
    here, found = Path(file.filename).parent, set()

    def note(name: str, link: object) -> None:
        if isinstance(link, h5py.ExternalLink):
            found.add(here / link.filename)
        elif isinstance(link, h5py.HardLink):
            found.update(_virtual_sources(file[name]))

    file.visititems_links(note)
    return frozenset(path.resolve() for path in found) - {Path(file.filename).resolve()}


def _virtual_sources(member: h5py.HLObject) -> Iterator[Path]:
    if isinstance(member, h5py.Dataset) and member.is_virtual:
        here = Path(member.file.filename).parent
        for name in {source.file_name for source in member.virtual_sources()} - {"."}:
            moved = here / Path(name).name  # where HDF5 looks next
            yield moved if moved.exists() and not (here / name).exists() else here / name
