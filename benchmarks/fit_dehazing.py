"""Trains the network of `dehaze.veil` on synthetic haze over folders of clear pictures, and puts it in place.

    python benchmarks/fit_dehazing.py FOLDER...

Give it training pictures, never those that dehazing is measured on. It needs the training extra.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from keelwatch.core.picture import shrunk
from keelwatch.dehaze.prior import measure_air, thumbnail
from keelwatch.dehaze.stage import strength
from keelwatch.dehaze.veil import CLUE_SIDE, MAP_SIDE, NETWORK, clues
from keelwatch.ingest.folders import expand
from keelwatch.ingest.stills import read_still
from keelwatch.training.optimizers import make_optimizers, set_learning_rate
from keelwatch.training.weather import relight

PAIRS, HELD_OUT_PAIRS, STEPS, BATCH = 60000, 1500, 4000, 96
CLEAR_SHARE = 0.12
LEAST_PASSED = 0.15
"""Beyond this, dehazing would amplify little but noise."""


def layer(inputs, outputs, kernel=3, stride=1):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.local = nn.Sequential(layer(14, 32, 2, 2), layer(32, 32, 2, 2), layer(32, 32))
        self.wide = nn.Sequential(layer(32, 48, 3, 2), layer(48, 48))
        self.whole = nn.Sequential(layer(32 + 48 * 2, 96, 1), layer(96, 64, 1))
        self.light, self.spread = nn.Conv2d(64, 3, 1), nn.Conv2d(64, 32, 1)
        self.passed = nn.Sequential(layer(32, 32), nn.Conv2d(32, 1, 1))

    def forward(self, planes):
        local = self.local(planes / 64 - 2)
        wide = self.wide(local)
        pooled = [functional.max_pool2d(local, 8), functional.max_pool2d(wide, 4), functional.avg_pool2d(wide, 4)]
        whole = self.whole(torch.cat(pooled, 1))
        light = (planes[:, 10:13, :1, :1] + 20 * self.light(whole)).clamp(40, 255)
        spread = self.spread(whole.expand(-1, -1, MAP_SIDE, MAP_SIDE))  # OpenCV cannot broadcast this sum
        passed = functional.avg_pool2d(self.passed(local + spread), 3, 1, 1, count_include_pad=False)
        return light, LEAST_PASSED + (1 - LEAST_PASSED) * passed.sigmoid()


def hazed(clear, rng):
    """Haze that is even, thickens towards a horizon or a vanishing point, or drifts in patches."""
    height, width = clear.shape[:2]
    up, across = np.linspace(1, 0, height)[:, None], np.linspace(0, 1, width)
    depth = np.minimum(up / rng.uniform(0.4, 1), 1) ** rng.uniform(0.8, 2) * np.ones(width)
    if rng.random() < 0.2:
        depth = np.exp(-((up - rng.uniform(0.4, 0.9)) ** 2 + (across - rng.random()) ** 2) / rng.uniform(0.1, 0.5))
    patches = cv2.resize(rng.normal(0, rng.uniform(0, 0.15), (3, 4)), (width, height))
    depth = (1 + depth * rng.choice((0, 0, 0.6, 1.5, 3, 6))) * (1 + patches)
    passed = (rng.uniform(0.2, 0.85) ** (depth / depth.mean()))[..., None].astype(np.float32)
    light = (rng.uniform(150, 262) + rng.normal(0, rng.choice((0, 4, 9)), 3)).clip(0, 255).astype(np.float32)
    noise = rng.standard_normal(clear.shape, np.float32) * rng.uniform(0, 1.5)
    return ((clear - light) * passed + light + noise).round().clip(0, 255).astype(np.uint8)


def pairs(folders, count, rng):
    """Clues, and samples of the hazy and the clear picture, wherever the prior sees haze."""
    made = []
    while len(made) < count:
        pictures = folders[rng.integers(len(folders))]
        picture = pictures[rng.integers(len(pictures))]
        top, bottom, left, right = (rng.uniform(0, 0.22, 4) * np.repeat(picture.shape[:2], 2)).astype(int)
        clear = thumbnail(
            np.ascontiguousarray(picture[top : -1 - bottom, left : -1 - right][:, :: rng.choice((-1, 1))])
        )
        clear = relight(clear, rng) if rng.random() < 0.5 else clear
        hazy = clear if rng.random() < CLEAR_SHARE else hazed(clear, rng)
        if strength((air := measure_air(hazy)).haze, "auto"):
            samples = (cv2.resize(p, (CLUE_SIDE,) * 2, interpolation=cv2.INTER_NEAREST_EXACT) for p in (hazy, clear))
            made.append(np.dstack([clues(hazy, air), *samples]))
    return torch.from_numpy(np.stack(made)).permute(0, 3, 1, 2)


def decibels(network, batch):
    planes, hazy, clear = batch.float().split((14, 3, 3), 1)
    light, passed = network(planes)
    lifted = (hazy - light) / functional.interpolate(passed, CLUE_SIDE, mode="bilinear") + light
    # Clipping would hide a blown sky from the loss.
    error = (0.8 * lifted.clamp(0, 255) + 0.2 * lifted - clear).square().mean((1, 2, 3))
    return 10 * (255**2 / (error + 20)).log10().mean()


def clear_pictures(folder):
    """By daylight, and not hazy already."""
    pictures = (shrunk(read_still(path), 320) for path in expand([Path(folder)]))
    return [p for p in pictures if np.percentile(p[::2, ::2].min(axis=2), 0.5) < 45 and p.mean() > 70]


def main(folders):
    rng, pictures = np.random.default_rng(0), [clear_pictures(folder) for folder in folders]
    torch.manual_seed(0)
    held_out = pairs([some[: len(some) // 12] for some in pictures], HELD_OUT_PAIRS, rng)
    training = pairs([some[len(some) // 12 :] for some in pictures], PAIRS, rng)
    network = Network().to(memory_format=torch.channels_last)
    optimizers = make_optimizers(dict.fromkeys(network.parameters(), 1.0), 0.05, use_muon=True)
    for step in range(1, STEPS + 1):
        network.train().zero_grad()
        (-decibels(network, training[torch.randint(PAIRS, (BATCH,))])).backward()
        set_learning_rate(optimizers, 0.006 * min(step / 50, 1 - step / STEPS))
        for optimizer in optimizers:
            optimizer.step()
        if step % 500 == 0:
            with torch.no_grad():
                print(f"step {step}: {decibels(network.eval(), held_out):.2f} dB on held-out pictures", flush=True)
    example = (held_out[:1, :14].float().contiguous(),)
    torch.onnx.export(network, example, NETWORK, output_names=["light", "passed"], opset_version=17, dynamo=False)


if __name__ == "__main__":
    main(sys.argv[1:])
