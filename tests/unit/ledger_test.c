/* Writing and reading a checkpoint folder that nothing has damaged. */
#include "checkpoint/ledger_format.h"
#include "ledger_rig.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGE = 3 << 20 };

TEST(a_later_run_finds_records_of_every_size)
{
    const size_t sizes[] = {0, 1, 8, 1024, 1025, 4096, 512 << 10, (512 << 10) + 1, LARGE, 3};
    ledger_t *ledger = open_ledger();
    ledger_writer_t *writer = writer_for(ledger), *idle = writer_for(ledger);
    for (size_t n = 0; n < COUNT_OF(sizes); n++)
        save(writer, LEDGER_OUTPUT, n, sizes[n]);
    save(writer, LEDGER_MANIFEST, 1, 77);
    assert_true(ledger_writer_sync(writer, &fault) && ledger_writer_sync(idle, &fault));
    ledger_writer_close(writer);
    ledger_writer_close(idle);
    ledger_close(ledger);
    folder_image_t image = take_image(folder);
    assert_int_equal(image.n_files, 2);
    free_image(&image);

    ledger = open_ledger();
    assert_string_equal(notes, "");
    assert_int_equal(ledger_run(ledger).number, 2);
    assert_int_equal(ledger_count(ledger, LEDGER_OUTPUT), COUNT_OF(sizes));
    for (size_t n = 0; n < COUNT_OF(sizes); n++)
        assert_true(has(ledger, LEDGER_OUTPUT, n, sizes[n]));
    assert_true(has(ledger, LEDGER_MANIFEST, 1, 77));
    assert_null(ledger_find(ledger, LEDGER_MANIFEST, key_of(2)));
    ledger_close(ledger);
}

TEST(the_latest_record_and_the_latest_state_win)
{
    for (uint8_t run = 1; run <= 12; run++) {
        ledger_t *ledger = open_ledger();
        assert_true(run == 1 || has(ledger, LEDGER_OUTPUT, 5, run - 1));
        assert_int_equal(state_of(ledger, 1), run - 1);
        assert_int_equal(state_of(ledger, 2), run > 3 ? 33 : 0);
        ledger_writer_t *writer = writer_for(ledger);
        save(writer, LEDGER_OUTPUT, 5, run);
        save_state(ledger, 1, 200, 5000);
        save_state(ledger, 1, run, 9);
        if (run == 3)
            save_state(ledger, 2, 33, 5000);
        assert_int_equal(state_of(ledger, 1), run);
        ledger_writer_close(writer);
        ledger_close(ledger);
        assert_string_equal(notes, "");
    }
}

TEST(pieces_may_be_cut_anywhere_and_records_may_overlap_in_time)
{
    ledger_t *ledger = open_ledger();
    ledger_writer_t *writer = writer_for(ledger);
    uint8_t *payload = pattern(5, LARGE), *meta = pattern(9, LEDGER_META_MAX);
    ledger_record_t record = {LEDGER_MANIFEST, key_of(5), meta, LEDGER_META_MAX, LARGE};
    ledger_pen_t *dropped = ledger_begin(writer, &record, &fault);
    ledger_pen_t *pen = ledger_begin(writer, &record, &fault);
    uint64_t seed = 1, n = 100;
    for (size_t at = 0, size; at < LARGE; at += size) {
        size = min_u64(random_below(&seed, 700000), LARGE - at);
        assert_true(ledger_write(pen, payload + at, size, &fault));
        save(writer, LEDGER_OUTPUT, n++, 10);
    }
    assert_false(ledger_write(pen, payload, 1, &fault));
    assert_true(ledger_finish(pen, NULL, &fault));
    assert_true(ledger_write(dropped, payload, 9, &fault));
    assert_false(ledger_finish(dropped, NULL, &fault));
    assert_contains(fault.text, "was given 9");
    record.meta_size++;
    assert_null(ledger_begin(writer, &record, &fault));
    ledger_writer_close(writer);
    ledger_close(ledger);

    ledger = open_ledger();
    while (n-- > 100)
        assert_true(has(ledger, LEDGER_OUTPUT, n, 10));
    const ledger_entry_t *entry = ledger_find(ledger, LEDGER_MANIFEST, key_of(5));
    assert_memory_equal(entry->record.meta, meta, LEDGER_META_MAX);
    ledger_reader_t *reader = ledger_reader_open(folder, &entry->place, &fault);
    for (size_t at = 0, size; at < LARGE; at += size) {
        size = min_u64(random_below(&seed, LEDGER_META_MAX), LARGE - at);
        assert_true(ledger_read(reader, meta, size, &fault));
        assert_true(memcmp(meta, payload + at, size) == 0);
    }
    assert_false(ledger_read(reader, meta, 1, &fault));
    ledger_reader_close(reader);
    ledger_close(ledger);
    free(payload);
    free(meta);
}

