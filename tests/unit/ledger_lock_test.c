/* The lock of a checkpoint folder. Another host is played by a lease that names no kernel. */
#include "checkpoint/ledger_lease.h"
#include "checkpoint/ledger_lock.h"
#include "ledger_rig.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHORT_LEASE (300 * MILLISECOND)
#define ENDLESS_LEASE (15000 * SECOND) /* whoever waits for this fails by the test's timeout */

static void write_lease(uint64_t number, const ledger_lease_t *lease)
{
    ledger_file_t file;
    fault_t own;
    assert_true(
        ledger_file_open(&file, folder, ledger_lock_name(number).text, O_WRONLY | O_CREAT, &own));
    assert_true(ledger_lease_write(&file, lease, &own));
    ledger_file_close(&file);
}

static void assert_can_be_taken(uint64_t lease_time)
{
    ledger_lock_t *lock = ledger_lock_take(folder, lease_time, &fault);
    if (!lock)
        fail_msg("%s", fault.text);
    ledger_lock_release(lock);
    assert_folder_is(&(folder_image_t){0});
}

static void assert_is_refused(uint64_t lease_time, const char *holder)
{
    assert_null(ledger_lock_take(folder, lease_time, &fault));
    assert_int_equal(fault.status, GDRT_ERR_INVALID);
    assert_contains(fault.text, folder);
    assert_contains(fault.text, holder);
}

TEST(a_stopped_job_keeps_its_folder_and_a_killed_one_does_not)
{
    const pid_t child = fork();
    if (child == 0)
        _exit(ledger_lock_take(folder, ENDLESS_LEASE, &fault) ? raise(SIGSTOP) : 1);
    int status;
    assert_int_equal(waitpid(child, &status, WUNTRACED), child);
    assert_true(WIFSTOPPED(status));
    folder_image_t before = take_image(folder);
    const bool was_refused = !ledger_lock_take(folder, SHORT_LEASE, &fault);
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    assert_true(was_refused);
    char holder[64];
    snprintf(holder, sizeof holder, "in use by pid %d on ", child);
    assert_contains(fault.text, holder);
    assert_folder_is(&before);
    assert_can_be_taken(ENDLESS_LEASE);
    free_image(&before);
}

TEST(another_step_of_the_same_job_is_refused)
{
    setenv("SLURM_JOB_ID", "4711", 1);
    setenv("SLURM_STEP_ID", "0", 1);
    ledger_lock_t *lock = ledger_lock_take(folder, SHORT_LEASE, &fault);
    setenv("SLURM_STEP_ID", "1", 1);
    assert_is_refused(SHORT_LEASE, "in use by job 4711.0, pid");
    assert_true(ledger_lock_check(lock, &fault));
    ledger_lock_release(lock);
    assert_can_be_taken(ENDLESS_LEASE);
}

static _Atomic bool is_done;

static void *beat_elsewhere(void *context)
{
    for (ledger_lease_t *lease = context; !is_done; lease->beat++) {
        write_lease(1, lease);
        usleep(2000);
    }
    return NULL;
}

TEST(another_host_keeps_its_folder_while_its_heart_beats)
{
    setenv("PBS_JOBID", "12.server", 1);
    ledger_lease_t lease = ledger_lease_new();
    write_lease(1, &lease);
    pthread_t heart;
    assert_int_equal(pthread_create(&heart, NULL, beat_elsewhere, &lease), 0);
    assert_is_refused(LEDGER_LEASE_TIME, "in use by job 12.server, pid");
    is_done = true;
    pthread_join(heart, NULL);

    const uint64_t start = clock_now();
    assert_can_be_taken(SHORT_LEASE);
    assert_true(clock_now() - start >= SHORT_LEASE);
}

TEST(a_requeue_does_not_wait_for_its_earlier_run)
{
    setenv("SLURM_JOB_ID", "4711", 1);
    const ledger_lease_t lease = ledger_lease_new();
    write_lease(1, &lease);
    setenv("SLURM_RESTART_COUNT", "1", 1);
    assert_can_be_taken(ENDLESS_LEASE);

    write_lease(1, &lease);
    setenv("SLURM_CLUSTER_NAME", "other", 1);
    const uint64_t start = clock_now();
    assert_can_be_taken(SHORT_LEASE);
    assert_true(clock_now() - start >= SHORT_LEASE);
}

TEST(an_old_or_damaged_lock_does_not_block)
{
    ledger_lease_t lease = ledger_lease_new();
    lease.time -= 3600;
    write_lease(1, &lease);
    write_lease(9, &lease);
    assert_can_be_taken(ENDLESS_LEASE);
    write_file(path_of("gdrt-1.lock").text, "", 0);
    assert_can_be_taken(SHORT_LEASE);
    write_lease(1, &lease);
    flip_bit(path_of("gdrt-1.lock").text, 3);
    assert_can_be_taken(SHORT_LEASE);
}

TEST(a_job_that_was_taken_over_saves_no_more_state)
{
    setenv("SLURM_JOB_ID", "4711", 1);
    ledger_t *old = open_ledger();
    save_state(old, 0, 1, 4);
    setenv("SLURM_RESTART_COUNT", "1", 1);
    ledger_t *new = open_ledger();
    save_state(new, 1, 2, 4);
    const uint64_t deadline = clock_now() + 60 * SECOND;
    while (ledger_save_state(old, key_of(0), "\x09", 1, &fault) && clock_now() < deadline)
        usleep(10000);
    assert_contains(fault.text, "another job took the folder over");
    ledger_close(old);
    assert_int_equal(access(path_of("gdrt-2.lock").text, F_OK), 0);
    ledger_close(new);
    new = open_ledger();
    assert_true(state_of(new, 0) == 1 && state_of(new, 1) == 2);
    ledger_close(new);
}

enum { N_RIVALS = 6 };
static pthread_barrier_t gate;

static void *rush(void *unused)
{
    (void)unused;
    fault_t own;
    pthread_barrier_wait(&gate);
    return ledger_lock_take(folder, SHORT_LEASE, &own);
}

TEST(one_of_the_jobs_that_start_at_once_wins)
{
    pthread_barrier_init(&gate, NULL, N_RIVALS);
    ledger_lease_t stale = ledger_lease_new();
    stale.time -= 3600;
    for (int round = 0; round < 30; round++) {
        if (round % 2)
            write_lease(3, &stale);
        pthread_t rivals[N_RIVALS];
        void *locks[N_RIVALS];
        int n_winners = 0;
        for (int i = 0; i < N_RIVALS; i++)
            assert_int_equal(pthread_create(&rivals[i], NULL, rush, NULL), 0);
        for (int i = 0; i < N_RIVALS; i++)
            pthread_join(rivals[i], &locks[i]);
        for (int i = 0; i < N_RIVALS; i++) {
            n_winners += locks[i] != NULL;
            ledger_lock_release(locks[i]);
        }
        assert_int_equal(n_winners, 1);
    }
    pthread_barrier_destroy(&gate);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_stopped_job_keeps_its_folder_and_a_killed_one_does_not),
        FOLDER_TEST(another_step_of_the_same_job_is_refused),
        FOLDER_TEST(another_host_keeps_its_folder_while_its_heart_beats),
        FOLDER_TEST(a_requeue_does_not_wait_for_its_earlier_run),
        FOLDER_TEST(an_old_or_damaged_lock_does_not_block),
        FOLDER_TEST(a_job_that_was_taken_over_saves_no_more_state),
        FOLDER_TEST(one_of_the_jobs_that_start_at_once_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
