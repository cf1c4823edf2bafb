"""Memory, time and count of `keelwatch scan` on a simulated 16-bit radar GeoTIFF of 20,000 x 20,000 pixels."""

import json
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.windows import Window

from stack.deployment import KEELWATCH

SIDE, BLOCK = 20_000, 1000
"""Each block holds one ship."""


def write_scene(path):
    rng = np.random.default_rng(0)
    sea, echo = (rng.rayleigh(level, (BLOCK, BLOCK)).astype(np.uint16) + 1 for level in (60, 1500))
    place = {"crs": "EPSG:32631", "transform": from_origin(400_000, 6_000_000, 5, 5)}
    with rasterio.open(path, "w", "GTiff", SIDE, SIDE, 1, dtype="uint16", tiled=True, **place) as raster:
        for top, left in np.ndindex(SIDE // BLOCK, SIDE // BLOCK):
            ship = (rng.uniform(60, BLOCK - 60, 2), (rng.uniform(35, 70), rng.uniform(9, 14)), rng.uniform(0, 180))
            hull = cv2.ellipse(np.zeros((BLOCK, BLOCK), np.uint8), ship, 1, cv2.FILLED)
            raster.write(np.where(hull, echo, sea), 1, window=Window(left * BLOCK, top * BLOCK, BLOCK, BLOCK))


with tempfile.TemporaryDirectory() as scratch:
    write_scene(scene := Path(scratch, "scene.tif"))
    scan = ["scan", scene, "--sensor", "satellite", "--store", Path(scratch, "store"), "--json"]
    # Through GNU time: a child's own figure would start at the size of this process.
    done = subprocess.run(["time", "-f", "%U %S %M", *KEELWATCH, *scan], capture_output=True, text=True, check=True)
    user_s, system_s, kilobytes = map(float, done.stderr.split()[-3:])
    found = sum(len(json.loads(line).get("detections", ())) for line in done.stdout.splitlines())
    print(f"{found} vessels of {(SIDE // BLOCK) ** 2}, {user_s + system_s:.0f} CPU s, {kilobytes / 1024:.0f} MB")
