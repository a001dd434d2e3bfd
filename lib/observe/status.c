#include "observe/status.h"

#include "observe/facts.h"

struct status {
    observer_t *observer;
    atomic_bool is_wanted;
    char *_Atomic text;
};

static void tick(void *state, const picture_t *picture)
{
    status_t *status = state;
    if (!atomic_exchange(&status->is_wanted, false))
        return;
    char *text = facts_dump(facts_of(picture, false));
    free(atomic_exchange(&status->text, text));
    if (!text)
        status->is_wanted = true;
}

static void finish(void *state, const picture_t *picture)
{
    (void)picture;
    free(status_take(state));
    free(state);
}

status_t *status_follow(observer_t *observer, fault_t *fault)
{
    status_t *status = calloc(1, sizeof *status);
    if (!status) {
        FAIL_NO_HEAP(fault);
        return NULL;
    }
    status->observer = observer;
    observer_add_sink(observer, (sink_t){status, .tick = tick, .close = finish});
    return status;
}

void status_request(status_t *status)
{
    free(status_take(status));
    status->is_wanted = true;
    observer_wake(status->observer);
}

char *status_take(status_t *status)
{
    return atomic_exchange(&status->text, NULL);
}
