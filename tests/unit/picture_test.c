#include "observe/picture.h"
#include "unit.h"

#include <stdio.h>

enum { N_WORKERS = 4, MOST_MARKS = 2000, N_TASKS = 400000, LONG_TASK = 1234 };

#define BRIEF MILLISECOND
#define LONG (60 * SECOND)

static picture_t *picture_of_workers(uint32_t count, bool is_live)
{
    picture_t *picture = picture_new(MOST_MARKS, is_live);
    picture_add(picture,
                &(event_t){EVENT_JOB, .job = {1, 1, count + 1, 1, count, 1}, .texts = {"app"}});
    picture_add(picture, &(event_t){EVENT_KIND, .number = 0, .texts = {"step"}});
    for (uint32_t worker = 0; worker < count; worker++) {
        event_t member = {EVENT_MEMBER, worker + 1, .member = {worker}};
        for (size_t i = 0; i < MEMBER_TEXT_COUNT; i++)
            member.texts[i] = "";
        picture_add(picture, &member);
    }
    return picture;
}

static void add_deed(picture_t *picture, uint32_t worker, entry_t deed)
{
    deed.count = 1;
    deed.busy = deed.duration;
    picture_add(picture,
                &(event_t){EVENT_DEED, worker + 1, deed.start + deed.duration, .deed = deed});
}

static void check_long_run(bool is_live)
{
    picture_t *picture = picture_of_workers(N_WORKERS, is_live);
    uint64_t clocks[N_WORKERS] = {0};
    for (uint32_t i = 0; i < N_TASKS; i++) {
        const uint64_t duration = i == LONG_TASK ? LONG : BRIEF;
        add_deed(picture, i % N_WORKERS,
                 (entry_t){DEED_TASK, 0, clocks[i % N_WORKERS], duration, .index = i});
        clocks[i % N_WORKERS] += duration;
    }
    uint64_t n_marks = 0, n_tasks = 0, busy = 0, n_long = 0;
    for (size_t i = 0; i < N_WORKERS; i++) {
        const timeline_t *track = &picture->workers[i]->tracks[TRACK_TASKS];
        n_marks += track->count;
        for (const mark_t *mark = track->marks; mark < track->marks + track->count; mark++) {
            n_tasks += mark->count;
            busy += mark->busy;
            n_long += mark->count == 1 && mark->duration == LONG;
        }
    }
    assert_in_range(n_marks, N_WORKERS, MOST_MARKS);
    assert_int_equal(n_tasks, N_TASKS);
    assert_int_equal(busy, (N_TASKS - 1) * BRIEF + LONG);
    assert_int_equal(n_long, 1);
    assert_int_equal(picture->slowest[0].deed.index, LONG_TASK);
    picture_free(picture);
}

TEST(a_long_run_keeps_its_totals_and_its_straggler_in_few_marks)
{
    check_long_run(true);
    check_long_run(false);
}

TEST(only_the_latest_notes_are_kept)
{
    picture_t *picture = picture_of_workers(1, true);
    char text[32];
    for (int i = 0; i < 10 * PICTURE_NOTES; i++) {
        snprintf(text, sizeof text, "note %d", i);
        picture_add(picture,
                    &(event_t){EVENT_NOTE, 1, i, .number = LOG_LEVEL_ERROR, .texts = {text}});
    }
    assert_int_equal(picture->n_notes, PICTURE_NOTES);
    assert_string_equal(picture->notes[PICTURE_NOTES - 1].text, text);
    picture_free(picture);
}

TEST(the_links_of_thousands_of_workers_are_grouped_and_lose_no_byte)
{
    enum { MANY = 4096 };
    picture_t *picture = picture_of_workers(MANY, true);
    for (uint32_t worker = 0; worker < MANY; worker++)
        add_deed(picture, worker, (entry_t){DEED_TRANSFER, MANY - worker, 0, BRIEF, .bytes = 10});
    assert_in_range(picture->link_side, 2, PICTURE_LINK_SIDE + 1);
    uint64_t bytes = 0;
    for (size_t i = 0; i < (size_t)picture->link_side * picture->link_side; i++)
        bytes += picture->links[i].bytes;
    assert_int_equal(bytes, 10 * MANY);
    picture_free(picture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_run_keeps_its_totals_and_its_straggler_in_few_marks),
        cmocka_unit_test(only_the_latest_notes_are_kept),
        cmocka_unit_test(the_links_of_thousands_of_workers_are_grouped_and_lose_no_byte)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
