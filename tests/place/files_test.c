/* Topology files: what is found in them, and what becomes of those that are of no use. */
#include "node.h"

#include <stdlib.h>
#include <unistd.h>

static const machine_t sample = {.sockets = 2,
                                 .cores = 2,
                                 .threads = 2,
                                 .n_gpus = 2,
                                 .gpu_node = {0, 1},
                                 .nics = {{.name = "mlx5_0", .interface = "ib0"}}};

static bool try_xml(node_t *node, const char *xml, size_t size)
{
    place_topology_t *topology = machine_try_xml(xml, size, &node->fault);
    if (!topology) {
        assert_int_equal(node->fault.status, GDRT_ERR_INVALID);
        return false;
    }
    place_topology_free(node->topology);
    node->topology = topology;
    return true;
}

static void assert_refused(node_t *node, const char *xml, size_t size, const char *why)
{
    assert_false(try_xml(node, xml, size));
    assert_contains(node->fault.text, "/proc/self/fd/");
    assert_contains(node->fault.text, why);
    assert_contains(node->fault.text, "lstopo");
}

/* Frees `text`, and gives it with the first `old` replaced. */
static char *replace(char *text, const char *old, const char *new)
{
    const char *at = strstr(text, old);
    assert_non_null(at);
    const size_t size = strlen(text) + strlen(new) + 1;
    char *changed = calloc(size, 1);
    assert_non_null(changed);
    text_append(changed, size, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old));
    free(text);
    return changed;
}

