"""Rewriting an openSMILE configuration so that one pass computes only the requested levels.

The shipped configurations compute every level and output one of them. Here they are parsed into a
graph of components, pruned to those upstream of the requested levels, and given a sink for each.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

AUDIO_SOURCE = "extsource"
"""The name of the component that receives the samples."""

CONFIG_PATHS = {
    "compare": "compare/ComParE_2016.conf",
    "egemaps": "egemaps/v01a/eGeMAPSv01a.conf",
    "egemapsv01b": "egemaps/v01b/eGeMAPSv01b.conf",
    "egemapsv02": "egemaps/v02/eGeMAPSv02.conf",
    "gemaps": "gemaps/v01a/GeMAPSv01a.conf",
    "gemapsv01b": "gemaps/v01b/GeMAPSv01b.conf",
    "emobase": "emobase/emobase.conf",
    "is09": "is09-13/IS09_emotion.conf",
    "is10": "is09-13/IS10_paraling_compat.conf",
    "is11": "is09-13/IS11_speaker_state.conf",
    "is12": "is09-13/IS12_speaker_trait_compat.conf",
    "is13": "is09-13/IS13_ComParE.conf",
    "mfcc": str(Path(__file__).with_name("mfcc.conf")),
}
"""The configuration file of each openSMILE set: absolute, or in the `opensmile` package."""

DEFAULT_SET_NAMES = {"recording": "egemaps", "clip": "compare"}

_SET_ALIASES = {"compare_2016": "compare", "egemapsv01a": "egemaps", "gemapsv01a": "gemaps"}

_INCLUDE_BY_OPTION = {
    "source": "standard_external_wave_input",
    "bufferModeConf": "BufferMode",
    "bufferModeRbConf": "BufferModeRb",
    "bufferModeRbLagConf": "BufferModeRbLag",
    "frameModeFunctionalsConf": "FrameModeFunctionals",
}


@dataclass
class Component:
    """One section of an openSMILE configuration."""

    type_name: str
    options: dict[str, str] = field(default_factory=dict)

    @property
    def input_levels(self) -> list[str]:
        values = [
            value for key, value in self.options.items() if re.match(r"(?!writer).*\.dmLevel", key)
        ]
        return [level.strip() for value in values for level in value.split(";") if level.strip()]

    @property
    def output_level(self) -> str | None:
        return self.options.get("writer.dmLevel")


def resolve_set_name(name: str) -> str | None:
    """Return the key of `CONFIG_PATHS` for a name or an alias in any letter case, or None."""
    set_name = _SET_ALIASES.get(name.lower(), name.lower())
    return set_name if set_name in CONFIG_PATHS else None


def read_graph(set_name: str) -> dict[str, Component]:
    """Parse the configuration of an openSMILE set, and return its components by name."""
    spec = find_spec("opensmile")
    assert spec is not None and spec.origin is not None
    config_directory = Path(spec.origin).parent / "core" / "config"
    graph: dict[str, Component] = {}
    component = Component("")
    for line in _read_lines(config_directory / CONFIG_PATHS[set_name], config_directory):
        if match := re.fullmatch(r"\[(\w+):(\w+)\]", line):
            component = graph.setdefault(match[1], Component(match[2]))
        else:
            key, _, value = line.partition("=")
            component.options[key.strip()] = value.strip()
    del graph["componentInstances"]
    return graph


def render_config(graph: Mapping[str, Component], sinks: Mapping[str, Component]) -> str:
    """Return the text of a configuration with `sinks` and the components upstream of them."""
    writer_by_level = {component.output_level: name for name, component in graph.items()}
    upstream_names: set[str] = set()
    pending_levels = [level for sink in sinks.values() for level in sink.input_levels]
    while pending_levels:
        name = writer_by_level[pending_levels.pop()]
        if name not in upstream_names:
            upstream_names.add(name)
            pending_levels += graph[name].input_levels
    components = {name: graph[name] for name in graph if name in upstream_names} | dict(sinks)
    lines = ["[componentInstances:cComponentManager]", "instance[dataMemory].type = cDataMemory"]
    for name, component in components.items():
        lines.append(f"instance[{name}].type = {component.type_name}")
    for name, component in components.items():
        lines.append(f"[{name}:{component.type_name}]")
        lines += [f"{key} = {value}" for key, value in component.options.items()]
    return "\n".join(lines) + "\n"


def get_sink_levels(graph: Mapping[str, Component], level: str) -> str:
    """Return the `reader.dmLevel` with which a sink gets the values of `level`.

    If `level` only concatenates other levels, the sink reads those, which is faster.
    """
    (writer,) = (component for component in graph.values() if component.output_level == level)
    keeps_all_fields = writer.options.get("includeSingleElementFields") == "1"
    if writer.type_name == "cVectorConcat" and keeps_all_fields:
        return writer.options["reader.dmLevel"]
    return level


def _read_lines(path: Path, config_directory: Path) -> Iterator[str]:
    """Yield the lines of a configuration file, with includes expanded and comments removed."""
    text = re.sub(r"(?ms)^\s*/\*.*?\*/", "", path.read_text(encoding="latin-1"))
    for line in map(str.strip, text.splitlines()):
        if option := re.match(r"\\\{\\cm\[(\w+)", line):
            if include := _INCLUDE_BY_OPTION.get(option[1]):
                include_path = config_directory / "shared" / f"{include}.conf.inc"
                yield from _read_lines(include_path, config_directory)
        elif line.startswith("\\{"):
            yield from _read_lines(path.parent / line[2:-1], config_directory)
        elif line and not line.startswith((";", "//", "#", "%")):
            yield line
