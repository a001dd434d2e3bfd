/* The decoders of messages, inside a whole runtime of a job with three ranks. Whatever a peer sends
 * is acted on, or gets that peer expelled, or ends the job with a cause.
 *
 * An input is the rank that listens, and then records whose type is the sender and whose body is a
 * batch. A record from any other sender is a newcomer's hello. No task is ever run. */
#include "fuzz.h"
#include "mute_net.h"

#include "base/clock.h"
#include "base/log.h"
#include "device/host/host.h"
#include "runtime/admission.h"
#include "runtime/startup.h"

enum { N_RANKS = 3, NEWCOMER = N_RANKS, BUDGET = 4 << 20, LARGE = 100000 };

static gdrt_status_t never_runs(gdrt_task_t *task)
{
    (void)task;
    return GDRT_OK;
}

static bool keep_quiet(log_level_t level, const char *text)
{
    (void)level, (void)text;
    return true;
}

static member_t worker_of(standing_t standing, uint32_t rank)
{
    return (member_t){"node",
                      .party = standing,
                      .rank = rank,
                      .chunk_size = 1 << 20,
                      .address_size = sizeof(uint64_t),
                      .standing = (uint8_t)standing,
                      .works = true,
                      .is_supervised = true,
                      .has_restarts = true};
}

static runtime_t *open_runtime(uint32_t self)
{
    static settings_t settings;
    static const kind_t kinds[] = {{"first", .host = never_runs}, {"second", .host = never_runs}};
    fault_t fault;
    if (!settings.pending_memory)
        FUZZ_CHECK(settings_load(&settings, &fault));
    log_set_listener(keep_quiet);
    runtime_t *runtime = calloc(1, sizeof *runtime);
    FUZZ_CHECK(runtime);
    runtime->settings = settings;
    runtime->self = runtime->group.rank = self;
    runtime->group.size = N_RANKS;
    runtime->seat.threads = 1;
    runtime->memory_share = BUDGET;
    runtime->survives = true;
    runtime->charter.is_supervised = runtime->charter.is_published = true;
    member_t founders[N_RANKS];
    for (uint32_t rank = 0; rank < N_RANKS; rank++)
        founders[rank] = worker_of(STANDING_FOUNDER, rank);
    FUZZ_CHECK(roster_found(&runtime->roster, founders, N_RANKS));
    FUZZ_CHECK(kinds_snapshot(&runtime->kinds, kinds, COUNT_OF(kinds), &fault));
    kind_list_write(&runtime->kind_list, &runtime->kinds);
    runtime->device = host_device_open(1, HOST_SIMD_PORTABLE, &fault);
    runtime->store = store_new(&(store_config_t){.self = self,
                                                 .device = runtime->device,
                                                 .host_limit = BUDGET,
                                                 .reach = SPILL_NOWHERE,
                                                 .unpooled = true},
                               &fault);
    runtime->net = net_open(&(net_config_t){.self = self}, &fault);
    FUZZ_CHECK(runtime->store && runtime_wire(runtime, &fault));
    return runtime;
}

/* A job waits for its transfers before it frees anything. */
static void end_transfers(runtime_t *runtime)
{
    mute_net_lose_all(runtime->net);
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        transfer_advance(runtime->transfer);
        for (bulk_t *bulk; (bulk = net_next_finished(runtime->net)); has_moved = true)
            bulk->finished(bulk);
    }
}

/* A program keeps these two, for calls that come too late. */
static void close_runtime(runtime_t *runtime)
{
    runtime_dismantle(runtime);
    loop_free(runtime->loop);
    free(runtime->client->workers);
    free(runtime->client);
    free(runtime);
}

static void greet(runtime_t *runtime, reader_t body)
{
    static const uint64_t address;
    hello_t *hello = malloc(sizeof *hello);
    FUZZ_CHECK(hello);
    *hello = (hello_t){.address = &address, .address_size = sizeof address, .body = body};
    admission_on_hello(runtime, hello);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < sizeof(uint64_t))
        return 0;
    void *aligned = duplicate_bytes(data, size);
    reader_t script = reader_of(aligned, size), batch;
    runtime_t *runtime = open_runtime(read_u64(&script) % 2);
    loop_lock(runtime->loop);
    for (uint32_t from; !runtime->job.lost && message_next(&script, &from, &batch);) {
        void *exact = duplicate_bytes(batch.at, batch.left); /* so that ASan sees its end */
        batch.at = exact;
        if (from != runtime->self && runtime_member(runtime, from))
            router_deliver(runtime, from, &batch);
        else if (runtime_schedules(runtime))
            greet(runtime, batch);
        free(exact);
        loop_catch_up(runtime->loop);
    }
    FUZZ_CHECK(!runtime->job.lost || *runtime->job.cause.text);
    end_transfers(runtime);
    loop_unlock(runtime->loop);
    close_runtime(runtime);
    free(aligned);
    return 0;
}

