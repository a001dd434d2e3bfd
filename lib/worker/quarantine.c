/* A GPU that has failed for good. CUDA does not say whose kernel did it, so every task that has
 * started fails. The others go back, as do any that come later. */
#include "base/log.h"
#include "base/text.h"
#include "worker/state.h"

static bool needs_device(const run_t *run)
{
    return run->task.kind->pin != PIN_DEVICELESS;
}

static run_t *accepted_run(list_t *link)
{
    return CONTAINER_OF(link, run_t, accepted_link);
}

static void name_suspects(worker_t *worker, char *names, size_t size)
{
    LIST_EACH (link, &worker->accepted) {
        const run_t *run = accepted_run(link);
        char name[FAULT_TEXT_MAX] = "";
        text_append(name, sizeof name, "'%s'", run->task.kind->name);
        if (run->has_started && needs_device(run) && !strstr(names, name))
            text_append(names, size, "%s%s", *names ? " and " : "", name);
    }
}

/* Each takes its followers along, so the search starts afresh. */
static run_t *find_unstarted(worker_t *worker)
{
    LIST_EACH (link, &worker->accepted)
        if (!accepted_run(link)->has_started && needs_device(accepted_run(link)))
            return accepted_run(link);
    return NULL;
}

static void begin(worker_t *worker, const fault_t *error)
{
    const worker_config_t *config = &worker->config;
    char suspects[256] = "";
    name_suspects(worker, suspects, sizeof suspects);
    FAIL(&worker->quarantine, GDRT_ERR_DEVICE, "GPU %s of %s failed while it ran %s: %s",
         config->gpu_bus_id, config->label, *suspects ? suspects : "no task", error->text);
    log_line(LOG_LEVEL_WARN,
             "%s; worker %u gets no more tasks, and the data on its GPU is lost; look for a faulty "
             "kernel with compute-sanitizer, or for a faulty GPU with nvidia-smi",
             worker->quarantine.text, config->place.worker);
    writer_t *batch = client_mail(config->client);
    const size_t begun = message_begin(batch, MSG_QUARANTINE);
    write_text(batch, worker->quarantine.text);
    message_end(batch, begun);
    for (run_t *run; (run = find_unstarted(worker));)
        run_give_back(run);
}

void quarantine_check(worker_t *worker, gpu_inquiry_t inquiry)
{
    device_t *device = worker->config.store->device;
    fault_t error;
    if (device->gpu && worker->quarantine.status == GDRT_OK &&
        !device->gpu->check_health(device, inquiry, &error))
        begin(worker, &error);
}

bool quarantine_admits(const run_t *run)
{
    return run->worker->quarantine.status == GDRT_OK || !needs_device(run);
}

void quarantine_judge(run_t *run)
{
    gdrt_task_t *task = &run->task;
    if (task->status != GDRT_OK)
        quarantine_check(run->worker, GPU_ASK);
    if (quarantine_admits(run))
        return;
    fault_t fault = run->worker->quarantine;
    if (task->failure && task->status != GDRT_ERR_DEVICE)
        text_append(fault.text, sizeof fault.text, "; the task's own error was: %s", task->failure);
    free(task->failure);
    task->status = GDRT_OK;
    task_set_failure(task, &fault);
}

bool worker_is_quarantined(const worker_t *worker)
{
    return worker->quarantine.status != GDRT_OK;
}
