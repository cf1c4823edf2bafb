"""Detects a stage that runs with other settings than those that ingest signed for a frame."""

from keelwatch.core.messages_pb2 import Frame
from keelwatch.core.settings import Analysis

MISMATCHED = "mismatched"


def flag_mismatch(frame: Frame, analysis: Analysis, model_fingerprint: str | None = None) -> None:
    """Set `frame.trouble` if this stage's `analysis`, software version or model differs from the signed one.

    The frame is still analysed. A frame without fingerprints is not compared.
    """
    if frame.trouble:
        return
    if frame.analysis_fingerprint and frame.analysis_fingerprint != analysis.fingerprint:
        frame.trouble = MISMATCHED
    if model_fingerprint and frame.model_fingerprint and frame.model_fingerprint != model_fingerprint:
        frame.trouble = MISMATCHED
