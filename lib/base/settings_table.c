/* Every setting. A test holds docs/settings.md to this table. */
#include "base/log.h"
#include "base/settings.h"

#include "base/memory.h"

#include <signal.h>

static const setting_choice_t devices[] = {
    {"auto", DEVICE_AUTO, false}, {"cuda", DEVICE_CUDA, false}, {"host", DEVICE_HOST, false},
    {"gpu", DEVICE_CUDA, true},   {"cpu", DEVICE_HOST, true},   {0}};
static const setting_choice_t simd_levels[] = {{"auto", SIMD_AUTO, false},
                                               {"avx512", SIMD_AVX512, false},
                                               {"avx2", SIMD_AVX2, false},
                                               {"portable", SIMD_PORTABLE, false},
                                               {0}};
static const setting_choice_t spill_tiers[] = {
    {"disk", SPILL_CHOICE_DISK, false}, {"host", SPILL_CHOICE_HOST, false},
    {"no", SPILL_CHOICE_NO, false},     {"yes", SPILL_CHOICE_DISK, true},
    {"true", SPILL_CHOICE_DISK, true},  {"on", SPILL_CHOICE_DISK, true},
    {"1", SPILL_CHOICE_DISK, true},     {"off", SPILL_CHOICE_NO, true},
    {"false", SPILL_CHOICE_NO, true},   {"0", SPILL_CHOICE_NO, true},
    {"none", SPILL_CHOICE_NO, true},    {0}};
static const setting_choice_t log_levels[] = {
    {"auto", LOG_CHOICE_AUTO, false},  {"off", LOG_LEVEL_ERROR, false},
    {"warn", LOG_LEVEL_WARN, false},   {"info", LOG_LEVEL_INFO, false},
    {"debug", LOG_LEVEL_DEBUG, false}, {"error", LOG_LEVEL_ERROR, true},
    {"warning", LOG_LEVEL_WARN, true}, {0}};
static const setting_choice_t progress_styles[] = {
    {"auto", PROGRESS_CHOICE_AUTO, false},   {"bar", PROGRESS_CHOICE_BAR, false},
    {"lines", PROGRESS_CHOICE_LINES, false}, {"off", PROGRESS_CHOICE_OFF, false},
    {"no", PROGRESS_CHOICE_OFF, true},       {"false", PROGRESS_CHOICE_OFF, true},
    {"0", PROGRESS_CHOICE_OFF, true},        {"on", PROGRESS_CHOICE_AUTO, true},
    {"yes", PROGRESS_CHOICE_AUTO, true},     {"true", PROGRESS_CHOICE_AUTO, true},
    {"1", PROGRESS_CHOICE_AUTO, true},       {0}};

const setting_choice_t setting_signals[] = {{"none", 0, false},
                                            {"USR1", SIGUSR1, false},
                                            {"USR2", SIGUSR2, false},
                                            {"TERM", SIGTERM, false},
                                            {"URG", SIGURG, false},
                                            {"XCPU", SIGXCPU, false},
                                            {"SIGUSR1", SIGUSR1, true},
                                            {"SIGUSR2", SIGUSR2, true},
                                            {"SIGTERM", SIGTERM, true},
                                            {"SIGURG", SIGURG, true},
                                            {"SIGXCPU", SIGXCPU, true},
                                            {"off", 0, true},
                                            {0}};

#define FIELD(name) offsetof(settings_t, name)

