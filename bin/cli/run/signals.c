#include "cli/run/supervisor.h"

#include "base/clock.h"
#include "base/memory.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool signals_take_over(supervisor_t *supervisor, fault_t *fault)
{
    static const int own[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTTIN, SIGTTOU};
    sigset_t taken;
    sigfillset(&taken);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        sigdelset(&taken, own[i]);
    sigprocmask(SIG_BLOCK, &taken, &supervisor->inherited_mask);
    supervisor->ignored_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    supervisor->signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    return supervisor->signals >= 0 ||
           FAIL(fault, GDRT_ERR_SYSTEM, "cannot watch for signals: %s", strerror(errno));
}

void signals_hand_back(const supervisor_t *supervisor)
{
    if (supervisor->ignored_children)
        (void)signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &supervisor->inherited_mask, NULL);
}

static bool asks_to_end(int number)
{
    return (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT) &&
           !is_ignored(number);
}

/* A terminal's keys, and Open MPI, signal the whole process group. Slurm does in some versions. */
static bool has_reached(const supervisor_t *supervisor, const struct signalfd_siginfo *signal,
                        pid_t target)
{
    const int number = (int)signal->ssi_signo;
    if (getpgid(target) != getpgrp())
        return false;
    if (signal->ssi_code == SI_KERNEL)
        return number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGWINCH;
    return supervisor->is_under_mpirun && (pid_t)signal->ssi_pid == getppid() &&
           getpgrp() == getpid() && !getenv("OMPI_MCA_odls_base_signal_direct_children_only");
}

static void suspend_self(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    (void)raise(SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}

void signals_forward(supervisor_t *supervisor, pid_t target, bool is_between_lives)
{
    if (supervisor->held_signal && target && !is_between_lives) {
        kill(target, supervisor->held_signal);
        supervisor->held_signal = 0;
    }
    for (struct signalfd_siginfo signal; read(supervisor->signals, &signal, sizeof signal) > 0;) {
        const int number = (int)signal.ssi_signo;
        if (number == SIGCHLD || (pid_t)signal.ssi_pid == getpid()) /* as by a broken pipe */
            continue;
        if (asks_to_end(number))
            supervisor->end_signal = number;
        if (is_between_lives && !asks_to_end(number) && number < 64 &&
            supervisor->drain_signals >> number & 1)
            supervisor->held_signal = number;
        else if (target && !has_reached(supervisor, &signal, target))
            kill(target, number);
        if (number == SIGTSTP)
            suspend_self();
    }
}

void signals_pause(supervisor_t *supervisor, uint64_t duration)
{
    const uint64_t end = clock_now() + duration;
    for (uint64_t now; !supervisor->end_signal && (now = clock_now()) < end;) {
        const struct timespec left = clock_timespec(end - now);
        ppoll(&(struct pollfd){supervisor->signals, POLLIN, 0}, 1, &left, NULL);
        signals_forward(supervisor, 0, true);
    }
}
