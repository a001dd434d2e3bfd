/* UCX's configuration, log and signal handlers. The user's own UCX_* settings always win. */
#include "base/descriptors.h"
#include "base/log.h"
#include "base/text.h"
#include "net/state.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <ucs/debug/debug.h>
#include <ucs/debug/log_def.h>

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_quiet, user_directs_log;
static _Thread_local bool explains_itself; /* this thread has asked for quiet */
static _Atomic uint32_t own_rank;
static atomic_bool lacks_descriptors;
static char first_complaint[FAULT_TEXT_MAX / 2];
/* What it was told to use, and has not found. */
static char missing_devices[FAULT_TEXT_MAX / 2], missing_transports[FAULT_TEXT_MAX / 2];

/* Merely loading UCX makes a process survive SIGHUP, so a closed terminal would leave ranks behind.
 * This runs before main, and so cannot undo a handler of the application's. */
__attribute__((constructor)) static void restore_hangup(void)
{
    struct sigaction now;
    if (!getenv("UCX_DEBUG_SIGNO") && sigaction(SIGHUP, NULL, &now) == 0 &&
        now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN)
        ucs_debug_disable_signal(SIGHUP);
}

/* A thread of UCX's accepts connections. If it cannot, it logs why, and stops listening or
 * aborts. So the line goes out at once. */
static void note_shortage(const char *complaint)
{
    const bool is_shortage = strstr(complaint, strerror(EMFILE)) || strstr(complaint, "ulimit -n");
    if (!is_shortage || atomic_exchange(&lacks_descriptors, true) || explains_itself)
        return;
    fault_t fault;
    descriptors_explain(&fault, "its connections to other ranks");
    if (own_rank != NET_NO_ID)
        fault_prefix(&fault, "rank %u", own_rank);
    log_line(LOG_LEVEL_ERROR, "%s", fault.text);
}

void ucx_set_rank(uint32_t rank)
{
    own_rank = rank;
}

bool net_lacks_descriptors(void)
{
    return atomic_load_explicit(&lacks_descriptors, memory_order_relaxed);
}

/* UCX logs to stdout, which belongs to the application. */
__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
forward_log(const char *file, unsigned line, const char *function, ucs_log_level_t level,
            const ucs_log_component_config_t *component, const char *format, va_list args)
{
    (void)file, (void)line, (void)function, (void)component;
    if (level == UCS_LOG_LEVEL_FATAL || level > UCS_LOG_LEVEL_WARN)
        return UCS_LOG_FUNC_RC_CONTINUE;
    char text[sizeof first_complaint];
    va_list copy; /* the next handler needs them too */
    va_copy(copy, args);
    (void)vsnprintf(text, sizeof text, format, copy);
    va_end(copy);
    note_shortage(text);
    if (user_directs_log)
        return UCS_LOG_FUNC_RC_CONTINUE;
    pthread_mutex_lock(&log_lock);
    if (!*first_complaint)
        memcpy(first_complaint, text, strlen(text) + 1);
    char *missing = strstr(text, "network device") ? missing_devices : missing_transports;
    if (is_quiet && strstr(text, " not available"))
        text_append(missing, sizeof missing_devices, "%s%s", *missing ? "; " : "", text);
    log_line(is_quiet || net_lacks_descriptors() ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN, "UCX: %s",
             text);
    pthread_mutex_unlock(&log_lock);
    return UCS_LOG_FUNC_RC_STOP;
}

void ucx_set_quiet(bool quiet)
{
    pthread_mutex_lock(&log_lock);
    is_quiet = explains_itself = quiet;
    if (quiet)
        *first_complaint = '\0';
    pthread_mutex_unlock(&log_lock);
}

void net_unmet_settings(char warning[FAULT_TEXT_MAX], bool user_named_devices)
{
    pthread_mutex_lock(&log_lock);
    const char *devices = user_named_devices ? missing_devices : "";
    *warning = '\0';
    if (*devices || *missing_transports)
        text_append(warning, FAULT_TEXT_MAX, "UCX: %s%s%s", devices,
                    *devices && *missing_transports ? "; " : "", missing_transports);
    pthread_mutex_unlock(&log_lock);
}

