/* The live page and its facts, over HTTP on loopback. libmicrohttpd serves them on a thread of its
 * own, from a copy, so a browser that is slow or hung holds up nothing but its own connection. */
#include "base/text.h"
#include "observe/facts.h"
#include "observe/sinks.h"
#include "observe/web_page.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <signal.h>
#include <sys/random.h>
#include <unistd.h>

#define LEAST_FRESHNESS (250 * MILLISECOND)
#define WATCHED_LATELY (3 * SECOND)
#define LAST_LOOK_PATIENCE (1500 * MILLISECOND)
#define BEARER "Bearer "

enum {
    TOKEN_BYTES = 16,
    MOST_CONNECTIONS = 32,
    IDLE_SECONDS = 10,
    REST_FACTOR = 4, /* the facts are kept that much longer than they took to make */
};

typedef struct cached {
    struct MHD_Response *response;
    uint64_t fresh_until;
    bool is_final;
} cached_t;

typedef struct dashboard {
    observer_t *observer;
    char token[2 * TOKEN_BYTES + 1];
    struct MHD_Daemon *daemon;
    struct MHD_Response *page;
    cached_t facts[2]; /* without and with the past */
    _Atomic uint64_t watched_at;
    atomic_bool has_shown_end;
} dashboard_t;

/* Takes over the text, which may be NULL. */
static struct MHD_Response *respond_with(char *text, const char *type)
{
    static const char *const headers[][2] = {
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Allow", "GET, HEAD"},
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
         "connect-src 'self'; img-src data:; frame-ancestors 'none'"}};
    struct MHD_Response *response =
        text ? MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!response) {
        free(text);
        return NULL;
    }
    MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        MHD_add_response_header(response, headers[i][0], headers[i][1]);
    return response;
}

static void release(struct MHD_Response *response)
{
    if (response)
        MHD_destroy_response(response);
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    struct MHD_Response *response = respond_with(strdup(why), "text/plain; charset=utf-8");
    const enum MHD_Result result =
        response ? MHD_queue_response(connection, status, response) : MHD_NO;
    release(response);
    return result;
}

/* In a time that does not tell how much of it is right. */
static bool is_token(const dashboard_t *dashboard, const char *given)
{
    if (!given || strlen(given) != strlen(dashboard->token))
        return false;
    unsigned difference = 0;
    for (size_t i = 0; given[i]; i++)
        difference |= (unsigned char)(given[i] ^ dashboard->token[i]);
    return !difference;
}

static bool has_token(const dashboard_t *dashboard, struct MHD_Connection *connection)
{
    const char *header = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
    return is_token(dashboard,
                    MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token")) ||
           (header && text_starts_with(header, BEARER) &&
            is_token(dashboard, header + strlen(BEARER)));
}

static const cached_t *fresh_facts(dashboard_t *dashboard, bool has_past)
{
    cached_t *cached = &dashboard->facts[has_past];
    const uint64_t start = clock_now();
    const picture_t *picture = observer_hold(dashboard->observer);
    const bool is_final = picture->end;
    const bool is_stale = start >= cached->fresh_until || is_final != cached->is_final;
    json_t *facts = is_stale ? facts_of(picture, has_past) : NULL;
    observer_let_go(dashboard->observer);
    if (is_stale) {
        release(cached->response);
        cached->response = respond_with(facts_dump(facts), "application/json");
        cached->fresh_until = start + max_u64(LEAST_FRESHNESS, REST_FACTOR * (clock_now() - start));
        cached->is_final = is_final;
    }
    return cached;
}

static enum MHD_Result serve_facts(dashboard_t *dashboard, struct MHD_Connection *connection,
                                   void **is_final)
{
    const char *past = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "past");
    bool has_past = true;
    if (past && !text_to_bool(past, &has_past))
        return refuse(connection, MHD_HTTP_BAD_REQUEST, "`past` must be 1 or 0.\n");
    const cached_t *facts = fresh_facts(dashboard, has_past);
    if (!facts->response)
        return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "Rank 0 is out of memory.\n");
    dashboard->watched_at = clock_now();
    *is_final = facts->is_final ? dashboard : NULL;
    return MHD_queue_response(connection, MHD_HTTP_OK, facts->response);
}

static enum MHD_Result answer(void *state, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(readability-non-const-parameter)
                              void **is_final)
{
    (void)version, (void)upload, (void)upload_size;
    dashboard_t *dashboard = state;
    if (!has_token(dashboard, connection))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "This needs the job's token. Use the whole address from the job's log, with "
                      "its ?token= part.\n");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "The dashboard is read-only.\n");
    if (strcmp(path, "/") == 0)
        return MHD_queue_response(connection, MHD_HTTP_OK, dashboard->page);
    if (strcmp(path, "/facts.json") == 0)
        return serve_facts(dashboard, connection, is_final);
    return refuse(connection, MHD_HTTP_NOT_FOUND, "There are only / and /facts.json.\n");
}

