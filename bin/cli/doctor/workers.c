/* Asking the workers what they are, and judging how a step on them has ended. */
#include "cli/doctor/exam.h"

#define KIND_DESCRIBE "doctor.describe"

static gdrt_status_t describe(gdrt_task_t *task)
{
    const runtime_t *runtime = runtime_of(gdrt_task_runtime(task));
    examinee_t me;
    memset(&me, 0, sizeof me);
    me.rank = runtime->group.rank;
    me.node = gdrt_task_node(task);
    memcpy(me.gpu, runtime->gpu_bus_id, sizeof me.gpu);
    me.allows_direct = runtime->settings.device_direct;
    me.host_budget = runtime->host_budget;
    me.device_budget = runtime->device_budget;
    loop_lock(runtime->loop);
    me.stages = runtime_me(runtime)->stages;
    me.ucx_moves_cuda = net_moves_device_memory(runtime->net);
    transports_observe(runtime, &me.transports);
    loop_unlock(runtime->loop);
    return gdrt_task_return(task, &me, sizeof me);
}

void workers_register(void)
{
    gdrt_register(KIND_DESCRIBE, describe);
}

gdrt_status_t exam_take(const exam_t *exam, gdrt_future_t *future, void *out, size_t size)
{
    gdrt_status_t status = gdrt_wait(future, (double)exam->timeout);
    if (status == GDRT_OK)
        status = gdrt_get(future, out, size);
    gdrt_release(future);
    return status;
}

static const char *fix_for(gdrt_status_t status)
{
    switch (status) {
    case GDRT_ERR_MEMORY:
        return "raise GDRT_HOST_MEMORY or GDRT_DEVICE_MEMORY, or lower --bytes";
    case GDRT_ERR_TIMEOUT:
        return "look for a firewall between the nodes, name an interface that they share in "
               "GDRT_INTERFACE, and check the GPUs with nvidia-smi; on a busy machine, raise "
               "--timeout";
    case GDRT_ERR_DEVICE:
        return "if no kernel image is available, build with -Dgpu_archs for this GPU; otherwise "
               "check it with nvidia-smi, and exclude its node";
    default:
        return "deal with any warning about limits or the network, and look at the launcher's "
               "messages and at that node's log; GDRT_LOG=debug tells more";
    }
}

bool exam_check(exam_t *exam, gdrt_status_t status, const char *topic, const char *step)
{
    if (status == GDRT_OK)
        return true;
    exam->is_stuck |= status == GDRT_ERR_TIMEOUT || status == GDRT_ERR_LOST;
    /* A job with smaller tasks would run in such a pool. */
    const bool is_cramped = status == GDRT_ERR_MEMORY;
    const subject_t subject = {is_cramped ? SEVERITY_WARNING : SEVERITY_ERROR, topic, NO_RANK};
    if (status == GDRT_ERR_TIMEOUT)
        findings_add(&exam->findings, subject, fix_for(status), "%s has not ended within %zu s: %s",
                     step, (size_t)exam->timeout, gdrt_last_error());
    else
        findings_add(&exam->findings, subject, fix_for(status), "%s %s: %s", step,
                     is_cramped ? "has no room" : "has failed", gdrt_last_error());
    return false;
}

static void review_gpu(exam_t *exam, const examinee_t *worker)
{
    const char *tls = worker->transports.tls;
    /* With one worker, the data of its GPU goes only to the driver. */
    const severity_t severity = exam->n_workers > 1 ? SEVERITY_WARNING : SEVERITY_NOTE;
    char fix[FAULT_TEXT_MAX] = "";
    if (*tls)
        text_append(fix, sizeof fix, "unset %s, or let it include cuda_copy and cuda_ipc; ", tls);
    text_append(fix, sizeof fix,
                "use a UCX that was built --with-cuda, for which `ucx_info -d` lists cuda_copy");
    if (!worker->allows_direct)
        findings_add(&exam->findings, (subject_t){SEVERITY_NOTE, "cuda", worker->rank},
                     "unset it, unless direct transfers have failed on this machine",
                     "GDRT_DEVICE_DIRECT=no, so GPU data is staged through the host");
    else if (!worker->ucx_moves_cuda)
        findings_add(&exam->findings, (subject_t){severity, "cuda", worker->rank}, fix,
                     "UCX cannot move CUDA memory, so GPU data is staged through the host");
}

bool workers_examine(exam_t *exam)
{
    const uint32_t count = gdrt_worker_count(exam->rt);
    exam->workers = must_have(array_new(count, sizeof *exam->workers));
    gdrt_future_t *all = gdrt_run_per_worker(exam->rt, &GDRT_TASK_DESC(.kind = KIND_DESCRIBE));
    if (!exam_check(exam, exam_take(exam, all, exam->workers, count * sizeof *exam->workers), "job",
                    "a task on each worker"))
        return false;
    exam->n_workers = count;
    for (uint32_t i = 0; i < count; i++)
        if (*exam->workers[i].gpu)
            review_gpu(exam, &exam->workers[i]);
    return true;
}
