#include "resumer.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char **words;

uint64_t option(const char *name, uint64_t otherwise)
{
    const size_t length = strlen(name);
    for (char **word = words; *word; word++)
        if (strncmp(*word, name, length) == 0 && (*word)[length] == '=')
            return strtoull(*word + length + 1, NULL, 10);
    return otherwise;
}

void tally(const char *name, uint32_t index)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tally", getenv("GDRT_TEST_FLAGS"));
    FILE *file = fopen(path, "a");
    REQUIRE(file);
    fprintf(file, "%s.%u\n", name, index);
    REQUIRE(fclose(file) == 0);
}

uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        digest = scramble(digest + ((const uint8_t *)bytes)[i]);
    return scramble(digest + size);
}

static int drive_sample(gdrt_t *rt)
{
    return drive_graph(rt) || drive_tables(rt) || drive_state(rt);
}

int main(int argc, char **argv)
{
    static const scenario_t scenarios[] = {
        {"graph", drive_graph},           {"many", drive_many},
        {"unknowable", drive_unknowable}, {"failing", drive_failing},
        {"bad-marks", drive_bad_marks},   {"tables", drive_tables},
        {"state", drive_state},           {"bad-state", drive_bad_state},
        {"sample", drive_sample}};
    words = argv + 1;
    register_task_kinds();
    register_table_kinds();
    register_state_kinds();
    return scenario_main(argc, argv, scenarios, COUNT_OF(scenarios));
}
