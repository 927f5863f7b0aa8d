"""Aligning a track's samples with the time that a player shows."""

from dataclasses import dataclass

TOLERANCE = 0.1
"""Seconds by which samples and timestamps may differ, as in FFmpeg's `aresample=async=1`."""
MAX_BROADCAST_GAP = 600
"""Seconds beyond which a jump in a format that allows discontinuities is a splice, not a gap."""


@dataclass
class TrackClock:
    """Compares each frame's timestamp with the count of the samples before it."""

    sample_rate: int
    container_start: float | None
    """The timestamp at which the earliest track starts, or None to count from the first frame."""
    allows_discontinuities: bool
    sample_count: int = 0
    """Samples so far, including all corrections."""
    _origin: float | None = None
    _previous_start: float = 0.0
    _previous_end: float = 0.0

    def align_frame(self, timestamp: float | None, frame_length: int) -> int:
        """Return the count of silent samples to insert before a frame, or if negative, to drop."""
        correction = 0
        if timestamp is None:
            self._previous_end += frame_length / self.sample_rate
        else:
            correction = max(round(self._get_offset(timestamp) * self.sample_rate), -frame_length)
            self._previous_start = timestamp
            self._previous_end = timestamp + frame_length / self.sample_rate
        self.sample_count += correction + frame_length
        return correction

    def _get_offset(self, timestamp: float) -> float:
        """Return the seconds by which the frame at `timestamp` must move."""
        elapsed = self.sample_count / self.sample_rate
        if self._origin is None:
            start = timestamp if self.container_start is None else self.container_start
            delay = timestamp - start - elapsed
            delay = delay if delay > TOLERANCE else 0.0
            self._origin = timestamp - elapsed - delay
            return delay
        gap = timestamp - self._previous_end
        is_reset = timestamp < self._previous_start - TOLERANCE
        if is_reset or (self.allows_discontinuities and gap > MAX_BROADCAST_GAP):
            self._origin = timestamp - elapsed  # files were joined, and play on without a pause
            return 0.0
        drift = timestamp - self._origin - elapsed
        if abs(drift) <= TOLERANCE:
            return 0.0
        return gap if gap > TOLERANCE and drift > 0 else drift
