// The heat map: a row for each sender, and a column for each receiver.

const HEAT_MAP_SIDE = 300;

let showsBytes = false;

/** @param {number} share */
const heat = share => `hsl(${45 - 40 * share}, 90%, ${88 - 55 * share}%)`;

/** Line 0 stands for all ranks that are no workers.
 * @param {Links} links @param {number} line */
function lineName({workers_per_line: group}, line) {
    const first = (line - 1) * group;
    return !line ? "driver" : group > 1 ? `${first}-${first + group - 1}` : String(first);
}

/** @param {Facts} facts */
function drawLinks(facts) {
    // Small messages are not timed.
    const {links} = facts.past, inBytes = showsBytes || !links.bytes_per_second.some(Boolean);
    const values = inBytes ? links.bytes : links.bytes_per_second;
    const lastWorker = mostOf(facts.workers, worker => worker.worker);
    const side = Math.min(links.side, 2 + Math.floor(lastWorker / Math.max(1, links.workers_per_line)));
    const most = mostOf(values, value => value), left = 70, top = 30;
    const {pen} = freshCanvas("links", most ? top + HEAT_MAP_SIDE + 2 : 24);
    for (const [id, isBytes] of /** @type {const} */ ([["by-rate", false], ["by-bytes", true]])) {
        byId(id).setAttribute("aria-pressed", String(inBytes === isBytes));
        byId(id).onclick = () => { showsBytes = isBytes; drawLinks(facts); };
    }
    if (!most) {
        write(pen, "No data has moved between ranks.", 0, 12, "left");
        return;
    }
    const cell = HEAT_MAP_SIDE / side, size = cell > 6 ? cell - 1 : cell, stride = roundStep(Math.max(1, 30 / cell));
    box(pen, "#f3f4f6", left, top, HEAT_MAP_SIDE, HEAT_MAP_SIDE);
    for (let from = 0; from < side; from++) {
        for (let to = 0; to < side; to++) {
            const value = values[from * links.side + to];
            if (value) box(pen, heat(value / most), left + to * cell, top + from * cell, size, size);
        }
        if (from ? (from - 1) % stride : cell < 30) continue;
        write(pen, lineName(links, from), left - 5, top + (from + 0.5) * cell, "right");
        write(pen, lineName(links, from), left + (from + 0.5) * cell, top - 7, "center");
    }
    write(pen, "to worker", left + HEAT_MAP_SIDE / 2, 7, "center", INK);
    write(pen, "from", 0, top + HEAT_MAP_SIDE / 2, "left", INK);
    const scale = left + HEAT_MAP_SIDE + 24;
    for (let y = 0; y < 120; y++) box(pen, heat(1 - y / 120), scale, top + y, 12, 1);
    write(pen, sizeText(most) + (inBytes ? "" : "/s"), scale + 18, top + 4, "left");
    write(pen, "0", scale + 18, top + 116, "left");
    explainOnHover("links", (x, y) => {
        const [from, to] = [Math.floor((y - top) / cell), Math.floor((x - left) / cell)], at = from * links.side + to;
        return Math.min(from, to) < 0 || Math.max(from, to) >= side ? "" :
            `from ${lineName(links, from)} to ${lineName(links, to)}: ${sizeText(links.bytes[at])}, ` +
            `at ${sizeText(links.bytes_per_second[at])}/s`;
    });
}
