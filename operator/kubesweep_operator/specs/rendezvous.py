"""How the nodes of a multi-node trial find each other."""

from kubesweep_api.base import Json
from kubesweep_api.template import gpus_of
from kubesweep_operator.specs.render import add_environment


def join_group(trainer: Json, *, rank: int, nodes: int, address: str, port: int) -> None:
    """torchrun reads its options from the PET_ variables; a script that runs without it reads the others."""
    group = {"MASTER_ADDR": address, "MASTER_PORT": str(port), "NODE_RANK": str(rank)}
    processes = max(int(gpus_of({"containers": [trainer]})), 1)
    add_environment(
        trainer,
        group
        | {f"PET_{name}": value for name, value in group.items()}
        | {"PET_NNODES": str(nodes), "PET_NPROC_PER_NODE": str(processes), "WORLD_SIZE": str(nodes), "RANK": str(rank)},
    )
