"""What only Python can tell of a job's use of the network: the method of each request, and what each download held."""

from opcheck.tracer.launch.network import bodies, clients, hubs, sockets, trackers
from opcheck.tracer.run import Run


def install(run: Run) -> None:
    for part in (sockets, clients, bodies, hubs, trackers):
        part.install(run)