static writer_t script;

/* A batch of one message. */
static void say(uint32_t from, message_type_t type, const void *head, size_t head_size,
                const void *rest, size_t rest_size)
{
    const size_t batch = message_begin(&script, from), message = message_begin(&script, type);
    write_bytes(&script, head, head_size);
    write_bytes(&script, rest, rest_size);
    message_end(&script, message);
    message_end(&script, batch);
}

#define WORDS(...) (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__})
#define RECORD(type, ...) &(type){__VA_ARGS__}, sizeof(type)
#define NOTHING NULL, 0
#define OBJECT(id, owner) RECORD(wire_object_t, id, LARGE, 0, owner, HOME_HOST, false)

static void say_failure(uint32_t from, message_type_t type, uint64_t id, gdrt_status_t status)
{
    const size_t batch = message_begin(&script, from);
    write_failure(&script, type, &(wire_failure_t){id, status, "it has failed"});
    message_end(&script, batch);
}

static void say_text(uint32_t from, message_type_t type, const void *head, size_t head_size)
{
    writer_t text = {0};
    write_text(&text, "why");
    say(from, type, head, head_size, text.data, text.size);
    writer_free(&text);
}

static void submit(uint64_t id, uint32_t worker, uint64_t input)
{
    say(id_peer(id), MSG_SUBMIT,
        RECORD(wire_submit_t, id, .worker = worker, .n_inputs = 1, .n_outputs = 1, .args_size = 8,
               .retries = 1),
        WORDS(input, 0));
}

static void begin_with_tasks(uint64_t id)
{
    write_u64(&script, SCHEDULER_PEER);
    say(1, MSG_PUT, OBJECT(id, 1), NOTHING);
    submit(id + 1, 2, id);
    submit(id + 2, ANY_WORKER, id + 1);
    say(2, MSG_DONE, RECORD(wire_done_t, id + 1, 1000), OBJECT(id + 1, 2));
}

static void end_seed(fuzz_add_seed_fn *add)
{
    FUZZ_CHECK(!script.failed);
    add(script.data, script.size);
    writer_free(&script);
}

static void add_seeds_for_scheduler(fuzz_add_seed_fn *add)
{
    const uint64_t id = id_first(1);
    begin_with_tasks(id);
    say(1, MSG_BROADCAST, WORDS(id), NOTHING);
    say(2, MSG_WAITING, WORDS(id + 2, id), NOTHING);
    say(2, MSG_RESUMED, WORDS(id + 2), NOTHING);
    say_failure(2, MSG_FAILED, id + 2, GDRT_ERR_TASK);
    say(1, MSG_RELEASE, WORDS(id), NOTHING);
    say_text(2, MSG_LOST, NOTHING);
    say(1, MSG_LOCATE, WORDS(id + 1), NOTHING);
    end_seed(add);

    begin_with_tasks(id);
    say(1, MSG_SAVED, RECORD(wire_saved_t, id + 1, 1, 1, 8), WORDS(0));
    say(1, MSG_SHUFFLE, RECORD(wire_shuffle_t, id + 3, .n_inputs = 2, .n_partitions = 3),
        WORDS(id, id + 1));
    say(2, MSG_RETURNED, WORDS(id + 2), NOTHING);
    say_text(2, MSG_NOTICE, WORDS(0));
    say(2, MSG_LEAVE, NOTHING, NOTHING);
    say_text(1, MSG_SUSPECT, WORDS(2));
    say(2, MSG_ALIVE, WORDS(1), NOTHING);
    end_seed(add);

    begin_with_tasks(id);
    say(1, MSG_MAP,
        RECORD(wire_map_t, {id + 6, .worker = ANY_WORKER, .n_outputs = 1, .args_size = 4}, 2, true),
        WORDS(0));
    say(1, MSG_RELEASE, WORDS(id + 6, id + 7), NOTHING);
    say(1, MSG_PROMISE, WORDS(id + 3), NOTHING);
    say_failure(1, MSG_RENEGE, id + 3, GDRT_ERR_DEVICE);
    say(1, MSG_GANG, RECORD(wire_gang_t, {id + 4, .worker = ANY_WORKER, .n_outputs = 1}, 2),
        NOTHING);
    say_text(2, MSG_QUARANTINE, NOTHING);
    say_text(1, MSG_DRAIN, WORDS(DRAIN_ASKED, 0));
    end_seed(add);

    runtime_t *model = open_runtime(SCHEDULER_PEER);
    const member_t guest = worker_of(STANDING_GUEST, 0);
    write_u64(&script, SCHEDULER_PEER);
    const size_t hello = message_begin(&script, NEWCOMER);
    write_u64(&script, INTENT_ENTER);
    write_bytes(&script, &guest, sizeof guest);
    write_bytes(&script, model->kind_list.data, model->kind_list.size);
    message_end(&script, hello);
    say(NEWCOMER, MSG_PING, NOTHING, NOTHING);
    close_runtime(model);
    end_seed(add);
}

