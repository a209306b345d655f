"""Gives a host what it needs to check commits out, so that it need ask no remote for anything."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from ...system.git import large_files, packs
from ...system.git import pinned_submodules as submodules
from ...system.git.command import Git, GitError
from ...system.git.pinned_submodules import PinnedSubmodule
from ...system.git.private_git import COMMIT, PINNED
from ...system.threads import blocking
from . import host_store
from .file_channel import FileChannel
from .supplies import submodule_config

REMEMBERED = 256
BATCH_BYTES = 256 << 20
SHARED_REFS = ("refs/remotes", "refs/tags")  # Checks ask for them, as `git describe` does.


def in_batches(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    batch, total = list[str](), 0
    for digest, size in sizes.items():
        if batch and total + size > BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(digest)
        total += size
    if batch:
        yield batch


class StoreSender:
    """For one git folder on the host, and one link. It does one thing at a time."""

    def __init__(
        self, channel: FileChannel, tell: Callable[[str], None], fetched: Path, name: str = ""
    ) -> None:
        """Submodules that the checkout lacks are `fetched` into that folder."""
        self._channel, self._tell, self._fetched, self._name = channel, tell, fetched, name
        self.refs: dict[str, str] = {}  # Those that were sent.
        self._there: dict[str, None] = {}
        self._found_refs: set[str] | None = None
        self._shallow: set[str] = set()
        self._complete: set[str] = set()
        self._last_complete: list[str] = []
        self._inner: dict[str, StoreSender] = {}

    def note_there(self, commits: Iterable[str]) -> None:
        self._there = dict.fromkeys([*list(self._there)[-REMEMBERED:], *commits])

    async def _open(self, git: Git) -> set[str]:
        config = await blocking(submodule_config, git) if self._name else b""
        lines = [
            line.partition(" ") for line in await self._channel.ask(host_store.open_store, self._name, config)
        ]
        self._shallow = {commit for commit, _, ref in lines if not ref and COMMIT.fullmatch(commit)}
        self.note_there(commit for commit, _, ref in lines if ref and COMMIT.fullmatch(commit))
        return {ref for _, _, ref in lines}

    async def send(self, git: Git, store: Path, refs: Mapping[str, str], commits: Iterable[str]) -> None:
        """`git` is for the `store` here. Its tags and remote branches become those among `refs`."""
        if self._found_refs is None:
            self._found_refs = await self._open(git)
        had = (ref for ref in (*self._found_refs, *self.refs) if ref.startswith(SHARED_REFS))
        gone = {ref for ref in had if ref not in refs and not ref.startswith(PINNED)}
        moves = dict(refs.items() - self.refs.items())
        wanted = [each for each in (*moves.values(), *commits) if each not in self._there]
        shallow = set(packs.shallow_commits(store))
        if not (wanted or moves or gone or shallow != self._shallow):
            return
        cut, known = self._shallow, [*islice(reversed(self._there), REMEMBERED), *self.refs.values()]

        def pack(file: Path) -> tuple[list[str], set[str]]:
            deepened = packs.present_objects(git, cut - shallow)
            parents = git("rev-parse", *(f"{it}^@" for it in deepened)).split() if deepened else []
            if present := packs.present_objects(git, wanted) + parents:
                packs.write_pack(git, present, known, file, shallow=deepened)
            return present, shallow | cut.difference(deepened)

        with self._channel.empty_file() as file:
            sent, shallow = await blocking(pack, file)
            changes = {**dict.fromkeys(gone), **moves}
            update = host_store.StoreUpdate(self._name, changes, None if shallow == cut else sorted(shallow))
            await self._channel.send(file, host_store.take_pack, update)
        self.refs = {ref: to for ref, to in (self.refs | moves).items() if ref not in gone}
        self._found_refs, self._shallow = set(), shallow
        self.note_there(sent)

    def lacks_parts_of(self, commits: Iterable[str]) -> list[str]:
        return [commit for commit in dict.fromkeys(commits) if commit not in self._complete]

    async def complete(self, git: Git, store: Path, checkout: Path, commits: list[str], trusted: str) -> bool:
        """Sends what commits that are there do not hold. Only the `trusted` one says where to fetch from."""
        if not (commits := await blocking(packs.present_objects, git, self.lacks_parts_of(commits))):
            return True
        try:
            if await blocking(packs.is_partial_clone, git):
                await self._send_trees(git, commits)
            whole = await self._send_large_files(git, store, commits)
            for commit in commits:
                for pinned in await blocking(submodules.pinned_by, git, commit):
                    whole &= await self._send_submodule(git, store, checkout, pinned, trusted)
        except GitError as error:  # It may not be needed, and the host's work must still come home.
            self._tell(f"Could not fetch all that a host needs to check out a commit. {error}")
            return False
        if whole:
            self._complete.update(commits)
            self._last_complete = commits
        return whole

    async def _send_trees(self, git: Git, commits: list[str]) -> None:
        """A partial clone fetches what it lacks of them, and nothing of the rest of its history."""
        names = await blocking(packs.objects_of_trees, git, commits, self._last_complete)
        if lacking := await self._channel.among(host_store.lacking_objects, self._name, names):
            with self._channel.empty_file() as file:
                await blocking(packs.write_objects, git, lacking, file)
                await self._channel.send(file, host_store.take_pack, host_store.StoreUpdate(self._name, {}))

    async def _send_large_files(self, git: Git, store: Path, commits: list[str]) -> bool:
        if not await blocking(large_files.uses_lfs, git, commits):
            return True
        trees = ([f"{commit}^{{tree}}" for commit in each] for each in (commits, self._last_complete))
        sizes = await blocking(large_files.pointers_in, git, *trees)
        lacking = await self._channel.among(host_store.lacking_large_files, self._name, list(sizes))
        folder, whole = await blocking(large_files.large_file_folder, git, store), True

        def absent() -> list[str]:
            return [it for it in lacking if not large_files.large_file_path(folder, it).exists()]

        fetches = await blocking(large_files.fetches_on_checkout, git)
        if fetches and absent():
            remote = await blocking(submodules.default_remote, git)
            if (fetch := await blocking(git.attempt, "lfs", "fetch", remote or "origin", *commits)).status:
                self._tell(f"Could not fetch the large files that a host needs. {git.failure('lfs', fetch)}")
                whole = False
        missing = set(absent())
        for batch in in_batches({digest: sizes[digest] for digest in lacking if digest not in missing}):
            with self._channel.empty_file() as file:
                await blocking(host_store.pack_large_files, file, folder, batch)
                await self._channel.send(file, host_store.take_large_files, self._name)
        return whole

    async def _send_submodule(
        self, parent: Git, store: Path, checkout: Path, pinned: PinnedSubmodule, trusted: str
    ) -> bool:
        name, commit = str(Path(self._name, "modules", pinned.name)), pinned.commit
        inner = self._inner.setdefault(name, StoreSender(self._channel, self._tell, self._fetched, name))
        if not inner.lacks_parts_of([commit]):
            return True

        def find() -> Path | None:
            stores = [store / "modules" / pinned.name, fetched := self._fetched / name]
            # A ticket could name any repository that the user can read, or any folder here.
            known = next((it for it in submodules.pinned_by(parent, trusted) if it.name == pinned.name), None)
            stores += [checkout / known.path / ".git"] if known else []
            if found := next((each for each in stores if submodules.has_pinned(each, commit)), None):
                return found
            if known and (url := submodules.url_of(parent, known)):
                submodules.fetch_pinned(fetched, url, commit)
            return fetched if submodules.has_pinned(fetched, commit) else None

        if not (source := await blocking(find)):
            return False
        git = await blocking(submodules.git_in_store, source)
        refs = await blocking(git.refs, *SHARED_REFS) | {f"{PINNED}{commit}": commit, "HEAD": commit}
        await inner.send(git, source, refs, ())
        return await inner.complete(git, source, checkout / pinned.path, [commit], commit)
