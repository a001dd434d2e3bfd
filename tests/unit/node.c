#include "node.h"

#include "unit.h"

#include <dirent.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_NODES = 8 };

static node_t *nodes[MOST_NODES];
static child_t children[MOST_NODES];

typedef struct introduction {
    uint32_t id, child;
    size_t object_size;
    child_t peer;
} introduction_t;

static activity_t on_poll(void *owner, uint64_t now)
{
    (void)now;
    node_t *node = owner;
    node->n_turns++;
    return transfer_poll(node->transfer);
}

static bool route(node_t *node, uint32_t from, uint32_t type, reader_t *body, fault_t *fault)
{
    switch (type) {
    case MSG_FETCH:
        return transfer_on_fetch(node->transfer, from, body, fault);
    case MSG_IN_CHUNKS:
        return transfer_on_in_chunks(node->transfer, from, body, fault);
    case MSG_REFUSED:
        return transfer_on_refused(node->transfer, from, body, fault);
    default:
        return type == MSG_NOTE && read_u64(body) == node->n_notes++;
    }
}

static void on_batch(void *owner, uint32_t from, reader_t *messages)
{
    uint32_t type;
    fault_t fault;
    for (reader_t body; message_next(messages, &type, &body);)
        assert_true(route(owner, from, type, &body, &fault));
    assert_false(messages->failed);
}

static void on_settle(void *owner)
{
    transfer_advance(((node_t *)owner)->transfer);
}

static void on_failure(void *owner, uint32_t peer, const fault_t *fault)
{
    node_t *node = owner;
    node->n_failures++;
    node->failed_peer = peer;
    node->failure = *fault;
}

static void on_hello(void *owner, hello_t *hello)
{
    ((node_t *)owner)->on_hello(owner, hello);
}

node_t *node_open(uint32_t id, uint64_t host_limit)
{
    node_t **place = nodes;
    while (*place)
        place++;
    node_t *node = *place = calloc(1, sizeof *node);
    assert_non_null(node);
    fault_t fault;
    const loop_hooks_t hooks = {node, on_poll, on_batch, on_settle, on_failure, .hello = on_hello};
    const net_config_t config = {id, JOB_TOKEN, "lo", .expected_peers = 2, .survives = true};
    assert_non_null(node->net = net_open(&config, &fault));
    assert_non_null(node->loop = loop_new(node->net, &hooks, &fault));
    assert_non_null(node->store =
                        store_new(&(store_config_t){id, .host_limit = host_limit}, &fault));
    assert_non_null(node->transfer = transfer_new(node->loop, node->store, false));
    return node;
}

void node_close(node_t *node)
{
    for (size_t i = 0; i < MOST_NODES; i++)
        if (nodes[i] == node)
            nodes[i] = NULL;
    loop_close(node->loop);
    transfer_stop(node->transfer);
    net_close(node->net);
    transfer_free(node->transfer);
    store_free(node->store);
    loop_free(node->loop);
    free(node);
}

static void add(node_t *node, uint32_t id, const void *address, size_t size)
{
    fault_t fault;
    assert_true(net_add_peer(node->net, id, address, size, &fault));
}

void node_add(node_t *node, const node_t *other)
{
    size_t size;
    const void *address = net_address(other->net, &size);
    add(node, net_self(other->net), address, size);
}

void nodes_introduce(node_t *one, node_t *other)
{
    node_add(one, other);
    node_add(other, one);
}

void node_turn(node_t *node)
{
    loop_lock(node->loop);
    loop_turn(node->loop);
    loop_unlock(node->loop);
}

void nodes_turn(uint64_t deadline)
{
    assert_true(clock_now() < deadline);
    for (size_t i = 0; i < MOST_NODES; i++)
        if (nodes[i] && !nodes[i]->is_paused)
            node_turn(nodes[i]);
    usleep(1);
}

void nodes_run_for(uint64_t duration)
{
    const uint64_t end = clock_now() + duration;
    AWAIT(clock_now() >= end);
}

