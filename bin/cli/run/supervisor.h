/* A supervisor starts its rank's program, watches that life to its end, and decides what follows:
 * an heir, a vigil, or an exit with a status that the launcher may see.
 *
 * The program stays in the supervisor's process group, so that a terminal, and a launcher that
 * suspends or kills the rank, reach both. */
#ifndef GDRT_CLI_RUN_SUPERVISOR_H
#define GDRT_CLI_RUN_SUPERVISOR_H

#include "runtime/supervision_page.h"

#include <signal.h>

enum { EXIT_SUPERVISOR_FAILED = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };
enum { MOST_SPARED = 64 };

typedef struct channel {
    char name[64];
    int listener, page_fd, lifeline;
    supervision_page_t *page;
} channel_t;

/* One run of the command; or a vigil, which only waits to hear how the job ends. */
typedef struct life {
    bool is_heir, is_vigil;
    channel_t channel;
    pid_t child;   /* 0 once it has ended */
    pid_t program; /* that has the channel, and may be the child's descendant; likewise */
    pid_t last_program;
    int status; /* as from waitpid */
    time_t began;
    uint64_t start_time;    /* how long it took to enlist */
    const char *why_killed; /* by the supervisor, or NULL */
    uint64_t killed_after;
} life_t;

typedef struct supervisor {
    char **command;
    uint64_t restarts, restarts_left;
    uint32_t n_vigils;
    uint64_t liveness_timeout;
    bool is_under_mpirun; /* Open MPI's */

    int signals; /* a signalfd */
    sigset_t inherited_mask;
    bool ignored_children;     /* SIGCHLD was inherited so */
    int end_signal;            /* that has asked the rank to end, or 0 */
    uint64_t drain_signals;    /* a bit for each, as in the settings */
    int held_signal;           /* one of those, for an heir that cannot take it yet; or 0 */
    uint64_t deadline;         /* since 1970, if the setting counts from the start; or 0 */
    pid_t spared[MOST_SPARED]; /* children from before this program was executed */
    size_t n_spared;

    /* From the last life that enlisted. The role is 0 if none has. */
    supervision_record_t record;
    supervision_papers_t papers;
    ending_t ending;
    uint64_t start_time;
} supervisor_t;

/* channel.c */
bool channel_open(channel_t *channel, const supervisor_t *supervisor, bool is_heir, fault_t *fault);
/* Answers a process that has connected. Returns it if it was given the channel, or else 0. */
pid_t channel_answer(channel_t *channel, bool is_free);
void channel_close(channel_t *channel);

/* child.c. Sets `child`, or returns an errno. */
int child_start(const supervisor_t *supervisor, life_t *life);

/* signals.c */
bool signals_take_over(supervisor_t *supervisor, fault_t *fault);
/* In a new child. */
void signals_hand_back(const supervisor_t *supervisor);
/* Passes on those that have arrived to `target`, unless that is 0. */
void signals_forward(supervisor_t *supervisor, pid_t target, bool is_between_lives);
/* It returns early if the rank is asked to end. */
void signals_pause(supervisor_t *supervisor, uint64_t duration);

/* watch.c. Returns when the child and the program have both ended. */
void watch_life(supervisor_t *supervisor, life_t *life);

/* leftovers.c */
/* As in ps, or 0 if there is no such process. */
char process_state(pid_t pid);
void leftovers_note_strangers(supervisor_t *supervisor);
/* What a death has left: the processes that it had started, and its System V segments. */
void leftovers_remove(const supervisor_t *supervisor, const life_t *life);
/* The job's folder, if no other rank has it. */
void leftovers_sweep_scratch(const supervisor_t *supervisor);

/* verdict.c */
typedef enum sequel { SEQUEL_EXIT, SEQUEL_HEIR, SEQUEL_VIGIL } sequel_t;

typedef struct verdict {
    sequel_t sequel;
    int status; /* to exit with */
} verdict_t;

/* For a life that has ended. It logs what has happened, and counts the restart. */
verdict_t verdict_after(supervisor_t *supervisor, const life_t *life);

#endif