bool ucx_explain(fault_t *fault, const char *action, ucs_status_t status)
{
    static const char *const likely_causes[] = {"UCX_TLS", "UCX_NET_DEVICES", "GDRT_INTERFACE",
                                                "GDRT_SCHEDULER_INTERFACE"};
    if (net_lacks_descriptors())
        return descriptors_explain(fault, "UCX");
    fault_format(fault, GDRT_ERR_SYSTEM, "UCX cannot %s: %s", action, ucs_status_string(status));
    for (size_t i = 0; i < COUNT_OF(likely_causes); i++)
        if (getenv(likely_causes[i]))
            text_append(fault->text, sizeof fault->text, ", with %s=%.100s", likely_causes[i],
                        getenv(likely_causes[i]));
    pthread_mutex_lock(&log_lock);
    if (*first_complaint)
        text_append(fault->text, sizeof fault->text, " (%s)", first_complaint);
    pthread_mutex_unlock(&log_lock);
    return false;
}

static bool user_sets(const char *key)
{
    char name[64] = "";
    text_append(name, sizeof name, "UCX_%s", key);
    return getenv(name);
}

static void suggest(ucp_config_t *config, const char *key, const char *value)
{
    if (!user_sets(key))
        ucp_config_modify(config, key, value);
}

/* A transport's key takes its prefix from UCX 1.17 on. The wrong form is accepted, and ignored. */
static void suggest_for_transport(ucp_config_t *config, const char *key, const char *value)
{
    unsigned major, minor, release;
    ucp_get_version(&major, &minor, &release);
    if (!user_sets(key))
        suggest(config, major > 1 || minor >= 17 ? key : strchr(key, '_') + 1, value);
}

static void tune(ucp_config_t *ucx, bool survives)
{
    /* Endpoints must report a dead peer. Unless shared memory and CMA are told that they may, UCX
     * silently drops local peers to TCP. But a sender that is killed as it writes to a shared queue
     * can wedge it for all, so a job that survives does send its local messages by TCP. */
    suggest(ucx, "MM_ERROR_HANDLING", survives ? "n" : "y");
    suggest_for_transport(ucx, "CMA_MEMORY_INVALIDATE", "y");
    suggest(ucx, "KEEPALIVE_INTERVAL", "500ms");
    /* A blocking connect over a dead link would hold up heartbeats. */
    suggest_for_transport(ucx, "TCP_CONN_NB", "y");
}

static bool init_context(const net_config_t *config, ucp_context_h *context, fault_t *fault)
{
    ucp_config_t *ucx;
    ucs_status_t status = ucp_config_read(NULL, NULL, &ucx);
    if (status != UCS_OK)
        return ucx_explain(fault, "read its UCX_* settings", status);
    if (*config->devices)
        suggest(ucx, "NET_DEVICES", config->devices);
    /* Only an RDMA card has a port. Beside a single one, a second rail could only be TCP. */
    const char *port = strchr(config->devices, ':');
    if (config->avoids_tcp && port && !strchr(port + 1, ':') && !user_sets("MAX_RNDV_LANES"))
        suggest(ucx, "MAX_RNDV_RAILS", "1");
    tune(ucx, config->survives);
    const ucp_params_t params = {.field_mask =
                                     UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                                 .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
                                 .estimated_num_eps = config->expected_peers};
    status = ucp_init(&params, ucx, context);
    ucp_config_release(ucx);
    return status == UCS_OK || ucx_explain(fault, "start", status);
}

bool ucx_create_context(const net_config_t *config, ucp_context_h *context, fault_t *fault)
{
    pthread_mutex_lock(&log_lock);
    *missing_devices = *missing_transports = '\0';
    pthread_mutex_unlock(&log_lock);
    own_rank = config->self;
    lacks_descriptors = false;
    user_directs_log = getenv("UCX_LOG_FILE") || getenv("UCX_LOG_LEVEL");
    ucs_log_push_handler(forward_log);
    if (init_context(config, context, fault))
        return true;
    *context = NULL;
    ucx_destroy_context(NULL);
    return false;
}

void ucx_destroy_context(ucp_context_h context)
{
    if (context)
        ucp_cleanup(context);
    ucs_log_pop_handler();
}
