/* The supervisor's end of the channel. Each life has its own, so that nothing that an earlier one
 * has started can take an heir's place. */
#include "cli/run/supervisor.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

static bool listen_on_new_name(channel_t *channel, bool is_heir)
{
    uint64_t nonce;
    if (getentropy(&nonce, sizeof nonce) != 0)
        return false;
    text_append(channel->name, sizeof channel->name, "%s%016" PRIx64,
                is_heir ? SUPERVISOR_HEIR_PREFIX : "gdrt-", nonce);
    struct sockaddr_un address;
    const socklen_t length = supervision_address(channel->name, &address);
    channel->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return channel->listener >= 0 &&
           bind(channel->listener, (struct sockaddr *)&address, length) == 0 &&
           listen(channel->listener, SOMAXCONN) == 0;
}

static bool map_page(channel_t *channel)
{
    channel->page_fd = memfd_create("gdrt-supervisor", MFD_CLOEXEC);
    if (channel->page_fd < 0 || ftruncate(channel->page_fd, sizeof *channel->page) != 0)
        return false;
    void *page =
        mmap(NULL, sizeof *channel->page, PROT_READ | PROT_WRITE, MAP_SHARED, channel->page_fd, 0);
    channel->page = page == MAP_FAILED ? NULL : page;
    return channel->page;
}

bool channel_open(channel_t *channel, const supervisor_t *supervisor, bool is_heir, fault_t *fault)
{
    *channel = (channel_t){.listener = -1, .page_fd = -1, .lifeline = -1};
    if (!listen_on_new_name(channel, is_heir) || !map_page(channel)) {
        FAIL(fault, GDRT_ERR_SYSTEM, "cannot make a channel to the program: %s", strerror(errno));
        channel_close(channel);
        return false;
    }
    supervision_page_t *page = channel->page;
    page->is_heir = is_heir;
    page->restarts_left = (uint32_t)supervisor->restarts_left;
    page->inheritance.size = supervisor->papers.size;
    memcpy(page->inheritance.data, supervisor->papers.data, supervisor->papers.size);
    return true;
}

/* Without descriptors, the answer is that the place is taken. */
static bool send_answer(int socket, const int *fds)
{
    unsigned char answer = fds ? SUPERVISOR_VERSION : SUPERVISOR_IS_TAKEN;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(SUPERVISOR_FDS * sizeof *fds)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&answer, 1}, .msg_iovlen = 1};
    if (fds) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        header->cmsg_len = CMSG_LEN(SUPERVISOR_FDS * sizeof *fds);
        memcpy(CMSG_DATA(header), fds, SUPERVISOR_FDS * sizeof *fds);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) == 1;
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

static bool hand_over(channel_t *channel, int socket)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    close_if_open(channel->lifeline);
    channel->lifeline = ends[1];
    channel->page->has_enlisted = false; /* a script may run one job after another */
    channel->page->ending = ENDING_UNSAID;
    const int fds[SUPERVISOR_FDS] = {
        [SUPERVISOR_PAGE_FD] = channel->page_fd, [SUPERVISOR_LIFELINE_FD] = ends[0]};
    const bool ok = send_answer(socket, fds);
    close(ends[0]);
    return ok;
}

pid_t channel_answer(channel_t *channel, bool is_free)
{
    const int socket = accept4(channel->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0)
        return 0;
    const pid_t caller = supervision_partner(socket);
    const bool is_given = is_free && caller > 0 && hand_over(channel, socket);
    if (!is_free)
        send_answer(socket, NULL);
    close(socket);
    return is_given ? caller : 0;
}

void channel_close(channel_t *channel)
{
    close_if_open(channel->listener);
    close_if_open(channel->page_fd);
    close_if_open(channel->lifeline);
    if (channel->page)
        munmap(channel->page, sizeof *channel->page);
}