enum { N_THREADS = 4, PER_THREAD = 3000 };
static _Atomic uint64_t next_record;

static void *save_many(void *writer)
{
    for (int i = 0; i < PER_THREAD; i++) {
        const uint64_t n = next_record++;
        save(writer, LEDGER_OUTPUT, n, n % 1500);
        fault_t own;
        assert_true(i % 500 || ledger_writer_sync(writer, &own));
    }
    return NULL;
}

TEST(threads_share_a_writer)
{
    ledger_t *ledger = open_ledger();
    ledger_writer_t *writer = writer_for(ledger);
    pthread_t threads[N_THREADS];
    for (int i = 0; i < N_THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, save_many, writer), 0);
    for (int i = 0; i < N_THREADS; i++)
        pthread_join(threads[i], NULL);
    ledger_writer_close(writer);
    ledger_close(ledger);
    ledger = open_ledger();
    for (uint64_t n = 0; n < N_THREADS * PER_THREAD; n++)
        assert_true(has(ledger, LEDGER_OUTPUT, n, n % 1500));
    assert_string_equal(notes, "");
    ledger_close(ledger);
}

TEST(a_write_that_fails_names_the_file_and_harms_no_other)
{
    ledger_t *ledger = open_ledger();
    ledger_writer_t *writer = writer_for(ledger);
    const ledger_place_t first = save(writer, LEDGER_OUTPUT, 1, 100);
    save_state(ledger, 1, 1, 10);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, usual.rlim_max});
    uint8_t *payload = pattern(2, LARGE);
    const ledger_record_t record = {LEDGER_OUTPUT, key_of(2), .size = LARGE};
    const bool saved_state = ledger_save_state(ledger, key_of(1), payload, LARGE, &fault);
    const bool saved = ledger_append(writer, &record, payload, NULL, &fault);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_false(saved || saved_state);
    assert_contains(fault.text, log_path(&first).text);
    assert_contains(fault.text, "File too large; raise `ulimit -f`");
    save(writer, LEDGER_OUTPUT, 3, 100);
    save_state(ledger, 2, 2, 10);
    ledger_writer_close(writer);
    ledger_close(ledger);
    free(payload);

    ledger = open_ledger();
    assert_string_equal(notes, "");
    assert_true(has(ledger, LEDGER_OUTPUT, 1, 100) && has(ledger, LEDGER_OUTPUT, 3, 100));
    assert_int_equal(ledger_count(ledger, LEDGER_OUTPUT), 2);
    assert_true(state_of(ledger, 1) == 1 && state_of(ledger, 2) == 2);
    ledger_close(ledger);
}

TEST(a_folder_that_cannot_be_written_is_named)
{
    write_file(path_of("file").text, "", 0);
    assert_null(ledger_open(path_of("file/below").text, &fault));
    assert_contains(fault.text, path_of("file/below").text);
    assert_contains(fault.text, "Not a directory");

    enum { NOBODY = 65534 };
    const bool is_root = geteuid() == 0; /* who may write anywhere */
    assert_int_equal(chmod(folder, 0555), 0);
    if (is_root && seteuid(NOBODY) != 0) {
        print_message("skipped: there is no user but root here\n");
        skip();
    }
    const ledger_t *ledger = ledger_open(folder, &fault);
    assert_true(!is_root || seteuid(0) == 0);
    assert_int_equal(chmod(folder, 0700), 0);
    assert_null(ledger);
    assert_contains(fault.text, folder);
    assert_contains(fault.text, "Permission denied; set GDRT_CHECKPOINT_DIR");
}

