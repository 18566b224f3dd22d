"""One host's connections to the other ranks, and the collectives that run over them.

A connection carries one rail's data one way, on `qps` queue pairs. It knows only what its own queue
pairs report and, under `failover`, what its own host believes.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import product

from testbed import journal
from testbed.fabric.routes import Dead, Router
from testbed.jobs import algorithms
from testbed.jobs.algorithms import Exchange
from testbed.jobs.engines.roce.offload import Channel
from testbed.jobs.failover import paired_rail, path_changed
from testbed.jobs.settings import World
from testbed.transport.roce import connection
from testbed.transport.roce.packets import PSN_MODULUS, Message
from testbed.transport.roce.timer import Retry
from testbed.transport.roce.udp import End, Port, QueuePair

# A queue pair's two ends differ only in a port's lowest bit, and the first is among the first flows
# that a black hole picks.
_FIRST_SOURCE_PORT = 49_158
_FIRST_NUMBER = 256
_FIRST_PSN = PSN_MODULUS - 64  # so that every job crosses the wrap in its warm-up
# Well over the time that the lab's nodes take to converge, once the first of them has learnt.
_SETTLES_NS, _SETTLES_NS_A_LINK = 100_000_000, 3_000_000

Key = tuple[int, int]
"""A connection: its rail, and the distance round the ring from its sender to its receiver."""


class Host:
    def __init__(
        self,
        world: World,
        rank: int,
        ports: list[Port],
        channel: Channel,
        report: Callable[[journal.Event], None],
    ) -> None:
        """`ports` has one for each rail."""
        self.name, self.ports = world.job.hosts[rank], ports
        self._world, self._rank, self._channel, self._report = world, rank, channel, report
        qps, distances = world.roce.qps, algorithms.distances(world.job.collective, world.ranks)
        keys = list(product(range(world.rails), distances))
        self._senders = {key: connection.Sender(key[0], qps) for key in keys}
        self._receivers = {key: connection.Receiver(qps) for key in keys}
        self._keys: dict[QueuePair, Key] = {}
        self._own_pairs: dict[Key, list[QueuePair]] = {}
        addresses = world.addresses()
        for key in keys:
            self._own_pairs[key] = self._connect(key, addresses, sends=True)
            self._connect(key, addresses, sends=False)
        self._pairs_in_use = dict(self._own_pairs)
        self._collectives: list[deque[Iterator[Exchange]]] = [deque() for _ in ports]
        self._awaited: list[Exchange | None] = [None] * len(ports)

    def on_request(self, now_ns: int) -> None:
        """Queue the collective that the rank has asked for."""
        request, world = self._channel.next_request(), self._world
        arguments = world.job.collective, self._rank, world.ranks, *self._channel.buffers(request)
        self._collectives[request.rail].append(algorithms.exchanges(*arguments))
        self._advance(request.rail, now_ns)

    def on_message(self, pair: QueuePair, message: Message, now_ns: int) -> None:
        rail, (_, distance) = connection.rail_of(message), self._keys[pair]
        if receiver := self._receivers.get((rail, distance)):
            receiver.add(message)
            self._advance(rail, now_ns)

    def on_retry(self, pair: QueuePair, retry: Retry, now_ns: int) -> None:
        (rail, distance), fabric = self._keys[pair], self._world.fabric
        moved_to = self._fail_over(rail, distance, now_ns) if retry.exceeded else None
        peer = self._peer(distance)
        nics = (fabric.nic_ports(host, rail) for host in (self.name, peer) if not fabric.is_mesh)
        links = [port.link.name for ports in nics for port in ports]
        who = self._world.job.name, self.name, peer, rail, pair.own.number
        self._report(journal.Retry(now_ns, *who, retry.cause, links, retry.exceeded, moved_to))

    def on_view_change(self, router: Router, old: Dead, new: Dead, now_ns: int) -> None:
        """Resend at once on each connection whose path, or whose ACKs' path, has changed."""
        settles_ns = now_ns + _SETTLES_NS + _SETTLES_NS_A_LINK * len(router.fabric.links)
        for (rail, distance), pairs in self._own_pairs.items():
            if path_changed(router, (self.name, self._peer(distance)), rail, old, new):
                for pair in pairs:
                    pair.on_path_change(now_ns, settles_ns)

    def _fail_over(self, rail: int, distance: int, now_ns: int) -> int | None:
        """Move what a failed connection carried to its paired rail, and return that rail.

        Only one NIC of a pair may fail.
        """
        partner = paired_rail(rail, self._world.rails)
        if partner is None or not self._world.roce.moves_after_error:
            return None
        failed, backup = (self._own_pairs[it, distance] for it in (rail, partner))
        if backup[0].requester.failed:
            return None
        for key, pairs in self._pairs_in_use.items():
            if pairs is failed:
                self._pairs_in_use[key] = backup
        for old, new in zip(failed, backup, strict=True):
            old.requester.fail()
            for message in old.requester.incomplete:
                new.post(message, now_ns)
        return partner

    def _advance(self, rail: int, now_ns: int) -> None:
        """Run the rail's collectives until one has to wait for a row."""
        while collectives := self._collectives[rail]:
            if exchange := self._awaited[rail]:
                if (data := self._receivers[rail, exchange.distance].take()) is None:
                    return
                exchange.incoming_row.data.cast("B")[:] = data
            self._awaited[rail] = exchange = next(collectives[0], None)
            if exchange:
                self._send((rail, exchange.distance), exchange.outgoing_row.tobytes(), now_ns)
            else:
                collectives.popleft()
                self._channel.complete(rail, now_ns)

    def _send(self, key: Key, data: bytes, now_ns: int) -> None:
        pairs = self._pairs_in_use[key]
        for pair, message in zip(pairs, self._senders[key].split(data), strict=True):
            pair.post(message, now_ns)

    def _connect(self, key: Key, addresses: list[list[str]], *, sends: bool) -> list[QueuePair]:
        """Both ends work out the same numbers and ports, so nothing has to be exchanged."""
        (rail, distance), roce = key, self._world.roce
        peer = (self._rank + (distance if sends else -distance)) % self._world.ranks

        def end(rank: int, index: int, *, sends: bool) -> End:
            slot = 2 * (roce.first_slot + (distance - 1) * roce.qps + index) + (not sends)
            address = addresses[rank][rail]
            return End(address, _FIRST_NUMBER + slot, _FIRST_PSN, _FIRST_SOURCE_PORT + slot)

        ends = (
            (end(self._rank, index, sends=sends), end(peer, index, sends=not sends))
            for index in range(roce.qps)
        )
        pairs = [self.ports[rail].connect(*both, roce.queue_pair, self) for both in ends]
        self._keys |= dict.fromkeys(pairs, key)
        return pairs

    def _peer(self, distance: int) -> str:
        return self._world.job.hosts[(self._rank + distance) % self._world.ranks]
