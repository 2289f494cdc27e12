"""`ullage schedule`."""

import json
import sys
import time
from collections.abc import Sequence
from datetime import datetime

from ullage.agent.api import (
    RunReport,
    Scheduler,
    TaskReport,
    ceiling_label,
    describe_schedule,
    next_runs,
    parse_schedule,
    time_label,
)
from ullage.cli.arguments import Schedules
from ullage.cli.started_agent import started_agent
from ullage.cli.status import ExitStatus
from ullage.domain.errors import SetupError
from ullage.domain.events import StopConditions
from ullage.domain.modes import Mode
from ullage.domain.schedules import RunOutcome, TaskDefinition
from ullage.domain.text import printable, shorten
from ullage.usage.labels import limit_label

_ANSWER_CHARS = 200
_STATUSES = {
    RunOutcome.COMPLETED: ExitStatus.DONE,
    RunOutcome.LIMIT: ExitStatus.BUDGET,
    RunOutcome.BUDGET: ExitStatus.BUDGET,
}


async def run_schedule(request: Schedules) -> int:
    async with started_agent() as agent:
        commands = {"add": _add, "list": _list, "run": _run, "tick": _run}
        return await commands.get(request.verb, _change)(agent.scheduler, request)


async def _add(scheduler: Scheduler, request: Schedules) -> int:
    spec, now_s = request.spec, time.time()
    assert spec.folder
    schedule = parse_schedule(request.when, now_s)
    if request.repeats != (schedule.at_s is None):
        kind = "is a single time: use --at" if request.repeats else "repeats: use --cron"
        raise SetupError("bad_time", f"{request.when!r} {kind}.")
    conditions = StopConditions(
        max_cost=spec.max_cost, max_tokens=spec.max_tokens, check=spec.check or ""
    )
    task = await scheduler.save(
        TaskDefinition(
            prompt=request.prompt,
            folder=spec.folder,
            schedule=schedule,
            stop_conditions=conditions,
            model=spec.model,
            effort=spec.effort,
            mode=spec.mode or Mode.AUTO,
            worktree=spec.worktree,
        )
    )
    if task.definition and spec.worktree and not task.definition.worktree:
        sys.stderr.write("warning: This is no git repository, so runs work in the folder itself.\n")
    [report] = (each for each in await scheduler.tasks() if each.task.id == task.id)
    lines = [
        f"{task.id}  {task.title}",
        f"{describe_schedule(schedule)}.",
        f"Next: {'; '.join(map(time_label, next_runs(schedule, now_s)))}",
        ceiling_label(schedule, conditions, now_s),
        "It runs while Ullage is open or in the tray, or at `ullage schedule tick`.",
    ]
    _write(request, _task_fields(report, []), lines)
    return ExitStatus.DONE


async def _list(scheduler: Scheduler, request: Schedules) -> int:
    runs, tasks = await scheduler.runs(), await scheduler.tasks()
    lines = [line for report in tasks for line in _task_lines(report)]
    if runs:
        lines += ["", "Latest runs:", *(line for report in runs for line in _run_lines(report))]
    _write(request, [_task_fields(report, runs) for report in tasks], lines)
    if not tasks:
        sys.stderr.write("There are no tasks. `ullage schedule add` makes one.\n")
    return ExitStatus.DONE


async def _run(scheduler: Scheduler, request: Schedules) -> int:
    """With nothing due, a tick writes no text, since cron would mail it."""
    if request.verb == "tick":
        reports = await scheduler.tick(attended=False)
    else:
        reports = await scheduler.run_now(request.id, attended=False)
    lines = [line for report in reports for line in _run_lines(report)]
    paused = {each.task.id: each.task.pause_reason for each in reports if each.task.pause_reason}
    lines += [f"Task {task_id} is paused. {reason}" for task_id, reason in paused.items()]
    _write(request, list(map(_run_fields, reports)), lines)
    # An interrupted run is an earlier process's, and is only being reported.
    outcomes = {each.run.outcome for each in reports} - {RunOutcome.INTERRUPTED}
    statuses = {_STATUSES.get(outcome, ExitStatus.FAILED) for outcome in outcomes if outcome}
    return min(statuses - {ExitStatus.DONE}, default=ExitStatus.DONE)


async def _change(scheduler: Scheduler, request: Schedules) -> int:
    task = await scheduler.task(request.id)
    if request.verb == "remove":
        await scheduler.remove(task.id)
    else:
        await scheduler.set_paused(task.id, request.verb == "pause")
    _write(request, {"id": task.id}, [f"{request.verb.capitalize()}d: {task.title}"])
    return ExitStatus.DONE


def _write(request: Schedules, value: object, lines: Sequence[str]) -> None:
    text = printable("".join(f"{line}\n" for line in lines))
    sys.stdout.write(f"{json.dumps(value)}\n" if request.as_json else text)


def _task_lines(report: TaskReport) -> list[str]:
    lines = [f"{report.task.id}  {report.task.title}"]
    if task := report.task.definition:
        limit = limit_label(task.stop_conditions)
        lines.append(f"    {describe_schedule(task.schedule)} · up to {limit} · {task.folder}")
    return [*lines, f"    {report.status}"]


def _run_lines(report: RunReport) -> list[str]:
    run = report.run
    details = [
        report.message,
        shorten(report.last_reply or "", _ANSWER_CHARS),
        f"conversation {run.conversation_id}" * (report.last_reply is not None),
        f"worktree {run.worktree}" if run.worktree else "",
    ]
    start = f"{run.task_id}  {time_label(run.started_at_s)}  {report.headline} · {report.facts}"
    return [start, *(f"    {detail}" for detail in details if detail)]


def _task_fields(report: TaskReport, runs: Sequence[RunReport]) -> dict[str, object]:
    task, fields = report.task, dict[str, object]()
    if definition := task.definition:
        fields = definition.model_dump(mode="json", exclude={"schedule", "stop_conditions"})
        fields |= definition.stop_conditions.model_dump(exclude={"type"})
        schedule = definition.schedule
        fields |= {"cron": schedule.cron or None, "at": _iso(schedule.at_s), "zone": schedule.zone}
    return {
        "id": task.id,
        **fields,
        "paused": task.pause_reason is not None,
        "pause_reason": task.pause_reason or None,
        "next_run": _iso(report.next_run_s),
        "runs": [_run_fields(each) for each in runs if each.task.id == task.id],
    }


def _run_fields(report: RunReport) -> dict[str, object]:
    run = report.run
    return {
        "task": run.task_id,
        "due": _iso(run.due_s),
        "started": _iso(run.started_at_s),
        "outcome": run.outcome or "running",
        "message": report.message,
        "cost": report.spend.known_cost,
        "tokens": report.used_tokens,
        "changed_files": run.changed_files,
        "conversation": None if report.last_reply is None else run.conversation_id,
        "worktree": run.worktree,
    }


def _iso(at_s: float | None) -> str | None:
    return None if at_s is None else datetime.fromtimestamp(round(at_s)).astimezone().isoformat()
