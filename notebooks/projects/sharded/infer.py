"""Classify a file of images with ResNet-50, with each rank taking a share."""

import argparse
import datetime
import os

if os.environ.get("CCL_KVS_MODE") == "mpi":  # oneCCL will call MPI, which this import starts
    from mpi4py import MPI  # noqa: F401

import torch
import torch.distributed as dist
import torchvision
from safetensors.torch import load_file


def first_of(*names: str) -> int:
    """Each launcher has its own names: torchrun's, then Aurora's, MPICH's and Slurm's."""
    return int(next(os.environ[name] for name in names if name in os.environ))


def who_am_i() -> tuple[int, int, int]:
    rank = first_of("RANK", "PALS_RANKID", "PMI_RANK", "SLURM_PROCID")
    local_rank = first_of("LOCAL_RANK", "PALS_LOCAL_RANKID", "MPI_LOCALRANKID", "SLURM_LOCALID")
    return rank, local_rank, first_of("WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", help="a safetensors file")
    parser.add_argument("images", help="one N x 3 x 224 x 224 tensor, from torch.save")
    parser.add_argument("scores", help="where rank 0 saves the N x 1000 result")
    parser.add_argument("--device", default="xpu")
    parser.add_argument("--backend", default="xccl")
    parser.add_argument("--meet", default="env://", help="or file:// and a new, shared path")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    if args.device == "sim":  # the course's practice device
        import tensortrail

        tensortrail.device("sim")

    # [join]
    rank, local_rank, world = who_am_i()
    device = torch.device(args.device)
    if device.type != "cpu":
        device = torch.device(device.type, local_rank % torch.accelerator.device_count())
        torch.accelerator.set_device_index(device.index)
    patience = datetime.timedelta(minutes=10)
    dist.init_process_group(args.backend, args.meet, patience, world_size=world, rank=rank)
    # [/join]

    model = torchvision.models.resnet50()
    model.load_state_dict(load_file(args.weights))
    model.eval().to(device)
    images = torch.load(args.images, mmap=True)  # only our share is read from the disk

    mine = torch.arange(len(images))[rank::world]
    scores = torch.zeros(len(images), 1000, device="cpu" if args.backend == "gloo" else device)
    with torch.no_grad():
        for batch in mine.split(16):
            scores[batch] = model(images[batch].to(device)).to(scores.device)

    dist.all_reduce(scores)  # adds them up: each row is zero on every rank but one
    if rank == 0:
        torch.save(scores.cpu(), args.scores)
    print(f"rank {rank} of {world} took images {mine.tolist()}\n", end="", flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
