/* The NIC that a running job gets, in a network namespace with made-up interfaces. */
#include "base/links.h"
#include "node.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NO_NAMESPACE = 77 };

static const char *program;

/* `add NAME NETWORK` makes an interface that is up. Its peer is called after it. */
static const char prologue[] =
    "add() { ip link add $1 type veth peer name $1p && ip link set $1p up && "
    "ip addr add 10.0.$2.1/24 dev $1 && ip link set $1 up; }\n"
    "mount -t sysfs sysfs /sys && ip link set lo up && ip link add docker0 type bridge && "
    "add probe 9 && ip addr flush dev probe && ip link set probe master docker0 && "
    "ip addr add 10.0.8.1/24 dev docker0 && ip link set docker0 up || exit 77\n"
    "set -e\n";

/* The kernel reports a change of carrier up to a second late. */
static const char epilogue[] =
    "\nfor try in $(seq 100); do \"$0\" \"$1\" && exit; sleep 0.1; done; exit 1";

/* These two run in the namespace. */
static bool sees_bridge(void)
{
    size_t count, n_internal = 0;
    link_t *links;
    fault_t fault;
    if (!links_list(&links, &count, &fault))
        abort();
    for (size_t i = 0; i < count; i++)
        n_internal += links[i].is_internal;
    free(links);
    return n_internal == 2; /* with loopback */
}

static bool gets_nic(const char *expected)
{
    fault_t fault;
    place_request_t request = {.works = true};
    place_seat_t seat = {0};
    place_report_t report;
    place_topology_t *topology = place_topology_load(NULL, &fault);
    const bool ok = topology && cpus_read_mask(0, &request.cpus) &&
                    place_plan(topology, &request, 1, &seat, &report, &fault);
    place_topology_free(topology);
    if (ok && strcmp(seat.nic, expected) == 0)
        return true;
    fprintf(stderr, "wanted \"%s\", got \"%s\"\n", expected, ok ? seat.nic : fault.text);
    return false;
}

static void assert_nic(const char *commands, const char *expected)
{
    if (access("/sys/class/infiniband", F_OK) == 0) {
        print_message("this machine's RDMA cards would show in a namespace too\n");
        skip();
    }
    char script[1024] = "";
    text_append(script, sizeof script, "%s%s%s", prologue, commands, epilogue);
    const pid_t child = fork();
    if (child == 0) {
        if (unshare(CLONE_NEWNET) == 0)
            execlp("unshare", "unshare", "--mount", "sh", "-c", script, program, expected, NULL);
        _exit(NO_NAMESPACE);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == NO_NAMESPACE) {
        print_message("making interfaces in a network namespace needs root and iproute2\n");
        skip();
    }
    assert_int_equal(status, 0);
}

static void a_bridge_is_known_whatever_its_name(void **state)
{
    (void)state;
    assert_nic("ip link set docker0 down; ip link set docker0 name a0; ip link set a0 up\n"
               "add eth0 1",
               "eth0");
}

static void a_fabric_is_preferred(void **state)
{
    (void)state;
    assert_nic("add eth0 1; add hsn0 2", "hsn0");
}

static void an_interface_needs_to_be_up_with_a_carrier_and_an_address(void **state)
{
    (void)state;
    assert_nic("add ib0 2; ip link set ib0 down; add ib1 3; ip link set ib1p down\n"
               "add ib2 4; ip addr flush dev ib2; add eth0 1",
               "eth0");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return sees_bridge() && gets_nic(argv[1]) ? 0 : 1;
    program = argv[0];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bridge_is_known_whatever_its_name),
        cmocka_unit_test(a_fabric_is_preferred),
        cmocka_unit_test(an_interface_needs_to_be_up_with_a_carrier_and_an_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
