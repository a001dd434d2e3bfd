/* A stand-in for a rank under `gdrt run`, which speaks to its supervisor without a job.
 *
 * Each argument is one life, and the last is repeated. A life is steps, with commas between them.
 * Its papers are the number of the next life. */
#include "runtime/supervision.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"

#include <signal.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const roles[] = {[SUPERVISED_SCHEDULER] = "scheduler",
                                    [SUPERVISED_FOUNDER] = "founder",
                                    [SUPERVISED_GUEST] = "guest"};
static const char *const endings[] = {
    [ENDING_FINISHED] = "finished",   [ENDING_DRAINED] = "drained",
    [ENDING_LEFT] = "left",           [ENDING_RECYCLED] = "recycled",
    [ENDING_EXPELLED] = "expelled",   [ENDING_JOB_LOST] = "lost",
    [ENDING_SCHEDULER_GONE] = "gone", [ENDING_SCHEDULER_SILENT] = "silent"};

static int life;
static bool is_remote;
static const char *program;

static int find(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (strcmp(word, words[i]) == 0)
            return (int)i;
    return 0;
}

static void enlist(supervised_role_t role)
{
    const int next = life + 1;
    const supervised_post_t post = {role,
                                    !is_remote,
                                    200 * MILLISECOND,
                                    "rank 1 (here)",
                                    .papers = &next,
                                    .papers_size = sizeof next};
    fault_t fault;
    if (!supervision_enlist(&post, &fault))
        abort();
}

static void run_other_program(void)
{
    const pid_t child = fork();
    if (child == 0) {
        execl(program, program, "scheduler,finished", (char *)NULL);
        abort();
    }
    waitpid(child, NULL, 0);
}

static void leave_litter(void)
{
    const pid_t child = fork();
    if (child == 0)
        for (;;)
            pause();
    printf("litter pid=%d segment=%d\n", child, shmget(IPC_PRIVATE, 4096, IPC_CREAT | 0600));
}

/* Reports each SIGUSR1, until SIGUSR2. */
static void serve(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigaddset(&wanted, SIGUSR2);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    printf("serving pid=%d parent=%d\n", getpid(), getppid());
    const struct timespec tick = clock_timespec(20 * MILLISECOND);
    siginfo_t signal;
    for (int number = 0; number != SIGUSR2; number = sigtimedwait(&wanted, &signal, &tick)) {
        if (number == SIGUSR1)
            printf("signalled from=%d\n", signal.si_pid);
        supervision_pulse();
    }
}

static void take_step(const char *step)
{
    if (find(step, roles, COUNT_OF(roles)))
        enlist((supervised_role_t)find(step, roles, COUNT_OF(roles)));
    else if (find(step, endings, COUNT_OF(endings)))
        supervision_end((ending_t)find(step, endings, COUNT_OF(endings)));
    else if (text_starts_with(step, "exit="))
        exit((int)strtol(step + strlen("exit="), NULL, 10));
    else if (strcmp(step, "remote") == 0)
        is_remote = true;
    else if (strcmp(step, "die") == 0)
        (void)raise(SIGKILL);
    else if (strcmp(step, "stop") == 0)
        (void)raise(SIGSTOP);
    else if (strcmp(step, "hang") == 0)
        pause();
    else if (strcmp(step, "spawn") == 0)
        run_other_program();
    else if (strcmp(step, "litter") == 0)
        leave_litter();
    else if (strcmp(step, "serve") == 0)
        serve();
    else
        abort();
}

int main(int argc, char **argv)
{
    fault_t fault;
    size_t size;
    if (!supervision_open(&fault)) {
        fprintf(stderr, "%s\n", fault.text);
        return EXIT_FAILURE;
    }
    const int *papers = supervision_papers(&size);
    life = papers && size == sizeof *papers ? *papers : 0;
    program = argv[0];
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    printf("life number=%d supervised=%d heir=%d restarts=%u pmix=%d rank=%d\n", life,
           supervision_is_on(), supervision_is_heir(), supervision_restarts_left(),
           getenv("PMIX_RANK") != NULL, getenv("OMPI_COMM_WORLD_RANK") != NULL);
    char *steps = argv[life + 1 < argc ? life + 1 : argc - 1];
    for (const char *step; (step = strsep(&steps, ","));)
        take_step(step);
    return EXIT_SUCCESS;
}
