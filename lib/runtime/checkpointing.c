#include "runtime/checkpointing.h"

#include "base/text.h"

bool checkpointing_open(runtime_t *runtime, fault_t *fault)
{
    resume_terms_t *terms = &runtime->charter.resume;
    const char *given = runtime->settings.checkpoint_dir;
    if (!*given)
        return true;
    const ledger_t *ledger = runtime->ledger = ledger_open(given, fault);
    if (!ledger)
        return false;
    const char *folder = ledger_folder(ledger);
    if (strlen(folder) >= sizeof terms->folder)
        return FAIL(fault, GDRT_ERR_INVALID, "GDRT_CHECKPOINT_DIR=%s has too long a path", given);
    const size_t n_results = ledger_count(ledger, LEDGER_OUTPUT);
    const size_t n_names = ledger_count(ledger, LEDGER_STATE);
    *terms = (resume_terms_t){ledger_run(ledger), runtime->charter.job_id, .n_records = n_results};
    text_append(terms->folder, sizeof terms->folder, "%s", folder);
    if (n_results || n_names)
        log_line(LOG_LEVEL_INFO,
                 "resuming from %s, which has %zu saved result%s and %zu named state%s", folder,
                 n_results, n_results == 1 ? "" : "s", n_names, n_names == 1 ? "" : "s");
    return true;
}

bool checkpointing_wire(runtime_t *runtime, fault_t *fault)
{
    const resume_terms_t *terms = &runtime->charter.resume;
    return !*terms->folder || resume_open(runtime->client, terms, runtime->ledger, fault);
}

void checkpointing_close(runtime_t *runtime)
{
    resume_close(runtime->client);
    ledger_close(runtime->ledger);
    runtime->ledger = NULL;
}

void checkpointing_flush(runtime_t *runtime)
{
    resume_t *resume = runtime->client->resume;
    if (!resume)
        return;
    flushing_begin(resume);
    for (uint32_t i = 0; i < runtime->roster.n_present; i++)
        flushing_ask(resume, runtime->roster.present[i]);
}

bool checkpointing_is_flushed(const runtime_t *runtime)
{
    return !runtime->client->resume || runtime->job.lost ||
           flushing_is_over(runtime->client->resume);
}
