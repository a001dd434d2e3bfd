// What an expert would point at first. docs/monitoring.md gives the thresholds.

const STRAGGLER_RATIO = 3, SKEW_RATIO = 2, SLOW_WORKER_RATIO = 2, LEAST_SKEW_BYTES = 2 ** 20;
const NOTICEABLE_SHARE = 0.05, STILL_SECONDS = 30, MOST_OF_A_SORT = 3;

/** From the first task to the last, or to now.
 * @param {Facts} facts */
function workingSpan(facts) {
    let from = facts.job.seconds, to = facts.job.state === "running" ? facts.job.seconds : 0;
    for (const line of facts.past.timelines) {
        for (const [start, seconds] of [...line.tasks, ...line.transfers, ...line.spills]) {
            from = Math.min(from, start);
            to = Math.max(to, start + seconds);
        }
    }
    for (const worker of facts.workers) {
        if (!worker.running || worker.gone !== null) continue;
        from = Math.min(from, facts.job.seconds - worker.running.seconds);
        to = facts.job.seconds;
    }
    return to > from ? {from, to} : {from: 0, to: facts.job.seconds || 1};
}

/** @param {Timeline[]} lines @param {number} kind */
function tallyMarks(lines, kind, from = 0, to = Infinity) {
    const tally = {count: 0, busy: 0, bytes: 0};
    for (const line of lines) {
        for (const [start, seconds, subject, count, busy, bytes] of line.tasks) {
            if (subject !== kind || start > to || start + seconds < from) continue;
            tally.count += count;
            tally.busy += busy;
            tally.bytes += bytes;
        }
    }
    return tally;
}

/** @param {Finding[]} findings */
function firstFew(findings) {
    const few = findings.slice(0, MOST_OF_A_SORT);
    if (findings.length > few.length)
        few[few.length - 1].text += ` There ${findings.length - few.length === 1 ? "is" : "are"} ` +
            `${countText(findings.length - few.length)} more like it.`;
    return few;
}

/** @param {Facts} facts @param {string} label @param {string} tone
 * @param {(worker: WorkerFacts) => string | null | false} describe */
function findInWorkers(facts, label, tone, describe) {
    return firstFew(facts.workers.flatMap(worker => {
        const text = describe(worker);
        return text ? [{label, tone, worker: worker.worker, text: `${workerName(worker)} ${text}.`}] : [];
    }));
}

/** @param {Facts} facts @returns {Finding[]} */
function findTrouble(facts) {
    const {job, tasks} = facts, pending = tasks.submitted - tasks.done - tasks.failed - tasks.cancelled;
    const failing = facts.kinds.filter(kind => kind.failed).map(kind => kind.name);
    /** @type {(applies: unknown, label: string, tone: string, text: string) => Finding[]} */
    const when = (applies, label, tone, text) => applies ? [{label, tone, text}] : [];
    return [
        ...when(job.cause, "Job lost", "bad", String(job.cause)),
        ...when(job.state === "cut short", "Cut short", "bad",
                "The trace ends before the job did: the job was killed, or it is still running."),
        ...when(tasks.failed, "Failures", "bad",
                `${counted(tasks.failed, "task")} failed (${failing.join(", ")}). The errors are below.`),
        ...when(job.state !== "ended" && pending > 0 && job.still_seconds > STILL_SECONDS, "No progress", "warn",
                `No task has ended and no data has moved for ${timeText(job.still_seconds)}.`),
        ...findInWorkers(facts, "Silent", "bad", worker =>
            worker.state === "silent" && `was last heard from ${timeText(worker.heard_seconds_ago)} ago`),
        ...findInWorkers(facts, "Memory full", "warn", worker =>
            worker.memory.is_short && worker.gone === null && job.state !== "ended" &&
            "has filled its budget, and must make room"),
        ...findInWorkers(facts, "Gone", "warn", worker => worker.state === "gone" && `is gone: ${worker.gone}`),
        ...findInWorkers(facts, "Restarted", "warn", worker =>
            worker.restarts > 0 && `was replaced ${counted(worker.restarts, "time")}`),
        ...when(job.dropped_events, "Gaps", "", `${counted(job.dropped_events, "event")} could not be kept.`),
    ];
}

/** @param {Facts} facts @param {number} noticeable */
function findRunningStragglers(facts, noticeable) {
    return findInWorkers(facts, "Straggler", "warn", ({running, state}) => {
        const kind = running && state === "busy" && facts.kinds.find(each => each.kind === running.kind);
        if (!running || !kind || !kind.done || running.seconds < Math.max(1, noticeable)) return null;
        const mean = kind.seconds / kind.done;
        return running.seconds > STRAGGLER_RATIO * mean && `has been running ${taskName(facts, running)} ` +
            `for ${timeText(running.seconds)}; others of its kind took ${timeText(mean)}`;
    });
}

