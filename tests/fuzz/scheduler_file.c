/* The scheduler file's decoder: any text is refused with a reason, or survives a round trip. */
#include "fuzz.h"

#include "runtime/scheduler_file.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static scheduler_file_t file, again;
    static char text[SCHEDULER_FILE_MAX];
    fault_t fault = {0};
    if (scheduler_file_decode(data, size, &file, &fault) != SCHEDULER_FILE_SOUND) {
        FUZZ_CHECK(fault.status == GDRT_ERR_INVALID && *fault.text);
        return 0;
    }
    FUZZ_CHECK(file.address_size && file.address_size <= sizeof file.address);
    FUZZ_CHECK(scheduler_file_has_heading(data, size));
    FUZZ_CHECK(!strchr(scheduler_file_origin(&file).text, '\n'));
    const size_t encoded = scheduler_file_encode(&file, text);
    FUZZ_CHECK(scheduler_file_decode(text, encoded, &again, &fault) == SCHEDULER_FILE_SOUND);
    FUZZ_CHECK(memcmp((const char *)&file, (const char *)&again, sizeof file) == 0);
    return 0;
}

void fuzz_seeds(fuzz_add_seed_fn *add)
{
    static const char dasks[] = "{\"type\": \"Scheduler\", \"address\": \"tcp://127.0.0.1:8786\"}";
    static char text[SCHEDULER_FILE_MAX];
    static scheduler_file_t file = {.protocol = 1, .job_id = 0x0123456789abcdef, .token = {7, 9}};
    file.address_size = 1;
    add(text, scheduler_file_encode(&file, text));
    strcpy(file.host, "node1");
    strcpy(file.batch_job, "4711");
    file.pid = 4242;
    file.started = 1740830400;
    file.address_size = 120;
    add(text, scheduler_file_encode(&file, text));
    add(dasks, strlen(dasks));
}