const setting_t settings_table[] = {
    {"GDRT_DEVICE", SETTING_CHOICE, FIELD(device), "auto", .choices = devices,
     .meaning = "`cuda`, `host`, or `auto` for GPUs where there are any"},
    {"GDRT_SCHEDULER_WORKS", SETTING_SWITCH, FIELD(scheduler_works), "no",
     .meaning = "under `gdrt_main`, give rank 0 a worker too"},
    {"GDRT_WORKERS_PER_GPU", SETTING_COUNT, FIELD(workers_per_gpu), "1",
     .meaning = "how many workers may share a GPU, from 1 to 16"},
    {"GDRT_HOST_WORKERS", SETTING_SWITCH, FIELD(host_workers), "no",
     .meaning = "ranks that are left without a GPU become host workers"},
    {"GDRT_BIND", SETTING_SWITCH, FIELD(bind), "yes",
     .meaning = "`no` leaves each rank's CPU mask and memory policy as they are"},
    {"GDRT_INTERFACE", SETTING_TEXT, FIELD(interface), .unset = "the nearest active NIC",
     .meaning = "interfaces or RDMA cards, of which each rank takes the nearest: `ib0`, `hsn0`, "
                "`mlx5_0:1,mlx5_1:1`. `UCX_NET_DEVICES` wins over it. Without either, a job on one "
                "host uses loopback"},
    {"GDRT_SCHEDULER_INTERFACE", SETTING_TEXT, FIELD(scheduler_interface),
     .unset = "GDRT_INTERFACE", .meaning = "the same for rank 0. Set it on every rank"},
    {"GDRT_ALLOW_TCP", SETTING_SWITCH, FIELD(allow_tcp), "yes",
     .meaning = "`no` [fails the job](doctor.md#refusing-tcp) at its start if data between workers "
                "would go by TCP"},
    {"GDRT_HOST_MEMORY", SETTING_AMOUNT, FIELD(host_memory),
     .unset = "the rank's part, less headroom",
     .meaning = "a worker's host [budget](#budgets); a share is of the rank's part of the "
                "cgroup's, the job's or the node's memory"},
    {"GDRT_DEVICE_MEMORY", SETTING_AMOUNT, FIELD(device_memory),
     .unset = "what is free, less headroom",
     .meaning = "a worker's GPU budget, which is taken whole at the start if it is set; a share is "
                "of the card, divided among the workers that share it"},
    {"GDRT_SPILL", SETTING_CHOICE, FIELD(spill), "disk", .choices = spill_tiers,
     .meaning = "how far data moves when a budget is full: `disk`, `host` (off the GPU only), or "
                "`no`, which fails the task"},
    {"GDRT_PENDING_MEMORY", SETTING_SIZE, FIELD(pending_memory), "512MiB",
     .meaning = "on rank 0: the most that the driver's [pending tasks](tasks.md#back-pressure) "
                "take; a size, not a share"},
    {"GDRT_POOL", SETTING_SWITCH, FIELD(pool), "yes",
     .meaning = "`no` makes one system allocation for each buffer, for memory checkers"},
    {"GDRT_DEVICE_DIRECT", SETTING_SWITCH, FIELD(device_direct), "yes",
     .meaning = "`no`, on any worker, stages all GPU transfers through the host"},
    {"GDRT_GPU_STREAMS", SETTING_COUNT, FIELD(gpu_streams), "4",
     .meaning = "how many tasks may run at once on a GPU, from 1 to 16"},
    {"GDRT_SCRATCH_DIR", SETTING_TEXT, FIELD(scratch_dir), .unset = "$TMPDIR, or /tmp",
     .meaning =
         "a node-local folder, for spilled data and [the job's folder](kinds.md#the-job-folder)"},
    {"GDRT_CHECKPOINT_DIR", SETTING_TEXT, FIELD(checkpoint_dir), .unset = "nothing is saved",
     .meaning = "on rank 0: a folder that all nodes share, for the results that [a rerun "
                "skips](resuming.md)"},
    {"GDRT_DRAIN_SIGNAL", SETTING_CHOICES, FIELD(drain_signals), "none", .choices = setting_signals,
     .meaning = "the signals on which the job [drains](launching.md#draining): any of `USR1`, "
                "`USR2`, `TERM`, `URG` and `XCPU`"},
    {"GDRT_DRAIN_TIME", SETTING_DURATION, FIELD(drain_time), "60s",
     .meaning =
         "on rank 0: how long a drain may take, and how far ahead of the deadline it begins"},
    {"GDRT_DEADLINE", SETTING_DEADLINE, FIELD(deadline), .unset = "Slurm's, if results are saved",
     .meaning = "when the job must have drained: a time from its start, a Unix time, or `never`"},
    {"GDRT_SIMD", SETTING_CHOICE, FIELD(simd), "auto", .choices = simd_levels,
     .meaning = "the widest vector instructions to use: `avx512`, `avx2` or `portable`"},
    {"GDRT_LIVENESS_TIMEOUT", SETTING_DURATION, FIELD(liveness_timeout), "30s",
     .meaning = "how long a rank may be silent before the job is lost; `0` for ever, as under a "
                "debugger. Set it on every rank"},
    {"GDRT_ALLOWED_DEATHS", SETTING_COUNT, FIELD(allowed_deaths), "2",
     .meaning = "on rank 0: how often a task is run again after its worker has died, from 1 to 16"},
    {"GDRT_LINEAGE_MEMORY", SETTING_AMOUNT, FIELD(lineage_memory), "25%",
     .meaning = "on rank 0: the most that is kept for rebuilding lost results; a share is of that "
                "rank's part of the memory"},
    {"GDRT_RECYCLE_MEMORY", SETTING_AMOUNT, FIELD(recycle_memory), .unset = "never",
     .meaning = "under `gdrt run`: [replace a worker](surviving.md#recycling-a-worker-that-leaks) "
                "whose own memory, beside its pools, has passed this; a share is of the rank's "
                "part of the memory"},
    {"GDRT_SCHEDULER_FILE", SETTING_TEXT, FIELD(scheduler_file), .unset = "nobody can join",
     .meaning = "on rank 0: publish the job in this file, so that workers and clients can join it"},
    {"GDRT_JOIN", SETTING_TEXT, FIELD(join), .unset = "a job of its own",
     .meaning = "another job's scheduler file: every rank becomes a worker of that job, and no "
                "driver runs"},
    {"GDRT_JOIN_TIMEOUT", SETTING_DURATION, FIELD(join_timeout), "600s",
     .meaning = "how long `GDRT_JOIN` and `gdrt_attach` wait for the file of a running job; `0` "
                "for no wait"},
    {"GDRT_STALE_TIMEOUT", SETTING_DURATION, FIELD(stale_timeout), "5s",
     .meaning =
         "how much of that time they wait if the file is there, and its job does not answer"},
    {"GDRT_LOG", SETTING_CHOICE, FIELD(log), "auto", .choices = log_levels,
     .meaning = "`off`, `warn`, `info` or `debug`, on stderr; `auto` is `info`, but quiet in a "
                "short run. The reason for a failed job is always printed"},
    {"GDRT_PROGRESS", SETTING_CHOICE, FIELD(progress), "auto", .choices = progress_styles,
     .meaning =
         "on rank 0: `bar`, `lines`, `off`, or `auto` for a bar on a terminal and lines elsewhere"},
    {"GDRT_SUMMARY", SETTING_SWITCH, FIELD(summary), "no",
     .meaning =
         "on rank 0: end with the time per kind, the use of workers, bytes moved and peak memory"},
    {"GDRT_STALL_TIMEOUT", SETTING_DURATION, FIELD(stall_timeout), "120s",
     .meaning = "on rank 0: how long nothing may move before a [stall "
                "report](monitoring.md#why-is-it-stuck); `0` for never"},
    {"GDRT_STALL_SIGNAL", SETTING_CHOICES, FIELD(stall_signals), "none", .choices = setting_signals,
     .meaning = "the signals, to any rank, that ask for a stall report, such as `USR2`"},
    {"GDRT_DASHBOARD", SETTING_PORT, FIELD(dashboard), "off",
     .meaning = "on rank 0: the port of the [dashboard](monitoring.md#the-dashboard), or `auto` "
                "for any free one"},
    {"GDRT_TRACE", SETTING_TEXT, FIELD(trace), .unset = "no trace",
     .meaning = "on rank 0: a file to write the [trace](monitoring.md#traces) to, for Perfetto and "
                "`gdrt report`"},
    {0}};

_Static_assert(COUNT_OF(settings_table) <= SETTINGS_MAX, "each can be overridden");
