"""Keeping what is worth keeping of a conversation. `pipeline` has the stages, in order."""

from memlode.features.capture.pipeline import (
    Captured,
    CaptureOptions,
    CaptureSettings,
    Dropped,
    Reason,
    capture,
    capture_many,
)

__all__ = ["CaptureOptions", "CaptureSettings", "Captured", "Dropped", "Reason", "capture", "capture_many"]
