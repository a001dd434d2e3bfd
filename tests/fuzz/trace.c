/* The reader of traces: any text is refused with a reason, or gives facts that are safe in a page.
 */
#include "fuzz.h"

#include "observe/facts.h"
#include "observe/trace.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = fopen(fuzz_write_file("trace", data, size), "re");
    FUZZ_CHECK(file);
    fault_t fault = {0};
    picture_t *picture = trace_read(file, &fault);
    (void)fclose(file);
    if (!picture) {
        FUZZ_CHECK(*fault.text);
        return 0;
    }
    char *facts = facts_dump(facts_of(picture, true));
    FUZZ_CHECK(facts && !strchr(facts, '<'));
    free(facts);
    picture_free(picture);
    return 0;
}

void fuzz_seeds(fuzz_add_seed_fn *add)
{
    static const event_t events[] = {
        {EVENT_JOB, 0, 1, .job = {7, 1740830400, 3, 1, 2, 1}, .texts = {"app"}},
        {EVENT_KIND, 0, 2, .number = 0, .texts = {"<kind>"}},
        {EVENT_MEMBER, 1, 3, .member = {0, 0, 100, 1}, .texts = {"rank 1", "node1", "host"}},
        {EVENT_MEMBER, 2, 4, .member = {1, 0, 101, 1},
         .texts = {"rank 2", "node1", "cuda", "GPU 0"}},
        {EVENT_DEED, 1, 900, .deed = {DEED_TASK, 0, 100, 800, 1, 800, 64, 8, 5, 3}},
        {EVENT_DEED, 2, 1900, .deed = {DEED_TRANSFER, 1, 1000, 800, 1, 800, 4096}},
        {EVENT_DEED, 2, 2900, .deed = {DEED_SPILL, TIER_OF_DISK, 2000, 800, 1, 800, 4096}},
        {EVENT_GAUGE, 2, 3000, .gauge = {.running_time = 50, .host_used = 9, .host_budget = 10}},
        {EVENT_TALLY, 0, 3100, .tally = {0, 4, 1, 1, 800, 800}},
        {EVENT_NOTE, 1, 3200, .number = LOG_LEVEL_WARN, .texts = {"a \"note\"\n"}},
        {EVENT_WAITS, 0, 3300, .waits = {1}, .texts = {"the driver waits\n"}},
        {EVENT_GONE, 0, 3400, .number = 2, .texts = {"killed"}},
        {EVENT_DROPS, 1, 3500, .number = 3},
        {EVENT_END, 0, 3600, .number = 1, .texts = {"lost"}}};
    picture_t *picture = picture_new(1000, false);
    trace_items_t *items = trace_items_new();
    FUZZ_CHECK(picture && items);
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        picture_add(picture, &events[i]);
        trace_items_add(items, picture, &events[i]);
    }
    add(trace_items_text(items)->data, trace_items_text(items)->size);
    trace_items_free(items);
    picture_free(picture);
}
