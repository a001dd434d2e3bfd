/* How a process without an id asks rank 0 for one.
 *
 * UCX trusts every byte of an address, so a stranger's is never read. It is refused over the link
 * that it has made itself, which UCX ends when it leaves, and that refusal holds no secret. */
#include "base/clock.h"
#include "base/text.h"
#include "net/state.h"
#include "wire/messages.h"

#include <poll.h>

#define LINGER (10 * SECOND) /* for a refusal to be read */
#define LONGEST_SLEEP_MS 10

enum { MOST_HELLOS = 4096, MOST_REFUSALS = 256 };

typedef struct knock {
    bool is_answered;
    letter_t *welcome;
    fault_t *fault;
} knock_t;

typedef struct refusal {
    list_t link;
    net_t *net;
    ucp_ep_h endpoint; /* if it is ours to close */
    uint64_t due;
    bool is_sending;
    net_header_t header;
    char reason[];
} refusal_t;

/* NULL if there are too many. Its knocker then runs out of time. */
static refusal_t *refusal_new(net_t *net, const net_token_t *token, const char *reason)
{
    const size_t length = strlen(reason);
    refusal_t *refusal =
        net->n_refusals < MOST_REFUSALS ? calloc(1, sizeof *refusal + length + 1) : NULL;
    if (!refusal)
        return NULL;
    refusal->net = net;
    refusal->header = (net_header_t){*token, WIRE_VERSION, .source = net_self(net)};
    memcpy(refusal->reason, reason, length + 1);
    list_push_back(&net->refusals, &refusal->link);
    net->n_refusals++;
    return refusal;
}

static void free_if_done(refusal_t *refusal)
{
    if (refusal->endpoint || refusal->is_sending)
        return;
    list_remove(&refusal->link);
    refusal->net->n_refusals--;
    free(refusal);
}

static void on_refusal_sent(void *request, ucs_status_t status, void *arg)
{
    (void)status;
    refusal_t *refusal = arg;
    refusal->is_sending = false;
    free_if_done(refusal);
    ucp_request_free(request);
}

static void refusal_send(refusal_t *refusal, ucp_ep_h endpoint)
{
    const ucp_request_param_t param = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
        .flags = UCP_AM_SEND_FLAG_EAGER,
        .cb.send = on_refusal_sent,
        .user_data = refusal,
        .memory_type = UCS_MEMORY_TYPE_HOST};
    ucs_status_ptr_t request =
        endpoint ? ucp_am_send_nbx(endpoint, AM_REFUSAL, &refusal->header, sizeof refusal->header,
                                   refusal->reason, strlen(refusal->reason), &param)
                 : NULL;
    refusal->is_sending = UCS_PTR_IS_PTR(request);
    free_if_done(refusal);
}

static void on_knocker_gone(void *refusal, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint, (void)status;
    ((refusal_t *)refusal)->due = 0;
}

static void turn_away(net_t *net, hello_t *hello, const char *text, bool informs)
{
    refusal_t *refusal = refusal_new(net, &net->header.token, text);
    if (refusal) {
        refusal->header.number = informs;
        refusal->due = net->awake + LINGER;
        endpoint_open(net, hello->address, (ucp_err_handler_t){on_knocker_gone, refusal},
                      &refusal->endpoint);
        refusal_send(refusal, refusal->endpoint);
    }
    free(hello);
}

void net_refuse(net_t *net, hello_t *hello, const char *reason)
{
    turn_away(net, hello, reason, false);
}

void net_inform(net_t *net, hello_t *hello, const char *text)
{
    turn_away(net, hello, text, true);
}

void knock_tidy(net_t *net)
{
    LIST_EACH (link, &net->refusals) {
        refusal_t *refusal = CONTAINER_OF(link, refusal_t, link);
        if (!refusal->endpoint || net->awake < refusal->due)
            continue;
        endpoint_abort(net, refusal->endpoint);
        refusal->endpoint = NULL;
        free_if_done(refusal);
    }
}

