"""Running openSMILE on a stream of audio, in constant memory."""

import queue
import threading
from collections.abc import Iterable, Iterator

import numpy as np

from avec_compare.features.smile.config import AUDIO_SOURCE, Component
from avec_compare.features.smile.extractor import LLD_RATE, start_opensmile
from avec_compare.features.smile.sets import LLDS_PER_STEP, DescriptorStatistics
from avec_compare.io.arrays import Array
from avec_compare.io.audio import SAMPLE_RATE

BUFFER_SECONDS = 8
_MAX_WRITE_BYTES = SAMPLE_RATE
_MAX_BATCH_FRAMES = 1000


def stream_features(feature_set: DescriptorStatistics, pcm: Iterable[bytes]) -> Iterator[Array]:
    """Yield the feature rows of streamed audio as they become available.

    Args:
        feature_set: The openSMILE set to compute.
        pcm: Chunks of any length of 16 kHz mono 16-bit samples.

    Yields:
        The next steps, shape (step_count, feature_count).
    """
    graph = feature_set.extractor.build_graph()
    _set_ring_buffers(graph)
    frame_queue: queue.Queue[Array | None] = queue.Queue(maxsize=LLD_RATE * BUFFER_SECONDS)
    stop_event = threading.Event()
    errors: list[BaseException] = []
    sinks = {"live": Component("cExternalSink", {"reader.dmLevel": "lld"})}

    with start_opensmile(graph, sinks) as smile:

        def write_audio() -> None:
            """Pass `pcm` to openSMILE, waiting while its buffer is full, then signal the end."""
            try:
                for chunk in _align_to_samples(pcm):
                    while not (
                        stop_event.is_set()
                        or smile.external_audio_source_write_data(AUDIO_SOURCE, chunk)
                    ):
                        stop_event.wait(0.005)
            except BaseException as error:
                errors.append(error)
            finally:
                if not stop_event.is_set():
                    smile.external_audio_source_set_eoi(AUDIO_SOURCE)

        def run_opensmile() -> None:
            """Process audio until its end, then put None in `frame_queue`."""
            try:
                smile.run()
            except BaseException as error:
                errors.append(error)
            finally:
                frame_queue.put(None)

        smile.external_sink_set_callback("live", lambda frame: frame_queue.put(frame.copy()))
        opensmile_thread = threading.Thread(target=run_opensmile, daemon=True)
        opensmile_thread.start()
        threading.Thread(target=write_audio, daemon=True).start()
        try:
            yield from map(feature_set.summarize_steps, _batch_whole_steps(frame_queue))
            if errors:  # otherwise a thread's error would look like the end of the audio
                raise errors[0]
        finally:
            stop_event.set()
            smile.external_audio_source_set_eoi(AUDIO_SOURCE)
            while opensmile_thread.is_alive():
                while not frame_queue.empty():
                    frame_queue.get()
                opensmile_thread.join(0.01)


def _set_ring_buffers(graph: dict[str, Component]) -> None:
    """Replace each growing buffer in `graph` by a ring buffer of `BUFFER_SECONDS`, in place."""
    for name, component in graph.items():
        if component.options.get("writer.levelconf.growDyn") == "1":
            frame_rate = SAMPLE_RATE if name == AUDIO_SOURCE else LLD_RATE
            component.options |= {
                "writer.levelconf.growDyn": "0",
                "writer.levelconf.isRb": "1",
                "writer.levelconf.nT": str(BUFFER_SECONDS * frame_rate),
            }


def _align_to_samples(pcm: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the bytes of `pcm` in chunks of whole 16-bit samples, of at most `_MAX_WRITE_BYTES`."""
    remainder = b""
    for chunk in pcm:
        data = remainder + chunk
        even_length = len(data) - len(data) % 2
        remainder = data[even_length:]
        for start in range(0, even_length, _MAX_WRITE_BYTES):
            yield data[start : min(start + _MAX_WRITE_BYTES, even_length)]


def _batch_whole_steps(frame_queue: queue.Queue[Array | None]) -> Iterator[Array]:
    """Yield the queue's frames until None: one step at a time, or several if more are waiting."""
    frames: list[Array] = []
    while (frame := frame_queue.get()) is not None:
        frames.append(frame)
        if len(frames) % LLDS_PER_STEP == 0 and (
            frame_queue.qsize() < LLDS_PER_STEP or len(frames) >= _MAX_BATCH_FRAMES
        ):
            yield np.array(frames)
            frames = []
    if frames:
        yield np.array(frames)
