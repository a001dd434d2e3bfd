// A row for each worker: its tasks, its spills, and below them its transfers.

const NAMES_WIDTH = 74, BARS_WIDTH = 200, HEADING_HEIGHT = 16, AXIS_HEIGHT = 20;
const TALLEST_ROW = 34, ROWS_HEIGHT = 600, RECENT_SECONDS = 30;
const SPILL_DEEDS = ["spilled from the GPU", "spilled to disk", "read back to the GPU", "read back from disk"];

/** @type {{span?: {from: number, to: number}, rows?: [number, number], isRecent?: boolean}} */
let zoom = {};

/** @param {Facts} facts */
function layOutTimeline(facts) {
    const whole = workingSpan(facts);
    const span = zoom.span ||
        (zoom.isRecent ? {from: Math.max(whole.from, whole.to - RECENT_SECONDS), to: whole.to} : whole);
    const firstRow = zoom.rows ? zoom.rows[0] : 0;
    const workers = zoom.rows ? facts.workers.slice(...zoom.rows) : facts.workers;
    const fit = ROWS_HEIGHT / Math.max(1, workers.length);
    const rowHeight = Math.min(TALLEST_ROW, fit >= 1 ? Math.floor(fit) : fit);
    const area = {left: NAMES_WIDTH, width: Math.max(100, byId("timeline").clientWidth - NAMES_WIDTH - BARS_WIDTH),
                  top: HEADING_HEIGHT, bottom: HEADING_HEIGHT + Math.max(1, workers.length) * rowHeight};
    const pixelSeconds = (span.to - span.from) / area.width;
    return {span, firstRow, workers, rowHeight, area, pixelSeconds,
            lines: new Map(facts.past.timelines.map(line => [line.worker, line])),
            xOf: /** @param {number} time */ time => area.left + (time - span.from) / pixelSeconds,
            timeAt: /** @param {number} x */ x => span.from + (x - area.left) * pixelSeconds,
            rowAt: /** @param {number} y */ y => Math.floor((y - area.top) / rowHeight)};
}

/** @typedef {ReturnType<typeof layOutTimeline>} TimelineLayout */

/** A mark that stands for many deeds is as pale as they left it idle.
 * @param {CanvasRenderingContext2D} pen @param {TimelineLayout} layout @param {Mark[]} marks
 * @param {number} y @param {number} height @param {(mark: Mark) => string} colour */
function drawMarks(pen, layout, marks, y, height, colour) {
    for (const mark of marks) {
        const [start, seconds, , count, busy] = mark, width = seconds / layout.pixelSeconds;
        pen.globalAlpha = count > 1 ? Math.max(0.3, Math.min(1, busy / seconds)) : 1;
        const gap = count === 1 && width > 4 ? 1 : 0;
        box(pen, colour(mark), layout.xOf(start), y, Math.max(1, width - gap), height);
    }
    pen.globalAlpha = 1;
}

/** @param {Facts} facts @param {WorkerFacts} worker @returns {Mark[]} */
function runningMarks(facts, {running, gone}) {
    if (!running || gone !== null) return [];
    const {seconds, kind, index} = running;
    return [[facts.job.seconds - seconds, seconds, kind, 1, seconds, 0, index, 0]];
}

/** @param {CanvasRenderingContext2D} pen @param {TimelineLayout} layout @param {Facts} facts
 * @param {WorkerFacts} worker @param {number} y */
function drawRow(pen, layout, facts, worker, y) {
    const line = layout.lines.get(worker.worker), {rowHeight} = layout;
    if (!line) return;
    const strip = rowHeight >= 12 ? Math.floor(rowHeight / 5) : 0;
    const height = rowHeight - strip - (strip ? 2 : Number(rowHeight >= 4));
    if (!strip) drawMarks(pen, layout, line.transfers, y, height, () => "#cbd5e1");
    // Tasks that ran inside a waiting one have ended before it, and belong on top.
    drawMarks(pen, layout, [...line.tasks, ...runningMarks(facts, worker)].reverse(), y, height,
              mark => mark[7] ? ALARM : colourOf(mark[2]));
    if (strip) drawMarks(pen, layout, line.transfers, y + height, strip, () => TRANSFER);
    // Spills are brief and matter much, so they are drawn wide and over the tasks' lower half.
    const spillHeight = strip ? rowHeight / 2 : height;
    for (const [start, seconds] of line.spills)
        box(pen, SPILL, layout.xOf(start), strip ? y + spillHeight - 1 : y,
            Math.max(3, seconds / layout.pixelSeconds), spillHeight);
}