TEST(a_node_that_sees_another_folder_says_so)
{
    ledger_t *ledger = ledger_open(path_of("made/with/parents/").text, &fault);
    assert_string_equal(ledger_folder(ledger), path_of("made/with/parents").text);
    ledger_writer_t *writer = ledger_writer_new(folder, ledger_run(ledger), &fault);
    assert_false(
        ledger_append(writer, &(ledger_record_t){.type = LEDGER_OUTPUT}, "", NULL, &fault));
    assert_contains(fault.text, "a folder that all nodes share");
    ledger_writer_close(writer);
    ledger_close(ledger);
}

TEST(other_files_are_left_alone)
{
    static const char *const names[] = {"notes.txt", "gdrt-1.lock.old",  "gdrt-01.lock",
                                        "gdrt-",     "gdrt-1-2.records", "gdrt--1.lock"};
    ledger_close(open_ledger());
    for (size_t i = 0; i < COUNT_OF(names); i++)
        write_file(path_of(names[i]).text, "mine", 4);
    folder_image_t before = take_image(folder);
    const path_t fifo = path_of(ledger_log_name(1, 1).text), dir = path_of("gdrt-1.lock");
    assert_true(mkfifo(fifo.text, 0600) == 0 && mkdir(dir.text, 0700) == 0);
    ledger_close(open_ledger());
    assert_string_equal(notes, "");
    assert_true(unlink(fifo.text) == 0 && rmdir(dir.text) == 0);
    assert_folder_is(&before);
    free_image(&before);
}

TEST(a_newer_format_is_refused_and_left_untouched)
{
    const ledger_name_t log = ledger_log_name(7, 7);
    const char *const names[] = {LEDGER_ID_FILE, log.text};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        uint8_t label[LEDGER_LABEL_SIZE];
        ledger_encode_label(label, (ledger_label_t){0}, LEDGER_VERSION + 1);
        write_file(path_of(names[i]).text, label, LEDGER_PREAMBLE_SIZE);
        folder_image_t image = take_image(folder);
        struct stat before, after;
        stat(folder, &before);
        assert_null(ledger_open(folder, &fault));
        assert_int_equal(fault.status, GDRT_ERR_INVALID);
        assert_contains(fault.text, path_of(names[i]).text);
        assert_contains(fault.text, "format 2, which is newer");
        stat(folder, &after);
        assert_memory_equal(&before.st_mtim, &after.st_mtim, sizeof before.st_mtim);
        assert_folder_is(&image);
        free_image(&image);
        empty_folder();
    }
}

/* Never make this sample again: a new format gets a new one beside it. Its first run was killed in
 * the middle of record 6. */
TEST(the_sample_of_format_1_opens)
{
    const char *fixtures = getenv("GDRT_TEST_FIXTURES");
    path_t sample;
    snprintf(sample.text, sizeof sample.text, "%s/checkpoint-format-1",
             fixtures ? fixtures : "tests/fixtures");
    folder_image_t image = take_image(sample.text);
    restore_image(&image);
    free_image(&image);
    ledger_t *ledger = open_ledger();
    assert_contains(notes, "has 60 unfinished or damaged bytes, from byte 1726");
    assert_int_equal(ledger_run(ledger).number, 3);
    assert_int_equal(ledger_count(ledger, LEDGER_OUTPUT), 4);
    assert_true(has(ledger, LEDGER_OUTPUT, 1, 8) && has(ledger, LEDGER_OUTPUT, 2, 0));
    assert_true(has(ledger, LEDGER_OUTPUT, 3, 1500) && has(ledger, LEDGER_OUTPUT, 4, 16));
    assert_true(has(ledger, LEDGER_MANIFEST, 5, 40));
    assert_true(state_of(ledger, 1) == 3 && state_of(ledger, 2) == 2);
    ledger_close(ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_later_run_finds_records_of_every_size),
        FOLDER_TEST(the_latest_record_and_the_latest_state_win),
        FOLDER_TEST(pieces_may_be_cut_anywhere_and_records_may_overlap_in_time),
        FOLDER_TEST(threads_share_a_writer),
        FOLDER_TEST(a_write_that_fails_names_the_file_and_harms_no_other),
        FOLDER_TEST(a_folder_that_cannot_be_written_is_named),
        FOLDER_TEST(a_node_that_sees_another_folder_says_so),
        FOLDER_TEST(other_files_are_left_alone),
        FOLDER_TEST(a_newer_format_is_refused_and_left_untouched),
        FOLDER_TEST(the_sample_of_format_1_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
