#include "kinds.h"

#include "kernels.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FLAG_NAME_MAX = 128 };

typedef struct make_args {
    pattern_t pattern;
    gdrt_memory_t memory;
} make_args_t;

/* NULL where the memory is the host's. */
static void *stream_for(gdrt_task_t *task, gdrt_memory_t memory)
{
    return memory == GDRT_MEMORY_DEVICE ? gdrt_task_stream(task) : NULL;
}

void fill_memory(gdrt_task_t *task, void *bytes, pattern_t pattern, gdrt_memory_t memory)
{
    void *stream = stream_for(task, memory);
    if (!stream)
        pattern_fill(pattern, bytes);
#ifdef HAVE_CUDA
    else
        launch_fill(pattern, bytes, stream);
#endif
}

void copy_memory(gdrt_task_t *task, void *to, const void *from, size_t size, gdrt_memory_t memory)
{
    void *stream = stream_for(task, memory);
    if (!stream && size)
        memcpy(to, from, size);
#ifdef HAVE_CUDA
    else if (stream)
        launch_copy(to, from, size, stream);
#endif
}

#ifdef HAVE_CUDA
static void await_flag_in_stream(void *flag)
{
    flag_await(flag);
}
#endif

void stall_stream(gdrt_task_t *task, const char *flag)
{
    (void)task, (void)flag;
#ifdef HAVE_CUDA
    if (gdrt_task_stream(task))
        launch_host_function(await_flag_in_stream, (void *)flag, gdrt_task_stream(task));
#endif
}

gdrt_status_t output_pattern(gdrt_task_t *task, uint32_t index, pattern_t pattern,
                             gdrt_memory_t memory)
{
    void *bytes;
    TRY(gdrt_task_output(task, index, memory, pattern.size, &bytes));
    fill_memory(task, bytes, pattern, memory);
    return GDRT_OK;
}

gdrt_status_t verify_input(gdrt_task_t *task, uint32_t index, pattern_t pattern)
{
    const void *bytes;
    size_t size;
    TRY(gdrt_task_input(task, index, GDRT_MEMORY_HOST, &bytes, &size));
    if (size != pattern.size)
        return gdrt_task_fail(task, "input %u has %zu bytes, not %" PRIu64, index, size,
                              pattern.size);
    const size_t right = pattern_match(pattern, bytes);
    if (right != size)
        return gdrt_task_fail(task, "byte %zu of %zu is wrong in input %u", right, size, index);
    return GDRT_OK;
}

static gdrt_status_t make(gdrt_task_t *task)
{
    const make_args_t *args = gdrt_task_args(task);
    return output_pattern(task, 0, args->pattern, args->memory);
}

static gdrt_status_t copy(gdrt_task_t *task)
{
    const gdrt_memory_t *memory = gdrt_task_args(task);
    const void *from;
    void *to;
    size_t size;
    TRY(gdrt_task_input(task, 0, *memory, &from, &size));
    TRY(gdrt_task_output(task, 0, *memory, size, &to));
    copy_memory(task, to, from, size, *memory);
    return GDRT_OK;
}

static gdrt_status_t verify(gdrt_task_t *task)
{
    return verify_input(task, 0, *(const pattern_t *)gdrt_task_args(task));
}

static gdrt_status_t identify(gdrt_task_t *task)
{
    identity_t identity = {.worker = gdrt_task_worker(task),
                           .rank = own_rank(),
                           .has_stream = gdrt_task_stream(task) != NULL};
    gethostname(identity.host, sizeof identity.host - 1);
    return gdrt_task_return(task, &identity, sizeof identity);
}

static gdrt_status_t fail_on_request(gdrt_task_t *task)
{
    return gdrt_task_fail(task, "%s", (const char *)gdrt_task_args(task));
}

static gdrt_status_t raise_flag(gdrt_task_t *task)
{
    flag_raise(gdrt_task_args(task));
    return GDRT_OK;
}

static const char *waiting_flag(const char *flag, char name[FLAG_NAME_MAX])
{
    snprintf(name, FLAG_NAME_MAX, "%s.waiting", flag);
    return name;
}

static gdrt_status_t hold(gdrt_task_t *task)
{
    const char *flag = gdrt_task_args(task);
    char name[FLAG_NAME_MAX];
    flag_raise(waiting_flag(flag, name));
    return flag_await(flag) ? GDRT_OK : gdrt_task_fail(task, "%s was never raised", flag);
}

bool await_holding(const char *flag)
{
    char name[FLAG_NAME_MAX];
    return flag_await(waiting_flag(flag, name));
}

void register_common_kinds(void)
{
    gdrt_register("make", make);
    gdrt_register("copy", copy);
    gdrt_register("verify", verify);
    gdrt_register("identify", identify);
    gdrt_register("fail_on_request", fail_on_request);
    gdrt_register("raise_flag", raise_flag);
    gdrt_register("hold", hold);
}

gdrt_future_t *submit_one(gdrt_t *rt, const char *kind, uint32_t where, gdrt_future_t *input,
                          const void *args, size_t args_size)
{
    gdrt_future_t *output;
    gdrt_submit(rt,
                &GDRT_TASK_DESC(.kind = kind, .args = args, .args_size = args_size,
                                .inputs = &input, .n_inputs = input != NULL, .where = where),
                &output);
    return output;
}

gdrt_future_t *submit_make(gdrt_t *rt, uint32_t where, pattern_t pattern, gdrt_memory_t memory)
{
    const make_args_t args = {pattern, memory};
    return submit_one(rt, "make", where, NULL, &args, sizeof args);
}

gdrt_future_t *submit_copy(gdrt_t *rt, uint32_t where, gdrt_future_t *input, gdrt_memory_t memory)
{
    return submit_one(rt, "copy", where, input, &memory, sizeof memory);
}

gdrt_future_t *submit_verify(gdrt_t *rt, uint32_t where, gdrt_future_t *input, pattern_t pattern)
{
    return submit_one(rt, "verify", where, input, &pattern, sizeof pattern);
}

gdrt_future_t *submit_identify(gdrt_t *rt, uint32_t where)
{
    return submit_one(rt, "identify", where, NULL, NULL, 0);
}

gdrt_future_t *submit_fail(gdrt_t *rt, uint32_t where, const char *message)
{
    return submit_one(rt, "fail_on_request", where, NULL, message, strlen(message) + 1);
}

gdrt_future_t *submit_raise(gdrt_t *rt, uint32_t where, gdrt_future_t *after, const char *flag)
{
    return submit_one(rt, "raise_flag", where, after, flag, strlen(flag) + 1);
}

gdrt_future_t *submit_hold(gdrt_t *rt, uint32_t where, const char *flag)
{
    return submit_one(rt, "hold", where, NULL, flag, strlen(flag) + 1);
}

bool finish(gdrt_future_t *future)
{
    const bool ok = gdrt_wait(future, GDRT_FOREVER) == GDRT_OK;
    if (!ok)
        fprintf(stderr, "%s\n", gdrt_last_error());
    gdrt_release(future);
    return ok;
}
