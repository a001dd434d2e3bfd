/* The stand-in for a CUDA-aware UCX moves device memory, and each of its checks fires. */
#include "harness.h"
#include "probes.h"

#include <pthread.h>
#include <stdlib.h>
#include <ucp/api/ucp.h>

enum { MESSAGE_ID = 1, COUNT = 5000, SIZE = COUNT * sizeof(int) };

/* One worker, which sends to itself. */
static ucp_context_h context;
static ucp_worker_h worker;
static ucp_ep_h endpoint;
static void *announced;
static int unfinished;

static ucs_status_t on_message(void *argument, const void *header, size_t header_length, void *data,
                               size_t length, const ucp_am_recv_param_t *param)
{
    (void)argument, (void)header, (void)header_length;
    assert_true(length > 0 && (param->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV));
    announced = data;
    return UCS_INPROGRESS;
}

static void connect_to_self(void)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_AM};
    assert_int_equal(ucp_init(&params, NULL, &context), UCS_OK);
    assert_int_equal(ucp_worker_create(context, &(ucp_worker_params_t){0}, &worker), UCS_OK);
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB,
        .id = MESSAGE_ID,
        .cb = on_message,
    };
    assert_int_equal(ucp_worker_set_am_recv_handler(worker, &handler), UCS_OK);
    ucp_worker_attr_t self = {.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    assert_int_equal(ucp_worker_query(worker, &self), UCS_OK);
    ucp_ep_params_t to = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = self.address};
    assert_int_equal(ucp_ep_create(worker, &to, &endpoint), UCS_OK);
}

static void on_sent(void *request, ucs_status_t status, void *counter)
{
    assert_int_equal(status, UCS_OK);
    --*(int *)counter;
    ucp_request_free(request);
}

static void on_received(void *request, ucs_status_t status, size_t length, void *counter)
{
    assert_int_equal(length, SIZE);
    on_sent(request, status, counter);
}

static ucp_request_param_t request_param(ucs_memory_type_t type)
{
    return (ucp_request_param_t){
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA |
                        (type == UCS_MEMORY_TYPE_UNKNOWN ? 0 : UCP_OP_ATTR_FIELD_MEMORY_TYPE),
        .user_data = &unfinished,
        .memory_type = type,
    };
}

static void track(ucs_status_ptr_t request)
{
    assert_false(UCS_PTR_IS_ERR(request));
    unfinished += request != NULL;
}

static void start_send(const int *words, ucs_memory_type_t type)
{
    if (!endpoint)
        connect_to_self();
    ucp_request_param_t param = request_param(type);
    param.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    param.flags = UCP_AM_SEND_FLAG_RNDV;
    param.cb.send = on_sent;
    announced = NULL;
    track(ucp_am_send_nbx(endpoint, MESSAGE_ID, NULL, 0, words, SIZE, &param));
}

static void receive(int *words, ucs_memory_type_t type)
{
    while (!announced)
        ucp_worker_progress(worker);
    ucp_request_param_t param = request_param(type);
    param.cb.recv_am = on_received;
    track(ucp_am_recv_data_nbx(worker, announced, words, SIZE, &param));
    while (unfinished)
        ucp_worker_progress(worker);
}

static void move(int *to, const int *from)
{
    start_send(from, UCS_MEMORY_TYPE_CUDA);
    receive(to, UCS_MEMORY_TYPE_CUDA);
}

PASSES(cuda_memory_is_offered_without_a_cuda_call)
{
    static int from[COUNT] = {7};
    static int to[COUNT];
    char *folder = make_folder();
    setenv("CUDA_EMULATOR_CALL_LOG", folder, 1);
    start_send(from, UCS_MEMORY_TYPE_HOST);
    receive(to, UCS_MEMORY_TYPE_UNKNOWN);
    assert_int_equal(to[0], 7);
    ucp_context_attr_t attributes = {.field_mask = UCP_ATTR_FIELD_MEMORY_TYPES};
    assert_int_equal(ucp_context_query(context, &attributes), UCS_OK);
    assert_true(attributes.memory_types & UCS_BIT(UCS_MEMORY_TYPE_CUDA));
    assert_int_equal(count_files(folder, "*"), 0);
    remove_folder(folder);
}

PASSES(device_memory_moves_and_is_counted)
{
    static int host[COUNT];
    char *folder = make_folder();
    setenv("CUDA_EMULATOR_CALL_LOG", folder, 1);
    setenv("PMIX_RANK", "1", 1);
    int *from = device_words(COUNT);
    int *to = device_words(COUNT);
    launch_fill(from, COUNT, 7, NULL);
    assert_cuda(cudaDeviceSynchronize());
    move(to, from);
    start_send(to, UCS_MEMORY_TYPE_CUDA);
    receive(host, UCS_MEMORY_TYPE_HOST);
    assert_int_equal(host[COUNT - 1], 7);
    assert_call_log("rank 1\ncontext 0000:0A:00.0\ndevice_sends 2\ndevice_receives 1\n");
    remove_folder(folder);
}

