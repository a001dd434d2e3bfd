/* Preloaded in front of a UCX without CUDA, this makes it pass for one with. It checks what such a
 * UCX would need of its caller, then hands the real one the host's view of the device memory. */
#include "transfer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

/* A device transfer that UCX has not finished. */
typedef struct pending {
    struct pending *next;
    ucp_worker_h worker;
    transfer_t transfer;
    ucp_request_param_t callers;
} pending_t;

typedef struct endpoint {
    struct endpoint *next;
    ucp_ep_h handle;
    ucp_worker_h worker;
} endpoint_t;

static struct {
    __typeof__(ucp_context_query) *context_query;
    __typeof__(ucp_ep_create) *ep_create;
    __typeof__(ucp_am_send_nbx) *am_send_nbx;
    __typeof__(ucp_am_recv_data_nbx) *am_recv_data_nbx;
    __typeof__(ucp_worker_progress) *worker_progress;
    __typeof__(ucp_worker_destroy) *worker_destroy;
    __typeof__(ucp_mem_map) *mem_map;
} real;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pending_t *pendings;
static endpoint_t *endpoints;

__attribute__((format(printf, 1, 2))) static _Noreturn void refuse(const char *format, ...)
{
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "cuda-emulator: %s\n", line);
    abort();
}

static void *allocate(size_t size)
{
    void *block = calloc(1, size);
    if (!block)
        refuse("no host memory for %zu bytes", size);
    return block;
}

/* By soname, since RTLD_NEXT does not see a UCX that came in with a plug-in. */
static void find_real(void *function_pointer, const char *name)
{
    void *library = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        refuse("cannot find the real %s in libucp.so.0", name);
    memcpy(function_pointer, &function, sizeof function);
}

static void find_all_real(void)
{
    find_real(&real.context_query, "ucp_context_query");
    find_real(&real.ep_create, "ucp_ep_create");
    find_real(&real.am_send_nbx, "ucp_am_send_nbx");
    find_real(&real.am_recv_data_nbx, "ucp_am_recv_data_nbx");
    find_real(&real.worker_progress, "ucp_worker_progress");
    find_real(&real.worker_destroy, "ucp_worker_destroy");
    find_real(&real.mem_map, "ucp_mem_map");
}

static void need_real(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_all_real);
}

ucs_status_t ucp_context_query(ucp_context_h context_p, ucp_context_attr_t *attr)
{
    need_real();
    ucs_status_t status = real.context_query(context_p, attr);
    if (status == UCS_OK && (attr->field_mask & UCP_ATTR_FIELD_MEMORY_TYPES))
        attr->memory_types |= UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    return status;
}

/* UCX does not say which worker an endpoint has, so that is noted here. Handles get reused. */
ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *params, ucp_ep_h *ep_p)
{
    need_real();
    ucs_status_t status = real.ep_create(worker, params, ep_p);
    if (status != UCS_OK)
        return status;
    pthread_mutex_lock(&lock);
    endpoint_t **link = &endpoints;
    while (*link && (*link)->handle != *ep_p)
        link = &(*link)->next;
    if (!*link)
        *link = allocate(sizeof **link);
    (*link)->handle = *ep_p;
    (*link)->worker = worker;
    pthread_mutex_unlock(&lock);
    return UCS_OK;
}

/* NULL for an endpoint that UCX made itself, to reply on. */
static ucp_worker_h worker_of(ucp_ep_h handle)
{
    pthread_mutex_lock(&lock);
    const endpoint_t *endpoint = endpoints;
    while (endpoint && endpoint->handle != handle)
        endpoint = endpoint->next;
    ucp_worker_h worker = endpoint ? endpoint->worker : NULL;
    pthread_mutex_unlock(&lock);
    return worker;
}

static bool has(const ucp_request_param_t *param, uint32_t field)
{
    return (param->op_attr_mask & field) != 0;
}

/* Refuses a wrong memory type, and returns whether the buffer is device memory. */
static bool check_memory_type(const void *buffer, bool said_cuda, const char *caller)
{
    bool is_device = emulator_device_of(buffer) >= 0;
    if (is_device && !said_cuda)
        refuse("%s: %p is device memory, but its memory type does not say CUDA", caller, buffer);
    if (!is_device && said_cuda)
        refuse("%s: %p is host memory, but its memory type says CUDA", caller, buffer);
    return is_device;
}

static bool moves_device_memory(const void *buffer, size_t count, const ucp_request_param_t *param,
                                const char *caller)
{
    bool said_cuda =
        has(param, UCP_OP_ATTR_FIELD_MEMORY_TYPE) && param->memory_type == UCS_MEMORY_TYPE_CUDA;
    if (count == 0 || !check_memory_type(buffer, said_cuda, caller))
        return false;
    if (has(param, UCP_OP_ATTR_FIELD_DATATYPE) && param->datatype != ucp_dt_make_contig(1))
        refuse("%s: only contiguous bytes of device memory are modelled", caller);
    if (!has(param, UCP_OP_ATTR_FIELD_CALLBACK))
        refuse("%s: only transfers of device memory that have a callback are modelled", caller);
    return true;
}

