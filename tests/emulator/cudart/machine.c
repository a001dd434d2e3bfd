#include "machine.h"

#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { UUID_TEXT_SIZE = sizeof "GPU-00000000-0000-0000-0000-000000000000" };

static machine_t the_machine;

static long read_number(const char *name, long fallback, long greatest)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return fallback;
    char *end = NULL;
    long value = strtol(text, &end, 10);
    if (*end || value < 0 || value > greatest)
        die("%s=%s, but it must be a number from 0 to %ld", name, text, greatest);
    return value;
}

static void set_address(card_t *card, unsigned domain, unsigned bus, unsigned slot)
{
    card->domain = domain & 0xffff;
    card->bus = bus & 0xff;
    card->slot = slot & 0x1f;
    snprintf(card->bus_id, sizeof card->bus_id, "%04X:%02X:%02X.0", card->domain, card->bus,
             card->slot);
}

bool card_parse_bus_id(card_t *card, const char *text)
{
    static const char separators[] = "::.";
    unsigned fields[3];
    for (int i = 0; i < 3; i++) {
        char *end = NULL;
        fields[i] = (unsigned)strtoul(text, &end, 16);
        if (end == text || *end != separators[i])
            return false;
        text = end + 1;
    }
    set_address(card, fields[0], fields[1], fields[2]);
    return true;
}

/* It starts with the card's index, which tests can predict, and differs between hosts. */
static void make_uuid(card_t *card, int index)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    uint64_t hash = hash_bytes(HASH_START, host, strlen(host));
    card->uuid[3] = (uint8_t)index;
    memcpy(card->uuid + 8, &hash, sizeof hash);
}

static void install_cards(card_t *cards, int count)
{
    const char *bus_ids = getenv("CUDA_EMULATOR_BUS_IDS");
    const char *next = bus_ids;
    for (int i = 0; i < count; i++) {
        make_uuid(&cards[i], i);
        set_address(&cards[i], 0, 0x0a + 0x10 * (unsigned)i, 0);
        if (!bus_ids)
            continue;
        if (!card_parse_bus_id(&cards[i], next))
            die("CUDA_EMULATOR_BUS_IDS=%s does not list %d ids like 0000:03:00.0", bus_ids, count);
        next += strcspn(next, ",");
        next += *next == ',';
    }
}

static bool uuid_starts_with(const card_t *card, const char *prefix)
{
    char text[UUID_TEXT_SIZE] = "GPU";
    char *end = text + strlen(text);
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += sprintf(end, "%s%02x", starts_group ? "-" : "", card->uuid[i]);
    }
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

/* By index, or by enough of a UUID to tell it from the others; -1 if there is no such card. */
static int find_card(const card_t *cards, int count, const char *name)
{
    char *end = NULL;
    long index = strtol(name, &end, 10);
    if (end != name)
        return index >= 0 && index < count ? (int)index : -1;
    int found = -1;
    int matches = 0;
    for (int i = 0; i < count && strncmp(name, "GPU-", 4) == 0; i++)
        if (uuid_starts_with(&cards[i], name)) {
            found = i;
            matches++;
        }
    return matches == 1 ? found : -1;
}

/* As in CUDA, the first entry that names no card ends the list. */
static void choose_visible(const card_t *cards, int count, const char *list)
{
    char *copy = format_text("%s", list);
    char *rest = copy;
    unsigned chosen = 0;
    for (const char *name; (name = strsep(&rest, ","));) {
        int index = find_card(cards, count, name);
        if (index < 0)
            break;
        if (chosen & (1U << index)) {
            the_machine.error = cudaErrorInvalidDevice;
            break;
        }
        chosen |= 1U << index;
        the_machine.visible[the_machine.n_visible++] = cards[index];
    }
    free(copy);
}

static void read_environment(void)
{
    card_t cards[MAX_GPUS] = {0};
    int count = (int)read_number("CUDA_EMULATOR_DEVICES", 1, MAX_GPUS);
    install_cards(cards, count);
    the_machine.memory_bytes = (size_t)read_number("CUDA_EMULATOR_MEMORY_MB", 4096, MAX_MEMORY_MB)
                               << 20;
    the_machine.seed = (uint64_t)read_number("CUDA_EMULATOR_SEED", 0, INT64_MAX);

    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible) {
        choose_visible(cards, count, visible);
    } else {
        memcpy(the_machine.visible, cards, sizeof cards);
        the_machine.n_visible = count;
    }
    if (the_machine.n_visible == 0)
        the_machine.error = cudaErrorNoDevice;

    const char *failure = getenv("CUDA_EMULATOR_FAIL");
    if (failure && strcmp(failure, "init") == 0)
        the_machine.error = cudaErrorInsufficientDriver;
    else if (failure && strcmp(failure, "overlap") == 0)
        the_machine.refuses_overlap = true;
    else if (failure && *failure)
        die("CUDA_EMULATOR_FAIL=%s, but the failures on offer are init and overlap", failure);
}

const machine_t *machine(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return &the_machine;
}
