"""Counts events again: a few runs by taking them out, or whole days beside the other workers."""

from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager

from forewarn_shared.lessons.tally import SPELL, Tally
from forewarn_workers.feed.lease import Lease
from forewarn_workers.fold.counting import Reader, count, note_stale, standing, tally_of
from forewarn_workers.fold.mining import mine, replace_mined
from forewarn_workers.fold.screening import screen
from forewarn_workers.store import counts, events, shadow, subtracting

# An event's run, source and time.
Origin = tuple[str | None, str, float]


@asynccontextmanager
async def uncounted(
    lease: Lease, origins: Iterable[Origin], leaving: Collection[str] = ()
) -> AsyncIterator[None]:
    """Takes these events' runs out of the counts, and after the block puts back what is left.

    The work grows with those runs, and not with the others. Counting stops until the commit.
    `leaving` are events that have been taken from the queue and are not counted yet.
    """
    tx, name, read = lease.tx, lease.name, Reader(lease.services, lease.name)
    origins = list(origins)
    runs = list({run for run, _, _ in origins if run is not None})
    spells = list({(source, int(at // SPELL)) for run, source, at in origins if run is None})

    async def bodies() -> list[str]:
        found = await events.counted_in(tx, name, lease.namespace.evidence_from, runs, spells)
        return [body for event, body in found if event not in leaving]

    await lease.lock("operator")
    # Read once beforehand, so that the others wait for the writing alone.
    await read(await subtracting.sample(tx, name, await _tally(lease, read, await bodies())))
    await lease.stop_counting()
    before = standing(lease, await read(await bodies()))
    gone = await tally_of(lease, before, Tally({}, {}))
    note_stale(lease.stale, gone)
    lease.stale.causes.update(one.cause for one in gone.lessons.values() if one.cause)
    await subtracting.subtract(tx, name, gone, [one.event for one in before])
    # Mining reads ahead of counting.
    await replace_mined(lease, await events.steps_of(tx, name, lease.namespace.evidence_from, runs))
    yield
    left = standing(lease, await read(await subtracting.sample(tx, name, gone)))
    left = [one for one in left if one.event.id not in leaving]
    sampled = await tally_of(
        lease, left, Tally({}, await screen(lease, [one.event for one in left]))
    )
    subtracting.keep_only_blanks(sampled, gone)
    await counts.add_counts(tx, name, sampled)
    await subtracting.delete_empty(tx, name, gone)
    await mine(lease, await count(lease, await read(await bodies())), read)


async def _tally(lease: Lease, read: Reader, bodies: list[str]) -> Tally:
    return await tally_of(lease, standing(lease, await read(bodies)), Tally({}, {}))


async def recount(
    lease: Lease, sources: Collection[str] | None = None, periods: Collection[int] | None = None
) -> None:
    """Counts these again from their events.

    Workers go on learning meanwhile, and stop only from the swap until the commit.
    """
    tx, name, batch = lease.tx, lease.name, lease.services.settings.batch_size
    await lease.lock("operator")
    lease.stale.everything = True
    part = events.Part(
        lease.namespace.evidence_from,
        None if sources is None else list(sources),
        None if periods is None else list(periods),
    )
    done = 0

    async def catch_up() -> int:
        nonlocal done
        listed = await shadow.list_new(tx, name, part)
        while bodies := await shadow.listed(tx, name, done, batch):
            read = Reader(lease.services, name)
            await mine(lease, await count(lease, await read(bodies)), read)
            # Plans that suit empty tables would soon take for ever.
            if done.bit_length() < (done := done + len(bodies)).bit_length() and done >= batch:
                await shadow.analyse(tx)
        return listed

    await shadow.begin(tx, name, part)
    behind = await catch_up()
    # For as long as it gains on the fleet.
    while batch < behind and (now_behind := await catch_up()) < behind:
        behind = now_behind
    await lease.stop_counting()
    await catch_up()
    await shadow.swap(tx, name, part)
