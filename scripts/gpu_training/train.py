"""Trains the teacher, then the camera and satellite models and their INT8 forms, within a time limit, on one GPU."""

import argparse
import copy
import gc
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from keelwatch.training.losses import (
    Batch,
    compute_detection_losses,
    compute_distillation_losses,
    compute_feature_loss,
)
from keelwatch.training.network import FEATURE_CHANNELS, Predictions, SmallDetector
from keelwatch.training.optimizers import WeightAverage, make_optimizers, set_learning_rate
from keelwatch.training.quantization import calibrate_ranges, fold_batch_norm, insert_quantizers
from scripts.gpu_training.augmentation import BatchSampler
from scripts.gpu_training.image_bank import CLASS_COUNT, ImageBank
from scripts.gpu_training.teacher import VIT_CHANNELS, VIT_DEPTH, LargeDetector

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
IS_CUDA = DEVICE.type == "cuda"
WARM_UP_STEPS = 3
REPORT_COUNT = 5
CALIBRATION_BATCHES = 8
VIT_RATE_FACTOR = 0.06
VIT_LAYER_DECAY = 0.85
MOSAIC_PROBABILITY = 0.65
FINAL_MOSAIC_PROBABILITY = 0.3


@dataclass(frozen=True)
class Job:
    """`initial` and `output` name safetensors files in the work directory."""

    initial: str
    output: str
    time_share: float
    learning_rate: float
    camera_share: float
    overhead_share: float
    is_quantized: bool = False

    @property
    def is_teacher(self) -> bool:
        return self.output == "teacher"


JOBS = (
    Job("teacher-initial", "teacher", 22, 1e-3, 1, 0.16),
    Job("watch-initial", "watch", 59, 2e-3, 1, 0),
    Job("watch", "watch-int8", 5, 4e-5, 1, 0, is_quantized=True),
    Job("watch", "satellite", 12, 1.3e-3, 0.05, 1),
    Job("satellite", "satellite-int8", 2, 4e-5, 0.03, 1, is_quantized=True),
)


def load_network(path: Path) -> nn.Module:
    state = load_file(path)
    network = LargeDetector(CLASS_COUNT) if "vit.class_token" in state else SmallDetector(CLASS_COUNT)
    network.load_state_dict({name: state[name] for name in network.state_dict()})
    return network.to(DEVICE, memory_format=torch.channels_last)


def compile_network(network: nn.Module) -> None:
    """A transformer's blocks are compiled singly, as they then share one compilation."""
    for module in network.vit.blocks if isinstance(network, LargeDetector) else [network]:
        module.compile(dynamic=False)


def get_rate_factor(name: str) -> float:
    if not name.startswith("vit."):
        return 1.0
    depth = VIT_DEPTH if "norm" in name else 0
    if name.startswith("vit.blocks."):
        depth = int(name.split(".")[2]) + 1
    return VIT_RATE_FACTOR * VIT_LAYER_DECAY ** (VIT_DEPTH - depth)


@torch.compile(dynamic=False)
def compute_losses(
    predictions: Predictions, batch: Batch, teacher: Predictions | None, projected: Tensor | None
) -> dict[str, Tensor]:
    losses = compute_detection_losses(predictions, batch)
    if teacher is not None:
        losses |= compute_distillation_losses(predictions, teacher)
    if projected is not None:
        expected = teacher.features.float()
        losses["features"] = 3.0 * compute_feature_loss(projected, expected - expected.mean((0, 2, 3), keepdim=True))
    return losses


