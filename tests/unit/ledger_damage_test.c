/* A checkpoint that is cut, damaged or mixed up loses only what it must, and is never wrong. */
#include "checkpoint/ledger_format.h"
#include "ledger_rig.h"

#include <unistd.h>

enum { N_OUTPUTS = 8, N_SAVES = 8, N_NAMES = 3, STATE_META_SIZE = 40, BIG = 1030 };

/* Two runs, which each make half of these. Save `i` has the value i + 1. */
static const size_t output_sizes[N_OUTPUTS] = {8, 0, BIG, 30, 1, 100, 8, 8};
static const struct {
    uint64_t name;
    size_t size;
} saves[N_SAVES] = {{0, 4}, {1, BIG}, {0, 4}, {2, 9}, {0, 4}, {1, BIG}, {2, 9}, {0, 4}};

typedef struct span {
    ledger_name_t file;
    uint64_t start, end;
} span_t;

static span_t output_spans[N_OUTPUTS], save_spans[N_SAVES];

static span_t span_of(ledger_place_t place, size_t meta_size)
{
    return (span_t){ledger_log_name(place.run, place.log),
                    place.offset - meta_size - LEDGER_HEADER_SIZE, place.offset + place.size};
}

static folder_image_t make_checkpoint(void)
{
    for (size_t first = 0; first < N_OUTPUTS; first += N_OUTPUTS / 2) {
        ledger_t *ledger = open_ledger();
        ledger_writer_t *writer = writer_for(ledger);
        for (size_t n = first; n < first + N_OUTPUTS / 2; n++) {
            output_spans[n] = span_of(save(writer, LEDGER_OUTPUT, n, output_sizes[n]), n % 5 * 3);
            save_spans[n] =
                span_of(save_state(ledger, saves[n].name, (uint8_t)(n + 1), saves[n].size),
                        STATE_META_SIZE);
        }
        ledger_writer_close(writer);
        ledger_close(ledger);
    }
    return take_image(folder);
}

static bool is_hit(const span_t *span, const span_t *harm)
{
    return strcmp(span->file.text, harm->file.text) == 0 && span->start < harm->end &&
           harm->start < span->end;
}

/* The state after the most saves that leave no name with a harmed value. */
static void expect_state(const span_t *harms, size_t n_harms, uint8_t expected[N_NAMES])
{
    uint8_t values[N_NAMES] = {0};
    bool is_harmed[N_NAMES] = {0};
    memset(expected, 0, N_NAMES);
    for (size_t i = 0; i < N_SAVES; i++) {
        values[saves[i].name] = (uint8_t)(i + 1);
        is_harmed[saves[i].name] = false;
        for (size_t h = 0; h < n_harms; h++)
            is_harmed[saves[i].name] |= is_hit(&save_spans[i], &harms[h]);
        if (!memchr(is_harmed, true, N_NAMES))
            memcpy(expected, values, N_NAMES);
    }
}

static void assert_only_these_are_lost(const span_t *harms, size_t n_harms)
{
    ledger_t *ledger = open_ledger();
    for (size_t n = 0; n < N_OUTPUTS; n++) {
        bool is_harmed = false;
        for (size_t h = 0; h < n_harms; h++)
            is_harmed |= is_hit(&output_spans[n], &harms[h]);
        assert_int_equal(has(ledger, LEDGER_OUTPUT, n, output_sizes[n]), !is_harmed);
    }
    uint8_t expected[N_NAMES];
    expect_state(harms, n_harms, expected);
    for (uint64_t name = 0; name < N_NAMES; name++)
        assert_int_equal(state_of(ledger, name), expected[name]);
    ledger_close(ledger);
}

static span_t harm_to(const char *file, uint64_t start, uint64_t end)
{
    span_t harm = {.start = start, .end = end};
    snprintf(harm.file.text, sizeof harm.file.text, "%.63s", file);
    return harm;
}

TEST(a_cut_at_any_byte_loses_only_what_follows)
{
    folder_image_t image = make_checkpoint();
    assert_int_equal(image.n_files, 5);
    for (const file_image_t *file = image.files; file < image.files + image.n_files; file++) {
        for (size_t at = 0; at <= file->size; at++) {
            write_file(path_of(file->name).text, file->bytes, at);
            const span_t harm = harm_to(file->name, at, UINT64_MAX);
            assert_only_these_are_lost(&harm, 1);
        }
    }
    free_image(&image);
}

