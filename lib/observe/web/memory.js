// The memory in use in each tier, over time.

// In the order of a sample.
const TIERS = [{name: "host", colour: "#3b82c4"}, {name: "GPU", colour: "#3fa66b"}, {name: "disk", colour: SPILL}];

/** @param {Facts} facts */
function drawMemory(facts) {
    const {samples, step_seconds: step} = facts.past.memory;
    const present = facts.workers.filter(worker => worker.gone === null);
    const budgets = [sumOf(present, ({memory}) => memory.host.budget),
                     sumOf(present, ({memory}) => memory.device.budget), 0];
    const tiers = TIERS.map((tier, i) => ({...tier, i, budget: budgets[i], peak: mostOf(samples, sample => sample[i])}))
        .filter(tier => tier.name !== "GPU" || tier.budget);
    byId("tiers").replaceChildren(...tiers.map(({colour, name, peak, budget}) =>
        legendEntry(colour, `${name}: peak ${sizeText(peak)}${budget ? ` of ${sizeText(budget)}` : ""}`)));

    const {pen, width} = freshCanvas("memory", 170);
    const area = {left: 62, width: width - 82, top: 8, bottom: 150};
    const span = {from: 0, to: Math.max(samples.length * step, 1e-3)};
    const peak = Math.max(1024, mostOf(tiers, tier => tier.peak));
    const grid = 2 ** Math.ceil(Math.log2(peak / 4)), ceiling = Math.ceil(1.02 * peak / grid) * grid;
    /** @param {number} bytes */
    const yOf = bytes => area.bottom - bytes / ceiling * (area.bottom - area.top);
    drawTimeAxis(pen, span, area);
    for (let bytes = 0; bytes <= ceiling; bytes += grid) {
        box(pen, GRID, area.left, Math.round(yOf(bytes)), area.width, 1);
        write(pen, sizeText(bytes), area.left - 6, yOf(bytes), "right");
    }
    for (const {i, colour, budget} of tiers.filter(tier => tier.peak)) {
        pen.beginPath();
        pen.moveTo(area.left, area.bottom);
        samples.forEach((sample, at) => {
            pen.lineTo(area.left + at / samples.length * area.width, yOf(sample[i]));
            pen.lineTo(area.left + (at + 1) / samples.length * area.width, yOf(sample[i]));
        });
        pen.strokeStyle = colour;
        pen.lineWidth = 2;
        pen.stroke();
        pen.lineTo(area.left + area.width, area.bottom);
        pen.fillStyle = `${colour}22`;
        pen.fill();
        for (let x = 0; budget && budget <= ceiling && x < area.width; x += 8)
            box(pen, colour, area.left + x, yOf(budget), 4, 1);
    }
    explainOnHover("memory", x => {
        const sample = samples[Math.floor((x - area.left) / area.width * samples.length)];
        return sample ? tiers.map(({name, i}) => `${name}: ${sizeText(sample[i])}`).join("\n") : "";
    });
}
