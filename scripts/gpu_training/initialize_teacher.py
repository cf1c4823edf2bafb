"""Writes the untrained teacher, with DINOv2-small's weights in its transformer."""

import argparse
from pathlib import Path

import timm
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch import Tensor

from scripts.gpu_training.image_bank import CLASS_COUNT
from scripts.gpu_training.teacher import VIT_DEPTH, VIT_GRID_SIZE, VIT_PATCH_SIZE, LargeDetector


def convert_dinov2_weights(source: dict[str, Tensor]) -> dict[str, Tensor]:
    """Rename the weights of the model hub's DINOv2 to those of VisionTransformer."""
    kernel = source["embeddings.patch_embeddings.projection.weight"]
    positions = source["embeddings.position_embeddings"]
    state = {
        "patch_embedding.weight": timm.layers.resample_patch_embed(kernel, [VIT_PATCH_SIZE] * 2),
        "patch_embedding.bias": source["embeddings.patch_embeddings.projection.bias"],
        "class_token": source["embeddings.cls_token"] + positions[:, :1],
        "position_embedding": positions[:, 1:].transpose(1, 2).unflatten(2, (VIT_GRID_SIZE, VIT_GRID_SIZE)),
    }
    for kind in ("weight", "bias"):
        state[f"norm.{kind}"] = state[f"middle_norm.{kind}"] = source[f"layernorm.{kind}"]
        for index in range(VIT_DEPTH):
            layer = f"encoder.layer.{index}"
            block = f"blocks.{index}"
            projections = [source[f"{layer}.attention.attention.{name}.{kind}"] for name in ("query", "key", "value")]
            state[f"{block}.attn.qkv.{kind}"] = torch.cat(projections)
            state[f"{block}.attn.proj.{kind}"] = source[f"{layer}.attention.output.dense.{kind}"]
            for name in ("norm1", "norm2", "mlp.fc1", "mlp.fc2"):
                state[f"{block}.{name}.{kind}"] = source[f"{layer}.{name}.{kind}"]
            for number in (1, 2):
                state[f"{block}.ls{number}.gamma"] = source[f"{layer}.layer_scale{number}.lambda1"]
    return state


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_directory", type=Path)
    options = parser.parse_args()
    torch.manual_seed(0)
    network = LargeDetector(CLASS_COUNT)
    source = load_file(hf_hub_download("facebook/dinov2-small", "model.safetensors"))
    network.vit.load_state_dict(convert_dinov2_weights(source))
    state = {name: tensor.half() if tensor.dim() > 1 else tensor for name, tensor in network.state_dict().items()}
    save_file(state, options.work_directory / "teacher-initial.safetensors")


if __name__ == "__main__":
    main()
