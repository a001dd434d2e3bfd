// What the charts share: colours, canvases, axes and the tooltip.

const INK = "#1c2330", FAINT_INK = "#667085", GRID = "#e5e7eb";
const ALARM = "#c81e1e", CAUTION = "#b45309", TRANSFER = "#475569", SPILL = "#d6249f";
// Reds and magenta are kept for failures and spills.
const KIND_COLOURS = ["#3b82c4", "#3fa66b", "#e3b23c", "#8a6fd1", "#35b5c4", "#a67c52", "#9bc53d",
                      "#1f4e8c", "#e58f65", "#8d99ae"];

/** @type {Map<number | null, string>} */
const kindColours = new Map();

/** A kind keeps its colour while the page is open.
 * @param {number | null} kind */
function colourOf(kind) {
    const colour = kindColours.get(kind) || KIND_COLOURS[kindColours.size % KIND_COLOURS.length];
    kindColours.set(kind, colour);
    return colour;
}

/** @param {string} colour */
function swatch(colour) {
    const made = element("span", "swatch");
    made.style.background = colour;
    return made;
}

/** @param {string} colour @param {string} text */
const legendEntry = (colour, text) => element("span", "", swatch(colour), text);

/** A blank canvas, drawn on in CSS pixels.
 * @param {string} id @param {number} height */
function freshCanvas(id, height) {
    const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
    canvas.style.height = `${height}px`;
    const width = canvas.clientWidth, scale = window.devicePixelRatio;
    canvas.width = width * scale;
    canvas.height = height * scale;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(scale, scale);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    return {pen, width};
}

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {number} x @param {number} y
 * @param {CanvasTextAlign} align */
function write(pen, text, x, y, align, colour = FAINT_INK) {
    pen.fillStyle = colour;
    pen.textAlign = align;
    pen.fillText(text, x, y);
}

/** @param {CanvasRenderingContext2D} pen @param {string} colour @param {number} x @param {number} y
 * @param {number} width @param {number} height */
function box(pen, colour, x, y, width, height) {
    pen.fillStyle = colour;
    pen.fillRect(x, y, width, height);
}

/** The least of 1, 2, 5, 10, 20... that is as large.
 * @param {number} least */
function roundStep(least) {
    const unit = 10 ** Math.floor(Math.log10(least));
    return unit * ([1, 2, 5].find(factor => factor * unit >= least) || 10);
}

/** @param {CanvasRenderingContext2D} pen @param {{from: number, to: number}} span
 * @param {{left: number, width: number, top: number, bottom: number}} area */
function drawTimeAxis(pen, span, area) {
    const length = span.to - span.from, least = length * 90 / Math.max(90, area.width);
    const [unit, name] = least > 1800 ? [3600, "h"] : least > 50 ? [60, "min"] : [1, "s"];
    const step = roundStep(least / unit), decimals = Math.max(0, -Math.floor(Math.log10(step)));
    for (let i = Math.ceil(span.from / unit / step); i * step * unit <= span.to; i++) {
        const x = Math.round(area.left + (i * step * unit - span.from) / length * area.width);
        box(pen, GRID, x, area.top, 1, area.bottom - area.top + 3);
        write(pen, `${(i * step).toFixed(decimals)} ${name}`, x, area.bottom + 11, "center");
    }
}

/** @param {string} id @param {(x: number, y: number) => string} describe */
function explainOnHover(id, describe) {
    const tip = byId("tip");
    byId(id).onmouseleave = () => { tip.hidden = true; };
    byId(id).onmousemove = event => {
        tip.textContent = describe(event.offsetX, event.offsetY);
        tip.hidden = !tip.textContent;
        tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
        tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
    };
}