static void on_answered(void *state, struct MHD_Connection *connection, void **is_final,
                        enum MHD_RequestTerminationCode how)
{
    (void)connection, (void)how;
    if (*is_final)
        ((dashboard_t *)state)->has_shown_end = true;
}

/* Negative, with errno, on failure. */
static int listen_on(uint16_t *port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), yes = 1;
    if (fd < 0)
        return fd;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, MOST_CONNECTIONS) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
        const int error = errno;
        close(fd);
        errno = error;
        return -1;
    }
    *port = ntohs(address.sin_port);
    return fd;
}

static int listen_near(uint16_t *port)
{
    const int fd = listen_on(port);
    if (fd >= 0 || !*port)
        return fd;
    log_line(LOG_LEVEL_WARN, "GDRT_DASHBOARD=%u: %s; the dashboard takes another port", *port,
             strerror(errno));
    *port = 0;
    return listen_on(port);
}

/* Its thread is to leave signals to the application's. It takes over the socket. */
static bool start_server(dashboard_t *dashboard, int fd)
{
    sigset_t all, callers;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    dashboard->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer, dashboard,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_NOTIFY_COMPLETED,
        on_answered, dashboard, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    return dashboard->daemon;
}

static bool prepare(dashboard_t *dashboard)
{
    unsigned char secret[TOKEN_BYTES];
    if (getentropy(secret, sizeof secret) != 0)
        return false;
    for (size_t i = 0; i < sizeof secret; i++)
        text_append(dashboard->token, sizeof dashboard->token, "%02x", secret[i]);
    const char *head = (const char *)web_page_head, *tail = (const char *)web_page_tail;
    char *page = malloc(strlen(head) + sizeof "null" + strlen(tail));
    if (page)
        stpcpy(stpcpy(stpcpy(page, head), "null"), tail);
    dashboard->page = respond_with(page, "text/html; charset=utf-8");
    return dashboard->page;
}

/* People paste the line into a shell. */
static bool is_host_name(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    return name && *name && *name != '-' && !name[strspn(name, allowed)];
}

/* It has been asked for, so no level of the log hides it; nor does the token reach a trace. */
static void announce(const dashboard_t *dashboard, unsigned port, const char *host)
{
    const char *login = getenv("SLURM_SUBMIT_HOST");
    if (!login)
        login = getenv("PBS_O_HOST");
    const bool jumps = is_host_name(login) && strcmp(login, host) != 0;
    log_aside(LOG_LEVEL_ERROR, "dashboard: http://127.0.0.1:%u/?token=%s", port, dashboard->token);
    log_aside(LOG_LEVEL_ERROR,
              "  from another machine, first run: ssh -N -L %u:127.0.0.1:%u %s%s%s%s", port, port,
              jumps ? "-J " : "", jumps ? login : "", jumps ? " " : "",
              is_host_name(host) ? host : "HOST");
}

static void discard(dashboard_t *dashboard)
{
    if (!dashboard)
        return;
    if (dashboard->daemon)
        MHD_stop_daemon(dashboard->daemon);
    release(dashboard->page);
    for (size_t i = 0; i < COUNT_OF(dashboard->facts); i++)
        release(dashboard->facts[i].response);
    free(dashboard);
}

/* A page that is open gets a moment to learn how the job has ended. */
static void finish(void *state, const picture_t *picture)
{
    dashboard_t *dashboard = state;
    const uint64_t now = clock_now(), watched_at = dashboard->watched_at;
    const struct timespec pause = clock_timespec(10 * MILLISECOND);
    while (picture->end && watched_at && now < watched_at + WATCHED_LATELY &&
           !dashboard->has_shown_end && clock_now() < now + LAST_LOOK_PATIENCE)
        nanosleep(&pause, NULL);
    discard(dashboard);
}

void dashboard_follow(observer_t *observer, uint16_t port, const char *host)
{
    dashboard_t *dashboard = calloc(1, sizeof *dashboard);
    if (dashboard)
        dashboard->observer = observer;
    const int fd = dashboard && prepare(dashboard) ? listen_near(&port) : -1;
    if (fd < 0 || !start_server(dashboard, fd)) {
        log_line(LOG_LEVEL_WARN, "cannot start the dashboard: %s; the job goes on without it",
                 strerror(errno));
        discard(dashboard);
        return;
    }
    announce(dashboard, port, host);
    observer_add_sink(observer, (sink_t){dashboard, .close = finish});
}
