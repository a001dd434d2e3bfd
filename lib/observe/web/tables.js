// The tables, which a click on a heading sorts.

/** @type {Map<string, {title: string, descends: boolean}>} */
const sortings = new Map();

/** @param {number} share @param {string} colour */
function meter(share, colour) {
    const fill = element("span", "");
    fill.style.width = `${Math.min(100, 100 * share || 0)}%`;
    fill.style.background = colour;
    return element("span", "meter", fill);
}

/** @template Row @param {Row[]} rows @param {Column<Row>} column @param {boolean} descends */
function sorted(rows, {order, cell}, descends) {
    const collator = new Intl.Collator("en", {numeric: true});
    return [...rows].sort((a, b) => (descends ? -1 : 1) *
        (order ? order(a) - order(b) : collator.compare(String(cell(a)), String(cell(b)))));
}

/** @template Row @param {string} id @param {Row[]} rows @param {Column<Row>[]} columns */
function fillTable(id, rows, columns) {
    const sorting = sortings.get(id), key = sorting && columns.find(column => column.title === sorting.title);
    const headings = columns.map(column => {
        const heading = element("th", "", column.title);
        const descends = sorting && column === key ? !sorting.descends : Boolean(column.order);
        if (column === key) heading.setAttribute("aria-sort", descends ? "ascending" : "descending");
        heading.onclick = () => { sortings.set(id, {title: column.title, descends}); fillTable(id, rows, columns); };
        return heading;
    });
    const lines = (sorting && key ? sorted(rows, key, sorting.descends) : rows).map(row =>
        element("tr", "", ...columns.map(column => element("td", "", ...[column.cell(row)].flat()))));
    byId(id).replaceChildren(...rows.length ? [element("thead", "", element("tr", "", ...headings)),
                                               element("tbody", "", ...lines)]
                                            : [element("tr", "", element("td", "empty", "None."))]);
}

/** @template Row @param {string} title @param {(row: Row) => number} order
 * @param {(value: number) => string} text @returns {Column<Row>} */
const figureColumn = (title, order, text) => ({title, order, cell: row => text(order(row))});

/** @param {Facts} facts */
function fillKinds(facts) {
    fillTable("kinds", facts.kinds.filter(kind => kind.submitted), [
        {title: "kind", order: kind => kind.kind, cell: kind => [swatch(colourOf(kind.kind)), kind.name]},
        {title: "done", order: kind => kind.done, cell: ({kind, done, submitted}) =>
            [meter(done / submitted, colourOf(kind)), `${countText(done)} of ${countText(submitted)}`]},
        figureColumn("failed", kind => kind.failed, countText),
        figureColumn("time", kind => kind.seconds, timeText),
        figureColumn("mean", kind => kind.seconds / (kind.done || 1), timeText),
        figureColumn("longest", kind => kind.longest_seconds, timeText)]);
}

/** @param {Facts} facts */
function fillSlowest(facts) {
    fillTable("slowest", facts.slowest, [
        {title: "task", cell: task => taskName(facts, task)},
        figureColumn("took", task => task.seconds, timeText),
        figureColumn("worker", task => task.worker, String),
        figureColumn("began at", task => task.start, timeText),
        figureColumn("input", task => task.input_bytes, sizeText),
        figureColumn("output", task => task.output_bytes, sizeText)]);
}

/** @param {Facts} facts */
function fillNotes(facts) {
    fillTable("notes", facts.notes.filter(note => note.level !== "info").reverse(), [
        figureColumn("at", note => note.time, timeText),
        {title: "level", cell: ({level}) => [element("span", `badge ${level === "error" ? "bad" : "warn"}`, level)]},
        figureColumn("times", note => note.count, countText),
        {title: "message", cell: note => note.text}]);
    const lines = facts.job.state === "ended" ? [] : facts.waits.lines;
    byId("waits").replaceChildren(...lines.map(line => element("li", "", element("span", "badge", "Waiting"), line)));
}

/** @param {string} title @param {(worker: WorkerFacts) => Tier} tier @returns {Column<WorkerFacts>} */
function tierColumn(title, tier) {
    return {title, order: worker => tier(worker).used, cell: worker => {
        const {used, peak, budget} = tier(worker);
        return budget ? [meter(used / budget, used > 0.85 * budget ? CAUTION : "#7b9cc7"),
                         `${sizeText(used)} of ${sizeText(budget)}, peak ${sizeText(peak)}`] : "";
    }};
}

/** @param {Facts} facts */
function fillWorkers(facts) {
    const hasGpus = facts.workers.some(worker => worker.memory.device.budget);
    fillTable("workers", facts.workers, [
        {title: "worker", cell: worker => String(worker.worker)},
        {title: "state", cell: worker => worker.state},
        {title: "running", order: ({running}) => running ? running.seconds : 0,
         cell: ({running}) => running ? `${taskName(facts, running)}, for ${timeText(running.seconds)}` : ""},
        figureColumn("queued", worker => worker.queued, countText),
        figureColumn("tasks", worker => worker.tasks, countText),
        figureColumn("busy", useOf, share => `${Math.round(100 * share)}%`),
        figureColumn("received", worker => worker.received_bytes, sizeText),
        ...hasGpus ? [tierColumn("GPU memory", worker => worker.memory.device)] : [],
        tierColumn("host memory", worker => worker.memory.host),
        figureColumn("on disk", worker => worker.memory.disk.used, sizeText),
        figureColumn("spilled", ({memory}) => memory.disk.written + memory.device.spilled, sizeText)]);
}

/** @param {Facts} facts */
function fillPlacement(facts) {
    const seats = [...facts.scheduler ? [{...facts.scheduler, role: "scheduler"}] : [],
                   ...facts.workers.map(({placement, worker}) => ({...placement, role: `worker ${worker}`}))];
    const keys = /** @type {const} */ (["role", "label", "device", "gpu", "cpus", "threads", "numa", "nic",
                                        "transports", "pid"]);
    fillTable("placement", seats, keys.map(key => ({title: key === "label" ? "rank" : key,
                                                    cell: seat => String(seat[key])})));
}