/** @param {CanvasRenderingContext2D} pen @param {TimelineLayout} layout @param {Facts} facts
 * @param {Finding} finding */
function drawFinding(pen, layout, facts, finding) {
    const row = layout.workers.findIndex(worker => worker.worker === finding.worker);
    if (row < 0) return;
    const running = finding.label === "Straggler" ? runningMarks(facts, layout.workers[row]) : [];
    const [start, seconds] = finding.task ? [finding.task.start, finding.task.seconds] : running[0] || [0, 0];
    if (!seconds) return;
    const x = layout.xOf(start), y = layout.area.top + row * layout.rowHeight, width = seconds / layout.pixelSeconds;
    pen.strokeStyle = INK;
    pen.lineWidth = 2;
    pen.strokeRect(x, y - 1, width, layout.rowHeight + 1);
    const label = finding.label.toLowerCase(), labelWidth = pen.measureText(label).width + 10;
    const left = Math.max(layout.area.left, width > labelWidth ? x : x - labelWidth);
    const top = layout.rowHeight >= 14 ? y : y - 14;
    box(pen, INK, left, top, labelWidth, 14);
    write(pen, label, left + 5, top + 7, "left", "#fff");
}

/** Where rows are too thin to name them all, those that stand out come first.
 * @param {CanvasRenderingContext2D} pen @param {TimelineLayout} layout @param {Finding[]} findings */
function drawNames(pen, {workers, rowHeight, area}, findings) {
    const flagged = new Set(findings.map(finding => finding.worker));
    const stride = roundStep(Math.max(1, 13 / rowHeight));
    /** @type {number[]} */
    const taken = [];
    for (const isFlagged of [true, false]) {
        workers.forEach(({worker}, row) => {
            const y = area.top + (row + 0.5) * rowHeight;
            if (isFlagged ? !flagged.has(worker) : row % stride) return;
            if (taken.some(other => Math.abs(other - y) < 11)) return;
            taken.push(y);
            write(pen, `worker ${worker}`, area.left - 6, y, "right", isFlagged ? CAUTION : FAINT_INK);
        });
    }
}

/** @param {CanvasRenderingContext2D} pen @param {TimelineLayout} layout @param {Facts} facts */
function drawBars(pen, {workers, rowHeight, area}, facts) {
    const left = area.left + area.width + 14, hasText = rowHeight >= 12;
    const height = hasText ? Math.min(14, rowHeight - 2) : rowHeight;
    const most = mostOf(facts.workers, worker => worker.received_bytes) || 1;
    write(pen, "busy", left, 6, "left");
    write(pen, "received", left + 84, 6, "left");
    workers.forEach((worker, row) => {
        const y = area.top + (row + 0.5) * rowHeight, colour = hasText ? "#c3d4ea" : "#7b9cc7";
        box(pen, colour, left, y - height / 2, 74 * useOf(worker), height);
        box(pen, colour, left + 84, y - height / 2, 100 * worker.received_bytes / most, height);
        if (!hasText) return;
        write(pen, `${Math.round(100 * useOf(worker))}%`, left + 3, y, "left", INK);
        write(pen, sizeText(worker.received_bytes), left + 87, y, "left", INK);
    });
}

