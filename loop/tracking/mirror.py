"""Bring MLflow up to date with the store. This runs in the sending process."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from loop.tracking.history import History, Note, digest
from loop.tracking.run import SETTLED_TAG, STAMP_TAG, SUMMARY, Run
from loop.tracking.summary import RECENT, summary_of
from loop.tracking.writer import Runs, Writer

# By UUID, oldest first: for each iteration, a text that changes whenever its run should.
Stamps = Mapping[str, str]
OWN_RUNS = 2  # that one command can make due: its iteration, and the one before
SPARE = 3  # runs to fetch beyond those wanted: the summary, and stray copies


def sync(
    history: History,
    read_stamps: Callable[[], Stamps],
    build: Callable[[str], Run],
    *,
    verify: bool = False,
    behind: Callable[[bool], None] = lambda _: None,
) -> None:
    """Sends, newest first, the iterations that MLflow lacks, holds in part, or holds as they used to be.

    MLflow itself says what it holds, so a missed run and a lost database are made good in the same way.
    The store is read again after each run, so what other commands add meanwhile is sent too.
    """
    writer, stamps = Writer(history), read_stamps()
    history.note(Note.EXPERIMENT).write_text(writer.experiment_id)
    behind(verify and len(stamps) > RECENT)
    settled, held = _held(writer, stamps, verify)
    sent, summarized = 0, None
    while stamps != summarized:
        if due := [uuid for uuid, stamp in stamps.items() if held.get(uuid) != stamp]:
            behind(sent >= OWN_RUNS or (sent > 0 and len(due) > 1))
            writer.write(build(due[-1]), stamps[due[-1]])
            held[due[-1]], sent = stamps[due[-1]], sent + 1
        else:
            _summarize(writer, history.campaign, stamps, settled)
            summarized = stamps
        stamps = read_stamps()
    history.note(Note.SENT).write_text(history.mark(stamps))


def _held(writer: Writer, stamps: Stamps, verify: bool) -> tuple[int, dict[str, str]]:
    """How many of the first iterations the summary vouches for, and the stamps of all complete runs.

    Only the last of those is looked at, so the cost does not grow with the history.
    """
    summary = None if verify else writer.find(SUMMARY)
    claim = summary.data.tags.get(SETTLED_TAG, "0") if summary else "0"
    settled = int(claim.split()[0])
    if 0 < settled <= len(stamps) and claim == _claim(stamps, settled):
        *trusted, last = list(stamps)[:settled]
        runs = writer.latest(len(stamps) - len(trusted) + SPARE)
        held = _complete(writer, {uuid: runs[uuid] for uuid in runs.keys() - {SUMMARY, *trusted}})
        if last in held:
            return settled, {uuid: stamps[uuid] for uuid in trusted} | held
    return 0, _complete(writer, writer.latest(2 * len(stamps) + SPARE))


def _complete(writer: Writer, runs: Runs) -> dict[str, str]:
    stamped = {uuid: run for uuid, run in runs.items() if STAMP_TAG in run.data.tags}
    return {uuid: run.data.tags[STAMP_TAG] for uuid, run in stamped.items() if writer.has_its_files(run)}


def _summarize(writer: Writer, campaign: str, stamps: Stamps, settled: int) -> None:
    old, stamp = writer.find(SUMMARY), _claim(stamps, len(stamps))
    if not stamps or (old and _complete(writer, {SUMMARY: old}) == {SUMMARY: stamp}):
        return
    runs = writer.latest(max(len(stamps) - settled, RECENT) + SPARE)
    iterations = [runs[uuid] for uuid in stamps if uuid in runs and STAMP_TAG in runs[uuid].data.tags]
    summary = summary_of(campaign, iterations, settled, old.data.metrics if old else ())
    # The latest iteration is not settled: it may yet get another state or request.
    writer.write(replace(summary, tags={**summary.tags, SETTLED_TAG: _claim(stamps, len(stamps) - 1)}), stamp)


def _claim(stamps: Stamps, count: int) -> str:
    return f"{count} {digest(str(list(stamps.items())[:count]))}"
