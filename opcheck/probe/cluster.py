"""Sends a grid's shards to a Ray cluster. Ray does the scheduling and the retries; each task is a plain run."""

import logging
import os
from typing import Any

import msgspec
from msgspec.structs import replace

from opcheck.core.devices import DEFAULT_DEVICES, device_type
from opcheck.core.errors import OpcheckError
from opcheck.core.matrix import Matrix
from opcheck.core.names import bundled_catalogue
from opcheck.core.report import Report, Shard, Target, with_distinct_names
from opcheck.core.shards import join_shards
from opcheck.core.trace import Trace
from opcheck.probe.plan import Options, matrix_jobs, replay_jobs
from opcheck.probe.run import Observer, Outcome, absent_target, probe
from opcheck.probe.sites import Site
from opcheck.probe.sweep import OPS_A_WORKER

RETRIES = 3
_RESOURCES = {"cuda": "GPU", "xpu": "GPU"}  # Ray names the others as torch does, in capitals


def probe_on_ray(address: str, matrix: Matrix, options: Options, trace: Trace | None, observer: Observer) -> Outcome:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise OpcheckError("--ray needs Ray: install opcheck with its ray extra, as in pip install '.[ray]'") from None
    jobs = replay_jobs(trace, options) if trace else matrix_jobs(matrix, bundled_catalogue(), options)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise OpcheckError(f"cannot reach the Ray cluster at {address}: {error}") from None
    try:
        tasks: dict[str, list[Any]] = {}
        for device in dict.fromkeys(name.partition(":")[0] for name in matrix.devices or DEFAULT_DEVICES):
            resource = _resource(device)
            needs = {"CPU": {}, "GPU": {"num_gpus": 1}}.get(resource, {"resources": {resource: 1}})
            task = ray.remote(_probe_shard).options(max_retries=RETRIES, **needs)
            count = min(int(ray.cluster_resources().get(resource, 0)), 2 + len(jobs) // OPS_A_WORKER)
            own = replace(options, jobs=options.jobs or 1)
            tasks[device] = [
                task.remote(replace(matrix, devices=(device,)), replace(own, shard=Shard(index + 1, count)), trace)
                for index in range(count)
            ]
        targets: list[Target] = []
        for device, shards in tasks.items():
            parts: list[Target] = []
            for done, shard in enumerate(shards, 1):
                parts += msgspec.json.decode(ray.get(shard), type=Report).targets
                observer.advance(device, done, len(shards))
            reason = f"no node of the cluster holds the resource {_resource(device)}"
            site = Site("", [device], absent=next((part.absent for part in parts), reason))
            if all(part.absent for part in parts):
                targets.append(absent_target(site, jobs, not options.measured_only, observer))
            else:
                targets += join_shards(parts)
    except ray.exceptions.RayError as error:
        raise OpcheckError(f"a shard failed on the cluster: {getattr(error, 'cause', error)}") from None
    finally:
        ray.shutdown()
    return Outcome(Report(targets=with_distinct_names(targets)), tuple(t.device for t in targets if t.absent))


def _resource(device: str) -> str:
    return _RESOURCES.get(device, device_type(device).upper())


def _probe_shard(matrix: Matrix, options: Options, trace: Trace | None) -> str:
    return probe(matrix, options, trace).report.to_json()
