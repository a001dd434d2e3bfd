#include "unit.h"

#include "runtime/scheduler_file.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

/* Version 1 as it was first written. It must stay readable. */
#define HEAD "gdrt-scheduler-file 1\nprotocol 3\njob 00000000000000ff\n"
#define TOKEN "token 000102030405060708090a0b0c0d0e0f\n"
#define ADDRESS "address 00ff10\n"
#define NOTES "host node1\npid 4242\nstarted 1740830400\nbatch_job 77\n"

static const char sample_text[] = HEAD TOKEN ADDRESS NOTES "end\n";
static const scheduler_file_t sample = {
    .protocol = 3,
    .job_id = 0xff,
    .token = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
    .address_size = 3,
    .address = {0, 0xff, 0x10},
    .host = "node1",
    .pid = 4242,
    .started = 1740830400,
    .batch_job = "77"};

static scheduler_file_t file;
static char text[SCHEDULER_FILE_MAX + 1];
static fault_t fault;
static char folder[] = "/tmp/gdrt-test-XXXXXX";

static scheduler_file_state_t decode(const char *contents)
{
    return scheduler_file_decode(contents, strlen(contents), &file, &fault);
}

TEST(the_format_is_fixed)
{
    assert_int_equal(scheduler_file_encode(&sample, text), strlen(sample_text));
    assert_string_equal(text, sample_text);
    assert_int_equal(decode(sample_text), SCHEDULER_FILE_SOUND);
    assert_memory_equal(&file, &sample, sizeof file);
    assert_string_equal(scheduler_file_origin(&file).text,
                        "process 4242 on node1, in batch job 77, at 2025-03-01 12:00:00 UTC");
}

TEST(unknown_keys_are_skipped_and_notes_are_optional)
{
    assert_int_equal(decode(HEAD "dashboard http://a b\n" ADDRESS TOKEN "end\r\n"),
                     SCHEDULER_FILE_SOUND);
    assert_memory_equal(file.token, sample.token, sizeof file.token);
    assert_string_equal(scheduler_file_origin(&file).text, "process 0 on an unknown host");
}

TEST(the_largest_file_fits_and_a_note_cannot_add_a_line)
{
    static scheduler_file_t large;
    large = sample;
    large.address_size = SCHEDULER_ADDRESS_MAX;
    memset(large.host, 'h', sizeof large.host - 1);
    strcpy(large.batch_job, "1\nend");
    scheduler_file_encode(&large, text);
    assert_int_equal(decode(text), SCHEDULER_FILE_SOUND);
    assert_int_equal(file.address_size, SCHEDULER_ADDRESS_MAX);
    assert_string_equal(file.host, large.host);
    assert_string_equal(file.batch_job, "1?end");
}

TEST(a_file_cut_at_any_byte_is_unfinished)
{
    for (size_t size = 0; size < strlen(sample_text); size++) {
        assert_int_equal(scheduler_file_decode(sample_text, size, &file, &fault),
                         SCHEDULER_FILE_UNFINISHED);
        assert_string_equal(fault.text, size ? "is cut short" : "is empty");
    }
}