static void what_cannot_be_read_is_an_error_and_not_this_machine(void **state)
{
    node_t *node = *state;
    static const char *const cases[][2] = {{"/no/such/node.xml", "/no/such/node.xml: No such file"},
                                           {"", "No such file"},
                                           {"/", "Is a directory"},
                                           {"/dev/null", "no <topology>"},
                                           {"/dev/zero", "too large"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_null(place_topology_load(cases[i][0], &node->fault));
        assert_int_equal(node->fault.status, GDRT_ERR_INVALID);
        assert_contains(node->fault.text, cases[i][1]);
    }
}

static void other_kinds_of_file_are_refused(void **state)
{
    static const char *const texts[] = {
        "Machine (8GB total)\n  Package L#0\n",
        "<?xml version=\"1.0\"?>\n<svg></svg>\n",
        "<system version=\"1\"><cpu numaid=\"0\"/></system>\n",
        "<topology version=\"2.0\"></topology>\n",
        "<topology><switch name=\"s0\"/></topology>\n",
        "<topology version=\"2.0\"><object type=\"Machine\"/></topology>\n",
        "<topology version=\"3.\"></topology>"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        assert_refused(*state, texts[i], strlen(texts[i]), "not a usable hwloc topology");
}

static void a_file_that_is_cut_anywhere_is_refused(void **state)
{
    char *xml = machine_xml(&sample);
    const size_t start = (size_t)(strstr(xml, "<object") - xml), end = strlen(xml) - 1;
    for (size_t size = 0; size<end; size += end - size> 40 ? 13 : 1)
        assert_refused(*state, xml, size, size < start ? "topology" : "cut short");
    assert_true(try_xml(*state, xml, end));
    free(xml);
}

static void files_that_contradict_themselves_are_refused(void **state)
{
    static const char *const edits[][2] = {
        {"version=\"2.0\"", "version=\"9.0\""},
        {"type=\"Machine\"", "type=\"Machine\" allowed_cpuset=\"0x0\""},
        {"type=\"Core\"", "type=\"Kore\""},
        {"type=\"PU\" os_index=\"0\"", "type=\"PU\" os_index=\"99999\""},
        {" complete_cpuset=\"0x000000ff\"", ""},
        {"</object>", ""}};
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        char *xml = replace(machine_xml(&sample), edits[i][0], edits[i][1]);
        assert_refused(*state, xml, strlen(xml), "not a usable hwloc topology");
        free(xml);
    }
}

/* Blanks an attribute or a line, or changes a digit. */
static void damage(char *xml, uint64_t *seed)
{
    char *at = xml + random_below(seed, (unsigned)strlen(xml));
    const unsigned how = random_below(seed, 3);
    at += strcspn(at, (const char *[]){" ", "\n", "0123456789"}[how]);
    if (*at && how == 2)
        *at = "0123456789f-"[random_below(seed, 12)];
    else if (*at)
        memset(at + 1, ' ', strcspn(at + 1, how ? "\n" : " />"));
}

static void a_damaged_file_gives_an_error_or_a_sound_plan(void **state)
{
    node_t *node = node_on(state, sample);
    unsigned n_loaded = 0;
    const unsigned n_files = getenv("GDRT_TEST_SANITIZED") ? 30
                             : getenv("GDRT_TEST_LONG")    ? 2000
                                                           : 200;
    for (uint64_t seed = 1, n = 0; n < n_files; n++) {
        char *xml = machine_xml(&sample);
        damage(xml, &seed);
        const bool loaded = try_xml(node, xml, strlen(xml));
        free(xml);
        if (!loaded)
            continue;
        n_loaded++;
        const place_inventory_t *inventory = place_topology_inventory(node->topology);
        node->n_ranks = 0;
        place_request_t *request = node_add_worker(node, "0", inventory->n_gpus);
        request->cpus = inventory->cpus;
        memcpy(request->gpus, inventory->gpus, sizeof request->gpus);
        node_plan(node);
        assert_true(cpus_count(&node->seats[0].cpus) > 0);
        assert_true(cpus_within(&node->seats[0].cpus, &inventory->cpus));
    }
    assert_in_range(n_loaded, 1, n_files - 1);
}

static void the_format_of_hwloc_3_is_read(void **state)
{
    node_t *node = *state;
    char *xml = replace(machine_xml(&sample), "version=\"2.0\"", "version=\"3.0\"");
    xml = replace(xml, "osdev_type=\"3\"", "osdev_type=\"48\"");
    xml = replace(xml, "osdev_type=\"2\"", "osdev_type=\"16\"");
    xml = replace(xml, "</topology>", "<info name=\"Backend\" value=\"Linux\"/>\n</topology>");
    assert_true(try_xml(node, xml, strlen(xml)));
    free(xml);
    strcpy(node_add_worker(node, "0-7", 2)->wishes.interfaces, "ib0");
    node_plan(node);
    assert_string_equal(node->seats[0].nic, "mlx5_0");
}

static void a_named_file_wins_over_hwlocs_variables(void **state)
{
    setenv("HWLOC_XMLFILE", "/no/such/node.xml", 1);
    setenv("HWLOC_SYNTHETIC", "core:3 pu:1", 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    setenv("HWLOC_THISSYSTEM_ALLOWED_RESOURCES", "1", 1);
    node_t *node = node_on(state, (machine_t){.sockets = 2, .cores = 400, .threads = 1});
    unsetenv("HWLOC_XMLFILE");
    unsetenv("HWLOC_SYNTHETIC");
    unsetenv("HWLOC_THISSYSTEM");
    unsetenv("HWLOC_THISSYSTEM_ALLOWED_RESOURCES");
    assert_cpus(place_topology_inventory(node->topology)->cpus, "0-799");
}

static place_topology_t *load_as_this_machine(const char *xml, fault_t *fault)
{
    char path[] = "/tmp/gdrt-topology-XXXXXX";
    const int file = mkstemp(path);
    assert_int_equal(write(file, xml, strlen(xml)), strlen(xml));
    close(file);
    setenv("HWLOC_XMLFILE", path, 1);
    place_topology_t *topology = place_topology_load(NULL, fault);
    unsetenv("HWLOC_XMLFILE");
    unlink(path);
    return topology;
}

static void a_broken_or_foreign_file_for_this_machine_is_blamed(void **state)
{
    node_t *node = *state;
    assert_null(load_as_this_machine("<topology version=\"2.0\"><obj", &node->fault));
    assert_contains(node->fault.text, "HWLOC_XMLFILE: /tmp/gdrt-topology-");

    char *xml = machine_xml(&(machine_t){.sockets = 1, .cores = 512, .threads = 4});
    node->topology = load_as_this_machine(xml, &node->fault);
    free(xml);
    assert_non_null(node->topology);
    node_add_worker(node, "0", 0);
    node_plan(node);
    assert_contains(node->warning, "HWLOC_XMLFILE describes 2048 CPUs");
    node_add_worker(node, "2048", 0);
    assert_false(node_try_plan(node));
    assert_contains(node->fault.text, "another machine's; unset HWLOC_XMLFILE");
}

#define DEVICE(bus, class, ids, entries)                                                           \
    "<object type=\"PCIDev\" pci_busid=\"0000:" bus                                                \
    ":00.0\" pci_type=\"" class " [" ids "] [0000:0000] 00\">" entries "</object>"
#define ENTRY(name, type) "<object type=\"OSDev\" name=\"" name "\" osdev_type=\"" type "\"/>"
#define CONSOLES                                                                                   \
    DEVICE("01", "0300", "1a03:2000", ENTRY("card0", "1"))                                         \
    DEVICE("02", "0300", "102b:0536", "")                                                          \
    DEVICE("03", "0300", "1002:515e", "") DEVICE("00", "0300", "8086:3e92", "")

/* `buses` has those of the GPUs, in order. */
static void assert_gpus(void **state, const char *devices, const char *buses)
{
    const node_t *node =
        node_on(state, (machine_t){.sockets = 1, .cores = 1, .threads = 1, .more_xml = devices});
    const place_inventory_t *inventory = place_topology_inventory(node->topology);
    char actual[64] = "";
    for (uint32_t i = 0; i < inventory->n_gpus; i++)
        text_append(actual, sizeof actual, "%s%.2s", i ? " " : "", inventory->gpus[i].bus_id + 5);
    assert_string_equal(actual, buses);
}

static void consoles_switches_and_fpgas_are_not_gpus(void **state)
{
    assert_gpus(state,
                CONSOLES DEVICE("10", "0680", "10de:1ac2", "")
                    DEVICE("11", "1200", "10ee:5004", ENTRY("opencl0d0", "5")),
                "");
    assert_gpus(
        state, CONSOLES DEVICE("21", "0380", "1002:740c", "") DEVICE("20", "1200", "1002:74a0", ""),
        "20 21");
    assert_gpus(state, CONSOLES DEVICE("30", "0380", "8086:0bd5", ""), "30");
}

static void a_gpu_counts_once_and_in_the_drivers_order(void **state)
{
    assert_gpus(state,
                DEVICE("10", "0302", "10de:15f8",
                       ENTRY("cuda1", "5") ENTRY("nvml0", "1") ENTRY("opencl0d1", "5"))
                    DEVICE("11", "0302", "10de:15f8", ENTRY("cuda0", "5") ENTRY("nvml1", "1")),
                "11 10");
}

static void a_card_for_the_screen_is_left_out_but_a_hidden_gpu_is_not(void **state)
{
    assert_gpus(state,
                DEVICE("10", "0300", "10de:107d", "")
                    DEVICE("11", "0300", "10de:2230", ENTRY("cuda0", "5"))
                        DEVICE("12", "0300", "10de:2230", "") DEVICE("13", "0300", "1002:6798", ""),
                "11 12");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NODE_TEST(what_cannot_be_read_is_an_error_and_not_this_machine),
        NODE_TEST(other_kinds_of_file_are_refused),
        NODE_TEST(a_file_that_is_cut_anywhere_is_refused),
        NODE_TEST(files_that_contradict_themselves_are_refused),
        NODE_TEST(a_damaged_file_gives_an_error_or_a_sound_plan),
        NODE_TEST(the_format_of_hwloc_3_is_read),
        NODE_TEST(a_named_file_wins_over_hwlocs_variables),
        NODE_TEST(a_broken_or_foreign_file_for_this_machine_is_blamed),
        NODE_TEST(consoles_switches_and_fpgas_are_not_gpus),
        NODE_TEST(a_gpu_counts_once_and_in_the_drivers_order),
        NODE_TEST(a_card_for_the_screen_is_left_out_but_a_hidden_gpu_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
