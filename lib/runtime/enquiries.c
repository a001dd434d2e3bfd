/* Rank 0's answers to `gdrt status`. That only knocks, so the job gains no peer, and none of the
 * others hears of it. */
#include "runtime/admission.h"

enum { MOST_ENQUIRIES = 64 };

void enquiries_add(runtime_t *runtime, hello_t *hello)
{
    observing_t *observing = &runtime->observing;
    if (!observing->status || observing->n_enquiries == MOST_ENQUIRIES) {
        net_refuse(runtime->net, hello,
                   observing->status ? "too many are asking at once; try again"
                                     : "it is not published");
        return;
    }
    if (observing->n_enquiries++ == 0) {
        list_init(&observing->enquiries);
        status_request(observing->status);
    }
    list_push_back(&observing->enquiries, &hello->link);
}

static hello_t *next_enquiry(observing_t *observing)
{
    if (!observing->n_enquiries)
        return NULL;
    observing->n_enquiries--;
    return CONTAINER_OF(list_pop_front(&observing->enquiries), hello_t, link);
}

void enquiries_tick(runtime_t *runtime)
{
    observing_t *observing = &runtime->observing;
    char *facts = observing->n_enquiries ? status_take(observing->status) : NULL;
    for (hello_t *hello; facts && (hello = next_enquiry(observing));)
        net_inform(runtime->net, hello, facts);
    free(facts);
}

void enquiries_drop(runtime_t *runtime)
{
    for (hello_t *hello; (hello = next_enquiry(&runtime->observing));)
        free(hello);
}
