#include "cli/plan/visible.h"

#include "base/memory.h"
#include "runtime/gpus.h"

#include <ctype.h>
#include <strings.h>

enum { ENTRY_SIZE = 128, NO_SUCH_GPU = -1 };

typedef struct reading {
    const place_inventory_t *node;
    place_request_t *request;
    uint32_t n_slices;
} reading_t;

/* The start of a UUID will do, if only one GPU has it. */
static int find_by_uuid(const place_inventory_t *node, const char *start, size_t length)
{
    int found = NO_SUCH_GPU, n_found = 0;
    for (uint32_t i = 0; i < node->n_gpus; i++) {
        char text[ENTRY_SIZE] = "";
        for (unsigned byte = 0; byte < sizeof node->gpus[i].uuid; byte++)
            text_append(text, sizeof text, "%s%02x",
                        byte >= 4 && byte <= 10 && byte % 2 == 0 ? "-" : "",
                        node->gpus[i].uuid[byte]);
        if (place_gpu_has_uuid(&node->gpus[i]) && strncasecmp(text, start, length) == 0) {
            found = (int)i;
            n_found++;
        }
    }
    return n_found == 1 ? found : NO_SUCH_GPU;
}

static int find_by_ordinal(const place_inventory_t *node, const char *entry)
{
    char *end;
    const long ordinal = strtol(entry, &end, 10);
    return end != entry && ordinal >= 0 && ordinal < node->n_gpus ? (int)ordinal : NO_SUCH_GPU;
}

/* "MIG-GPU-<the card's UUID>/1/0" names its card. "MIG-<its own UUID>" does not. */
static bool find_card(const place_inventory_t *node, const char *entry, int *card, fault_t *fault)
{
    const bool is_slice = text_starts_with(entry, "MIG-");
    const char *name = is_slice ? entry + strlen("MIG-") : entry;
    const bool names_card = text_starts_with(name, "GPU-");
    if (!is_slice && !names_card) {
        *card = find_by_ordinal(node, entry);
        return true;
    }
    name += names_card ? strlen("GPU-") : 0;
    *card = find_by_uuid(node, name, strcspn(name, "/"));
    const bool can_tell = node->n_gpus == 0 || (names_card && place_gpu_has_uuid(&node->gpus[0]));
    if (*card != NO_SUCH_GPU || can_tell)
        return true;
    *card = 0;
    return node->n_gpus == 1 ||
           FAIL(fault, GDRT_ERR_INVALID,
                "CUDA_VISIBLE_DEVICES names %s, but the topology does not record %s; name the GPUs "
                "by number, or run `gdrt plan` on the node itself, where the driver knows",
                entry, names_card ? "its GPUs' UUIDs" : "which GPU a MIG slice is on");
}

/* The planner tells the slices of a card apart by UUID, and needs only that they differ. */
static void name_slice(place_gpu_t *gpu, const char *entry)
{
    const char *slash = strchr(entry, '/');
    const char *own_part = slash ? slash : entry + strlen("MIG-");
    for (size_t i = 0; own_part[i]; i++) {
        uint8_t *byte = &gpu->uuid[i % sizeof gpu->uuid];
        *byte = (uint8_t)(*byte * 31 + own_part[i]);
    }
}

static bool add_gpu(reading_t *reading, const char *entry, int card, fault_t *fault)
{
    place_request_t *request = reading->request;
    place_gpu_t gpu = reading->node->gpus[card];
    if (text_starts_with(entry, "MIG-")) {
        name_slice(&gpu, entry);
        reading->n_slices++;
    }
    for (uint32_t i = 0; i < request->n_gpus; i++)
        if (memcmp(&request->gpus[i], &gpu, sizeof gpu) == 0)
            return FAIL(fault, GDRT_ERR_INVALID,
                        "CUDA_VISIBLE_DEVICES names GPU %s twice, which CUDA refuses; name it "
                        "once, and set GDRT_WORKERS_PER_GPU to share it",
                        entry);
    if (request->n_gpus == PLACE_MAX_GPUS)
        return FAIL(fault, GDRT_ERR_INVALID, "list at most %d GPUs in CUDA_VISIBLE_DEVICES",
                    PLACE_MAX_GPUS);
    request->gpus[request->n_gpus++] = gpu;
    return true;
}

static void take_entry(const char **list, char entry[ENTRY_SIZE])
{
    while (isspace((unsigned char)**list))
        ++*list;
    size_t length = strcspn(*list, ",");
    const char *start = *list;
    *list += length + (start[length] == ',');
    while (length && isspace((unsigned char)start[length - 1]))
        length--;
    *entry = '\0';
    text_append(entry, ENTRY_SIZE, "%.*s", (int)length, start);
}

static bool end_early(const reading_t *reading, const char *list, const char *entry,
                      remarks_t *warnings, fault_t *fault)
{
    const uint32_t n_installed = reading->node->n_gpus;
    if (!reading->request->n_gpus)
        return FAIL(fault, GDRT_ERR_INVALID,
                    "CUDA_VISIBLE_DEVICES=%.200s leaves no GPU, since '%s' is not one of the "
                    "topology's %u; change or unset it, or set GDRT_DEVICE=host to run on CPUs",
                    list, entry, n_installed);
    if (strcmp(entry, "-1") != 0) /* the customary way to end it on purpose */
        remarks_add(warnings,
                    "CUDA_VISIBLE_DEVICES=%.200s ends at '%s', which is not one of the topology's "
                    "%u GPUs; CUDA ignores it and all that follows, so remove it",
                    list, entry, n_installed);
    return true;
}

bool visible_choose(const place_inventory_t *node, const char *list, place_request_t *request,
                    remarks_t *warnings, fault_t *fault)
{
    reading_t reading = {.node = node, .request = request};
    request->n_gpus = 0;
    if (gpus_are_hidden_by(list))
        return true;
    for (const char *rest = list; !text_is_word(rest, "");) {
        char entry[ENTRY_SIZE];
        int card;
        take_entry(&rest, entry);
        if (!find_card(node, entry, &card, fault))
            return false;
        if (card == NO_SUCH_GPU)
            return end_early(&reading, list, entry, warnings, fault);
        if (!add_gpu(&reading, entry, card, fault))
            return false;
    }
    if (reading.n_slices > 1)
        remarks_add(warnings,
                    "CUDA_VISIBLE_DEVICES names %u MIG slices, but older drivers show a process "
                    "only the first; with those, give each rank its own",
                    reading.n_slices);
    return true;
}