static bool check_hello(const net_t *net, const net_header_t *header, size_t size, fault_t *fault)
{
    if (!is_same_token(&header->token, &net->header.token))
        return FAIL(fault, GDRT_ERR_INVALID,
                    "the token is wrong; the scheduler file is another job's, or has been changed");
    if (header->version != WIRE_VERSION)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "the job speaks version %u of the protocol, and this process version %u; use "
                    "the same libgdrt for both",
                    WIRE_VERSION, header->version);
    if (net_self(net) != SCHEDULER_PEER)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "this is not the scheduler of a job that can be joined");
    if (size > NET_HELLO_MAX || size % WIRE_ALIGNMENT || !header->number || header->number > size)
        return FAIL(fault, GDRT_ERR_INVALID, "the hello is malformed, or larger than %s",
                    size_text(NET_HELLO_MAX).text);
    return net->n_hellos < MOST_HELLOS ||
           FAIL(fault, GDRT_ERR_INVALID, "too many are joining at once; try again");
}

static bool file_hello(net_t *net, size_t address_size, const void *data, size_t size,
                       fault_t *fault)
{
    hello_t *hello = malloc(sizeof *hello + size);
    if (!hello)
        return FAIL(fault, GDRT_ERR_MEMORY, "rank 0 is out of heap memory");
    *hello = (hello_t){.address_size = address_size, .body = reader_of(hello->data, size)};
    memcpy(hello->data, data, size);
    hello->address = read_array(&hello->body, address_size, 1);
    list_push_back(&net->hellos, &hello->link);
    net->n_hellos++;
    return true;
}

static bool read_header(const void *bytes, size_t size, const ucp_am_recv_param_t *arrival,
                        net_header_t *header)
{
    if (size < sizeof *header || arrival->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV)
        return false;
    memcpy(header, bytes, sizeof *header);
    return true;
}

AM_HANDLER(knock_on_hello)
{
    net_header_t theirs;
    fault_t fault;
    if (!read_header(header, header_size, arrival, &theirs) ||
        (check_hello(context, &theirs, size, &fault) &&
         file_hello(context, theirs.number, data, size, &fault)) ||
        !(arrival->recv_attr & UCP_AM_RECV_ATTR_FIELD_REPLY_EP))
        return UCS_OK;
    refusal_t *refusal = refusal_new(context, &theirs.token, fault.text);
    if (refusal)
        refusal_send(refusal, arrival->reply_ep);
    return UCS_OK;
}

hello_t *net_next_hello(net_t *net)
{
    list_t *link = list_pop_front(&net->hellos);
    if (!link)
        return NULL;
    net->n_hellos--;
    return CONTAINER_OF(link, hello_t, link);
}

bool net_welcome(net_t *net, hello_t *hello, uint32_t peer, writer_t *body, fault_t *fault)
{
    if (!(!body->failed || FAIL_NO_HEAP(fault)) ||
        !net_add_peer(net, peer, hello->address, hello->address_size, fault)) {
        body->size = 0;
        net_refuse(net, hello, fault->text);
        return false;
    }
    free(hello);
    traffic_post(net_peer(net, peer), AM_WELCOME, peer, body, 0);
    return true;
}

/* NULL unless this is the answer that is being waited for. */
static knock_t *find_knock(const net_t *net, const void *bytes, size_t size,
                           const ucp_am_recv_param_t *arrival, net_header_t *header)
{
    return net->knock && !net->knock->is_answered && read_header(bytes, size, arrival, header) &&
                   is_same_token(&header->token, &net->header.token)
               ? net->knock
               : NULL;
}

