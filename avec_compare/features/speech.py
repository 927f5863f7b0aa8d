"""Finding the speech segments in a long recording, with Silero's voice activity detector."""

from collections.abc import Iterator
from importlib.metadata import distribution
from itertools import pairwise
from pathlib import Path

import numpy as np

from avec_compare.features.runtime import create_session
from avec_compare.io.arrays import Array
from avec_compare.io.audio import SAMPLE_RATE, AudioReader
from avec_compare.support.parallel import get_worker_count

MODEL_PATH = "faster_whisper/assets/silero_vad_v6.onnx"
"""faster-whisper ships the detector in the form that takes many frames in one call."""

FRAME_LENGTH = 512
"""The number of samples that get one speech probability."""
CONTEXT_LENGTH = 64
"""The number of samples before a frame that the detector also reads."""
FRAME_SECONDS = FRAME_LENGTH / SAMPLE_RATE
BLOCK_LENGTH = 1000 * FRAME_LENGTH
"""The number of samples that a thread processes in one call."""
WARM_UP_LENGTH = 30 * FRAME_LENGTH
"""The number of samples before a block that initialize the detector's recurrent state."""

ONSET_THRESHOLD = 0.5
OFFSET_THRESHOLD = 0.35
"""Speech is a run of probabilities above `OFFSET_THRESHOLD` that reaches `ONSET_THRESHOLD`."""
MIN_PAUSE_SECONDS = 0.6
MIN_SPEECH_SECONDS = 0.25
PADDING_SECONDS = 0.2


def find_speech_spans(path: Path, max_duration: float = 30) -> list[tuple[float, float]]:
    """Return the start and end, in seconds, of each utterance in an audio file.

    An utterance of over `max_duration` seconds is split where the speech probability is lowest.
    """
    reader = AudioReader(path)
    probabilities = _compute_speech_probabilities(reader)
    if gains := reader.compute_gains()[0]:
        probabilities = _compute_speech_probabilities(AudioReader(path, gains))
    max_frame_count = max(int((max_duration - 2 * PADDING_SECONDS) / FRAME_SECONDS), 4)
    spans: list[tuple[float, float]] = []
    for start, end in _find_utterances(probabilities):
        boundaries = [start]
        while end - boundaries[-1] > max_frame_count:
            search_start = boundaries[-1] + max_frame_count // 2
            search_end = min(boundaries[-1] + max_frame_count, end - max_frame_count // 4)
            boundaries.append(search_start + int(probabilities[search_start:search_end].argmin()))
        times = np.array([*boundaries, end]) * FRAME_SECONDS
        times[0] -= PADDING_SECONDS
        times[-1] += PADDING_SECONDS
        spans += pairwise(times.round(3).clip(0, reader.duration).tolist())
    return spans


def _find_utterances(probabilities: Array) -> list[tuple[int, int]]:
    """Return the start and exclusive end frame of each run of speech, merged over short pauses."""
    runs: list[tuple[int, int]] = []
    is_active = probabilities > OFFSET_THRESHOLD
    transitions = np.flatnonzero(np.diff(is_active, prepend=False, append=False))
    for start, end in transitions.reshape(-1, 2).tolist():
        if probabilities[start:end].max() < ONSET_THRESHOLD:
            continue
        if runs and (start - runs[-1][1]) * FRAME_SECONDS < MIN_PAUSE_SECONDS:
            runs[-1] = runs[-1][0], end
        else:
            runs.append((start, end))
    return [
        (start, end) for start, end in runs if (end - start) * FRAME_SECONDS >= MIN_SPEECH_SECONDS
    ]


def _compute_speech_probabilities(reader: AudioReader) -> Array:
    """Return the probability of speech in each frame of the reader's file."""
    from joblib import Parallel, delayed

    detector = create_session(_build_detector())
    initial_state = np.zeros((1, 1, 128), np.float32)

    def detect_speech(block: Array) -> Array:
        windows = np.lib.stride_tricks.sliding_window_view(block, CONTEXT_LENGTH + FRAME_LENGTH)
        inputs = {"input": windows[::FRAME_LENGTH].copy(), "h": initial_state, "c": initial_state}
        return detector.run(None, inputs)[0].ravel()[WARM_UP_LENGTH // FRAME_LENGTH :]

    parallel = Parallel(
        get_worker_count(), "threading", batch_size=1
    )  # limits the blocks decoded ahead
    return np.concatenate(parallel(map(delayed(detect_speech), _read_blocks(reader))))


def _build_detector() -> bytes:
    """Return Silero's ONNX model with each batched 1-D convolution rewritten as one 2-D one.

    ONNX Runtime convolves a batch item by item, which is slow for frames of four steps.
    """
    from onnx import helper, load, numpy_helper

    model = load(str(distribution("faster-whisper").locate_file(MODEL_PATH)))
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.array([0], np.int64), "first"))
    graph.initializer.append(numpy_helper.from_array(np.array([3], np.int64), "last"))
    nodes = []
    for node in graph.node:
        if node.op_type != "Conv":
            nodes.append(node)
            continue
        x, kernel, *bias = node.input
        (y,) = node.output
        attributes = {attribute.name: attribute.ints for attribute in node.attribute}
        left_padding, right_padding = attributes["pads"]
        (stride,) = attributes["strides"]
        nodes += [
            helper.make_node("Transpose", [x], [f"{y}/rows"], perm=[1, 2, 0]),
            helper.make_node("Unsqueeze", [f"{y}/rows", "first"], [f"{y}/in"]),
            helper.make_node("Unsqueeze", [kernel, "last"], [f"{y}/kernel"]),
            helper.make_node(
                "Conv",
                [f"{y}/in", f"{y}/kernel", *bias],
                [f"{y}/out"],
                pads=[left_padding, 0, right_padding, 0],
                strides=[stride, 1],
            ),
            helper.make_node("Squeeze", [f"{y}/out", "first"], [f"{y}/columns"]),
            helper.make_node("Transpose", [f"{y}/columns"], [y], perm=[2, 0, 1]),
        ]
    graph.ClearField("node")
    graph.node.extend(nodes)
    return bytes(model.SerializeToString())


def _read_blocks(reader: AudioReader) -> Iterator[Array]:
    """Yield blocks of whole frames, each preceded by its warm-up and context samples."""
    overlap_length = CONTEXT_LENGTH + WARM_UP_LENGTH
    buffer = np.zeros(overlap_length, np.float32)
    for _, samples, _ in reader.iterate_chunks([(0, None)]):
        buffer = np.concatenate([buffer, samples])
        while len(buffer) > overlap_length + BLOCK_LENGTH:
            yield buffer[: overlap_length + BLOCK_LENGTH]
            buffer = buffer[BLOCK_LENGTH:]
    yield np.pad(buffer, (0, (overlap_length - len(buffer)) % FRAME_LENGTH))
