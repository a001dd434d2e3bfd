/* The peers of a job that survives, for tests: a net, a loop, a store and transfers, with no
 * runtime. A node in this process only moves when it is turned, so one that is not turned is as
 * good as stopped. A child is a node in a process of its own, to be stopped and killed. */
#ifndef GDRT_TESTS_UNIT_NODE_H
#define GDRT_TESTS_UNIT_NODE_H

#include "base/clock.h"
#include "transfer/transfer.h"

#include <sys/types.h>

#define PATIENCE (30 * SECOND)
#define JOB_TOKEN ((net_token_t){{7, 11}})

/* Its body is a number that counts up from 0, and any padding. */
enum { MSG_NOTE = 1000 };

typedef struct node {
    net_t *net;
    loop_t *loop;
    store_t *store;
    transfer_t *transfer;
    bool is_paused; /* AWAIT does not turn it */
    uint64_t n_turns, n_notes, n_failures;
    uint32_t failed_peer;
    fault_t failure;
    void (*on_hello)(struct node *node, hello_t *hello);
} node_t;

/* `host_limit` may be 0. */
node_t *node_open(uint32_t id, uint64_t host_limit);
void node_close(node_t *node);
void node_add(node_t *node, const node_t *other);
void nodes_introduce(node_t *one, node_t *other);
void node_turn(node_t *node);
/* Leaves with the next turn. */
void node_post_note(node_t *node, uint32_t peer, uint64_t number, size_t padding);

/* Stores an object whose bytes follow from its id. */
void node_put(node_t *node, uint64_t id, size_t size);
bool has_bytes_of(uint64_t id, const void *data, size_t size);

/* Turns every node that is not paused, and fails the test beyond the deadline. */
void nodes_turn(uint64_t deadline);
#define AWAIT(condition)                                                                           \
    for (const uint64_t deadline_ = clock_now() + PATIENCE; !(condition);)                         \
    nodes_turn(deadline_)
void nodes_run_for(uint64_t duration);

typedef struct child {
    pid_t pid;
    size_t address_size;
    char address[4096];
} child_t;

/* It knows `parent`, which knows it, and holds an object with its own id and that size. */
const child_t *child_start(node_t *parent, uint32_t id, size_t object_size);
/* These return once that has happened. */
void child_stop(const child_t *child);
void child_kill(const child_t *child);

size_t count_descriptors(void);

/* First in main. In a child it never returns. */
void nodes_begin(int argc, char **argv);
/* A teardown: ends all nodes and children, and unsets what a test has asked of UCX. */
int nodes_end(void **state);
#define ENTRY(name) cmocka_unit_test_teardown(name, nodes_end)

#endif
