"""How close a dehazed picture is to the clear one, and how well it keeps the order of light and dark."""

import cv2
import numpy as np

from keelwatch.core.arrays import Pixels
from keelwatch.core.picture import scaled_size

_MOST_DB = 100.0
_SSIM_WINDOW = 7
_LOE_SIDE = 50


def psnr(a: Pixels, b: Pixels) -> float:
    return min(cv2.PSNR(a, b), _MOST_DB)


def ssim(a: Pixels, b: Pixels) -> float:
    """Over 7x7 windows with sample covariance, averaged over the channels."""
    x, y = a.astype(np.float64), b.astype(np.float64)
    edge = _SSIM_WINDOW // 2 if min(a.shape[:2]) >= _SSIM_WINDOW else 0

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (_SSIM_WINDOW, _SSIM_WINDOW))[edge : -edge or None, edge : -edge or None]

    unbiased = _SSIM_WINDOW**2 / (_SSIM_WINDOW**2 - 1)
    mx, my = mean(x), mean(y)
    spread, shared = unbiased * (mean(x * x + y * y) - mx**2 - my**2), unbiased * (mean(x * y) - mx * my)
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    return float(((2 * mx * my + c1) * (2 * shared + c2) / ((mx**2 + my**2 + c1) * (spread + c2))).mean())


def lightness_order_error(before: Pixels, after: Pixels) -> float:
    """The mean number of pixels that swap order of lightness with a pixel, on a copy 50 pixels high or wide."""
    height, width = before.shape[:2]
    size_wh = scaled_size(width, height, min(1, _LOE_SIDE / min(width, height)))
    thumbnails = (cv2.resize(image, size_wh, interpolation=cv2.INTER_NEAREST) for image in (before, after))
    x, y = (thumbnail.max(axis=2).ravel().astype(np.uint8) for thumbnail in thumbnails)
    counts = np.zeros((256, 256))
    np.add.at(counts, (x, y), 1)
    no_lighter = counts.cumsum(axis=0).cumsum(axis=1)
    return float((no_lighter[x, 255] + no_lighter[255, y] - 2 * no_lighter[x, y]).mean())
