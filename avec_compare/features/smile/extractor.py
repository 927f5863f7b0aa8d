"""Running openSMILE on whole waveforms."""

import errno
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from avec_compare.features.smile.config import (
    AUDIO_SOURCE,
    Component,
    get_sink_levels,
    read_graph,
    render_config,
)
from avec_compare.io.arrays import Array, Arrays
from avec_compare.io.audio import SAMPLE_RATE, to_pcm

if TYPE_CHECKING:
    from opensmile.core.lib import OpenSMILE

LLD_RATE = 100
"""Frames of low-level descriptors (LLDs) per second."""


@dataclass(frozen=True)
class SmileExtractor:
    """Extracts several levels (`func`, `lld`, `lld_de`) of an openSMILE set in one pass.

    With a `window` in seconds, the functionals are computed around each 100 ms step.
    """

    set_name: str
    levels: tuple[str, ...]
    window: float | None = None
    uses_threads = False

    @classmethod
    def from_all_levels(cls, set_name: str) -> Self:
        """Return an extractor of all the set's levels, so functionals and bags share one entry."""
        if set_name == "mfcc":
            return cls(set_name, ("lld",))
        has_deltas = "gemaps" not in set_name
        return cls(set_name, ("func", "lld", "lld_de") if has_deltas else ("func", "lld"))

    @property
    def display_name(self) -> str:
        return self.set_name

    @property
    def key(self) -> str:
        return f"opensmile {_get_opensmile_version()} {self.set_name} {self.levels} {self.window}"

    def build_graph(self) -> dict[str, Component]:
        """Return the set's components, with sliding functionals if there is a `window`."""
        graph = read_graph(self.set_name)
        for component in graph.values():
            if self.window and component.options.get("frameMode") == "full":
                component.options |= {
                    "frameMode": "fixed",
                    "frameSize": str(self.window),
                    "frameStep": "0.1",
                }
        return graph

    def extract(self, waveforms: Sequence[Array]) -> list[Arrays]:
        """Return, for each waveform, an array of shape (frame_count, column_count) per level."""
        # openSMILE dumps each level to a file. Its callback sink would cost a Python call for
        # each frame. Resetting one instance saves parsing the configuration for each waveform.
        graph = self.build_graph()
        padding = round((self.window or 0) * SAMPLE_RATE / 2)
        with _create_temporary_directory() as directory:
            dumps = {level: _DumpFile(Path(directory, level)) for level in self.levels}
            sinks = {
                f"dump_{level}": dump.create_sink(get_sink_levels(graph, level))
                for level, dump in dumps.items()
            }
            results = []
            with start_opensmile(graph, sinks) as smile:
                for waveform in waveforms:
                    pcm = to_pcm(np.pad(waveform, padding)).tobytes()
                    smile.external_audio_source_write_data(AUDIO_SOURCE, pcm)
                    smile.external_audio_source_set_eoi(AUDIO_SOURCE)
                    smile.run()
                    smile.reset()
                    results.append({level: dump.read_new_rows() for level, dump in dumps.items()})
        return results

    def get_column_names(self, level: str) -> list[str]:
        """Return openSMILE's names for the columns of `level`."""
        sink = Component("cExternalSink", {"reader.dmLevel": level})
        with start_opensmile(self.build_graph(), {"names": sink}) as smile:
            column_count = smile.external_sink_get_num_elements("names")
            return [smile.external_sink_get_element_name("names", i) for i in range(column_count)]


@contextmanager
def start_opensmile(
    graph: Mapping[str, Component], sinks: Mapping[str, Component]
) -> Iterator[OpenSMILE]:
    """Yield an openSMILE instance initialized with `graph` and `sinks`, and free it on exit."""
    from opensmile.core.lib import OpenSMILE

    smile = OpenSMILE()
    try:
        with _create_temporary_directory() as directory:
            config_path = Path(directory, "smile.conf")
            config_path.write_text(render_config(graph, sinks), encoding="utf-8")
            smile.initialize(str(config_path), {}, loglevel=0)
        yield smile
    finally:
        smile.free()


def _create_temporary_directory() -> tempfile.TemporaryDirectory[str]:
    """Return a temporary directory with an ASCII path, which openSMILE's wrapper requires."""
    default_parent = tempfile.gettempdir()
    candidates = default_parent, "/tmp", os.environ.get("PUBLIC", "")
    usable_parents = (path for path in candidates if path.isascii() and os.access(path, os.W_OK))
    return tempfile.TemporaryDirectory(dir=next(usable_parents, default_parent))


@cache
def _get_opensmile_version() -> str:
    """Return the version of the installed `opensmile` package."""
    return version("opensmile")


class _DumpFile:
    """The float32 output of a `cDatadumpSink`.

    Each reset appends a waveform's rows, then its column count and row count. The sink adds those
    counts to the first two floats of the file, so these are zero.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = path.write_bytes(bytes(8))

    def create_sink(self, levels: str) -> Component:
        """Return the component that appends `levels` to this file."""
        options = {"reader.dmLevel": levels, "filename": str(self.path), "append": "1"}
        return Component("cDatadumpSink", options)

    def read_new_rows(self) -> Array:
        """Return the rows appended since the last call, with 0 for values that are not finite."""
        floats = np.fromfile(self.path, dtype=np.float32, offset=self.offset)
        self.offset += floats.nbytes
        if len(floats) <= 2 or len(floats) - 2 != int(floats[-2]) * int(floats[-1]):
            reason = "openSMILE could not write all of its output"
            raise OSError(errno.EIO, reason, str(self.path.parent))
        column_count = int(floats[-2])
        return np.nan_to_num(floats[:-2].reshape(-1, column_count), posinf=0, neginf=0)
