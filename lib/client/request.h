/* Turning calls into messages for the scheduler. Everything is checked here, where the error can
 * go to the caller. */
#ifndef GDRT_CLIENT_REQUEST_H
#define GDRT_CLIENT_REQUEST_H

#include "client/client.h"

/* A task that has been checked, and may be posted any number of times. */
typedef struct request {
    wire_submit_t head;
    const void *args;
    const gdrt_future_t *own_input; /* if any, it comes before the others */
    gdrt_future_t *const *inputs;
    uint32_t n_inputs;
    uint32_t n_ranks; /* 0 unless it is a gang */
    bool is_marked;
    bool may_drift; /* for another reason than its inputs */
} request_t;

/* The first version of gdrt_task_desc_t, or a later one. */
bool request_import(gdrt_task_desc_t *desc, const gdrt_task_desc_t *given, fault_t *fault);
bool request_check_count(uint64_t count, const char *name, fault_t *fault);
bool request_check_flags(uint64_t flags, fault_t *fault);
bool request_check_outputs(gdrt_future_t *const *outputs, fault_t *fault);
bool request_check_args(const void *args, size_t size, fault_t *fault);

/* Publishes a call's fault, and fails as many of its outputs as are sure to exist, if any. */
gdrt_status_t request_refuse(const char *call, gdrt_future_t **outputs, size_t count,
                             fault_t *fault);

/* Takes the lock, as client_enter does, after waiting for as long as the submitter is paused. */
gdrt_t *request_enter(gdrt_t *rt, fault_t *fault);

/* The rest need the lock, and the acting handle. */

bool request_find_kind(const client_t *client, const char *name, uint32_t *kind, fault_t *fault);
/* An input that failed before it was submitted gives its own error. */
bool request_check_input(const client_t *client, const gdrt_future_t *input, size_t index,
                         fault_t *fault);
bool request_check_inputs(const client_t *client, gdrt_future_t *const *inputs, uint32_t count,
                          fault_t *fault);
bool request_check_worker(const client_t *client, const request_t *request, fault_t *fault);
bool request_make(const client_t *client, const gdrt_task_desc_t *desc, request_t *request,
                  fault_t *fault);

/* Writes a message, whose head starts with its first id, and makes its futures. `outputs` may be
 * the array of inputs. */
bool request_write(gdrt_t *rt, message_type_t type, const void *head, size_t head_size,
                   const request_t *request, gdrt_future_t **outputs, fault_t *fault);
/* For a request that is no gang. */
bool request_post_one(gdrt_t *rt, request_t *request, gdrt_future_t **outputs, fault_t *fault);
/* That and the next tasks of its map, in one message. They get no keys. */
bool request_post_map(gdrt_t *rt, request_t *request, uint32_t count, bool has_items,
                      gdrt_future_t **outputs, fault_t *fault);
bool request_post(gdrt_t *rt, request_t *request, gdrt_future_t **outputs, fault_t *fault);

/* gang.c */
bool gang_check(const client_t *client, const request_t *request, fault_t *fault);
bool gang_post(gdrt_t *rt, const request_t *request, gdrt_future_t **outputs, fault_t *fault);

#endif