TEST(other_files_are_refused_with_their_reason)
{
    static const char *const cases[][2] = {
        {"{\n  \"type\": \"Scheduler\",\n  \"address\": \"tcp://127.0.0.1:8786\"}", "is Dask's"},
        {"{}", "is not one of libgdrt's"},
        {"#!/bin/sh\n", "is not one of libgdrt's"},
        {"gdrt-scheduler-file 2\nanything", "format version 2"},
        {"gdrt-scheduler-file one\n", "no version"},
        {HEAD ADDRESS "end\n", "it has no token"},
        {HEAD TOKEN "end\n", "it has no address"},
        {HEAD TOKEN TOKEN ADDRESS "end\n", "its token is given twice"},
        {HEAD "token 0001\n" ADDRESS "end\n", "its token is malformed"},
        {HEAD TOKEN "address 0g\nend\n", "its address is malformed"},
        {HEAD TOKEN "address 000\nend\n", "its address is malformed"},
        {HEAD TOKEN "address \nend\n", "its address is malformed"},
        {HEAD TOKEN ADDRESS "pid 18446744073709551616\nend\n", "its pid is malformed"},
        {"gdrt-scheduler-file 1\nprotocol 4294967296\n", "its protocol is malformed"},
        {HEAD TOKEN ADDRESS "\nend\n", "a line without a value"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(decode(cases[i][0]), SCHEDULER_FILE_UNUSABLE);
        assert_contains(fault.text, cases[i][1]);
    }
}

static size_t count_files(void)
{
    size_t count = 0;
    DIR *listing = opendir(".");
    assert_non_null(listing);
    while (listing && readdir(listing))
        count++;
    if (listing)
        closedir(listing);
    return count - 2;
}

static void put(const char *path, const char *contents)
{
    FILE *stream = fopen(path, "w");
    assert_true(stream && fputs(contents, stream) >= 0 && fclose(stream) == 0);
}

TEST(it_is_private_whatever_the_umask_and_replaced_whole)
{
    static const mode_t masks[] = {0, 0777};
    struct stat before, after;
    put("job", "");
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        assert_int_equal(stat("job", &before), 0);
        const mode_t usual = umask(masks[i]);
        assert_true(scheduler_file_write("job", &sample, &fault));
        umask(usual);
        assert_int_equal(stat("job", &after), 0);
        assert_int_equal(after.st_mode & 07777, 0600);
        assert_int_not_equal(after.st_ino, before.st_ino);
    }
    assert_int_equal(count_files(), 1);
    assert_int_equal(scheduler_file_read("job", &file, &fault), SCHEDULER_FILE_SOUND);
    assert_memory_equal(&file, &sample, sizeof file);

    scheduler_file_remove("job", sample.job_id + 1);
    assert_int_equal(count_files(), 1);
    scheduler_file_remove("job", sample.job_id);
    assert_int_equal(scheduler_file_read("job", &file, &fault), SCHEDULER_FILE_MISSING);
    assert_string_equal(fault.text, "the scheduler file job does not exist");
}

TEST(what_is_no_scheduler_file_is_left_alone)
{
    struct stat status;
    put("thesis", "Chapter 1\n");
    assert_false(scheduler_file_write("thesis", &sample, &fault));
    assert_contains(fault.text, "thesis exists, and is not a scheduler file");
    scheduler_file_remove("thesis", 0);
    assert_true(stat("thesis", &status) == 0 && status.st_size == 10 && unlink("thesis") == 0);

    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_int_equal(scheduler_file_read("pipe", &file, &fault), SCHEDULER_FILE_UNUSABLE);
    assert_contains(fault.text, "not a regular file");
    assert_false(scheduler_file_write("pipe", &sample, &fault));
    assert_int_equal(unlink("pipe"), 0);

    assert_false(scheduler_file_write(".", &sample, &fault));
    assert_contains(fault.text, "Is a directory");
    assert_false(scheduler_file_write("nowhere/job", &sample, &fault));
    assert_contains(fault.text, "nowhere/job: No such file or directory; name a file in a");
    assert_int_equal(count_files(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_format_is_fixed),
        cmocka_unit_test(unknown_keys_are_skipped_and_notes_are_optional),
        cmocka_unit_test(the_largest_file_fits_and_a_note_cannot_add_a_line),
        cmocka_unit_test(a_file_cut_at_any_byte_is_unfinished),
        cmocka_unit_test(other_files_are_refused_with_their_reason),
        cmocka_unit_test(it_is_private_whatever_the_umask_and_replaced_whole),
        cmocka_unit_test(what_is_no_scheduler_file_is_left_alone),
    };
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return EXIT_FAILURE;
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failed;
}
