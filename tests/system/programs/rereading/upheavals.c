/* A worker dies, leaves or joins at a chosen moment. Moments are counted in the messages that
 * workers send, so that they fall within an operation on a machine of any speed. The worker that
 * sends the chosen one stands still until the driver has brought the change about. */
#include "rereading.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define VISITOR "GDRT_TEST_VISITOR" /* is set for the guest that comes and goes */

static __typeof__(ucp_am_send_nbx) *real_send;
static _Atomic uint64_t *sent, *moment, *is_held;
static bool is_counted;

void upheavals_prepare(void)
{
    real_send = __extension__(__typeof__(real_send)) dlsym(RTLD_NEXT, "ucp_am_send_nbx");
    sent = shared_counter("sent");
    moment = shared_counter("moment");
    is_held = shared_counter("held");
    is_counted = !getenv(VISITOR) && (own_rank() > 0 || getenv("GDRT_JOIN"));
}

__attribute__((visibility("default"))) ucs_status_ptr_t
ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_length,
                const void *buffer, size_t count, const ucp_request_param_t *param)
{
    uint64_t number = is_counted ? ++*sent : 0;
    if (number && atomic_compare_exchange_strong(moment, &number, 0))
        for (*is_held = true; *is_held;)
            usleep(1000);
    return real_send(ep, id, header, header_length, buffer, count, param);
}

static pid_t start_guest(gdrt_t *rt, bool is_visitor)
{
    char join[4096], *environment[1024] = {join, VISITOR "=1"};
    snprintf(join, sizeof join, "GDRT_JOIN=%s", getenv("GDRT_SCHEDULER_FILE"));
    size_t count = 1 + is_visitor;
    for (char **each = environ; *each; each++) {
        REQUIRE(count + 1 < COUNT_OF(environment));
        if (strstr(*each, "GDRT_SCHEDULER_FILE=") != *each)
            environment[count++] = *each;
    }
    environment[count] = NULL;
    pid_t pid;
    char *const words[] = {"rereading", "sweep", NULL};
    REQUIRE(posix_spawn(&pid, "/proc/self/exe", NULL, NULL, words, environment) == 0);
    REQUIRE_OK(gdrt_wait_for_workers(rt, 2 + is_visitor, PATIENCE_SECONDS));
    return pid;
}

static void dismiss_visitor(const stage_t *stage, int number)
{
    REQUIRE(kill(stage->visitor, number) == 0);
    const double deadline = seconds_now() + PATIENCE_SECONDS;
    while (number == SIGTERM && gdrt_wait_for_workers(stage->rt, 3, 0) == GDRT_OK) {
        REQUIRE(seconds_now() < deadline);
        usleep(1000);
    }
}

static void bring_about(stage_t *stage)
{
    if (stage->upheaval == UPHEAVAL_DEATH)
        kill_process(stage->victim);
    else if (stage->upheaval == UPHEAVAL_ARRIVAL)
        stage->visitor = start_guest(stage->rt, true);
    else
        dismiss_visitor(stage, stage->upheaval == UPHEAVAL_DEPARTURE ? SIGTERM : SIGKILL);
}

static void *await_moment(void *arg)
{
    stage_t *stage = arg;
    while (!*is_held && !stage->is_called_off)
        usleep(1000);
    bring_about(stage);
    *is_held = false;
    return NULL;
}

void stage_open(stage_t *stage, gdrt_t *rt)
{
    *stage = (stage_t){.rt = rt};
    if (getenv("GDRT_SCHEDULER_FILE"))
        start_guest(rt, false);
}

uint64_t count_messages(void)
{
    return *sent;
}

void upheaval_plan(stage_t *stage, upheaval_t upheaval, uint64_t messages)
{
    stage->upheaval = upheaval;
    stage->is_called_off = false;
    if (upheaval == UPHEAVAL_DEATH)
        stage->victim = find_process(stage->rt, stage->n_deaths++ % gdrt_worker_count(stage->rt));
    REQUIRE(pthread_create(&stage->thread, NULL, await_moment, stage) == 0);
    *moment = *sent + messages;
}

static void await_visitors_end(const stage_t *stage)
{
    int status;
    REQUIRE(waitpid(stage->visitor, &status, 0) == stage->visitor);
    REQUIRE(stage->upheaval == UPHEAVAL_DEPARTURE ? status == 0 : WIFSIGNALED(status));
    while (gdrt_wait_for_workers(stage->rt, 3, 0) == GDRT_OK)
        usleep(1000);
}

bool upheaval_finish(stage_t *stage)
{
    const bool has_come = atomic_exchange(moment, 0) == 0;
    stage->is_called_off = !has_come;
    pthread_join(stage->thread, NULL);
    if (stage->upheaval == UPHEAVAL_DEPARTURE || stage->upheaval == UPHEAVAL_CANCELLATION)
        await_visitors_end(stage);
    return has_come;
}
