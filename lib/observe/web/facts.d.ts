// What facts.c writes, for the type checker. docs/monitoring.md says what each key means.

interface Placement {
    label: string; host: string; device: string; gpu: string; cpus: string; numa: string;
    nic: string; transports: string; node: number; pid: number; threads: number;
}

interface Tier { used: number; peak: number; budget: number; }

interface WorkerFacts {
    worker: number; state: string; gone: string | null; heard_seconds_ago: number; restarts: number;
    running: {kind: number; index: number | null; seconds: number} | null;
    queued: number; fetches: number; tasks: number; busy_seconds: number; present_seconds: number;
    received_bytes: number; placement: Placement;
    memory: {
        host: Tier; device: Tier & {spilled: number}; own: number; is_short: boolean;
        disk: {used: number; peak: number; written: number};
    };
}

interface Kind {
    kind: number; name: string; submitted: number; done: number; failed: number; seconds: number;
    longest_seconds: number;
}

interface SlowTask {
    kind: number; index: number | null; worker: number; start: number; seconds: number;
    input_bytes: number; output_bytes: number;
}

interface Note { time: number; level: string; count: number; text: string; }

type Mark = [start: number, seconds: number, subject: number | null, count: number, busy: number,
             bytes: number, index: number | null, failed: number];

interface Timeline { worker: number; tasks: Mark[]; transfers: Mark[]; spills: Mark[]; }

interface Links { side: number; workers_per_line: number; bytes: number[]; bytes_per_second: number[]; }

interface Facts {
    job: {
        name: string; id: string; state: string; status: number | null; cause: string | null;
        started: number; seconds: number; still_seconds: number; has_timeline: boolean;
        dropped_events: number;
    };
    tasks: {submitted: number; done: number; failed: number; cancelled: number; per_second: number};
    kinds: Kind[]; scheduler: Placement | null; workers: WorkerFacts[]; slowest: SlowTask[];
    notes: Note[]; waits: {time: number; lines: string[]};
    past: {timelines: Timeline[]; memory: {step_seconds: number; samples: number[][]}; links: Links};
}

// The page's own.

interface Finding { label: string; tone: string; text: string; worker?: number; task?: SlowTask; }

interface Column<Row> {
    title: string; cell: (row: Row) => string | (string | Node)[]; order?: (row: Row) => number;
}