static bool is_in_big_payload(const span_t *harm)
{
    const span_t big[] = {output_spans[2], save_spans[1], save_spans[5]};
    for (size_t i = 0; i < COUNT_OF(big); i++)
        if (is_hit(&(span_t){big[i].file, big[i].end - BIG, big[i].end}, harm))
            return true;
    return false;
}

TEST(damage_to_any_byte_loses_only_its_record)
{
    folder_image_t image = make_checkpoint();
    for (const file_image_t *file = image.files; file < image.files + image.n_files; file++) {
        for (size_t at = 0; at < file->size; at++) {
            flip_bit(path_of(file->name).text, at);
            const span_t harm = harm_to(file->name, at, at + 1);
            assert_only_these_are_lost(&harm, 1);
            if (!is_in_big_payload(&harm))
                assert_contains(notes, file->name);
            write_file(path_of(file->name).text, file->bytes, file->size);
        }
    }
    free_image(&image);
}

TEST(state_goes_back_as_a_whole_whichever_saves_are_damaged)
{
    folder_image_t image = make_checkpoint();
    for (unsigned set = 0; set < 2 << N_SAVES; set++) {
        const bool in_header = set >> N_SAVES;
        span_t harms[N_SAVES];
        size_t n_harms = 0;
        for (size_t i = 0; i < N_SAVES; i++) {
            const span_t *span = &save_spans[i];
            if (set >> i & 1) {
                flip_bit(path_of(span->file.text).text, in_header ? span->start : span->end - 1);
                harms[n_harms++] = *span;
            }
        }
        assert_only_these_are_lost(harms, n_harms);
        restore_image(&image);
    }
    free_image(&image);
}

TEST(saves_that_a_run_went_back_behind_stay_dropped)
{
    ledger_t *ledger = open_ledger();
    save_state(ledger, 0, 1, 4);
    save_state(ledger, 1, 2, 4);
    const ledger_place_t harmed = save_state(ledger, 0, 3, 4);
    save_state(ledger, 1, 4, 4);
    ledger_close(ledger);
    flip_bit(log_path(&harmed).text, harmed.offset);
    ledger = open_ledger();
    assert_contains(notes, "all of it goes back to an earlier save");
    assert_true(state_of(ledger, 0) == 1 && state_of(ledger, 1) == 2);
    save_state(ledger, 0, 5, 4);
    ledger_close(ledger);

    flip_bit(log_path(&harmed).text, harmed.offset); /* even if the damage passes */
    ledger = open_ledger();
    assert_string_equal(notes, "");
    assert_true(state_of(ledger, 0) == 5 && state_of(ledger, 1) == 2);
    ledger_close(ledger);
}

TEST(a_log_inside_a_payload_is_not_read)
{
    ledger_t *ledger = open_ledger();
    ledger_writer_t *writer = writer_for(ledger);
    const ledger_place_t inner = save(writer, LEDGER_OUTPUT, 1, 8);
    folder_image_t image = take_image(folder);
    const file_image_t *log = &image.files[0];
    assert_contains(log->name, ".records");
    ledger_place_t outer;
    const ledger_record_t record = {LEDGER_OUTPUT, key_of(2), .size = log->size};
    assert_true(ledger_append(writer, &record, log->bytes, &outer, &fault));
    save(writer, LEDGER_OUTPUT, 3, 8);
    ledger_writer_close(writer);
    ledger_close(ledger);
    flip_bit(log_path(&inner).text, inner.offset);
    flip_bit(log_path(&outer).text, outer.offset - 1);
    ledger = open_ledger();
    assert_int_equal(ledger_count(ledger, LEDGER_OUTPUT), 1);
    assert_true(has(ledger, LEDGER_OUTPUT, 3, 8));
    ledger_close(ledger);
    free_image(&image);
}

static void join_files(const file_image_t *first, const file_image_t *second)
{
    uint8_t *both = malloc(first->size + second->size);
    memcpy(both, first->bytes, first->size);
    memcpy(both + first->size, second->bytes, second->size);
    write_file(path_of(first->name).text, both, first->size + second->size);
    free(both);
}

