"""Which devices there are, and how a group of seeds is laid over them."""

import os
from collections.abc import Sequence
from math import gcd
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from toys.errors import InputError
from toys.training.fingerprint import is_key, to_host

_EXTRAS = {"gpu": "cuda", "tpu": "tpu"}
DETERMINISTIC_FLAG = "--xla_gpu_deterministic_ops=true"


def find_devices(kind: str | None = None) -> list[Any]:
    """The devices of every host, by default of the fastest kind."""
    try:
        return list(jax.devices(kind))
    except (RuntimeError, AssertionError) as error:  # the latter if JAX_PLATFORMS has no plugin
        if kind == "cpu" and jax.config.values["jax_platforms"] != "cpu":
            jax.config.update("jax_platforms", "cpu")  # another device failed to start
            return find_devices(kind)
        hint = (
            f"Check its driver, and install toyworlds with the `{_EXTRAS.get(kind or '')}` extra."
        )
        if platforms := os.environ.get("JAX_PLATFORMS"):
            hint = f"JAX_PLATFORMS is set to {platforms}."
        elif kind not in _EXTRAS:
            hint = str(error)
        raise InputError(f"JAX finds no {kind or 'device'} on this machine. {hint}") from None


def host_device() -> Any:
    """The CPU, unless JAX_PLATFORMS leaves it out."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return None


def describe(devices: Sequence[Any]) -> str:
    """The kind and number of some devices, in words."""
    first, hosts = devices[0], len({device.process_index for device in devices})
    kind = "cpu" if first.platform == "cpu" else f"{first.platform} ({first.device_kind})"
    if len(devices) > 1:
        kind = f"{len(devices)} x {kind}"
    return f"{kind} on {hosts} hosts" if hosts > 1 else kind


def ask_for_determinism() -> bool:
    """Set XLA's flag for determinism. False if a device is already in use."""
    flags = os.environ.get("XLA_FLAGS", "")
    if DETERMINISTIC_FLAG in flags:
        return True
    if _devices_started():
        return False
    os.environ["XLA_FLAGS"] = f"{flags} {DETERMINISTIC_FLAG}".strip()
    return True


def _devices_started() -> bool:
    """JAX refuses to change its number of CPU devices once it has started any."""
    count = jax.config.values["jax_num_cpu_devices"]
    try:
        jax.config.update("jax_num_cpu_devices", count + 2)
    except RuntimeError:
        return True
    jax.config.update("jax_num_cpu_devices", count)
    return False


class Layout(NamedTuple):
    """How a group of seeds and jobs is divided among devices.

    Members are shared out first, which needs no traffic. The devices left split each batch.
    """

    stacked: bool
    mesh: Mesh

    @classmethod
    def of(cls, members: int, devices: Sequence[Any]) -> "Layout":
        # Across hosts every device holds every member, so that one host can save them alone.
        one_host = len({device.process_index for device in devices}) == 1
        rows = gcd(members, len(devices)) if one_host else 1
        return cls(members > 1, Mesh(np.array(devices).reshape(rows, -1), ("member", "batch")))

    @property
    def of_members(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(*["member"] * self.stacked))

    @property
    def of_batch(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec("batch"))

    def place(self, tree: PyTree) -> PyTree:
        """A copy on the devices. It must be a copy, since steps donate their state."""
        where = self.mesh.devices.item() if self.mesh.size == 1 else self.of_members
        if not self.of_members.is_fully_addressable:
            tree = jax.tree.map(self._on_every_host, tree)
        return jax.device_put(tree, where, may_alias=False)

    def _on_every_host(self, leaf: Any) -> Any:
        """`device_put` would compare the hosts' copies, and refuses keys and NaN."""
        array = to_host(leaf)
        whole = jax.make_array_from_callback(array.shape, self.of_members, array.__getitem__)
        return (
            jax.random.wrap_key_data(whole)
            if isinstance(leaf, jax.Array) and is_key(leaf)
            else whole
        )


def fetch(tree: PyTree) -> PyTree:
    """A copy on this host, which later steps cannot overwrite."""

    def copy(leaf: Any) -> Any:
        array: Any = to_host(leaf).copy()
        return jax.random.wrap_key_data(array) if is_key(leaf) else array

    return jax.tree.map(copy, tree)