def capture_step(run_step: Callable[[], dict[str, Tensor]]) -> Callable[[], dict[str, Tensor]]:
    """Replay the step as a CUDA graph. Launched singly, its thousands of small kernels leave the GPU idle."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_STEPS):
            run_step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        losses = run_step()
    previous_step = torch.cuda.Event()

    def replay_step() -> dict[str, Tensor]:
        nonlocal previous_step
        graph.replay()
        previous_step.synchronize()  # the schedule follows the clock, so the host must not run far ahead
        previous_step = torch.cuda.current_stream().record_event()
        return losses

    return replay_step


class JobRunner:
    def __init__(self, job: Job, sampler: BatchSampler, directory: Path) -> None:
        self.job = job
        self.sampler = sampler
        self.directory = directory
        self.cumulative_weights = sampler.bank.get_cumulative_weights(job.camera_share, job.overhead_share)
        self.mosaic_probability = torch.tensor(FINAL_MOSAIC_PROBABILITY, device=DEVICE)
        self.network = load_network(directory / f"{job.initial}.safetensors")
        if job.is_quantized:
            insert_quantizers(self.network)
            calibrate_ranges(self.network, (self.draw_batch().pixels for _ in range(CALIBRATION_BATCHES)))
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        compile_network(self.network.train())
        rate_factors = {parameter: get_rate_factor(name) for name, parameter in self.network.named_parameters()}
        self.teacher = None
        if not job.is_teacher:
            self.teacher = load_network(directory / "teacher.safetensors")
            fold_batch_norm(self.teacher)
            compile_network(self.teacher.requires_grad_(False))
        self.projector = None
        is_float_student = not job.is_teacher and not job.is_quantized
        if is_float_student:
            self.projector = nn.Conv2d(FEATURE_CHANNELS, VIT_CHANNELS, 1).to(DEVICE)
            rate_factors |= dict.fromkeys(self.projector.parameters(), 1.0)
        self.parameters = list(rate_factors)
        self.optimizers = make_optimizers(rate_factors, 0 if job.is_quantized else 0.05, use_muon=is_float_student)

    def draw_batch(self) -> Batch:
        return self.sampler.draw_batch(self.cumulative_weights, self.mosaic_probability)

    def run_step(self) -> dict[str, Tensor]:
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        batch = self.draw_batch()
        with torch.no_grad(), torch.autocast(DEVICE.type, torch.bfloat16, IS_CUDA, cache_enabled=False):
            expected = self.teacher(batch.pixels) if self.teacher else None
        with torch.autocast(DEVICE.type, torch.bfloat16, IS_CUDA and not self.job.is_quantized, cache_enabled=False):
            predictions = self.network(batch.pixels)
            projected = self.projector(predictions.features) if self.projector else None
        losses = compute_losses(predictions, batch, expected, projected)
        sum(losses.values()).backward()
        nn.utils.clip_grad_norm_(self.parameters, 5.0)
        for parameter in self.parameters:
            parameter.grad.nan_to_num_(0, 0, 0)  # a graph cannot skip the step of a bad batch
        for optimizer in self.optimizers:
            optimizer.step()
        return {name: loss.detach() for name, loss in losses.items()}

    def train(self, deadline: float, time_fraction: float) -> None:
        """Train for `time_fraction` of the time that is left, after compilation, until the monotonic `deadline`."""
        job = self.job
        run_step = capture_step(self.run_step) if IS_CUDA else self.run_step
        weight_average = WeightAverage(self.average, self.network)
        started_at = time.monotonic()
        duration_s = max(1.0, (deadline - started_at) * time_fraction)
        print(time.strftime("%T"), f"{job.output}: training for {duration_s:.0f} s", flush=True)
        step_count = 0
        for report_index in range(1, REPORT_COUNT + 1):
            while True:
                progress = min(1, (time.monotonic() - started_at) / duration_s)
                warm_up = min(1, progress / 0.03 + 1e-3)
                decay = 0.01 + 0.99 * (1 + math.cos(math.pi * progress)) / 2
                set_learning_rate(self.optimizers, job.learning_rate * warm_up * decay)
                is_final = job.is_quantized or progress > 0.85
                self.mosaic_probability.fill_(FINAL_MOSAIC_PROBABILITY if is_final else MOSAIC_PROBABILITY)
                losses = run_step()
                step_count += 1
                weight_average.update(step_count)
                if progress >= report_index / REPORT_COUNT:
                    break
            summary = f"training: {format_losses(losses)}; held out: {format_losses(self.compute_held_out_losses())}"
            print(time.strftime("%T"), f"{job.output}: step {step_count}; {summary}", flush=True)
            state = {name: tensor.cpu().contiguous() for name, tensor in self.average.state_dict().items()}
            save_file(state, self.directory / f"{job.output}.safetensors", {"step_count": str(step_count)})

    @torch.no_grad()
    def compute_held_out_losses(self) -> dict[str, Tensor]:
        """Every call draws the same batch, so that reports can be compared."""
        job = self.job
        weights = self.sampler.bank.get_cumulative_weights(job.camera_share, job.overhead_share, held_out=True)
        with torch.random.fork_rng():
            torch.manual_seed(0)
            batch = self.sampler.draw_batch(weights, 1.0)
        with torch.autocast(DEVICE.type, torch.bfloat16, IS_CUDA and not job.is_quantized):
            predictions = self.average(batch.pixels)
        return compute_detection_losses(predictions, batch)


def format_losses(losses: dict[str, Tensor]) -> str:
    return ", ".join(f"{name} {loss.item():.3f}" for name, loss in losses.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--seconds", type=float, default=1500, help="for all jobs together (default: %(default)s)")
    parser.add_argument("--jobs", nargs="+", choices=[job.output for job in JOBS], help="default: all")
    parser.add_argument("--batch-size", type=int, default=128)
    parser.add_argument("--side", type=int, default=384)
    options = parser.parse_args()
    deadline = time.monotonic() + options.seconds
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    torch.set_float32_matmul_precision("high")
    bank = ImageBank(options.work_directory, DEVICE)
    print(time.strftime("%T"), f"{len(bank.sizes)} images, {bank.pixels.numel() / 2**30:.1f} GiB", flush=True)
    sampler = BatchSampler(bank, options.batch_size, options.side)
    jobs = [job for job in JOBS if not options.jobs or job.output in options.jobs]
    for index, job in enumerate(jobs):
        time_fraction = job.time_share / sum(remaining.time_share for remaining in jobs[index:])
        JobRunner(job, sampler, options.work_directory).train(deadline, time_fraction)
        gc.collect()  # releases the CUDA graph and its memory pool


if __name__ == "__main__":
    main()
