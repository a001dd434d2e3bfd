#include "sabotage.h"

#include "jobs/scenario.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

enum { MOST_FAULTS = 8 };

typedef struct fault {
    const char *how, *step;
    uint64_t count, delay;
} fault_t;

static fault_t faults[MOST_FAULTS];
static uint64_t n_faults;
static atomic_bool is_driver;
static atomic_bool has_been_chosen; /* a process that is about to die must not take another fault */
static char host[HOST_NAME_MAX + 1];
static __typeof__(ucp_am_send_nbx) *real_send;
static __typeof__(ucp_am_recv_data_nbx) *real_receive;

/* Shared by the whole job. */
static _Atomic uint64_t *n_struck, *steps[MOST_FAULTS];
static _Atomic uint64_t *busy_round; /* from 1, and 0 between rounds */

static bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

static fault_t parse_fault(char *text)
{
    fault_t fault = {.how = strsep(&text, ",")};
    fault.step = strsep(&text, ",");
    REQUIRE(text);
    fault.count = strtoull(text, &text, 10);
    REQUIRE(*text == ',' && fault.count);
    fault.delay = strtoull(text + 1, NULL, 10);
    return fault;
}

void sabotage_prepare(int count, char **texts)
{
    REQUIRE(count <= MOST_FAULTS);
    gethostname(host, sizeof host - 1);
    *(void **)&real_send = dlsym(RTLD_NEXT, "ucp_am_send_nbx");
    *(void **)&real_receive = dlsym(RTLD_NEXT, "ucp_am_recv_data_nbx");
    REQUIRE(real_send && real_receive);
    n_struck = shared_counter("struck");
    busy_round = shared_counter("round");
    for (; n_faults < (uint64_t)count; n_faults++) {
        char name[32];
        snprintf(name, sizeof name, "steps.%" PRIu64, n_faults);
        steps[n_faults] = shared_counter(name);
        faults[n_faults] = parse_fault(texts[n_faults]);
    }
}

static const char *home_flag(void)
{
    static _Thread_local char flag[sizeof host + 16];
    snprintf(flag, sizeof flag, "driver-on.%s", host);
    return flag;
}

void sabotage_begin_round(uint64_t round)
{
    if (!is_driver) {
        is_driver = true;
        flag_raise(home_flag());
    }
    *busy_round = round + 1;
}

void sabotage_end_round(void)
{
    *busy_round = 0;
}

/* An heir has these variables too, but not PMIx's. */
static const char *launchers_rank(void)
{
    const char *rank = getenv("OMPI_COMM_WORLD_RANK");
    return rank ? rank : getenv("SLURM_PROCID");
}

/* If the round has ended meanwhile, the fault is left to the next step. */
static void *strike(void *its_fault)
{
    const fault_t *fault = its_fault;
    const int index = (int)(fault - faults);
    if (fault->delay)
        sleep_seconds(1e-6 * (double)fault->delay);
    const uint64_t round = *busy_round;
    if (!round) {
        has_been_chosen = false;
        *steps[index] = fault->count - 1;
        return NULL;
    }
    say("fault index=%d rank=%s host=%s pid=%d round=%" PRIu64 " at=%f", index, launchers_rank(),
        host, getpid(), round - 1, seconds_now());
    ++*n_struck;
    if (is(fault->how, "hold")) {
        char flag[32];
        snprintf(flag, sizeof flag, "go.%d", index);
        REQUIRE(flag_await(flag));
        has_been_chosen = false;
        return NULL;
    }
    if (is(fault->how, "freeze"))
        kill(getppid(), SIGSTOP);
    raise(is(fault->how, "kill") ? SIGKILL : SIGSTOP);
    return NULL;
}

static void count_step(const char *step)
{
    const uint64_t index = *n_struck;
    if (!*busy_round || is_driver || index == n_faults || !is(faults[index].step, step))
        return;
    fault_t *fault = &faults[index];
    if (has_been_chosen || (is(fault->how, "hold") && flag_is_up(home_flag())))
        return;
    if (++*steps[index] != fault->count)
        return;
    has_been_chosen = true;
    pthread_t thread;
    if (fault->delay)
        REQUIRE(pthread_create(&thread, NULL, strike, fault) == 0 && pthread_detach(thread) == 0);
    else
        strike(fault);
}

void sabotage_in_task(void)
{
    count_step("task");
}

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_length,
                                 const void *buffer, size_t count, const ucp_request_param_t *param)
{
    ucs_status_ptr_t request = real_send(ep, id, header, header_length, buffer, count, param);
    count_step("send");
    return request;
}

ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void *data_desc, void *buffer,
                                      size_t count, const ucp_request_param_t *param)
{
    ucs_status_ptr_t request = real_receive(worker, data_desc, buffer, count, param);
    count_step("receive");
    return request;
}