static void add_seeds_for_worker(fuzz_add_seed_fn *add)
{
    const uint64_t id = id_first(SCHEDULER_PEER);
    const struct {
        uint64_t how;
        wire_object_t object;
    } input = {INPUT_DESCRIBED, {id, LARGE, .owner = 2, .home = HOME_HOST}};
    write_u64(&script, 1);
    say(0, MSG_RUN, RECORD(wire_run_t, id + 1, .n_inputs = 1, .n_outputs = 1), &input,
        sizeof input);
    say(0, MSG_RUN, RECORD(wire_run_t, id + 2, .n_inputs = 1, .n_outputs = 1),
        WORDS(INPUT_CHAINED, id + 1));
    say(2, MSG_IN_CHUNKS, WORDS(1), NOTHING);
    say_failure(2, MSG_REFUSED, 2, GDRT_ERR_LOST);
    say(0, MSG_RECALL, WORDS(id + 2), NOTHING);
    say(0, MSG_ABANDON, WORDS(id + 1), NOTHING);
    say(0, MSG_KEEP, WORDS(1), OBJECT(id + 3, 2));
    say(0, MSG_ADOPT, WORDS(2), OBJECT(id + 4, 2));
    say(2, MSG_FETCH, RECORD(wire_fetch_t, 1, id + 3, LARGE, 0, LARGE, 0), NOTHING);
    say(0, MSG_FREE, WORDS(id + 3), NOTHING);
    say(0, MSG_RESULT, OBJECT(id_first(1), 2), NOTHING);
    end_seed(add);

    write_u64(&script, 1);
    say(0, MSG_OPEN, RECORD(wire_open_t, 1, 1, 2, 2), (uint32_t[]){1, 2}, 2 * sizeof(uint32_t));
    const struct {
        uint64_t partition;
        wire_object_t object;
    } piece = {0, {id_first_piece(2), LARGE, .owner = 2, .home = HOME_HOST}};
    say(2, MSG_ANNOUNCE, RECORD(wire_announce_t, 1, 0, true), &piece, sizeof piece);
    say(0, MSG_RUN, RECORD(wire_run_t, id, 1, .n_outputs = 1, .role = ROLE_COMBINE), NOTHING);
    say(0, MSG_CLOSE, WORDS(1), NOTHING);
    member_t guest = worker_of(STANDING_GUEST, 0);
    guest.is_present = guest.holds_number = true;
    guest.worker = NEWCOMER;
    writer_t news = {0};
    members_write(&news, NEWCOMER, &guest, &id);
    say(0, MSG_MEMBER, news.data, news.size, NOTHING);
    writer_free(&news);
    say_text(0, MSG_DRAIN, WORDS(DRAIN_DONE, SECOND));
    say(0, MSG_STOP, NOTHING, NOTHING);
    end_seed(add);
}

void fuzz_seeds(fuzz_add_seed_fn *add)
{
    add_seeds_for_scheduler(add);
    add_seeds_for_worker(add);
}