/** A slow task that also had far more input is a skewed partition.
 * @param {Facts} facts @param {SlowTask} task @param {number} noticeable @returns {Finding[]} */
function judgeSlowTask(facts, task, noticeable) {
    const kind = facts.kinds.find(each => each.kind === task.kind);
    if (!kind || kind.done < 3) return [];
    // In a round that is slow for all, such as a cold first one, nobody straggles.
    const beside = tallyMarks(facts.past.timelines.filter(line => line.worker !== task.worker), task.kind,
                              task.start, task.start + task.seconds);
    const mean = Math.max((kind.seconds - task.seconds) / (kind.done - 1), beside.busy / beside.count || 0);
    const ratio = task.seconds / mean;
    if (!(mean > 0) || task.seconds - mean < noticeable) return [];
    const all = tallyMarks(facts.past.timelines, task.kind);
    const meanBytes = (all.bytes - task.input_bytes) / Math.max(1, all.count - 1);
    const took = `${taskName(facts, task)} on worker ${task.worker} took ${timeText(task.seconds)}, ` +
        `${timesText(ratio)} as long as others of its kind`;
    const place = {tone: "warn", worker: task.worker, task};
    if (meanBytes > 0 && task.input_bytes > Math.max(LEAST_SKEW_BYTES, SKEW_RATIO * meanBytes))
        return [{...place, label: "Skew", text: `${took}: it had ${sizeText(task.input_bytes)} of input, ` +
            `and they had ${sizeText(meanBytes)}.`}];
    return ratio > STRAGGLER_RATIO ? [{...place, label: "Straggler", text: `${took}.`}] : [];
}

/** @param {Facts} facts @param {number} noticeable */
function findSlowWorkers(facts, noticeable) {
    const chief = [...facts.kinds].sort((a, b) => b.seconds - a.seconds)[0];
    if (!chief) return [];
    const all = tallyMarks(facts.past.timelines, chief.kind);
    const lines = new Map(facts.past.timelines.map(line => [line.worker, line]));
    return findInWorkers(facts, "Slow worker", "warn", worker => {
        const line = lines.get(worker.worker), own = tallyMarks(line ? [line] : [], chief.kind);
        // One straggler does not make a slow worker.
        const longest = mostOf(line ? line.tasks : [], ([, , kind, count, busy]) =>
            kind === chief.kind && count === 1 ? busy : 0);
        const usual = (all.busy - own.busy) / (all.count - own.count);
        const mean = (own.busy - longest) / (own.count - Math.sign(longest));
        return own.count >= 5 && mean > SLOW_WORKER_RATIO * usual && own.busy > noticeable &&
            `takes ${timeText(mean)} for a task of ${chief.name}; the others take ${timeText(usual)}`;
    });
}

/** @param {Facts} facts */
function findSkewedWorkers(facts) {
    const total = sumOf(facts.workers, worker => worker.received_bytes);
    return findInWorkers(facts, "Skew", "warn", ({received_bytes: bytes}) => {
        const usual = (total - bytes) / (facts.workers.length - 1);
        return bytes > Math.max(LEAST_SKEW_BYTES, SKEW_RATIO * usual) &&
            `received ${sizeText(bytes)}; the others received ${sizeText(usual)} each`;
    });
}

/** @param {Facts} facts @param {string} whither @param {(worker: WorkerFacts) => number} spilled
 * @param {(worker: WorkerFacts) => number} budget @returns {Finding[]} */
function findSpills(facts, whither, spilled, budget) {
    const spillers = facts.workers.filter(spilled).sort((a, b) => spilled(b) - spilled(a));
    if (!spillers.length) return [];
    const most = spillers[0], others = spillers.slice(1);
    return [{label: "Spill", tone: "warn", worker: most.worker,
             text: `${workerName(most)} spilled ${sizeText(spilled(most))} ${whither}, to stay within ` +
                 `${sizeText(budget(most))}` + (others.length ? `; ${counted(others.length, "other")} ` +
                 `spilled ${sizeText(sumOf(others, spilled))}.` : ".")}];
}

/** @param {Facts} facts @returns {Finding[]} */
function findAll(facts) {
    const span = workingSpan(facts), noticeable = NOTICEABLE_SHARE * (span.to - span.from);
    return [
        ...findTrouble(facts),
        ...findRunningStragglers(facts, noticeable),
        ...firstFew(facts.slowest.flatMap(task => judgeSlowTask(facts, task, noticeable))),
        ...findSlowWorkers(facts, noticeable),
        ...findSkewedWorkers(facts),
        ...findSpills(facts, "to disk", ({memory}) => memory.disk.written, ({memory}) => memory.host.budget),
        ...findSpills(facts, "from its GPU", ({memory}) => memory.device.spilled,
                      ({memory}) => memory.device.budget),
    ];
}
