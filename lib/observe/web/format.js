// Figures and names, as people read them. Users' text only ever becomes a text node.

/** @param {number} count */
const countText = count => Math.round(count).toLocaleString("en-US");

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} value */
const threeDigits = value => String(value >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

/** @param {number} ratio */
const timesText = ratio => `${ratio >= 10 ? countText(ratio) : ratio.toFixed(1)}x`;

/** @param {number} bytes */
function sizeText(bytes) {
    const power = Math.min(5, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
    return `${threeDigits(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

/** @param {number} seconds */
function timeText(seconds) {
    const whole = Math.round(seconds);
    if (whole >= 3600) return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
    if (whole >= 120) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
    if (seconds >= 1 || !seconds) return `${threeDigits(seconds)} s`;
    return seconds >= 1e-3 ? `${threeDigits(seconds * 1e3)} ms` : `${threeDigits(seconds * 1e6)} \u00b5s`;
}

/** @template T @param {T[]} items @param {(item: T) => number} value */
const sumOf = (items, value) => items.reduce((sum, item) => sum + value(item), 0);

/** @template T @param {T[]} items @param {(item: T) => number} value */
const mostOf = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);

/** @param {Facts} facts @param {number | null} kind */
function kindName(facts, kind) {
    const found = facts.kinds.find(each => each.kind === kind);
    return found ? found.name : "unknown";
}

/** @param {Facts} facts @param {{kind: number | null, index: number | null}} task */
const taskName = (facts, task) => kindName(facts, task.kind) + (task.index === null ? "" : `[${task.index}]`);

/** @param {WorkerFacts} worker */
const workerName = worker => `worker ${worker.worker} on ${worker.placement.host}`;

/** @param {WorkerFacts} worker */
const useOf = worker => Math.min(1, worker.busy_seconds / (worker.present_seconds || 1));

/** @param {string} id */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {string} className @param {(string | Node)[]} children */
function element(tag, className, ...children) {
    const made = document.createElement(tag);
    made.className = className;
    made.append(...children);
    return made;
}
