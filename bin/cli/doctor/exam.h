/* What the doctor's parts share. Every rank looks at its machine and tells rank 0 over MPI, which
 * works even if the runtime cannot start. The rest is done by the driver of an ordinary job.
 * Only rank 0 has results and findings. */
#ifndef GDRT_CLI_DOCTOR_EXAM_H
#define GDRT_CLI_DOCTOR_EXAM_H

#include "cli/doctor/findings.h"
#include "runtime/resources.h"
#include "runtime/transports.h"

#include <gdrt/gdrt.h>

#define UNLIMITED UINT64_MAX

enum { N_VERSIONS = 6, VERSION_SIZE = 80, SCRATCH_PATH_SIZE = 256 };
enum { VERSION_CUDA_RUNTIME = N_VERSIONS - 2, VERSION_CUDA_DRIVER };

typedef struct software {
    const char *name, *key;
} software_t;

extern const software_t software[N_VERSIONS];

typedef enum limit {
    LIMIT_OPEN_FILES,
    LIMIT_LOCKED_MEMORY,
    LIMIT_SHM_FREE,
    LIMIT_SCRATCH_FREE,
    N_LIMITS,
} limit_t;

/* What a rank finds before the start. It holds no pointers, so ranks can exchange it as bytes. */
typedef struct machine {
    char host[HOST_NAME_SIZE];
    uint32_t ranks_on_node;
    bool leads_node;
    char versions[N_VERSIONS][VERSION_SIZE]; /* "" for what is missing */
    uint64_t limits[N_LIMITS];
    bool has_rdma, has_shm;
    bool may_use_cma;
    long ptrace_scope;               /* -1 without Yama */
    char scratch[SCRATCH_PATH_SIZE]; /* "" if it cannot be used */
    char scratch_type[16];           /* of its file system, if that is no local disk */
    char scratch_fault[FAULT_TEXT_MAX];
} machine_t;

/* What a worker says of itself. */
typedef struct examinee {
    uint32_t rank, node;
    char gpu[16];        /* a bus id, or "" */
    bool ucx_moves_cuda; /* UCX can be given its GPU's memory */
    bool allows_direct;  /* GDRT_DEVICE_DIRECT */
    bool stages;         /* for either reason, or because it cannot see its neighbours' GPUs */
    transport_facts_t transports;
    budget_t host_budget, device_budget;
} examinee_t;

typedef enum verdict { VERDICT_PASSED, VERDICT_FAILED, VERDICT_SKIPPED } verdict_t;

static inline const char *verdict_name(verdict_t verdict)
{
    static const char *const names[] = {"passed", "failed", "skipped"};
    return names[verdict];
}

typedef struct kernel_result {
    const char *name;
    verdict_t verdict;
    uint32_t n_workers; /* that ran it */
    const char *remark; /* why not all did, or NULL */
} kernel_result_t;

/* A transfer from one worker to another. */
typedef struct trip {
    uint32_t from, to; /* workers */
    bool is_local;
    bool is_done, is_intact;
    net_tcp_use_t tcp_use;
    double rate; /* bytes a second */
    char transport[NET_TRANSPORT_MAX];
    const char *memory; /* "host", "cuda" or "cuda-staged" */
} trip_t;

/* The trips that are alike. */
typedef struct trip_class {
    const trip_t *slowest;
    uint32_t count;
    double median, fastest;
} trip_class_t;

typedef struct exam {
    uint64_t timeout;    /* in seconds, for each step */
    uint64_t trip_bytes; /* 0 until it is chosen */
    bool prints_json;

    bool is_connected;
    bool is_stuck; /* the job is lost, or a step has not ended; nothing more can be tried */
    bool is_reported;
    long n_launched; /* 0 without a launcher */
    group_t group;
    gdrt_t *rt;

    findings_t findings;
    machine_t *machines; /* by rank */
    examinee_t *workers;
    kernel_result_t *kernels;
    trip_t *trips;
    trip_class_t *classes;
    uint32_t n_workers, n_kernels, n_trips, n_classes;
} exam_t;

/* versions.c */
void versions_observe(machine_t *machine);
void versions_review(exam_t *exam);
/* The first that any rank has, or "". */
const char *versions_find(const exam_t *exam, int which);

/* limits.c */
/* On stderr, of what could keep MPI from carrying the report. */
void limits_forewarn(void);
void limits_observe(machine_t *machine);
void limits_review(exam_t *exam);
/* Of all ranks. */
uint64_t limits_lowest(const exam_t *exam, limit_t limit);

/* scratch.c */
void scratch_observe(machine_t *machine);
void scratch_review(exam_t *exam);

/* overhear.c: turns the library's messages into findings. */
void overhear_begin(void);
/* Those of this rank, which is 0. `placement` may be NULL. */
void overhear_review_own(exam_t *exam, const place_warnings_t *placement);
/* Collective. */
void overhear_review_all(exam_t *exam);

/* workers.c */
void workers_register(void);
/* False if they cannot be had. */
bool workers_examine(exam_t *exam);
/* Whether a step has succeeded. If not, the last error becomes a finding. */
bool exam_check(exam_t *exam, gdrt_status_t status, const char *topic, const char *step);
/* Waits for a future, within the timeout, reads it and releases it. */
gdrt_status_t exam_take(const exam_t *exam, gdrt_future_t *future, void *out, size_t size);

/* kernels.c */
void kernels_register(void);
void kernels_examine(exam_t *exam);

/* trips.c */
void trips_examine(exam_t *exam);

/* show_text.c and show_json.c */
void exam_show_text(const exam_t *exam);
void exam_show_json(const exam_t *exam);

static inline bool exam_passes(const exam_t *exam)
{
    return findings_count(&exam->findings, SEVERITY_ERROR) == 0;
}

static inline uint32_t exam_count_nodes(const exam_t *exam)
{
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < exam->group.size; rank++)
        count += exam->machines[rank].leads_node;
    return count;
}

#endif
