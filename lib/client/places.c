/* Following a result that is handed over, or lost and rebuilt. */
#include "base/clock.h"
#include "client/results.h"

/* So many answers in a row that name the peer which has just refused mean that it never will. */
enum { MOST_REPEATS = 16 };

typedef struct place {
    struct place *older;
    uint64_t value[];
} place_t;

/* Only a future that has moved, or has a memo, has one. */
typedef struct trail {
    place_t *newest;
    void *memo;
    uint64_t n_answers;
    uint32_t n_repeats;
    bool is_asking;
    gdrt_status_t status; /* of the last answer */
    char *cause;
} trail_t;

static trail_t *find_trail(const gdrt_future_t *future)
{
    return future->has_trail ? map_get(&future->rt->client->trails, future->id) : NULL;
}

static trail_t *make_trail(gdrt_future_t *future)
{
    if (future->has_trail)
        return find_trail(future);
    trail_t *trail = calloc(1, sizeof *trail);
    future->has_trail = trail && map_add(&future->rt->client->trails, future->id, trail);
    if (future->has_trail)
        return trail;
    free(trail);
    return NULL;
}

void future_forget_places(gdrt_future_t *future)
{
    trail_t *trail = map_remove(&future->rt->client->trails, future->id);
    for (place_t *place; (place = trail->newest); free(place))
        trail->newest = place->older;
    free(trail->memo);
    free(trail->cause);
    free(trail);
}

const wire_object_t *future_newest(const gdrt_future_t *future)
{
    const trail_t *trail = find_trail(future);
    return trail && trail->newest ? (const wire_object_t *)trail->newest->value : future->value;
}

void **future_memo(gdrt_future_t *future)
{
    trail_t *trail = make_trail(future);
    return trail ? &trail->memo : NULL;
}

static void note_answer(trail_t *trail, gdrt_status_t status, const char *cause)
{
    free(trail->cause);
    trail->cause = cause ? strdup(cause) : NULL;
    trail->status = status;
    trail->is_asking = false;
    trail->n_answers++;
}

/* News that there is no memory for can be dropped, since a reader would ask again. */
void future_note_place(gdrt_future_t *future, const wire_object_t *value)
{
    trail_t *trail = future_can_move(future) ? make_trail(future) : NULL;
    if (!trail)
        return;
    place_t *place = malloc(sizeof *place + wire_object_extent(value));
    if (place) {
        const bool repeats = trail->is_asking && value->owner == future_newest(future)->owner;
        trail->n_repeats = repeats ? trail->n_repeats + 1 : 0;
        memcpy(place->value, value, wire_object_extent(value));
        place->older = trail->newest;
        trail->newest = place;
    }
    note_answer(trail, place ? GDRT_OK : GDRT_ERR_MEMORY, NULL);
}

void future_note_loss(gdrt_future_t *future, const wire_failure_t *failure)
{
    trail_t *trail = find_trail(future);
    if (trail && trail->is_asking)
        note_answer(trail, failure->status, failure->text);
}

result_t result_newest(gdrt_future_t *future)
{
    result_t result = {future, future->value};
    if (future_can_move(future)) {
        loop_lock(future->rt->client->config.loop);
        result.value = future_newest(future);
        loop_unlock(future->rt->client->config.loop);
    }
    return result;
}

typedef struct inquiry {
    gdrt_future_t *future;
    trail_t *trail;
    uint64_t n_answers; /* before it */
    uint64_t task;
} inquiry_t;

static bool is_answered(const inquiry_t *inquiry)
{
    return inquiry->trail->n_answers != inquiry->n_answers;
}

static bool is_hopeless(const inquiry_t *inquiry)
{
    return inquiry->future->is_buried && inquiry->future->declared_by == inquiry->task;
}

static bool is_over(void *arg)
{
    return is_answered(arg) || is_hopeless(arg);
}

/* future_declare would pass over a future that has settled. */
static void declare(void *arg, const declaration_t *declaration)
{
    gdrt_future_t *future = ((inquiry_t *)arg)->future;
    future->declared_by = declaration->task;
    write_u64(declaration->ids, future->id);
}

static bool await_answer(gdrt_t *rt, inquiry_t *inquiry, fault_t *fault)
{
    gdrt_future_t *future = inquiry->future;
    if (!inquiry->trail->is_asking)
        message_write(client_mail(rt->client), MSG_LOCATE, &future->id, sizeof future->id);
    inquiry->trail->is_asking = true;
    future->is_buried = false;
    loop_turn(rt->client->config.loop);
    client_await(rt, &(goal_t){is_over, declare, inquiry}, NEVER);
    if (is_answered(inquiry))
        return true;
    if (!is_hopeless(inquiry))
        return client_explain_wait(rt->client, fault);
    return FAIL(fault, GDRT_ERR_LOST,
                "the result is lost, and rebuilding it needs a task that waits beneath this one on "
                "its worker; read only what this task has submitted");
}

static bool locate(gdrt_t *rt, const result_t *stale, fault_t *fault)
{
    trail_t *trail = make_trail(stale->future);
    if (!trail)
        return FAIL_NO_HEAP(fault);
    if (trail->n_repeats >= MOST_REPEATS) {
        trail->n_repeats = 0;
        return false;
    }
    if (!await_answer(rt, &(inquiry_t){stale->future, trail, trail->n_answers, rt->task}, fault))
        return false;
    if (future_newest(stale->future) != stale->value)
        return true;
    return trail->cause ? FAIL(fault, trail->status, "%s", trail->cause) : FAIL_NO_HEAP(fault);
}

bool result_recover(result_t *result, fault_t *fault)
{
    gdrt_future_t *future = result->future;
    if (fault->status != GDRT_ERR_LOST || !future_can_move(future))
        return false;
    gdrt_t *rt = client_enter(future->rt, fault);
    if (!rt)
        return false;
    const bool ok = future_newest(future) != result->value || locate(rt, result, fault);
    result->value = future_newest(future);
    client_leave(rt->client, false);
    return ok;
}
