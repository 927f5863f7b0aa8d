"""Where an encoder's files are: in a directory, or in one commit of a Hugging Face repository."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from avec_compare.support.messages import InputError, format_list, log

CONFIG_FILE = "config.json"

_REPOSITORY_NAME = re.compile(r"(?:\w[\w.-]*/)?\w[\w.-]*")
_COMMIT_PREFIX = re.compile(r"[0-9a-f]{7,40}")


@dataclass(frozen=True)
class LocalDirectory:
    """A directory that holds an encoder's files."""

    path: Path
    """An absolute path."""

    def __str__(self) -> str:
        return str(self.path)

    def find_files(self, *choices: Sequence[str]) -> list[Path]:
        """Return the first of these sets of files that is complete, or an empty list."""
        for file_names in choices:
            paths = [self.path / name for name in file_names]
            if all(path.is_file() for path in paths):
                return paths
        return []


@dataclass(frozen=True)
class HubCommit:
    """One commit of a Hugging Face repository."""

    repository: str
    commit: str

    def __str__(self) -> str:
        return f"{self.repository}@{self.commit}"

    def find_files(self, *choices: Sequence[str]) -> list[Path]:
        """Return the first complete set of files, or an empty list. Download it if not cached."""
        snapshot = _get_cache_directory(self.repository) / "snapshots" / self.commit
        if cached_paths := LocalDirectory(snapshot).find_files(*choices):
            return cached_paths
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
        from huggingface_hub.errors import RemoteEntryNotFoundError

        repository, commit = self.repository, self.commit
        with _report_hub_errors(str(self)):
            for file_names in choices:
                urls = [hf_hub_url(repository, name, revision=commit) for name in file_names]
                try:
                    megabytes = sum(get_hf_file_metadata(url).size or 0 for url in urls) / 1e6
                except RemoteEntryNotFoundError:
                    continue
                if megabytes > 1:
                    message = "Downloading %s from huggingface.co, once: %.0f MB."
                    log.warning(message, repository, megabytes)
                return [Path(hf_hub_download(repository, n, revision=commit)) for n in file_names]
        return []


type Location = LocalDirectory | HubCommit


def resolve_location(name: str) -> Location:
    """Resolve a directory, `whisper-SIZE` or `OWNER/NAME`. The last two may end in `@REVISION`."""
    if (directory := Path(name).expanduser()).is_dir():
        return LocalDirectory(directory.resolve())
    repository, revision = _parse_hub_name(name)
    if not repository:
        raise InputError(f"The encoder {name} is neither a directory nor a name OWNER/NAME.")
    return HubCommit(repository, _resolve_commit(name, repository, revision))


def list_cached_commits(name: str) -> list[HubCommit]:
    """Return each commit of the repository in `name` whose config is in the hub's cache."""
    repository, _ = _parse_hub_name(name)
    if not repository:
        return []
    config_paths = _get_cache_directory(repository).glob(f"snapshots/*/{CONFIG_FILE}")
    return [HubCommit(repository, path.parent.name) for path in sorted(config_paths)]


def _parse_hub_name(name: str) -> tuple[str, str]:
    """Return the repository and the revision. Each is empty if `name` does not give one."""
    repository, _, revision = name.partition("@")
    if not _REPOSITORY_NAME.fullmatch(repository):
        return "", ""
    return repository if "/" in repository else f"openai/{repository}", revision


def _resolve_commit(name: str, repository: str, revision: str) -> str:
    """Return the commit of a branch, a tag or a commit's prefix, from the cache if it is there."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _report_hub_errors(name):
        config_path = try_to_load_from_cache(repository, CONFIG_FILE, revision=revision or None)
    if isinstance(config_path, str):
        return Path(config_path).parent.name
    commits = [cached.commit for cached in list_cached_commits(name)]
    matches = [commit for commit in commits if commit.startswith(revision)]
    if _COMMIT_PREFIX.fullmatch(revision) and len(matches) == 1:
        return matches[0]
    try:
        with _report_hub_errors(name):
            config_path = hf_hub_download(repository, CONFIG_FILE, revision=revision or None)
    except InputError as error:
        if revision or not commits:
            raise
        if len(commits) > 1:
            raise InputError(
                f"{error.command_line_message} The cache has the commits {format_list(commits)}: "
                f"choose with {name}@COMMIT."
            ) from None
        return commits[0]  # a download by commit records no branch
    return Path(config_path).parent.name


def _get_cache_directory(repository: str) -> Path:
    """Return the directory of `repository` in the hub's cache, which may not exist."""
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}").absolute()


@contextmanager
def _report_hub_errors(name: str) -> Iterator[None]:
    """Turn a failure of the hub's client into an `InputError` that names the cause."""
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise InputError(
            f"{name} is a gated repository. Request access on its page at huggingface.co, then "
            "log in with `hf auth login` or set HF_TOKEN."
        ) from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"{name} is not a directory, and huggingface.co has no such repository. For a private "
            "one, log in with `hf auth login` or set HF_TOKEN."
        ) from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{name}: the repository has no such branch, tag or commit.") from None
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{name} cannot be used as an encoder without {CONFIG_FILE}.") from None
    except Exception as error:  # the hub's client and its HTTP library share no base class
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{name} is not a directory, and could not be downloaded from huggingface.co "
            f"({reason}). Without a network, give a directory that holds its {CONFIG_FILE} and "
            "model.safetensors."
        ) from None
