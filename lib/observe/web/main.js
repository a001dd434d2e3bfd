// Shows the facts that came with the page, or else keeps asking the job for them.

const POLL_MILLISECONDS = 1000;

/** @param {string} text @param {string} tone */
function showState(text, tone) {
    byId("state").textContent = text;
    byId("state").className = `badge ${tone}`;
}

/** @param {Facts} facts */
function showHeader({job, tasks, workers}) {
    const isRunning = job.state === "running";
    const rate = isRunning ? tasks.per_second : tasks.done / (job.seconds || 1);
    document.title = `${job.name} - libgdrt`;
    byId("name").textContent = job.name;
    showState(job.status ? `${job.state}, status ${job.status}` : job.state,
              isRunning || (job.state === "ended" && !job.status) ? "good" : "bad");
    const present = workers.filter(worker => worker.gone === null);
    const busy = present.filter(worker => worker.state === "busy");
    byId("totals").replaceChildren(...[
        ["time", timeText(job.seconds)],
        ["tasks done", `${countText(tasks.done)} of ${countText(tasks.submitted)}`],
        ["tasks a second", rate < 100 ? threeDigits(rate) : countText(rate)],
        isRunning ? ["workers busy", `${busy.length} of ${present.length}`] : ["workers", countText(workers.length)],
        ["moved", sizeText(sumOf(workers, worker => worker.received_bytes))],
    ].map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value))));
}

/** @param {Facts} facts */
function show(facts) {
    const findings = findAll(facts);
    const calm = {label: "Nothing", tone: "good", text: "No straggler, skew, spill or failure."};
    showHeader(facts);
    byId("findings").replaceChildren(...(findings.length ? findings : [calm]).map(({label, tone, text}) =>
        element("li", "", element("span", `badge ${tone}`, label), text)));
    window.onresize = () => show(facts);
    drawTimeline(facts, findings);
    for (const view of [drawMemory, drawLinks, fillKinds, fillSlowest, fillNotes, fillWorkers, fillPlacement])
        view(facts);
}

async function poll() {
    const began = performance.now();
    const facts = await fetch(`facts.json${location.search}`)
        .then(response => response.ok ? /** @type {Promise<Facts>} */ (response.json()) : null)
        .catch(() => null);
    // A large job is asked less often, so that the browser stays lively.
    if (!facts || facts.job.state === "running")
        setTimeout(poll, Math.max(POLL_MILLISECONDS, 3 * (performance.now() - began)));
    if (!facts) showState("no answer from the job", "warn");
    // Drawing again would take away what the user is selecting.
    else if (facts.job.state !== "running" || !String(getSelection())) show(facts);
}

/** @type {Facts | null} */
const givenFacts = JSON.parse(String(byId("facts").textContent));
if (givenFacts) show(givenFacts);
else poll();