void node_post_note(node_t *node, uint32_t peer, uint64_t number, size_t padding)
{
    uint64_t *body = calloc(1, sizeof number + padding);
    assert_non_null(body);
    *body = number;
    message_write(mailbag_to(loop_mailbag(node->loop), peer), MSG_NOTE, body,
                  sizeof number + padding);
    free(body);
}

static uint8_t byte_of(uint64_t id, size_t at)
{
    return (uint8_t)(id + at + (at >> 8) + (at >> 16) * 3 + (at >> 24) * 5);
}

void node_put(node_t *node, uint64_t id, size_t size)
{
    fault_t fault;
    object_t *object = object_new(node->store, size, false, NULL, 0, &fault);
    assert_non_null(object);
    uint8_t *bytes = object->data;
    for (size_t at = 0; at < size; at++)
        bytes[at] = byte_of(id, at);
    assert_true(store_add(node->store, id, object));
    object_release(object);
}

bool has_bytes_of(uint64_t id, const void *data, size_t size)
{
    uint8_t difference = 0;
    for (size_t at = 0; at < size; at++)
        difference |= ((const uint8_t *)data)[at] ^ byte_of(id, at);
    return !difference;
}

static void introduce_over(int fd, const node_t *node, introduction_t *introduction)
{
    const void *address = net_address(node->net, &introduction->peer.address_size);
    assert_true(introduction->peer.address_size <= sizeof introduction->peer.address);
    memcpy(introduction->peer.address, address, introduction->peer.address_size);
    assert_true(write(fd, introduction, sizeof *introduction) == sizeof *introduction);
}

const child_t *child_start(node_t *parent, uint32_t id, size_t object_size)
{
    child_t *child = children;
    while (child->pid)
        child++;
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    pid_t pid;
    char name[] = "child";
    assert_int_equal(
        posix_spawn(&pid, "/proc/self/exe", &actions, NULL, (char *[]){name, name, NULL}, environ),
        0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    introduction_t introduction = {net_self(parent->net), id, .object_size = object_size};
    introduce_over(ends[0], parent, &introduction);
    assert_true(read(ends[0], &introduction, sizeof introduction) == sizeof introduction);
    close(ends[0]);
    *child = introduction.peer;
    child->pid = pid;
    add(parent, id, child->address, child->address_size);
    return child;
}

static bool is_never_done(void *unused)
{
    (void)unused;
    return false;
}

static void be_child(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    closefrom(STDERR_FILENO + 1); /* UCX lets its sockets be inherited */
    introduction_t introduction;
    assert_true(read(STDIN_FILENO, &introduction, sizeof introduction) == sizeof introduction);
    node_t *node = node_open(introduction.child, 0);
    add(node, introduction.id, introduction.peer.address, introduction.peer.address_size);
    if (introduction.object_size)
        node_put(node, introduction.child, introduction.object_size);
    introduce_over(STDIN_FILENO, node, &introduction);
    loop_lock(node->loop);
    loop_wait(node->loop, is_never_done, NULL, NEVER);
    _exit(EXIT_FAILURE);
}

void child_stop(const child_t *child)
{
    kill(child->pid, SIGSTOP);
    assert_int_equal(waitpid(child->pid, NULL, WUNTRACED), child->pid);
}

void child_kill(const child_t *child)
{
    kill(child->pid, SIGKILL);
    assert_int_equal(waitpid(child->pid, NULL, 0), child->pid);
    children[child - children].pid = 0;
}

size_t count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    assert_non_null(folder);
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

void nodes_begin(int argc, char **argv)
{
    setenv("UCX_NET_DEVICES", "lo", 1);
    if (argc == 2 && strcmp(argv[1], "child") == 0)
        be_child();
}

int nodes_end(void **state)
{
    (void)state;
    for (size_t i = 0; i < MOST_NODES; i++)
        if (children[i].pid)
            child_kill(&children[i]);
    for (size_t i = MOST_NODES; i--;)
        if (nodes[i])
            node_close(nodes[i]);
    unsetenv("UCX_TLS");
    unsetenv("UCX_RNDV_SCHEME");
    return 0;
}
