"""Every image that pack_data wrote, decoded once into one flat buffer on the training device."""

import io
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import numpy.typing as npt
import torch
from PIL import Image
from torch import Tensor

CLASS_COUNT = 3
MIP_LEVEL_COUNT = 3
MAX_BOXES_PER_IMAGE = 48
IMAGES_PER_TRANSFER = 64


class ImageBank:
    """Each tensor but `pixels` has one row for each image."""

    def __init__(self, directory: Path, device: torch.device) -> None:
        images = json.loads((directory / "index.json").read_text())
        encoded = (directory / "images.bin").read_bytes()
        sizes = np.array([image["size_wh"] for image in images])
        mip_sizes = np.maximum(sizes[:, None] >> np.arange(MIP_LEVEL_COUNT)[:, None], 2)
        ends = mip_sizes.prod(2).cumsum().reshape(len(images), MIP_LEVEL_COUNT)
        offsets = ends - mip_sizes.prod(2)
        self.device = device
        self.pixels = torch.empty((int(ends[-1, -1]), 3), dtype=torch.uint8, device=device)

        def load_images(start: int) -> None:
            levels = []
            for index, image in enumerate(images[start : start + IMAGES_PER_TRANSFER], start):
                file = io.BytesIO(encoded[image["offset"] : image["offset"] + image["length"]])
                level = np.asarray(Image.open(file).convert("RGB"))
                for size_wh in mip_sizes[index].tolist():
                    level = cv2.resize(level, size_wh, interpolation=cv2.INTER_AREA)
                    levels.append(level.reshape(-1, 3))
            pixels = torch.from_numpy(np.concatenate(levels))
            self.pixels[offsets[start, 0] : offsets[start, 0] + len(pixels)] = pixels

        cv2.setNumThreads(1)
        with ThreadPoolExecutor(os.cpu_count()) as executor:
            list(executor.map(load_images, range(0, len(images), IMAGES_PER_TRANSFER)))

        boxes = np.zeros((len(images), MAX_BOXES_PER_IMAGE, 6), np.float32)
        for row, image in zip(boxes, images, strict=True):
            row[: len(image["boxes"])] = np.reshape(image["boxes"][:MAX_BOXES_PER_IMAGE], (-1, 6))

        def to_tensor(values: npt.ArrayLike, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.as_tensor(np.asarray(values)).to(device, dtype)

        def read_column(name: str, dtype: torch.dtype = torch.float32) -> Tensor:
            return to_tensor([image[name] for image in images], dtype)

        self.sizes = to_tensor(sizes)
        self.mip_sizes = to_tensor(mip_sizes)
        self.offsets = to_tensor(offsets, torch.int64)
        self.boxes = to_tensor(boxes)
        self.box_counts = to_tensor([min(len(image["boxes"]), MAX_BOXES_PER_IMAGE) for image in images], torch.int64)
        self.log_scale_ranges = read_column("scale").log()
        self.background_weights = read_column("background")
        self.inversion_probabilities = read_column("inversion_probability")
        self.is_overhead = read_column("is_overhead", torch.bool)
        self._is_held_out = read_column("is_held_out", torch.bool)
        self._weights = read_column("weight", torch.float64)

    def get_cumulative_weights(self, camera_share: float, overhead_share: float, *, held_out: bool = False) -> Tensor:
        """Return the cumulative sampling weights of the training images, or of the held-out ones."""
        weights = self._weights * torch.where(self.is_overhead, overhead_share, camera_share)
        return torch.where(self._is_held_out == held_out, weights, 0).cumsum(0).float()