AM_HANDLER(knock_on_welcome)
{
    net_header_t theirs;
    knock_t *knock = find_knock(context, header, header_size, arrival, &theirs);
    if (!knock)
        return UCS_OK;
    knock->is_answered = true;
    if (theirs.version != WIRE_VERSION || theirs.number == SCHEDULER_PEER ||
        theirs.number >= WIRE_MAX_PEERS)
        FAIL(knock->fault, GDRT_ERR_INVALID, "the welcome is malformed");
    else if (!(knock->welcome = letter_new(SCHEDULER_PEER, theirs.number, data, size)))
        FAIL_NO_HEAP(knock->fault);
    return UCS_OK;
}

AM_HANDLER(knock_on_refusal)
{
    net_header_t theirs;
    knock_t *knock = find_knock(context, header, header_size, arrival, &theirs);
    if (!knock)
        return UCS_OK;
    knock->is_answered = true;
    if (theirs.number) {
        if (!(knock->welcome = letter_new(SCHEDULER_PEER, NET_NO_ID, data, size)))
            FAIL_NO_HEAP(knock->fault);
        return UCS_OK;
    }
    FAIL(knock->fault, GDRT_ERR_INVALID, "%.*s", (int)min_u64(size, FAULT_TEXT_MAX),
         size ? (const char *)data : "");
    for (char *at = knock->fault->text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == '\x7f')
            *at = '?';
    return UCS_OK;
}

static bool send_hello(net_t *net, const writer_t *body, fault_t *fault)
{
    writer_t hello = {0};
    write_bytes(&hello, net->address, net->address_size);
    write_bytes(&hello, body->data, body->size);
    const bool ok = !hello.failed && !body->failed;
    if (ok)
        traffic_post(net_peer(net, SCHEDULER_PEER), AM_HELLO, net->address_size, &hello,
                     UCP_AM_SEND_FLAG_REPLY);
    writer_free(&hello);
    return ok || FAIL_NO_HEAP(fault);
}

static void await_answer(net_t *net, uint64_t deadline)
{
    const peer_t *scheduler = net_peer(net, SCHEDULER_PEER);
    const knock_t *knock = net->knock;
    ucx_set_quiet(scheduler->status == UCS_OK); /* or the reason would be forgotten */
    while (!knock->is_answered && scheduler->status == UCS_OK && clock_now() < deadline) {
        if (ucp_worker_progress(net->worker))
            continue;
        struct pollfd event = {.fd = net->wakeup_fd, .events = POLLIN};
        const bool is_armed = ucp_worker_arm(net->worker) == UCS_OK;
        poll(&event, is_armed, is_armed ? LONGEST_SLEEP_MS : 1);
    }
    ucx_set_quiet(false);
    if (knock->is_answered)
        return;
    if (scheduler->status == UCS_OK) {
        FAIL(knock->fault, GDRT_ERR_TIMEOUT, "rank 0 does not answer");
    } else if (scheduler->status == UCS_ERR_NO_MEMORY) {
        FAIL_NO_HEAP(knock->fault);
    } else {
        peer_explain_failure(scheduler, knock->fault);
        knock->fault->status = net_lacks_descriptors() ? GDRT_ERR_SYSTEM : GDRT_ERR_LOST;
    }
}

letter_t *net_knock(net_t *net, const void *address, size_t size, const writer_t *body,
                    uint64_t deadline, fault_t *fault)
{
    knock_t knock = {.fault = fault};
    if (!net_add_peer(net, SCHEDULER_PEER, address, size, fault) || !send_hello(net, body, fault))
        return NULL;
    net->knock = &knock;
    await_answer(net, deadline);
    net->knock = NULL;
    if (knock.welcome && knock.welcome->number != NET_NO_ID)
        ucx_set_rank(net->header.source = (uint32_t)knock.welcome->number);
    else
        net_cut_off(net, SCHEDULER_PEER);
    return knock.welcome;
}

void knock_free(net_t *net)
{
    for (hello_t *hello; (hello = net_next_hello(net));)
        free(hello);
    for (list_t *link; (link = list_pop_front(&net->refusals));)
        free(CONTAINER_OF(link, refusal_t, link));
}
