"""The training loop. Step n always draws the same crops, so a resumed run equals an unbroken one."""

import contextlib
import copy
import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from keelwatch.core.errors import ModelError
from keelwatch.detect.card import WEIGHTS
from keelwatch.training.batches import collate_crops, collate_teacher_features, remove_classes
from keelwatch.training.corpus import Corpus
from keelwatch.training.crops import TEACHER_WIDTH, Cropper
from keelwatch.training.efficientdet import EfficientDet
from keelwatch.training.initialization import load_imagenet_weights
from keelwatch.training.losses import Batch, compute_detection_losses, compute_distillation_losses, compute_feature_loss
from keelwatch.training.network import FEATURE_CHANNELS, Predictions, SmallDetector
from keelwatch.training.optimizers import WeightAverage, make_optimizers, set_learning_rate
from keelwatch.training.quantization import calibrate_ranges, insert_quantizers
from keelwatch.training.teacher import teacher_features
from keelwatch.training.weights import load_weights, read_weights

_PROGRESS = "progress.pt"
_SAVE_INTERVAL_STEPS = 100
_MOSAIC_PROBABILITY = 0.6
_FINAL_MOSAIC_PROBABILITY = 0.15
_BACKBONE_RATE_FACTOR = 0.5
_WEIGHT_DECAY = 0.05
_MAX_GRADIENT_NORM = 10
_STEM_FIT_BATCHES = 32
_CALIBRATION_BATCHES = 6
_QUANTIZATION_LEARNING_RATE = 2e-5
log = logging.getLogger(__name__)


def get_rate_multiplier(step: int, step_count: int) -> float:
    """Warm up, hold, then fall for the last half; a run can be lengthened until it starts to fall."""
    return min((step + 1) / min(100, step_count / 10), 1.0, 0.02 + 2 * (1 - step / step_count))


@contextlib.contextmanager
def _flush_denormals() -> Iterator[None]:
    """The gradients of confident background anchors underflow, and a CPU computes slowly on denormal numbers."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_flush_denormals()
def train(corpus: Corpus, run_directory: Path, start: Path | None) -> None:
    """Train into `run_directory`, resuming from whatever an earlier run left there.

    `start` is the directory of a model to begin with; without one, the backbone begins with ImageNet weights.
    """
    recipe = corpus.recipe
    device = _select_device()
    torch.manual_seed(recipe.seed)
    run_directory.mkdir(parents=True, exist_ok=True)
    is_resuming = (run_directory / _PROGRESS).exists()
    cropper = Cropper(corpus, teacher_features(corpus, run_directory / "teacher.npz", device) if recipe.distil else {})
    network = _create_network(corpus, cropper, pretrained=not start and not is_resuming)
    if start:
        load_weights(network, read_weights(start), start)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    average = copy.deepcopy(network)
    unlabelled = corpus.unlabelled_classes()
    reference = None
    if start and (recipe.gentle or unlabelled):
        reference = copy.deepcopy(network).requires_grad_(False).eval()
    if recipe.gentle or reference:
        network.eval().get_backbone().requires_grad_(False)  # a narrow set would also skew the normalization
    projector = nn.Conv2d(FEATURE_CHANNELS, TEACHER_WIDTH, 1).to(device)
    rate_factors = dict.fromkeys([*network.parameters(), *projector.parameters()], 1.0)
    rate_factors |= dict.fromkeys(network.get_backbone().parameters(), _BACKBONE_RATE_FACTOR)
    if not recipe.distil:
        projector.requires_grad_(False)
    optimizers = make_optimizers(rate_factors, _WEIGHT_DECAY, use_muon=True)
    stateful: list[nn.Module | torch.optim.Optimizer] = [network, average, projector, *optimizers]
    first_step = _restore_progress(run_directory, stateful, device) if is_resuming else 0
    weight_average = WeightAverage(average, network)
    progress_log = _ProgressLog("step", recipe.steps, recipe.batch)
    for step in range(first_step, recipe.steps):
        is_final = step >= 0.88 * recipe.steps
        crops = cropper.draw_batch(step, _FINAL_MOSAIC_PROBABILITY if is_final else _MOSAIC_PROBABILITY)
        batch = collate_crops(crops, device)
        predictions = network(batch.pixels)
        if reference:
            losses = compute_detection_losses(predictions, remove_classes(batch, unlabelled, recipe.classes))
            losses |= compute_drift_losses(predictions, reference(batch.pixels), batch)
        else:
            losses = compute_detection_losses(predictions, batch)
        if recipe.distil:
            expected_features = collate_teacher_features(crops, device)
            losses["features"] = 2.0 * compute_feature_loss(projector(predictions.features), expected_features)
        set_learning_rate(optimizers, recipe.learning_rate * get_rate_multiplier(step, recipe.steps))
        _apply_gradients(losses, rate_factors, optimizers)
        weight_average.update(step + 1)
        if progress_log.add_step(step + 1, losses):
            _save_progress(run_directory, step + 1, stateful, average)


@_flush_denormals()
def train_quantized(corpus: Corpus, network: SmallDetector, input_ranges: dict[str, Tensor]) -> SmallDetector:
    """Return a copy of `network` with INT8 quantizers, trained to give the float network's predictions.

    It uses no labels, so it also keeps the classes that the data does not label. `input_ranges` are the least
    activation ranges to cover, by buffer name.
    """
    recipe = corpus.recipe
    device = _select_device()
    network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    quantized = copy.deepcopy(network)
    insert_quantizers(quantized)
    quantized.load_state_dict(input_ranges, strict=False)
    cropper = Cropper(corpus, {})

    def draw_pixels(index: int) -> Tensor:
        return collate_crops(cropper.draw_batch(recipe.steps + index, _FINAL_MOSAIC_PROBABILITY), device).pixels

    calibrate_ranges(quantized, map(draw_pixels, range(_CALIBRATION_BATCHES)))
    rate_factors = dict.fromkeys(quantized.parameters(), 1.0)
    optimizers = make_optimizers(rate_factors, 0, use_muon=False)
    progress_log = _ProgressLog("quantization step", recipe.quantization_steps, recipe.batch)
    for step in range(recipe.quantization_steps):
        pixels = draw_pixels(step)
        with torch.no_grad():
            expected = network(pixels)
        losses = compute_distillation_losses(quantized(pixels), expected)
        set_learning_rate(
            optimizers, _QUANTIZATION_LEARNING_RATE * get_rate_multiplier(step, recipe.quantization_steps)
        )
        _apply_gradients(losses, rate_factors, optimizers)
        progress_log.add_step(step + 1, losses)
    return quantized


def compute_drift_losses(predictions: Predictions, reference: Predictions, batch: Batch) -> dict[str, Tensor]:
    """Return how far the predictions have moved from the starting model's, on classes that a crop does not label."""
    is_unlabelled = batch.background_weights.amax(1, keepdim=True) == 0
    return compute_distillation_losses(predictions, reference, is_unlabelled.float())