/* The neighbours share an allocation, and even a granule, with what is sent. */
PASSES(work_that_does_not_disturb_a_transfer_is_allowed)
{
    int *before = device_words(4 * COUNT);
    int *sent = before + COUNT;
    int *after = sent + COUNT;
    int *received = after + COUNT;
    launch_fill(before, COUNT, 1, NULL);
    launch_copy(after, sent, COUNT, NULL);
    assert_cuda(cudaMemsetAsync(after, 0, SIZE, NULL));
    start_send(sent, UCS_MEMORY_TYPE_CUDA);
    assert_cuda(cudaDeviceSynchronize());
    launch_fill(before, COUNT, 2, independent_stream());
    receive(received, UCS_MEMORY_TYPE_CUDA);
    launch_fill(sent, 3 * COUNT, 3, NULL);
    assert_cuda(cudaDeviceSynchronize());
    assert_int_equal(read_word(received), 3);
}

ABORTS(device_memory_without_its_type, "is device memory, but its memory type does not say CUDA")
{
    start_send(device_words(COUNT), UCS_MEMORY_TYPE_UNKNOWN);
}

ABORTS(host_memory_with_the_cuda_type, "is host memory, but its memory type says CUDA")
{
    start_send(device_words(COUNT), UCS_MEMORY_TYPE_CUDA);
    receive(pinned_words(COUNT), UCS_MEMORY_TYPE_CUDA);
}

ABORTS(a_range_past_its_allocation, "not inside a live allocation")
{
    move(device_words(COUNT - 1), device_words(COUNT));
}

ABORTS(another_current_device, "moves memory of device 0, but its thread's current device is 1")
{
    int *words = device_words(COUNT);
    assert_cuda(cudaSetDevice(1));
    start_send(words, UCS_MEMORY_TYPE_CUDA);
}

static void *progress(void *unused)
{
    ucp_worker_progress(worker);
    return unused;
}

ABORTS(progress_on_a_thread_without_a_device,
       "ucp_worker_progress moves memory of device 0, but its thread has no current device")
{
    pthread_t thread;
    start_send(device_words(COUNT), UCS_MEMORY_TYPE_CUDA);
    assert_int_equal(pthread_create(&thread, NULL, progress, NULL), 0);
    pthread_join(thread, NULL);
}

ABORTS(a_send_before_its_copy, "not ready for their send: a copy")
{
    int *words = device_words(COUNT);
    assert_cuda(cudaMemcpyAsync(words + COUNT - 1, pinned_words(1), 4, cudaMemcpyDefault, NULL));
    start_send(words, UCS_MEMORY_TYPE_CUDA);
}

ABORTS(a_send_before_its_kernel, "not ready for their send")
{
    int *words = device_words(COUNT);
    launch_fill(words + COUNT / 2, 1, 7, NULL);
    move(device_words(COUNT), words);
    cudaDeviceSynchronize();
}

ABORTS(a_receive_over_what_a_kernel_has_yet_to_read, "not ready for their receive")
{
    int *words = device_words(COUNT);
    launch_copy(device_words(1), words, 1, NULL);
    move(words, device_words(COUNT));
    cudaDeviceSynchronize();
}

ABORTS(a_write_during_a_send, "during their send")
{
    int *words = device_words(COUNT);
    start_send(words, UCS_MEMORY_TYPE_CUDA);
    launch_fill(words, 1, 7, NULL);
    cudaDeviceSynchronize();
}

ABORTS(a_free_during_a_send, "freed during their send")
{
    int *words = device_words(COUNT);
    start_send(words, UCS_MEMORY_TYPE_CUDA);
    cudaFree(words);
}

PASSES(destroying_a_worker_ends_its_transfers)
{
    int *words = device_words(COUNT);
    start_send(words, UCS_MEMORY_TYPE_CUDA);
    ucp_worker_destroy(worker);
    assert_cuda(cudaFree(words));
}

PASSES(a_pool_can_be_registered)
{
    connect_to_self();
    ucp_mem_map_params_t pool = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
        .address = device_words(COUNT),
        .length = SIZE,
        .memory_type = UCS_MEMORY_TYPE_CUDA,
    };
    ucp_mem_h handle = NULL;
    assert_int_equal(ucp_mem_map(context, &pool, &handle), UCS_OK);
    assert_int_equal(ucp_mem_unmap(context, handle), UCS_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cuda_memory_is_offered_without_a_cuda_call),
        cmocka_unit_test(device_memory_moves_and_is_counted),
        cmocka_unit_test(work_that_does_not_disturb_a_transfer_is_allowed),
        cmocka_unit_test(device_memory_without_its_type),
        cmocka_unit_test(host_memory_with_the_cuda_type),
        cmocka_unit_test(a_range_past_its_allocation),
        cmocka_unit_test(another_current_device),
        cmocka_unit_test(progress_on_a_thread_without_a_device),
        cmocka_unit_test(a_send_before_its_copy),
        cmocka_unit_test(a_send_before_its_kernel),
        cmocka_unit_test(a_receive_over_what_a_kernel_has_yet_to_read),
        cmocka_unit_test(a_write_during_a_send),
        cmocka_unit_test(a_free_during_a_send),
        cmocka_unit_test(destroying_a_worker_ends_its_transfers),
        cmocka_unit_test(a_pool_can_be_registered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
