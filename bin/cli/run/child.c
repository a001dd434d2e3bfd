#include "cli/run/supervisor.h"

#include "base/text.h"
#include "runtime/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The variables by which MPI finds its launcher. Those that only number the rank stay, since
 * scripts choose a GPU by them. */
static bool leads_to_launcher(const char *assignment)
{
    static const char *const prefixes[] = {
        "PMIX_",         "PMI_",        "PRTE_",        "OMPI_MCA_ess", "OMPI_MCA_orte_",
        "OMPI_MCA_pmix", "SLURM_PMIX_", "SLURM_PMIXP_", "SLURM_PMI2_",  NULL};
    static const char *const numbers[] = {"PMI_RANK=", "PMI_SIZE=", NULL};
    return text_starts_with_any(assignment, prefixes) && !text_starts_with_any(assignment, numbers);
}

static void forget_launcher(void)
{
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (!leads_to_launcher(*entry))
            *kept++ = *entry;
    *kept = NULL;
}

/* Returns as fork does. */
static pid_t fork_mortal(void)
{
    const pid_t parent = getpid(), child = fork();
    if (child)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_SUPERVISOR_FAILED);
    return 0;
}

static _Noreturn void become_program(const supervisor_t *supervisor, const life_t *life, int report)
{
    signals_hand_back(supervisor);
    if (setenv(SUPERVISOR_VARIABLE, life->channel.name, true) == 0) {
        if (life->is_heir)
            forget_launcher();
        execvp(supervisor->command[0], supervisor->command);
    }
    const int error = errno;
    _exit(write(report, &error, sizeof error) > 0 ? EXIT_CANNOT_RUN : EXIT_SUPERVISOR_FAILED);
}

static int start_program(const supervisor_t *supervisor, life_t *life)
{
    int report[2], error = 0;
    if (pipe2(report, O_CLOEXEC) != 0)
        return errno;
    life->child = fork_mortal();
    if (life->child == 0)
        become_program(supervisor, life, report[1]);
    if (life->child < 0)
        error = errno;
    close(report[1]);
    if (!error && read(report[0], &error, sizeof error) > 0)
        waitpid(life->child, NULL, 0);
    close(report[0]);
    return error;
}

/* Signals stay blocked in it, since they are meant for a program. */
static int start_vigil(const supervisor_t *supervisor, life_t *life)
{
    life->child = fork_mortal();
    if (life->child)
        return life->child < 0 ? errno : 0;
    life->channel.page->ending =
        runtime_keep_vigil(supervisor->papers.data, supervisor->papers.size);
    _exit(EXIT_SUCCESS);
}

int child_start(const supervisor_t *supervisor, life_t *life)
{
    return life->is_vigil ? start_vigil(supervisor, life) : start_program(supervisor, life);
}