/** @param {TimelineLayout} layout @param {Facts} facts @param {number} x @param {number} y */
function describeTimeline(layout, facts, x, y) {
    const worker = layout.workers[layout.rowAt(y)], line = worker && layout.lines.get(worker.worker);
    if (!line) return "";
    const time = layout.timeAt(x), slack = 1.5 * layout.pixelSeconds;
    /** @type {(marks: Mark[], describe: (mark: Mark) => string) => string[]} */
    const at = (marks, describe) => marks
        .filter(([start, seconds]) => start - slack <= time && time <= start + seconds + slack)
        .slice(0, 1).map(describe);
    return [
        `${workerName(worker)}, ${worker.state}`,
        ...at(runningMarks(facts, worker), ([, seconds, kind, , , , index]) =>
            `${taskName(facts, {kind, index})}: running for ${timeText(seconds)}`),
        ...at(line.tasks, ([, , kind, count, busy, bytes, index, failed]) =>
            (count > 1 ? `${counted(count, "task")}, chiefly ${kindName(facts, kind)}` : taskName(facts, {kind, index})) +
            `: ${timeText(busy)}, ${sizeText(bytes)} of input${failed ? `, ${failed} failed` : ""}`),
        ...at(line.transfers, ([, seconds, from, count, , bytes]) =>
            `received ${sizeText(bytes)} in ${timeText(seconds)}` +
            (count > 1 || from === null ? "" : ` from worker ${from}`)),
        ...at(line.spills, ([, seconds, deed, , , bytes]) =>
            `${sizeText(bytes)} ${SPILL_DEEDS[deed || 0]} in ${timeText(seconds)}`),
    ].join("\n");
}

/** @param {TimelineLayout} layout @param {() => void} redraw */
function zoomOnDrag(layout, redraw) {
    const canvas = byId("timeline");
    canvas.onmousedown = down => {
        const [x, y] = [down.offsetX, down.offsetY];
        down.preventDefault();
        window.onmouseup = up => {
            window.onmouseup = null;
            const [dx, dy] = [up.clientX - down.clientX, up.clientY - down.clientY];
            const from = Math.max(0, layout.timeAt(Math.min(x, x + dx)));
            const to = Math.max(from + 1e-6, layout.timeAt(Math.max(x, x + dx)));
            const rows = [Math.min(y, y + dy), Math.max(y, y + dy)].map(end =>
                layout.firstRow + Math.max(0, Math.min(layout.workers.length - 1, layout.rowAt(end))));
            if (Math.abs(dx) > 5) zoom.span = {from, to};
            if (Math.abs(dy) > 12 && layout.rowHeight < TALLEST_ROW) zoom.rows = [rows[0], rows[1] + 1];
            redraw();
        };
    };
}

/** @param {Facts} facts @param {Finding[]} findings */
function drawTimeline(facts, findings) {
    const kinds = facts.kinds.filter(kind => kind.submitted).slice(0, 2 * KIND_COLOURS.length);
    byId("legend").replaceChildren(
        ...kinds.map(kind => legendEntry(colourOf(kind.kind), kind.name)),
        legendEntry(TRANSFER, "receiving data"), legendEntry(SPILL, "spilling"), legendEntry(ALARM, "failed"));
    const layout = layOutTimeline(facts), {area} = layout;
    const {pen} = freshCanvas("timeline", area.bottom + AXIS_HEIGHT);
    drawTimeAxis(pen, layout.span, area);
    drawNames(pen, layout, findings);
    drawBars(pen, layout, facts);
    pen.rect(area.left - 1, 0, area.width + 2, area.bottom + 2);
    pen.clip();
    layout.workers.forEach((worker, row) => drawRow(pen, layout, facts, worker, area.top + row * layout.rowHeight));
    findings.forEach(finding => drawFinding(pen, layout, facts, finding));

    const redraw = () => drawTimeline(facts, findings);
    explainOnHover("timeline", (x, y) => describeTimeline(layout, facts, x, y));
    zoomOnDrag(layout, redraw);
    byId("whole").onclick = byId("timeline").ondblclick = () => { zoom = {}; redraw(); };
    byId("recent").onclick = () => { zoom = {isRecent: true}; redraw(); };
    byId("whole").setAttribute("aria-pressed", String(!zoom.span && !zoom.rows && !zoom.isRecent));
    byId("recent").setAttribute("aria-pressed", String(Boolean(zoom.isRecent && !zoom.span)));
}