static pending_t *begin(ucp_worker_h worker, transfer_t transfer, const ucp_request_param_t *param)
{
    pending_t *pending = allocate(sizeof *pending);
    pthread_mutex_lock(&lock);
    *pending = (pending_t){pendings, worker, transfer, *param};
    pendings = pending;
    pthread_mutex_unlock(&lock);
    return pending;
}

/* Returns the caller's parameters, with user_data NULL if none was given. */
static ucp_request_param_t finish(pending_t *pending)
{
    pthread_mutex_lock(&lock);
    pending_t **link = &pendings;
    while (*link != pending)
        link = &(*link)->next;
    *link = pending->next;
    pthread_mutex_unlock(&lock);

    emulator_transfer_end(&pending->transfer);
    ucp_request_param_t callers = pending->callers;
    if (!has(&callers, UCP_OP_ATTR_FIELD_USER_DATA))
        callers.user_data = NULL;
    free(pending);
    return callers;
}

static ucp_request_param_t for_real_ucx(pending_t *pending)
{
    ucp_request_param_t param = pending->callers;
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_USER_DATA;
    param.user_data = pending;
    param.memory_type = UCS_MEMORY_TYPE_HOST;
    return param;
}

static void on_sent(void *request, ucs_status_t status, void *pending)
{
    ucp_request_param_t callers = finish(pending);
    callers.cb.send(request, status, callers.user_data);
}

static void on_received(void *request, ucs_status_t status, size_t length, void *pending)
{
    ucp_request_param_t callers = finish(pending);
    callers.cb.recv_am(request, status, length, callers.user_data);
}

ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header, size_t header_length,
                                 const void *buffer, size_t count, const ucp_request_param_t *param)
{
    need_real();
    if (header_length > 0 && emulator_device_of(header) >= 0)
        refuse("%s: the header is in device memory", __func__);
    if (!moves_device_memory(buffer, count, param, __func__))
        return real.am_send_nbx(ep, id, header, header_length, buffer, count, param);

    transfer_t transfer = emulator_transfer_begin(buffer, count, false, __func__);
    pending_t *pending = begin(worker_of(ep), transfer, param);
    ucp_request_param_t ours = for_real_ucx(pending);
    ours.cb.send = on_sent;
    void *request = real.am_send_nbx(ep, id, header, header_length, transfer.bytes, count, &ours);
    if (!UCS_PTR_IS_PTR(request))
        finish(pending);
    return request;
}

ucs_status_ptr_t ucp_am_recv_data_nbx(ucp_worker_h worker, void *data_desc, void *buffer,
                                      size_t count, const ucp_request_param_t *param)
{
    need_real();
    if (!moves_device_memory(buffer, count, param, __func__))
        return real.am_recv_data_nbx(worker, data_desc, buffer, count, param);

    transfer_t transfer = emulator_transfer_begin(buffer, count, true, __func__);
    pending_t *pending = begin(worker, transfer, param);
    ucp_request_param_t ours = for_real_ucx(pending);
    ours.cb.recv_am = on_received;
    void *request = real.am_recv_data_nbx(worker, data_desc, transfer.bytes, count, &ours);
    if (!UCS_PTR_IS_PTR(request))
        finish(pending);
    return request;
}

unsigned ucp_worker_progress(ucp_worker_h worker)
{
    need_real();
    pthread_mutex_lock(&lock);
    for (const pending_t *pending = pendings; pending; pending = pending->next)
        if (pending->worker == worker)
            emulator_require_current(pending->transfer.device, __func__);
    pthread_mutex_unlock(&lock);
    return real.worker_progress(worker);
}

static pending_t *any_pending_on(ucp_worker_h worker)
{
    pthread_mutex_lock(&lock);
    pending_t *pending = pendings;
    while (pending && pending->worker != worker)
        pending = pending->next;
    pthread_mutex_unlock(&lock);
    return pending;
}

/* Transfers that were abandoned get no callback, but their memory is free again. */
void ucp_worker_destroy(ucp_worker_h worker)
{
    need_real();
    real.worker_destroy(worker);
    for (pending_t *pending; (pending = any_pending_on(worker));)
        finish(pending);
}

ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                         ucp_mem_h *memh_p)
{
    need_real();
    bool said_cuda = (params->field_mask & UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE) &&
                     params->memory_type == UCS_MEMORY_TYPE_CUDA;
    void *address = params->field_mask & UCP_MEM_MAP_PARAM_FIELD_ADDRESS ? params->address : NULL;
    if (!check_memory_type(address, said_cuda, __func__))
        return real.mem_map(context, params, memh_p);

    ucp_mem_map_params_t ours = *params;
    ours.address = emulator_reach(address, params->length, __func__);
    ours.memory_type = UCS_MEMORY_TYPE_HOST;
    return real.mem_map(context, &ours, memh_p);
}
