#include "runtime/supervision_page.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static supervision_page_t *shared_page;
static pid_t supervised_process;

/* A child of fork has the mapping too. */
static supervision_page_t *own_page(void)
{
    return shared_page && getpid() == supervised_process ? shared_page : NULL;
}

socklen_t supervision_address(const char *name, struct sockaddr_un *address)
{
    const size_t length = strnlen(name, sizeof address->sun_path - 1);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

pid_t supervision_partner(int socket)
{
    struct ucred partner;
    socklen_t size = sizeof partner;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &partner, &size) != 0 ||
        (partner.uid != geteuid() && partner.uid && geteuid()))
        return 0;
    return partner.pid ? partner.pid : -1; /* it is outside this container */
}

/* These three return an errno. */

static int receive_answer(int socket, unsigned char *answer, int fds[SUPERVISOR_FDS])
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(SUPERVISOR_FDS * sizeof *fds)];
    unsigned char byte;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t n;
    while ((n = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0 && errno == EINTR)
        continue;
    if (n <= 0)
        return n ? errno : ECONNRESET;
    *answer = byte;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(header),
               min_u64(header->cmsg_len - CMSG_LEN(0), SUPERVISOR_FDS * sizeof *fds));
    return message.msg_flags & MSG_CTRUNC ? EMFILE : 0;
}

static int ask(const char *name, unsigned char *answer, int fds[SUPERVISOR_FDS])
{
    struct sockaddr_un address;
    const socklen_t length = supervision_address(name, &address);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    int error;
    do
        error = connect(fd, (struct sockaddr *)&address, length) == 0 ? 0 : errno;
    while (error == EINTR);
    if (!error)
        error = supervision_partner(fd) ? receive_answer(fd, answer, fds) : EPERM;
    close(fd);
    return error;
}

/* The kernel sends SIGKILL when the pipe closes. PR_SET_PDEATHSIG would watch only the parent,
 * which may be a script. */
static int take_up(int fds[SUPERVISOR_FDS])
{
    struct pollfd lifeline = {.fd = fds[SUPERVISOR_LIFELINE_FD]};
    if (fcntl(lifeline.fd, F_SETOWN, getpid()) != 0 || fcntl(lifeline.fd, F_SETSIG, SIGKILL) != 0 ||
        fcntl(lifeline.fd, F_SETFL, O_ASYNC) != 0)
        return errno;
    if (poll(&lifeline, 1, 0) > 0)
        return EPIPE;
    void *page = mmap(NULL, sizeof *shared_page, PROT_READ | PROT_WRITE, MAP_SHARED,
                      fds[SUPERVISOR_PAGE_FD], 0);
    if (page == MAP_FAILED)
        return errno;
    fds[SUPERVISOR_LIFELINE_FD] = -1; /* it stays open */
    shared_page = page;
    supervised_process = getpid();
    return 0;
}

bool supervision_open(fault_t *fault)
{
    const char *name = getenv(SUPERVISOR_VARIABLE);
    if (own_page() || !name || !*name)
        return true;
    unsigned char answer = SUPERVISOR_IS_TAKEN;
    int fds[SUPERVISOR_FDS] = {-1, -1};
    int error = ask(name, &answer, fds);
    if (!error && answer == SUPERVISOR_VERSION)
        error = take_up(fds);
    for (size_t i = 0; i < SUPERVISOR_FDS; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    /* An heir that went on alone would run the driver a second time. */
    if (error == ECONNREFUSED && !text_starts_with(name, SUPERVISOR_HEIR_PREFIX)) {
        log_line(LOG_LEVEL_WARN, "this process is not supervised, since the `gdrt run` above it "
                                 "has gone, or is on another node or network namespace");
        return true;
    }
    if (error)
        return FAIL(fault, GDRT_ERR_SYSTEM, "cannot reach the `gdrt run` above this process: %s",
                    strerror(error));
    return answer == SUPERVISOR_IS_TAKEN || answer == SUPERVISOR_VERSION ||
           FAIL(fault, GDRT_ERR_INVALID,
                "this `gdrt run` is of another version than the program's libgdrt; use the gdrt "
                "that was installed with that");
}

bool supervision_is_on(void)
{
    return own_page();
}

bool supervision_is_heir(void)
{
    return own_page() && shared_page->is_heir;
}

uint32_t supervision_restarts_left(void)
{
    return own_page() ? shared_page->restarts_left : 0;
}

const void *supervision_papers(size_t *size)
{
    *size = supervision_is_heir() ? shared_page->inheritance.size : 0;
    return supervision_is_heir() ? shared_page->inheritance.data : NULL;
}

bool supervision_enlist(const supervised_post_t *post, fault_t *fault)
{
    supervision_page_t *page = own_page();
    if (!page)
        return true;
    if (post->papers_size > sizeof page->bequest.data)
        return FAIL(fault, GDRT_ERR_SYSTEM, "%zu bytes are too many to leave to a replacement",
                    post->papers_size);
    supervision_record_t *record = &page->record;
    page->has_enlisted = false; /* this may be the process's second job */
    *record = (supervision_record_t){post->role, post->is_on_schedulers_node,
                                     .liveness_timeout = post->liveness_timeout};
    text_append(record->label, sizeof record->label, "%s", post->label ? post->label : "");
    text_append(record->schedulers_host, sizeof record->schedulers_host, "%s",
                post->schedulers_host ? post->schedulers_host : "");
    text_append(record->scratch, sizeof record->scratch, "%s", post->scratch ? post->scratch : "");
    page->bequest.size = post->papers_size;
    copy_bytes(page->bequest.data, post->papers, post->papers_size);
    page->ending = ENDING_UNSAID;
    page->has_enlisted = true;
    return true;
}

void supervision_pulse(void)
{
    if (own_page())
        shared_page->pulses++;
}

void supervision_end(ending_t ending)
{
    uint32_t unsaid = ENDING_UNSAID;
    if (own_page())
        atomic_compare_exchange_strong(&shared_page->ending, &unsaid, ending);
}