class _ProgressLog:
    def __init__(self, title: str, step_count: int, batch_size: int) -> None:
        self._title = title
        self._step_count = step_count
        self._batch_size = batch_size
        self._losses: dict[str, list[float]] = defaultdict(list)
        self._crop_count = 0
        self._started_at = time.monotonic()

    def add_step(self, step_number: int, losses: dict[str, Tensor]) -> bool:
        """Log the mean losses and return True at each save interval, and at the last step."""
        self._crop_count += self._batch_size
        for name, loss in losses.items():
            self._losses[name].append(loss.item())
        if step_number % _SAVE_INTERVAL_STEPS and step_number != self._step_count:
            return False
        rate = self._crop_count / (time.monotonic() - self._started_at)
        means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in self._losses.items())
        log.info("%s %d of %d, %.0f crops a second: %s", self._title, step_number, self._step_count, rate, means)
        self._losses.clear()
        self._crop_count = 0
        self._started_at = time.monotonic()
        return True


def _select_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _create_network(corpus: Corpus, cropper: Cropper, *, pretrained: bool) -> SmallDetector | EfficientDet:
    recipe = corpus.recipe
    try:
        if recipe.layout == "efficientdet":
            return EfficientDet(len(recipe.classes), (recipe.side, recipe.side), pretrained=pretrained)
        network = SmallDetector(len(recipe.classes))
        if pretrained:
            crop_batches = (cropper.draw_batch(step, _MOSAIC_PROBABILITY) for step in range(_STEM_FIT_BATCHES))
            load_imagenet_weights(network, (collate_crops(crops, torch.device("cpu")).pixels for crops in crop_batches))
        return network
    except OSError as error:
        raise ModelError(f"the backbone's ImageNet weights could not be fetched: {error}") from error


def _apply_gradients(
    losses: dict[str, Tensor], parameters: Iterable[nn.Parameter], optimizers: Sequence[torch.optim.Optimizer]
) -> None:
    torch.stack(list(losses.values())).sum().backward()  # type: ignore[no-untyped-call]
    if not nn.utils.clip_grad_norm_(list(parameters), _MAX_GRADIENT_NORM, foreach=True).isfinite():
        raise ModelError("training diverged: the gradient is not finite; lower learning_rate, and choose a new --out")
    for optimizer in optimizers:
        optimizer.step()
        optimizer.zero_grad()


def _restore_progress(
    run_directory: Path, stateful: Sequence[nn.Module | torch.optim.Optimizer], device: torch.device
) -> int:
    step_count, states = torch.load(run_directory / _PROGRESS, map_location=device)
    load_weights(stateful[0], states[0], run_directory)  # type: ignore[arg-type]
    for holder, state in zip(stateful[1:], states[1:], strict=True):
        holder.load_state_dict(state)
    return int(step_count)


def _save_progress(
    run_directory: Path, step_count: int, stateful: Sequence[nn.Module | torch.optim.Optimizer], average: nn.Module
) -> None:
    """The weights are written first, so that a run that counts as finished always has its last ones."""
    temporary_path = run_directory / "partial"
    save_file({name: value.cpu().contiguous() for name, value in average.state_dict().items()}, temporary_path)
    temporary_path.replace(run_directory / WEIGHTS)
    torch.save((step_count, [holder.state_dict() for holder in stateful]), temporary_path)
    temporary_path.replace(run_directory / _PROGRESS)