TEST(files_that_are_joined_swapped_or_removed_give_nothing_wrong)
{
    folder_image_t image = make_checkpoint();
    for (size_t pair = 0; pair < image.n_files * image.n_files; pair++) {
        const file_image_t *a = &image.files[pair / image.n_files];
        const file_image_t *b = &image.files[pair % image.n_files];
        const span_t harms[] = {harm_to(a->name, 0, UINT64_MAX), harm_to(b->name, 0, UINT64_MAX)};
        join_files(a, b);
        assert_only_these_are_lost(NULL, 0);
        write_file(path_of(a->name).text, b->bytes, b->size);
        write_file(path_of(b->name).text, a->bytes, a->size);
        assert_only_these_are_lost(harms, a == b ? 0 : 2);
        unlink(path_of(a->name).text);
        unlink(path_of(b->name).text);
        assert_only_these_are_lost(harms, 2);
        restore_image(&image);
    }
    free_image(&image);
}

TEST(logs_of_another_folder_are_not_used)
{
    for (int run = 0; run < 3; run++) {
        ledger_t *ledger = open_ledger();
        ledger_writer_t *writer = writer_for(ledger);
        save(writer, LEDGER_OUTPUT, 0, 99);
        save_state(ledger, 0, 99, 4);
        ledger_writer_close(writer);
        ledger_close(ledger);
    }
    folder_image_t foreign = take_image(folder);
    empty_folder();
    folder_image_t image = make_checkpoint();
    restore_image(&foreign);
    restore_image(&image);
    assert_only_these_are_lost(NULL, 0);
    assert_contains(notes, "belongs to another checkpoint folder");
    assert_contains(notes, "1 more logs");

    unlink(path_of(LEDGER_ID_FILE).text);
    ledger_t *ledger = open_ledger();
    assert_contains(notes, "none of them is used");
    assert_int_equal(ledger_count(ledger, LEDGER_OUTPUT) + ledger_count(ledger, LEDGER_STATE), 0);
    ledger_close(ledger);
    free_image(&foreign);
    free_image(&image);
}

TEST(a_record_is_found_behind_a_gap_of_any_length)
{
    for (size_t gap = 8000; gap < 8300; gap++) { /* across the end of the first read */
        ledger_t *ledger = open_ledger();
        ledger_writer_t *writer = writer_for(ledger);
        const ledger_record_t record = {LEDGER_OUTPUT, key_of(1), .size = gap};
        ledger_pen_t *pen = ledger_begin(writer, &record, &fault);
        save(writer, LEDGER_OUTPUT, 2, 50);
        ledger_abandon(pen);
        ledger_writer_close(writer);
        ledger_close(ledger);
        ledger = open_ledger();
        assert_true(has(ledger, LEDGER_OUTPUT, 2, 50));
        ledger_close(ledger);
        empty_folder();
    }
}

TEST(a_place_that_leads_nowhere_is_lost)
{
    ledger_t *ledger = open_ledger();
    const ledger_place_t good = save_state(ledger, 0, 1, 4);
    ledger_place_t places[] = {good, good, good, good};
    places[0].log++;
    places[1].offset = UINT64_MAX;
    places[2].size = UINT64_MAX;
    places[3].offset--;
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        assert_false(ledger_verify(folder, &places[i], &fault));
        assert_int_equal(fault.status, GDRT_ERR_LOST);
        assert_contains(fault.text, log_path(&places[i]).text);
    }
    ledger_close(ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(a_cut_at_any_byte_loses_only_what_follows),
        FOLDER_TEST(damage_to_any_byte_loses_only_its_record),
        FOLDER_TEST(state_goes_back_as_a_whole_whichever_saves_are_damaged),
        FOLDER_TEST(saves_that_a_run_went_back_behind_stay_dropped),
        FOLDER_TEST(a_log_inside_a_payload_is_not_read),
        FOLDER_TEST(files_that_are_joined_swapped_or_removed_give_nothing_wrong),
        FOLDER_TEST(logs_of_another_folder_are_not_used),
        FOLDER_TEST(a_record_is_found_behind_a_gap_of_any_length),
        FOLDER_TEST(a_place_that_leads_nowhere_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
