"""Writes rendered frames as a video that says, in every frame, that it is simulated."""

from pathlib import Path

import av
import cv2

from keelwatch.simulate.seascape import Seascape, Voyage


def write_footage(path: Path, voyage: Voyage) -> None:
    width, height = voyage.size_wh
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", voyage.fps, {"preset": "ultrafast", "crf": "20"})
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = width, height, "yuv420p"
        for pixels in Seascape(voyage).frames():
            corner, font = (width // 60, height // 18), cv2.FONT_HERSHEY_SIMPLEX
            cv2.putText(
                pixels, "SIMULATED", corner, font, height / 900, (255, 255, 255), max(1, height // 360), cv2.LINE_AA
            )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
