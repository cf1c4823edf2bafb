"""A camera's picture with its zones, masks and horizon, and a scale for placing more."""

import cv2
import numpy as np

from keelwatch.core.arrays import Pixels
from keelwatch.core.messages_pb2 import Horizon
from keelwatch.core.settings import SensorSettings

_ZONE, _MASK, _HORIZON, _SCALE = (0, 220, 120), (255, 60, 200), (255, 220, 0), (255, 255, 255)


def aiming_picture(pixels: Pixels, camera: SensorSettings, horizon: Horizon | None) -> Pixels:
    canvas, (height, width) = pixels.copy(), pixels.shape[:2]
    weight = max(1, width // 640)

    def label(text: str, x: float, y: float, colour: tuple[int, int, int]) -> None:
        for ink, thickness in (((0, 0, 0), 3 * weight), (colour, weight)):
            cv2.putText(canvas, text, (round(x), round(y)), cv2.FONT_HERSHEY_SIMPLEX, 0.45 * weight, ink, thickness)

    for tenth in range(1, 10):
        label(f"|{tenth / 10}", width * tenth / 10, 12 * weight, _SCALE)
        label(f"_{tenth / 10}", 0, height * tenth / 10, _SCALE)
    for areas, colour in ((camera.zones, _ZONE), (camera.masks, _MASK)):
        for name, area in areas.items():
            corners = (area.corners() * (width, height)).astype(np.int32)
            cv2.polylines(canvas, [corners], True, colour, 2 * weight, cv2.LINE_AA)
            left, top = corners.min(axis=0).tolist()
            label(name, left + 4 * weight, top + 16 * weight, colour)
    if horizon:
        ends = (0, round(horizon.left * height)), (width, round(horizon.right * height))
        cv2.line(canvas, *ends, _HORIZON, weight, cv2.LINE_AA)
    return canvas
