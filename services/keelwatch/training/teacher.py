"""DINOv2's view of each training picture, computed once, for the small network to imitate."""

import hashlib
import logging
from pathlib import Path

import cv2
import numpy as np
import torch

from keelwatch.core.arrays import Floats, Pixels
from keelwatch.detect.view import IMAGENET_MEAN, IMAGENET_STD
from keelwatch.training.corpus import Corpus
from keelwatch.training.crops import TEACHER_WIDTH

TEACHER = "facebook/dinov2-small"
_PATCH, _PATCHES = 14, 150
_PICTURES_FOR_BASIS = 300
_SAVE_INTERVAL_IMAGES = 2000
log = logging.getLogger(__name__)


def teacher_features(corpus: Corpus, cache: Path, device: torch.device) -> dict[Path, Floats]:
    """Unit vectors on a grid over each picture, reduced to their principal components."""
    members = [(part, picture) for part in corpus.parts if not part.recipe.native for picture in part.training]
    names = {p.path: hashlib.sha256(p.path.read_bytes()).hexdigest() for _, p in members}
    known = dict(np.load(cache)) if cache.exists() else {}
    if missing := [(part, picture) for part, picture in members if names[picture.path] not in known]:
        from transformers import Dinov2Model  # noqa: PLC0415 - slow, and not needed with a full cache

        model = Dinov2Model.from_pretrained(TEACHER).to(device).eval()
        if "basis" not in known:
            spread = missing[:: max(1, len(missing) // _PICTURES_FOR_BASIS)]
            seen = np.concatenate([np.vstack(list(_patches(model, corpus.pixels(*m), device))) for m in spread])
            variance, axes = np.linalg.eigh(np.cov(seen.T))
            known["mean"] = seen.mean(axis=0)
            known["basis"] = (axes / variance.clip(1e-6) ** 0.25)[:, -TEACHER_WIDTH:].astype(np.float32)
        for image_count, (part, picture) in enumerate(missing, 1):
            reduced = (_patches(model, corpus.pixels(part, picture), device) - known["mean"]) @ known["basis"]
            known[names[picture.path]] = (reduced / np.linalg.norm(reduced, axis=2, keepdims=True)).astype(np.float16)
            if image_count % _SAVE_INTERVAL_IMAGES == 0 or image_count == len(missing):
                temporary_path = cache.with_suffix(".partial.npz")
                np.savez(temporary_path, **known)
                temporary_path.replace(cache)
                log.info("DINOv2 features of %d of %d images", image_count, len(missing))
    return {path: known[name] for path, name in names.items()}


@torch.inference_mode()
def _patches(model: torch.nn.Module, pixels: Pixels, device: torch.device) -> Floats:
    height, width = pixels.shape[:2]
    rows = int(np.clip(round((_PATCHES * height / width) ** 0.5), 2, _PATCHES // 2))
    columns = _PATCHES // rows
    small = cv2.resize(pixels, (columns * _PATCH, rows * _PATCH), interpolation=cv2.INTER_AREA)
    normal = ((small - np.array(IMAGENET_MEAN)) / IMAGENET_STD).astype(np.float32)
    tokens = model(torch.from_numpy(normal).permute(2, 0, 1)[None].to(device)).last_hidden_state
    return np.asarray(tokens[0, 1:].reshape(rows, columns, -1).cpu().numpy(), np.float32)
